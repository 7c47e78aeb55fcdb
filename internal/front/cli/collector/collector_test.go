package collector_test

import (
	"context"
	"runtime"
	"runtime/debug"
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
