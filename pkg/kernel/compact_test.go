package kernel_test

import (
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

func BenchmarkCompacted(b *testing.B) {
	const writers, each = 100, 200
	w := kgovtest.New(b, everydayWork, kgovtest.Setting("records_per_hour", "1000000"))
	ctx, key := b.Context(), kgovtest.Key("bot")
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for n := range each {
				assert.NoError(b, second(w.Authorize(ctx, key, kernel.Request{Action: "work", Resource: fmt.Sprint(writer, "-", n)})))
			}
		})
	}
	all.Wait()
	for _, when := range []string{"before", "after"} {
		measure := func(name string, do func(n int) error) {
			b.Run(when+"/"+name, func(b *testing.B) {
				for n := 0; b.Loop(); n++ {
					require.NoError(b, do(n))
				}
			})
		}
		measure("audit", func(int) error { return second(w.Audit(ctx, kernel.AuditOptions{})) })
		measure("export", func(int) error { return second(w.Export(ctx, io.Discard, nil)) })
		measure("record", func(n int) error { return second(w.Record(ctx, uint64(n*3571%(writers*each)))) })
		measure("check", func(int) error {
			return second(w.Check(ctx, "ACC-bot", kernel.Request{Action: "work", Resource: "it"}))
		})
		// Only the first compaction finds the log loose, so this needs -benchtime 1x.
		measure("compact", func(int) error {
			_, _, err := w.Compact(ctx)
			return err
		})
	}
}
