package storage

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var errUndo = errors.New("undo")

// A twin does the same random things to a table and to a plain map.
type twin struct {
	t      *testing.T
	random *rand.Rand
	rows   map[string]string
}

// key is long, so that a few hundred rows make a tree several pages deep.
func (*twin) key(n int) string { return fmt.Sprintf("%04d%s", n, strings.Repeat("k", n%7*60)) }

func (w *twin) act(tx *Tx, depth int) {
	table := tx.Table(Graph)
	for range w.random.IntN(10) {
		first, run := w.random.IntN(1500), 1
		if w.random.IntN(3) == 0 {
			run += w.random.IntN(200)
		}
		switch choice := w.random.IntN(10); {
		case choice < 4:
			for n := first; n < first+run; n++ {
				value := strings.Repeat(string(rune('a'+w.random.IntN(26))), []int{0, 1, 40, 40, 300, 300, 300, 9000}[w.random.IntN(8)])
				table.Put(w.key(n), []byte(value))
				w.rows[w.key(n)] = value
			}
		case choice < 6:
			for n := first - run; n < first+run; n++ {
				table.Delete(w.key(max(n, 0)))
				delete(w.rows, w.key(max(n, 0)))
			}
		case choice < 7:
			w.get(table, first)
		case choice < 8:
			cut := w.random.IntN(4)
			w.compare(table, w.key(first)[:cut], w.key(first)[cut:4])
		case depth < 3:
			w.maybeUndo(func(fn func(*Tx) error) error { return tx.Try(func() error { return fn(tx) }) }, depth+1)
		}
		for n := 0; n < 1500; n += 7 * 10 { // short keys, whose rows a transaction remembers
			w.get(table, n)
		}
	}
}

func (w *twin) get(table *Table, n int) {
	value, ok := table.Get(w.key(n))
	expected, exists := w.rows[w.key(n)]
	require.Equal(w.t, exists, ok)
	require.Equal(w.t, expected, string(value))
}

func TestWhatAViewWritesIsSeenByNoOther(t *testing.T) {
	s := create(t)
	put(t, s, "a", "kept")
	s.Release()
	for range 100 {
		require.NoError(t, s.View(t.Context(), putRow("a", "dropped")))
		require.Equal(t, map[string]string{"a": "kept"}, contents(t, s))
	}
}

func (w *twin) maybeUndo(run func(func(*Tx) error) error, depth int) {
	before := maps.Clone(w.rows)
	outcome := []error{nil, nil, nil, errUndo}[w.random.IntN(4)]
	require.Equal(w.t, outcome, run(func(tx *Tx) error {
		w.act(tx, depth)
		return outcome
	}))
	if outcome != nil {
		w.rows = before
	}
}

func (w *twin) compare(table *Table, prefix, from string) {
	var expected, found [][2]string
	for _, key := range slices.Sorted(maps.Keys(w.rows)) {
		if rest, ok := strings.CutPrefix(key, prefix); ok && rest >= from {
			expected = append(expected, [2]string{rest, w.rows[key]})
		}
	}
	for key, value := range table.Scan(prefix, from) {
		found = append(found, [2]string{key, string(value)})
	}
	require.True(w.t, slices.Equal(expected, found), "scanning %q from %q: %d rows for %d", prefix, from, len(found), len(expected))
}

func TestTableBehavesAsAMap(t *testing.T) {
	deepest := 0
	for seed := range uint64(4) {
		d, err := NewDraft(t.TempDir())
		require.NoError(t, err)
		w := &twin{t, rand.New(rand.NewPCG(seed, 0)), map[string]string{}}
		for range 80 {
			w.maybeUndo(func(fn func(*Tx) error) error { return d.Update(t.Context(), fn) }, 0)
			require.NoError(t, d.View(t.Context(), (*Tx).checkRows))
			require.NoError(t, d.View(t.Context(), func(tx *Tx) error {
				w.compare(tx.Table(Graph), "", "")
				c := cursor{table: tx.Table(Graph)}
				c.descend([]byte("0"))
				deepest = max(deepest, c.depth)
				return nil
			}))
		}
		require.NoError(t, d.Close())
		requireConsistent(t, d.path)
		d.Discard()
	}
	require.GreaterOrEqual(t, deepest, 3, "the trees must have branches under branches")
}

// somePacks leaves rows loose between packs, and within them.
func somePacks(*Tx) func(TableName, string) Packing {
	return func(_ TableName, key string) Packing {
		if strings.HasPrefix(key, "07") {
			return Packing{}
		}
		return Packing{Group: key[:2], Bytes: 4000}
	}
}

func TestAPackedTableBehavesAsAMap(t *testing.T) {
	s := create(t)
	w := &twin{t, rand.New(rand.NewPCG(5, 0)), map[string]string{}}
	for round := range 120 {
		w.maybeUndo(func(fn func(*Tx) error) error { return s.Update(t.Context(), fn) }, 0)
		if round%8 == 0 {
			_, _, err := s.CompactTo(t.Context(), somePacks)
			require.NoError(t, err)
		}
		require.Equal(t, w.rows, contents(t, s))
	}
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		for _, rows := range []string{placeRows, tombstoneRows} {
			require.Greater(t, len(maps.Collect(tx.Table(packsTable).Scan(rows, ""))), 10, rows)
		}
		return nil
	}))
}

func TestTablesAreSeparate(t *testing.T) {
	s := create(t)
	put(t, s, "key", "value")
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		for _, name := range []TableName{Records, Tree} {
			_, ok := tx.Table(name).Get("key")
			require.False(t, ok)
		}
		return nil
	}))
}

func TestViewDropsWhatItWrites(t *testing.T) {
	s := create(t)
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		tx.Table(Graph).Put("key", nil)
		value, ok := tx.Table(Graph).Get("key")
		require.True(t, ok)
		require.Empty(t, value)
		return nil
	}))
	require.Empty(t, contents(t, s))
}

func BenchmarkGet(b *testing.B) {
	s := create(b)
	fill(b, s, 100_000, "a value")
	for b.Loop() {
		err := s.View(b.Context(), func(tx *Tx) error {
			tx.Table(Graph).Get("row 54321")
			tx.Table(Graph).Get("row 12345 is absent")
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
