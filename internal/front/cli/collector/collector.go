// Package collector paces Go's garbage collector, for the commands that run long.
package collector

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A Pace is a value for each of GOGC and GOMEMLIMIT.
type Pace struct {
	Percent int
	Limit   int64
}

// Keep sets the pace by the bytes that are live, now and after each collection, and puts the
// earlier one back when ctx ends. It does nothing if the user has chosen a pace.
func Keep(ctx context.Context, paceFor func(live int64) Pace) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	earlier := set(paceFor(liveBytes()))
	go func() {
		defer set(earlier)
		for {
			collected := make(chan struct{})
			runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, collected)
			select {
			case <-collected:
				set(paceFor(liveBytes()))
			case <-ctx.Done():
				return
			}
		}
	}()
}

func set(pace Pace) (earlier Pace) {
	return Pace{debug.SetGCPercent(pace.Percent), debug.SetMemoryLimit(pace.Limit)}
}

func liveBytes() int64 {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	return int64(sizes[0].Value.Uint64() + sizes[1].Value.Uint64())
}
