// Package collector paces Go's garbage collector, for the commands that run long.
package collector

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
)

// Keep has the heap collected when it reaches a goal, which it works out from the bytes that are
// live, now and after each collection. It puts the earlier pace back when ctx ends, and does
// nothing if the user has chosen one.
func Keep(ctx context.Context, goalFor func(live int64) int64) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	earlier := debug.SetGCPercent(100)
	percent := aim(100, goalFor)
	go func() {
		defer debug.SetGCPercent(earlier)
		for {
			collected := make(chan struct{})
			runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, collected)
			select {
			case <-collected:
				percent = aim(percent, goalFor)
			case <-ctx.Done():
				return
			}
		}
	}()
}

// runtimesLeastHeap is Go's own floor, which it scales by the percentage too.
const runtimesLeastHeap = 4 << 20

// aim replaces the percentage in force, and returns the new one. It reads what is live from the
// runtime's own goal, since importing runtime/metrics would slow the start of every command.
func aim(percent int64, goalFor func(live int64) int64) int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	live := max(int64(stats.NextGC)*100/(100+percent), runtimesLeastHeap)
	percent = 100*goalFor(live)/live - 100
	debug.SetGCPercent(int(percent))
	return percent
}
