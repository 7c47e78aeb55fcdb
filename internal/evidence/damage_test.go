package evidence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// The kinds of page in bbolt's file, and the sizes of a page's parts.
const branch, leaf, freelist, header, element = 0x01, 0x02, 0x10, 16, 16

// A patient is a sound store's file, of which damaged copies are examined.
type patient struct {
	t            *testing.T
	file, export []byte
	pageSize     int
	path         string
	outcomes     map[string]int
}

func newPatient(t *testing.T, rounds int) *patient { return patientOf(t, newShop(t, rounds)) }

func patientOf(t *testing.T, w *kgovtest.World) *patient {
	p := &patient{t, readFile(t, w.DB), export(t, w.Kernel), os.Getpagesize(), filepath.Join(t.TempDir(), "store.db"), map[string]int{}}
	require.Equal(t, "harmless", p.outcome("nothing", p.file))
	t.Cleanup(func() { t.Logf("a store of %d pages: %v", p.pages(), p.outcomes) })
	return p
}

func (p *patient) pages() int { return len(p.file) / p.pageSize }

func (p *patient) examine(harm string, file []byte) { p.outcomes[p.outcome(harm, file)]++ }

// outcome requires every answer to be the right one, or an error that points to restore.
func (p *patient) outcome(harm string, file []byte) string {
	t, ctx := p.t, p.t.Context()
	require.NoError(t, os.RemoveAll(p.path))
	require.NoError(t, os.WriteFile(p.path, file, 0o600))
	k, err := kernel.Open(p.path)
	require.NoError(t, err)
	defer func() { require.NoError(t, k.Close()) }()
	outcome := "harmless"
	answered := func(err error) bool {
		if err != nil {
			require.Contains(t, kernel.Hint(err), "kgov db restore", "%s: %v", harm, err)
			outcome = "reported"
		}
		return err == nil
	}
	expect := func(verdict statement.Verdict) func(kernel.Decision, error) {
		return func(d kernel.Decision, err error) {
			require.False(t, err != nil && d.Allowed(), harm)
			if answered(err) {
				require.Equal(t, verdict, d.Verdict, "%s: %s", harm, d.Reason)
			}
		}
	}
	check := func() {
		expect(statement.Allow)(k.Check(ctx, "ACC-bot", allowed))
		expect(statement.Deny)(k.Check(ctx, "ACC-bot", forbidden))
		expect(statement.Deny)(k.Check(ctx, "ACC-gone", allowed))
	}
	wholeLog := func(k *kernel.Kernel) bool {
		var log bytes.Buffer
		_, err := k.Export(ctx, &log, nil)
		if answered(err) {
			require.True(t, bytes.HasPrefix(log.Bytes(), p.export[:bytes.LastIndex(p.export, []byte(`{"end"`))]), harm)
		}
		return err == nil
	}
	check()
	wasWhole := wholeLog(k)
	expect(statement.NeedsApproval)(k.Authorize(ctx, kgovtest.Key("bot"), gated))
	check()
	store, err := storage.Open(p.path)
	require.NoError(t, err)
	answered(store.Check(ctx))
	require.NoError(t, store.Close())
	if wasWhole && !wholeLog(k) {
		// A wrong pointer in an index can come to light when the write frees the page that it names.
		rebuilt := filepath.Join(t.TempDir(), "store.db")
		_, err := kernel.Restore(ctx, rebuilt, p.path, pinning())
		require.NoError(t, err, "%s: a write harmed the log", harm)
		restored, err := kernel.Open(rebuilt)
		require.NoError(t, err)
		require.True(t, wholeLog(restored), harm)
		require.NoError(t, restored.Close())
	}
	return outcome
}

func (p *patient) flip(offset, bit int) {
	file := slices.Clone(p.file)
	file[offset] ^= 1 << bit
	p.examine(fmt.Sprintf("page %d, byte %d, bit %d", offset/p.pageSize, offset%p.pageSize, bit), file)
}

func TestEachPageZeroedOrInverted(t *testing.T) {
	p := newPatient(t, scale(2, 30))
	for page := range p.pages() {
		zeroed, inverted := slices.Clone(p.file), slices.Clone(p.file)
		for i := page * p.pageSize; i < (page+1)*p.pageSize; i++ {
			zeroed[i], inverted[i] = 0, ^inverted[i]
		}
		p.examine(fmt.Sprint("zeroed page ", page), zeroed)
		p.examine(fmt.Sprint("inverted page ", page), inverted)
	}
	require.Greater(t, p.outcomes["reported"], p.pages()/2)
}

