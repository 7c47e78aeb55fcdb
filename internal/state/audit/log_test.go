package audit_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// newLog returns a function that runs one transaction on an empty log.
func newLog(t *testing.T) func(func(audit.Log)) error {
	draft, err := storage.NewDraft(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(draft.Discard)
	return func(fn func(audit.Log)) error {
		return draft.Update(t.Context(), func(tx *storage.Tx) error {
			fn(audit.In(tx))
			return nil
		})
	}
}

func TestRootsAndProofsAreThoseOfRFC6962(t *testing.T) {
	with := newLog(t)
	var hashes []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, hashes[i])
		}
		return found, nil
	})
	var records [][]byte
	for n := range uint64(260) {
		record := fmt.Appendf(nil, "record %d", n)
		added, err := tlog.StoredHashes(int64(n), record, reader)
		require.NoError(t, err)
		hashes, records = append(hashes, added...), append(records, record)
		require.NoError(t, with(func(log audit.Log) {
			require.Equal(t, n, log.Extend(record))
			log.Keep(n, record)
		}))
	}
	require.NoError(t, with(func(log audit.Log) {
		var root statement.Digest
		for size := range uint64(260) {
			expected, err := tlog.TreeHash(int64(size+1), reader)
			require.NoError(t, err)
			root, _ = log.RootAt(size + 1)
			require.EqualValues(t, hex.EncodeToString(expected[:]), root)
			for n := range size + 1 {
				inclusion, err := log.ProveRecord(n, size+1)
				require.NoError(t, err)
				require.NoError(t, tlog.CheckRecord(inclusion, int64(size+1), expected, int64(n), tlog.RecordHash(records[n])))
				growth, err := log.ProveGrowth(n+1, size+1)
				require.NoError(t, err)
				earlier, err := tlog.TreeHash(int64(n+1), reader)
				require.NoError(t, err)
				require.NoError(t, tlog.CheckTree(growth, int64(size+1), expected, int64(n+1), earlier))
			}
		}
		require.Equal(t, statement.Head{Size: 260, Root: root}, log.Head())
		_, ok := log.RootAt(261)
		require.False(t, ok)
		_, err := log.ProveRecord(3, 261)
		require.ErrorIs(t, err, statement.ErrMalformed)
		_, err = log.ProveGrowth(4, 3)
		require.ErrorIs(t, err, statement.ErrMalformed)
		require.Equal(t, records[100:], slices.Collect(log.Records(100)))
	}))
}

func TestAMissingRecordIsDamage(t *testing.T) {
	for lost := range uint64(3) {
		err := newLog(t)(func(log audit.Log) {
			for range 3 {
				if position := log.Extend([]byte("record")); position != lost {
					log.Keep(position, []byte("record"))
				}
			}
			_ = slices.Collect(log.Records(0))
		})
		require.ErrorIs(t, err, storage.ErrDamaged)
		require.ErrorContains(t, err, fmt.Sprintf("record %d of its log is missing", lost))
	}
}

func TestIndexesAgreeWithReadingEveryRecord(t *testing.T) {
	const size = 2*2048 + 200 // two blocks are filed, and the last group is not full
	random, with := rand.New(rand.NewPCG(1, 0)), newLog(t)
	// One term is a prefix of another, and each is rarer than the one before.
	someTerms := func() (terms []string) {
		for i, term := range []string{"ACC-a", "ACC-ab", "vote", "TKT-1"} {
			if random.IntN(2+i*i) == 0 {
				terms = append(terms, term)
			}
		}
		return terms
	}
	times, terms := make([]time.Time, size), make([][]string, size)
	require.NoError(t, with(func(log audit.Log) {
		now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		for i := range size {
			if now = now.Add(time.Duration(random.IntN(40)) * time.Second); random.IntN(60) == 0 {
				now = now.Add(-10 * time.Minute)
			}
			times[i], terms[i] = now, someTerms()
			log.Index(log.Extend([]byte("record")), now, terms[i])
		}
	}))
	require.NoError(t, with(func(log audit.Log) {
		for range 300 {
			bounds := [2]time.Time{}
			for i := range bounds {
				if random.IntN(4) > 0 {
					bounds[i] = times[random.IntN(size)]
				}
			}
			since, until, wanted := bounds[0], bounds[1], someTerms()
			from, to := log.Span(since, until)
			var expected []uint64
			for i := uint64(size); i > 0; i-- {
				at, inSpan := times[i-1], from < i && i <= to
				if !at.Before(since) && (until.IsZero() || !at.After(until)) {
					require.True(t, inSpan, "record %d is outside [%d, %d)", i-1, from, to)
				}
				if inSpan && !slices.ContainsFunc(wanted, func(term string) bool { return !slices.Contains(terms[i-1], term) }) {
					expected = append(expected, i-1)
				}
			}
			require.Equal(t, expected, slices.Collect(log.Positions(from, to, wanted)))
		}
		from, to := log.Span(times[size/2], times[size/2])
		require.Less(t, to-from, uint64(size/2), "a moment spans only part of the log")
		from, to = log.Span(times[size-1].Add(24*time.Hour), time.Time{})
		require.Equal(t, from, to)
	}))
}
