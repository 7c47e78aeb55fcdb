package collector_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/cli/collector"
)

func read(name string) int64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

func TestTheGoalFollowsWhatIsLiveAndIsPutBack(t *testing.T) {
	const spare, held = 256 << 20, 64 << 20
	goal := func() int64 { return read("/gc/heap/goal:bytes") }
	percent := func() int64 { return read("/gc/gogc:percent") }
	goalFor := func(live int64) int64 { return spare + live }
	near := func(want int64) func() bool {
		return func() bool {
			runtime.GC()
			return max(goal()-want, want-goal()) < 16<<20
		}
	}
	earlier := percent()
	ctx, end := context.WithCancel(t.Context())
	defer end()

	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "50")
	collector.Keep(ctx, goalFor)
	require.Equal(t, earlier, percent(), "the user's pace stays")

	t.Setenv("GOGC", "")
	collector.Keep(ctx, goalFor)
	require.InDelta(t, spare, goal(), 16<<20)
	live := make([]byte, held)
	require.Eventually(t, near(spare+held), time.Minute, time.Millisecond)
	runtime.KeepAlive(live)
	require.Eventually(t, near(spare), time.Minute, time.Millisecond)

	end()
	require.Eventually(t, func() bool { return percent() == earlier }, time.Minute, time.Millisecond)
}
