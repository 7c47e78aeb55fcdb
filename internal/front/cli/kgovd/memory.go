package kgovd

// leastHeap is how far a server's heap may grow before it is collected. What is live is
// often a few megabytes, and a busy server would then collect dozens of times a second.
const leastHeap = 56 << 20

func serverHeap(live int64) int64 { return max(leastHeap, 2*live) }
