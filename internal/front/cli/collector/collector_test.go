package collector_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/cli/collector"
)

func TestThePaceFollowsWhatIsLiveAndIsPutBack(t *testing.T) {
	const spare, held = 1 << 30, 32 << 20
	limit := func() int64 { return debug.SetMemoryLimit(-1) }
	paceFor := func(live int64) collector.Pace { return collector.Pace{Percent: 100, Limit: spare + live} }
	earlier := limit()
	ctx, end := context.WithCancel(t.Context())
	defer end()

	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "50")
	collector.Keep(ctx, paceFor)
	require.Equal(t, earlier, limit(), "the user's pace stays")

	t.Setenv("GOGC", "")
	collector.Keep(ctx, paceFor)
	require.Less(t, limit(), int64(spare+held))
	live := make([]byte, held)
	require.Eventually(t, func() bool {
		runtime.GC()
		return limit() >= spare+held
	}, time.Minute, time.Millisecond)
	runtime.KeepAlive(live)

	end()
	require.Eventually(t, func() bool { return limit() == earlier }, time.Minute, time.Millisecond)
}

func TestWhatIsLiveIsKnownEvenWhenItIsOverTheLimit(t *testing.T) {
	const held = 64 << 20
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "")
	earlier := debug.SetMemoryLimit(-1)
	ctx, end := context.WithCancel(t.Context())
	var told atomic.Int64
	collector.Keep(ctx, func(live int64) collector.Pace {
		told.Store(live)
		return collector.Pace{Percent: 400, Limit: held / 2}
	})
	live := make([]byte, held)
	require.Eventually(t, func() bool {
		runtime.GC()
		return told.Load() >= held
	}, time.Minute, time.Millisecond)
	require.Less(t, told.Load(), int64(held+8<<20))
	runtime.KeepAlive(live)

	end()
	require.Eventually(t, func() bool { return debug.SetMemoryLimit(-1) == earlier }, time.Minute, time.Millisecond)
	runtime.GC()
}
