package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireRoundTrip(t *testing.T, fields ...[]byte) {
	var s squeezer
	for _, field := range fields {
		s.add(field)
	}
	p := new(pack)
	p.fields, p.ends = unsqueeze(s.finish())
	require.Len(t, p.ends, len(fields))
	for i, field := range fields {
		require.Equal(t, string(field), string(p.field(i)))
	}
}

var nearNoise = []string{
	"", "\xf8", "\xf8\x01", "-", "0", "a", "A", "=", `\n`, "01a2cfb1-2275-759e-9e5c-97020b9c39dd", "01a2cfb1-2275-759e-9e5c-97020b9c39d",
	"01A2CFB1-2275-759E-9E5C-97020B9C39DD", strings.Repeat("9f", 16), strings.Repeat("c", 241), strings.Repeat("U1NI+/lH", 5), strings.Repeat("Qz", 243),
}

func TestFieldsComeBackAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	fields := make([][]byte, 3000)
	for i := range fields {
		for range random.IntN(6) {
			fields[i] = append(fields[i], nearNoise[random.IntN(len(nearNoise))]...)
		}
	}
	requireRoundTrip(t, fields...)
}

func FuzzSqueeze(f *testing.F) {
	for _, seed := range nearNoise {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		requireRoundTrip(t, data, data)
		// Whatever a pack holds, reading it is at worst damage.
		s := squeezer{text: data, noise: data}
		_ = guard("", func() error { unsqueeze(s.finish()); unsqueeze(data); return nil })
	})
}

func onePack(*Tx) func(TableName, string) Packing {
	return func(TableName, string) Packing { return Packing{Group: "all", Bytes: 64 << 10} }
}

// An audit sees a table through a scan, so an edit must not give Get other rows than that.
func TestAnEditedPackCannotHideRowsFromAScan(t *testing.T) {
	repack := func(packs *Table, keys ...string) {
		var s squeezer
		for _, key := range keys {
			s.add([]byte(key))
			s.add([]byte("forged"))
		}
		squeezed := s.finish()
		packs.Put(streamKey(9), squeezed)
		packs.Put(Graph.under(placeRows)+keys[len(keys)-1], place{first: keys[0], offset: 9 * uint64(streamPart), length: uint64(len(squeezed))}.encode())
	}
	for name, edit := range map[string]func(packs *Table){
		"rows out of order":     func(packs *Table) { repack(packs, "row a", "row c", "row b") },
		"packs that overlap":    func(packs *Table) { repack(packs, "row 00001", "row a") },
		"a start that is wrong": func(packs *Table) { packs.Put(Graph.under(startsRows), []byte("x")) },
		"a part that is gone":   func(packs *Table) { packs.Delete(streamKey(0)) },
		"a part of other bytes": func(packs *Table) { packs.Put(streamKey(0), bytes.Repeat([]byte{7}, streamPart)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := create(t)
			fill(t, s, 200, "value")
			_, _, err := s.CompactTo(t.Context(), onePack)
			require.NoError(t, err)
			require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
				edit(tx.Table(packsTable))
				return nil
			}))
			require.ErrorIs(t, reopen(t, s.Path()).Check(t.Context()), ErrDamaged)
		})
	}
}

func TestCompactionTakesSeveralCommitsAndDropsWhatItIsTold(t *testing.T) {
	s := create(t)
	const rows = 2 * compactBatch / 3000
	fill(t, s, rows, strings.Repeat("v", 3000))
	_, _, err := s.CompactTo(t.Context(), func(*Tx) func(TableName, string) Packing {
		return func(_ TableName, key string) Packing {
			if key < "row 01000" {
				return Packing{Group: "early", Bytes: 32 << 10, Drop: strings.HasSuffix(key, "7")}
			}
			return Packing{}
		}
	})
	require.NoError(t, err)
	left := contents(t, s)
	require.Len(t, left, rows-100)
	require.NotContains(t, left, "row 00997")
	require.Contains(t, left, fmt.Sprintf("row %05d", rows-1))
}

// Were bytes shared, a small file could take any time to read.
func TestPacksCannotShareTheirBytes(t *testing.T) {
	s := create(t)
	fill(t, s, 2000, strings.Repeat("v", 100))
	_, _, err := s.CompactTo(t.Context(), onePack)
	require.NoError(t, err)
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
		at, _ := tx.Table(Graph).placeFrom("")
		at.length++
		tx.Table(packsTable).Put(Graph.under(placeRows)+at.last, at.encode())
		return nil
	}))
	require.ErrorIs(t, s.Check(t.Context()), ErrDamaged)
}
