package kgovd

import (
	"os"
	"runtime"
)

// spareHeap is counted as live, so the collector waits for that much more garbage. A server's
// own heap is a few megabytes, and it would otherwise collect dozens of times a second.
const spareHeap = 24 << 20

// spaceOutCollections holds until the returned function is called. It touches no memory itself.
func spaceOutCollections() (end func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	spare := make([]byte, spareHeap)
	return func() { runtime.KeepAlive(spare) }
}
