package storage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// listOf returns where a store's list of free pages lies, and what it says of itself.
func listOf(t *testing.T, path string) (offset int, list freelist, state listState) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	commit, err := readCommit(file)
	require.NoError(t, err)
	list, err = readList(file, commit)
	require.NoError(t, err)
	return int(listOffset(commit)), list, list.state(commit)
}

func TestAListOfSeveralPagesIsRebuilt(t *testing.T) {
	s := create(t)
	fill(t, s, 3000, strings.Repeat("v", 3000))
	fill(t, s, 2900, "")
	rows := contents(t, s)
	require.NoError(t, s.Close())
	sound, err := os.ReadFile(s.Path())
	require.NoError(t, err)
	at, list, state := listOf(t, s.Path())
	require.Equal(t, listSealed, state)
	require.Greater(t, len(list), os.Getpagesize())

	for name, harm := range map[string]func(list []byte){
		"zeroed":        func(list []byte) { clear(list) },
		"with no seal":  func(list []byte) { clear(list[len(list)-sealSize:]) },
		"a sector lost": func(list []byte) { clear(list[512:1024]) },
		"one page less": func(list []byte) { list[pageOverflow]-- },
	} {
		t.Run(name, func(t *testing.T) {
			path, file := filepath.Join(t.TempDir(), "store.db"), slices.Clone(sound)
			harm(file[at:][:len(list)])
			require.NoError(t, os.WriteFile(path, file, 0o600))
			s := reopen(t, path)
			require.Equal(t, rows, contents(t, s))
			require.NoError(t, s.Update(t.Context(), func(*Tx) error { return nil }))
			_, rebuilt, state := listOf(t, path)
			require.Equal(t, listSealed, state)
			require.Equal(t, list.numbers(), rebuilt.numbers())
			fill(t, s, 2900, "again")
			require.NoError(t, s.Close())
			requireConsistent(t, path)
		})
	}
}

// With no seal, nothing tells a list that names a page in use from a pointer to a freed page.
func TestAnUnsealedListThatDisagreesStopsWrites(t *testing.T) {
	file, _, pointers := specimen(t)
	path := filepath.Join(t.TempDir(), "store.db")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	at, list, _ := listOf(t, path)
	clear(file[at+len(list)-sealSize:][:sealSize])
	for number := range slices.Chunk(list.numbers(), 8) {
		copy(file[pointers[1]:], number)
		require.NoError(t, os.WriteFile(path, file, 0o600))
		s := reopen(t, path)
		require.ErrorIs(t, s.Update(t.Context(), putRow("z", "new")), ErrDamaged)
		require.NoError(t, s.Close())
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, slices.Equal(file, after))
	}
}

func TestAHugeListOfFreePagesIsWrittenAndRead(t *testing.T) {
	const pages = 70_000
	commit := new(meta)
	native.PutUint32(commit[metaPageSize:], 4096)
	native.PutUint64(commit[metaFreelist:], firstDataPage)
	native.PutUint64(commit[metaHighWater:], pages)
	var unused []uint64
	for id := uint64(firstDataPage); id < pages; id++ {
		unused = append(unused, id)
	}
	list := listIn(append(make([]byte, listOffset(commit)), newList(commit, unused)...), commit)
	require.Equal(t, listSealed, list.state(commit))
	require.Len(t, list, 137*4096)
	require.Len(t, list.numbers(), 8*(len(unused)-137))
	require.False(t, list.has(firstDataPage+136))
	require.True(t, list.has(firstDataPage+137))
	require.True(t, list.has(pages-1))
}