func TestTheFileCutShort(t *testing.T) {
	p, random := newPatient(t, scale(2, 30)), seeded(0)
	for page := range p.pages() {
		for _, length := range []int{page * p.pageSize, page*p.pageSize + 1 + random.IntN(p.pageSize-1)} {
			p.examine(fmt.Sprint("cut to ", length), p.file[:length])
		}
	}
	require.Greater(t, p.outcomes["reported"], p.pages())
}

func TestSingleBitsFlippedAnywhere(t *testing.T) {
	p, random := newPatient(t, scale(2, 10)), seeded(0)
	for range scale(150, 3000) {
		// Pages start with a header and a directory, where a bit matters most.
		p.flip(random.IntN(p.pages())*p.pageSize+random.IntN(pick(random, 16, 128, p.pageSize)), random.IntN(8))
	}
	require.Positive(t, p.outcomes["reported"])
}

func TestSingleBitsFlippedInACompactedStore(t *testing.T) {
	w := newShop(t, scale(4, 30))
	_, _, err := w.Compact(t.Context())
	require.NoError(t, err)
	p, random := patientOf(t, w), seeded(0)
	require.Less(t, bytes.Count(p.file, []byte(`"seq"`)), 10, "its older records are packed")
	for range scale(100, 3000) {
		p.flip(random.IntN(p.pages())*p.pageSize+random.IntN(pick(random, 128, p.pageSize)), random.IntN(8))
	}
	require.Positive(t, p.outcomes["reported"])
}

// The low bits of a page number are those that can name another page of the file.
func TestSingleBitsFlippedInPageNumbers(t *testing.T) {
	p, random := newPatient(t, scale(2, 10)), seeded(0)
	var numbers []int
	for start := 0; start < len(p.file); start += p.pageSize {
		page := p.file[start:]
		if binary.NativeEndian.Uint64(page) != uint64(start/p.pageSize) {
			continue
		}
		for i := range int(binary.NativeEndian.Uint16(page[10:])) {
			switch at := header + i*element; {
			case page[8] == branch:
				numbers = append(numbers, start+at+8)
			case page[8] == freelist:
				numbers = append(numbers, start+header+8*i)
			case page[8] == leaf && page[at] == 1: // a table, whose root follows its name
				numbers = append(numbers, start+at+int(binary.NativeEndian.Uint32(page[at+4:])+binary.NativeEndian.Uint32(page[at+8:])))
			}
		}
	}
	flips := random.Perm(8 * len(numbers))
	for _, n := range flips[:scale(150, len(flips))] {
		p.flip(numbers[n/8], n%8)
	}
	require.Positive(t, p.outcomes["reported"])
}

func TestCommandsOnADamagedStorePointToRestore(t *testing.T) {
	w := newShop(t, 1)
	w.SkipAudit = true
	sound := readFile(t, w.DB)
	for _, file := range [][]byte{nil, sound[:len(sound)/2], append(slices.Clone(sound[:2*os.Getpagesize()]), make([]byte, len(sound))...)} {
		replaceStore(t, w, file)
		for _, args := range [][]string{
			{"status"}, {"check", "--as", "ACC-bot", "read", "report"}, {"request", "read", "report"}, {"ticket", "list"},
			{"audit", "verify"}, {"audit", "export"}, {"db", "compact"}, {"db", "backup", filepath.Join(w.Home, "backup.db")},
		} {
			require.Contains(t, w.Kgov(1, "bot", args...).Stderr, "kgov db restore", args)
		}
		require.True(t, bytes.Equal(file, readFile(t, w.DB)))
	}
	_, err := w.Export(t.Context(), io.Discard, nil)
	require.ErrorIs(t, err, storage.ErrDamaged)
}

// replaceStore puts other bytes at the store's path, and waits until the world's
// kernel has let go of the old ones.
func replaceStore(t *testing.T, w *kgovtest.World, file []byte) {
	t.Helper()
	draft, err := storage.NewDraft(w.Home)
	require.NoError(t, err)
	defer draft.Discard()
	kept, err := draft.Replace(t.Context(), w.DB, func() error { return nil })
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(kept))
	require.NoError(t, os.WriteFile(w.DB, file, 0o600))
}
