package kgovd

import "github.com/zqk-governance/kgov/internal/front/cli/collector"

const (
	// leastHeap is how far a server's heap may grow before it is collected. What is live is
	// often a few megabytes, and a busy server would then collect dozens of times a second.
	leastHeap = 56 << 20
	// runtimesLeastHeap is Go's own floor, which it scales by the percentage too.
	runtimesLeastHeap = 4 << 20
)

// serverPace has a limit for when what is live jumps, and the percentage is still that of a small heap.
func serverPace(live int64) collector.Pace {
	return collector.Pace{Percent: max(100, int(100*leastHeap/max(live, runtimesLeastHeap))-100), Limit: 4 * (leastHeap + live)}
}
