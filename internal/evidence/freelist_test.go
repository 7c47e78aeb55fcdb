package evidence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// freeListBits returns the place in a store's file of each bit of its list of free pages: the
// header, the numbers and the seal. The soak adds the spare bytes between them.
func freeListBits(file []byte) (bits []int) {
	number := func(at int) int { return int(binary.NativeEndian.Uint64(file[at:])) }
	pageSize, commit := int(binary.NativeEndian.Uint32(file[header+8:])), header
	if number(pageSize+header+48) > number(header+48) {
		commit += pageSize
	}
	start := number(commit+32) * pageSize
	used := header + 8*int(binary.NativeEndian.Uint16(file[start+10:]))
	for i := range pageSize {
		if i < scale(used, pageSize) || i >= pageSize-8 {
			for bit := range 8 {
				bits = append(bits, 8*(start+i)+bit)
			}
		}
	}
	return bits
}

// fastFolder is in memory where the system has such a place, for tests that sync thousands of files.
func fastFolder(t *testing.T) string {
	folder, err := os.MkdirTemp("/dev/shm", "kgov-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(folder)) })
	return folder
}

// requireEachPageOnce has bbolt check that every page is either in use or free, and never both.
func requireEachPageOnce(t *testing.T, path, harm string) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	require.NoError(t, err, harm)
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.View(func(tx *bbolt.Tx) (last error) {
		for last = range tx.Check() {
			continue
		}
		return last
	}), harm)
}

// withEachBitFlipped opens a store with each of those bits flipped. After use, which must
// write, the store must be sound and have every record that it had.
func withEachBitFlipped(t *testing.T, sound, export []byte, use func(k *kernel.Kernel, harm string)) {
	folder, records := filepath.Join(fastFolder(t), "store"), export[:bytes.LastIndex(export, []byte(`{"end"`))]
	path, bits := filepath.Join(folder, "store.db"), freeListBits(sound)
	require.Greater(t, len(bits), 8*(header+8+8), "the list must name some pages")
	for _, bit := range bits {
		file, harm := slices.Clone(sound), fmt.Sprintf("byte %d, bit %d", bit/8, bit%8)
		file[bit/8] ^= 1 << (bit % 8)
		require.NoError(t, os.RemoveAll(folder))
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, os.WriteFile(path, file, 0o600))
		k, err := kernel.Open(path)
		require.NoError(t, err)
		use(k, harm)
		var log bytes.Buffer
		_, err = k.Export(t.Context(), &log, nil)
		require.NoError(t, err, harm)
		require.True(t, bytes.HasPrefix(log.Bytes(), records) && log.Len() > len(export), harm)
		require.NoError(t, k.Close())
		requireEachPageOnce(t, path, harm)
	}
	t.Logf("%d bits flipped", len(bits))
}

func TestEveryBitOfTheListOfFreePages(t *testing.T) {
	w := newShop(t, 2)
	withEachBitFlipped(t, readFile(t, w.DB), export(t, w.Kernel), func(k *kernel.Kernel, harm string) {
		read, err := k.Check(t.Context(), "ACC-bot", forbidden)
		require.NoError(t, err, harm)
		require.Equal(t, statement.Deny, read.Verdict, harm)
		written, err := k.Authorize(t.Context(), kgovtest.Key("bot"), gated)
		require.NoError(t, err, harm)
		require.Equal(t, statement.NeedsApproval, written.Verdict, harm)
	})
}

func TestEveryBitOfTheListOfFreePagesInFormat1(t *testing.T) {
	fixture := filepath.Join(kgovtest.Repository(), "fixtures", "format-1")
	sound, export := readFile(t, filepath.Join(fixture, "store.db")), readFile(t, filepath.Join(fixture, "export.jsonl"))
	withEachBitFlipped(t, sound, export, func(k *kernel.Kernel, harm string) {
		_, err := k.Overview(t.Context()) // which migrates it
		require.NoError(t, err, harm)
	})
}

func TestCommandsRebuildAListOfFreePagesThatIsGone(t *testing.T) {
	w := newShop(t, 1)
	file := readFile(t, w.DB)
	clear(file[freeListBits(file)[0]/8:][:os.Getpagesize()])
	for _, args := range [][]string{{"request", "read", "report"}, {"db", "compact"}} {
		replaceStore(t, w, file)
		w.Kgov(0, "", "audit", "verify")
		w.Kgov(0, "", "db", "backup", filepath.Join(t.TempDir(), "backup.db"))
		w.Kgov(0, "bot", args...)
		requireEachPageOnce(t, w.DB, args[0])
	}
}
