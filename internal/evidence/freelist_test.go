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
	"github.com/zqk-governance/kgov/pkg/storage"
)

// lastCommit returns where the body of the later of a store's two header pages starts.
func lastCommit(file []byte) int {
	second := header + int(binary.NativeEndian.Uint32(file[header+8:]))
	if binary.NativeEndian.Uint64(file[second+48:]) > binary.NativeEndian.Uint64(file[header+48:]) {
		return second
	}
	return header
}

// freeListBits returns the place in a store's file of each bit of its list of free pages: the
// header, the numbers and the seal. The soak adds the spare bytes between them.
func freeListBits(file []byte) (bits []int) {
	pageSize := int(binary.NativeEndian.Uint32(file[header+8:]))
	start := int(binary.NativeEndian.Uint64(file[lastCommit(file)+32:])) * pageSize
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

// requireRecovers opens a harmed file as a store in a new folder. After use, which must
// write, the store must be sound and have every record that it had.
func requireRecovers(t *testing.T, parent string, file, export []byte, harm string, use func(k *kernel.Kernel, harm string)) {
	folder, records := filepath.Join(parent, "store"), export[:bytes.LastIndex(export, []byte(`{"end"`))]
	path := filepath.Join(folder, "store.db")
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
	require.NoError(t, os.RemoveAll(folder))
}

func withEachBitFlipped(t *testing.T, sound, export []byte, use func(k *kernel.Kernel, harm string)) {
	folder, bits := fastFolder(t), freeListBits(sound)
	require.Greater(t, len(bits), 8*(header+8+8), "the list must name some pages")
	for _, bit := range bits {
		file := slices.Clone(sound)
		file[bit/8] ^= 1 << (bit % 8)
		requireRecovers(t, folder, file, export, fmt.Sprintf("byte %d, bit %d", bit/8, bit%8), use)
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

func TestAListWithNoSealIsNotTakenForDamageByCommandsThatOnlyRead(t *testing.T) {
	w := newShop(t, 1)
	file := readFile(t, w.DB)
	start, pageSize := freeListBits(file)[0]/8, os.Getpagesize()
	catalog := int(binary.NativeEndian.Uint64(file[lastCommit(file)+16:])) * pageSize
	root := catalog + bytes.Index(file[catalog:], []byte("records")) + len("records")
	clear(file[start+header : start+pageSize])
	binary.NativeEndian.PutUint16(file[start+10:], 1)
	copy(file[start+header:], file[root:][:8])
	for _, args := range [][]string{{"audit", "verify"}, {"audit", "export"}, {"audit", "checkpoint"}, {"db", "backup", filepath.Join(t.TempDir(), "backup.db")}} {
		replaceStore(t, w, file)
		w.Kgov(0, "", args...)
		requireEachPageOnce(t, w.DB, args[1])
	}

	// A file that is named is only read.
	replaceStore(t, w, file)
	require.Contains(t, w.Kgov(1, "", "audit", "verify", w.DB).Stderr, "run `kgov status`")
	w.Kgov(0, "", "status")
	w.Kgov(0, "", "audit", "verify", w.DB)
}

// withEachPageListed opens a store whose list has no seal and names one page, for each page.
func withEachPageListed(t *testing.T, sound, export []byte) {
	start, pageSize := freeListBits(sound)[0]/8, int(binary.NativeEndian.Uint32(sound[header+8:]))
	for id := 2; id < len(sound)/pageSize; id++ {
		file := slices.Clone(sound)
		clear(file[start+header : start+pageSize])
		binary.NativeEndian.PutUint16(file[start+10:], 1)
		binary.NativeEndian.PutUint64(file[start+header:], uint64(id))
		requireRecovers(t, fastFolder(t), file, export, fmt.Sprint("page ", id), func(k *kernel.Kernel, harm string) {
			_, err := k.Authorize(t.Context(), nil, allowed)
			require.NoError(t, err, harm)
		})
	}
}

func TestAListWithNoSealThatNamesAPageInUseIsRebuilt(t *testing.T) {
	w := newShop(t, 2)
	require.NoError(t, w.StoreFiles(t.Context(), "ACC-bot", [][]byte{bytes.Repeat([]byte("a file "), 1000)}))
	t.Run("format 2", func(t *testing.T) { withEachPageListed(t, readFile(t, w.DB), export(t, w.Kernel)) })
	fixture := filepath.Join(kgovtest.Repository(), "fixtures", "format-1")
	t.Run("format 1", func(t *testing.T) {
		withEachPageListed(t, readFile(t, filepath.Join(fixture, "store.db")), readFile(t, filepath.Join(fixture, "export.jsonl")))
	})
}

// A table's root that comes to name a freed page looks just like such a list.
func TestAPointerToAFreedPageIsNotTakenForAWrongList(t *testing.T) {
	w := newShop(t, 2)
	for n := range 8 {
		require.NoError(t, w.StoreFiles(t.Context(), "ACC-bot", [][]byte{bytes.Repeat(fmt.Append(nil, n), 1500)}))
	}
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", allowed), 0, nil))
	sound, start := readFile(t, w.DB), freeListBits(readFile(t, w.DB))[0]/8
	pageSize := int(binary.NativeEndian.Uint32(sound[header+8:]))
	clear(sound[start+pageSize-8:][:8])
	catalog := int(binary.NativeEndian.Uint64(sound[lastCommit(sound)+16:])) * pageSize
	for _, table := range []string{"files", "graph", "records", "tree"} {
		root := catalog + bytes.Index(sound[catalog:], []byte(table)) + len(table)
		for freed := range slices.Chunk(sound[start+header:][:8*binary.NativeEndian.Uint16(sound[start+10:])], 8) {
			file := slices.Clone(sound)
			copy(file[root:], freed)
			path := save(t, file)
			k, err := kernel.Open(path)
			require.NoError(t, err)
			_, err = k.Authorize(t.Context(), nil, allowed)
			require.ErrorIs(t, err, storage.ErrDamaged)
			require.NoError(t, k.Close())
			require.True(t, bytes.Equal(file, readFile(t, path)))
		}
	}
}
