package kgovd

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastHeap is how far a server's heap may grow before it is collected. What is live is
	// often a few megabytes, and a busy server would then collect dozens of times a second.
	leastHeap = 56 << 20
	// runtimesLeastHeap is Go's own floor, which it scales by the percentage too.
	runtimesLeastHeap = 4 << 20
)

// spaceOutCollections sets the collector's pace, now and after each collection.
func spaceOutCollections() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	live := max(sizes[0].Value.Uint64()+sizes[1].Value.Uint64(), runtimesLeastHeap)
	debug.SetGCPercent(max(100, int(100*leastHeap/live)-100))
	runtime.AddCleanup(new([64]byte), func(struct{}) { spaceOutCollections() }, struct{}{})
}
