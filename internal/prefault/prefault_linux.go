package prefault

import (
	"syscall"
	"unsafe"
)

// Importing these from x/sys/unix would have other packages start before this one.
const (
	madvPopulateWrite = 23
	madvCollapse      = 25
)

const (
	// heapBytes is about what the shortest commands allocate.
	heapBytes = 800 << 10
	// collapseOneIn is the share of runs that ask for large pages. Asking takes 0.2 ms even when there is nothing to do.
	collapseOneIn = 16
)

var (
	// afterCode is in the program's data, which the linker puts after its code and constants.
	afterCode byte = 1
	// heapEdge is large enough to get pages of its own, where the heap is about to grow.
	heapEdge *[8 << 10]byte
)

//nolint:gosec // these are addresses for the kernel, and nothing is read through them
func init() {
	var now syscall.Timeval
	if syscall.Gettimeofday(&now) == nil && now.Usec%collapseOneIn == 0 {
		// Linux then caches the program's file in pages of 2 MiB, and keeps them for later runs.
		advise(0, uintptr(unsafe.Pointer(&afterCode)), madvCollapse)
	}

	heapEdge = new([8 << 10]byte)
	go advise(uintptr(unsafe.Pointer(heapEdge)), heapBytes, madvPopulateWrite)
}

func advise(start, length, advice uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, length, advice)
}
