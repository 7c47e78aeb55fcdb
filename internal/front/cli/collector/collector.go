// Package collector paces Go's garbage collector, for the commands that run long.
package collector

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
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
	earlier := set(Pace{Percent: 100, Limit: math.MaxInt64})
	pace := Pace{Percent: 100}
	adjust := func() {
		pace = paceFor(liveBytes(pace.Percent))
		set(pace)
	}
	adjust()
	collected := nextCollection()
	go func() {
		defer set(earlier)
		for {
			select {
			case <-collected:
				collected = nextCollection()
				adjust()
			case <-ctx.Done():
				return
			}
		}
	}()
}

func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, collected)
	return collected
}

func set(pace Pace) (earlier Pace) {
	return Pace{debug.SetGCPercent(pace.Percent), debug.SetMemoryLimit(pace.Limit)}
}

// liveBytes works back from the goal that the runtime would set itself with no limit, given the percentage
// in force. Package runtime/metrics has the figure, but importing it slows the start of every command.
func liveBytes(percent int) int64 {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.NextGC) * 100 / int64(100+percent)
}
