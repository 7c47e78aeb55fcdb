package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/storage"
)

func TestACompactedLogGivesTheSameAnswers(t *testing.T) {
	d, err := storage.NewDraft(t.TempDir())
	require.NoError(t, err)
	defer d.Discard()
	start := time.Unix(1_800_000_000, 0)
	grow := func(records int) {
		require.NoError(t, d.Update(t.Context(), func(tx *storage.Tx) error {
			for log := In(tx); records > 0; records-- {
				record, at := []byte(fmt.Sprint(log.Size(), strings.Repeat("r", 600))), start.Add(time.Duration(log.Size())*20*time.Second)
				position := log.Extend(record)
				log.Keep(position, record)
				log.SetTip(2, at)
				log.Index(position, at, []string{fmt.Sprint("term", position%90)})
			}
			return nil
		}))
	}
	answers := func() (all []any) {
		require.NoError(t, d.View(t.Context(), func(tx *storage.Tx) error {
			log := In(tx)
			for size := uint64(0); size <= log.Size()+1; size++ {
				root, known := log.RootAt(size)
				record, _ := log.Record(size)
				inclusion, _ := log.ProveRecord(size/3, size)
				growth, _ := log.ProveGrowth(size, log.Size())
				from, to := log.Span(start.Add(time.Duration(size)*time.Minute), time.Time{})
				all = append(all, root, known, string(record), inclusion, growth, from, to, slices.Collect(log.Positions(0, size, []string{"term7"})))
			}
			return nil
		}))
		return all
	}
	for _, records := range []int{1, 40, blockSize + 100} {
		grow(records)
		before := answers()
		_, size, err := d.CompactTo(t.Context(), func(tx *storage.Tx) func(storage.TableName, string) storage.Packing { return In(tx).Packing() })
		require.NoError(t, err)
		require.Less(t, size, int64(150<<10), "the records alone are over a megabyte")
		require.Equal(t, before, answers())
	}
}
