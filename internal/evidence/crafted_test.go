package evidence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// putOutOfOrder adds neighbouring rows with valid checksums to the packs of a closed store,
// in the order given. The keys are as long as each other, and no row lies between them.
func putOutOfOrder(t *testing.T, path string, keys []string) []byte {
	sum := func(key, rest string) []byte {
		return binary.BigEndian.AppendUint32(nil, crc32.Checksum([]byte("packs"+key+rest), crc32.MakeTable(crc32.Castagnoli)))
	}
	standIn := func(n int) []byte { return fmt.Appendf(nil, "%s%0*d", keys[0][:2], len(keys[0])-2, n) }
	db, err := bbolt.Open(path, 0, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		packs := tx.Bucket([]byte("packs"))
		cursor := packs.Cursor()
		after, _ := cursor.Seek(standIn(0))
		before, value := cursor.Prev()
		following := append(slices.Clone(keys[1:]), string(after))
		require.NoError(t, packs.Put(before, append(sum(string(before), keys[0]), value[4:]...)))
		for n, key := range keys {
			require.NoError(t, packs.Put(standIn(n), append(sum(key, following[n]), sum(key, "")...)))
		}
		return nil
	}))
	require.NoError(t, db.Close())
	file := readFile(t, path)
	for n, key := range keys {
		file = bytes.ReplaceAll(file, standIn(n), []byte(key))
	}
	return file
}

// A search finds these tombstones, and a scan ends at the row before them. The row that
// they hide is the one that keeps a statement from being accepted twice.
func TestAnAuditFindsTombstonesThatAreOutOfOrder(t *testing.T) {
	w := newShop(t, 8)
	_, _, err := w.Compact(t.Context())
	require.NoError(t, err)
	path := save(t, readFile(t, w.DB))
	var hidden string
	view := func(path string, fn func(graph *storage.Table)) error {
		store, err := storage.OpenArchive(path)
		require.NoError(t, err)
		defer func() { require.NoError(t, store.Close()) }()
		return store.View(t.Context(), func(tx *storage.Tx) error { fn(tx.Table(storage.Graph)); return nil })
	}
	require.NoError(t, view(path, func(graph *storage.Table) {
		for key := range graph.Scan("v/", "") {
			hidden = "v/" + key
		}
	}))
	keys := []string{"t0~" + hidden[1:]}
	for n := range 15 {
		keys = append(keys, fmt.Sprintf("t0%s%c", hidden[:len(hidden)-1], hidden[len(hidden)-1]-14+byte(n)))
	}
	path = save(t, putOutOfOrder(t, path, keys))
	require.NoError(t, view(path, func(graph *storage.Table) {
		_, found := graph.Get(hidden)
		require.False(t, found, "the edit hides the row")
	}))
	_, err = kernel.VerifyFile(t.Context(), path, kernel.AuditOptions{})
	require.ErrorIs(t, err, storage.ErrDamaged)
}

func TestAFileWithAnImpossibleHeaderIsDamaged(t *testing.T) {
	sound := readFile(t, newShop(t, 0).DB)
	pageSize := int(binary.NativeEndian.Uint32(sound[header+8:]))
	for name, edit := range map[string]func(meta []byte){
		"pages of no size":      func(meta []byte) { binary.NativeEndian.PutUint32(meta[8:], 0) },
		"a size that overflows": func(meta []byte) { binary.NativeEndian.PutUint64(meta[40:], 1<<60) },
		"a negative size":       func(meta []byte) { binary.NativeEndian.PutUint64(meta[40:], 1<<63/uint64(pageSize)) },
	} {
		for _, pages := range [][]int{{0}, {1}, {0, 1}} {
			file := slices.Clone(sound)
			for _, page := range pages {
				meta, sum := file[page*pageSize+header:], fnv.New64a()
				edit(meta)
				binary.NativeEndian.PutUint64(meta[48:], 1000+uint64(page)) // so that it is the last commit
				sum.Write(meta[:56])
				binary.NativeEndian.PutUint64(meta[56:], sum.Sum64())
			}
			path := save(t, file)
			_, err := kernel.VerifyFile(t.Context(), path, kernel.AuditOptions{})
			require.ErrorIs(t, err, storage.ErrDamaged, "%s in %v", name, pages)
			if _, err := kernel.Restore(t.Context(), path, path, kernel.AuditOptions{}); err != nil {
				require.ErrorIs(t, err, storage.ErrDamaged, "%s in %v", name, pages)
			}
		}
	}
}
