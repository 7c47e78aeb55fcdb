package prefault

import "syscall"

// Importing these from x/sys/unix would have other packages start before this one.
const (
	madvPopulateWrite = 23
	madvCollapse      = 25
)

// collapseOneIn is the share of runs that ask for large pages. Asking takes 0.2 ms even when there is nothing to do.
const collapseOneIn = 16

func init() {
	var now syscall.Timeval
	if syscall.Gettimeofday(&now) == nil && now.Usec%collapseOneIn == 0 {
		// Linux then caches the program's file in pages of 2 MiB, and keeps them for later runs.
		advise(code(), madvCollapse)
	}

	// A page that is read and then written faults twice, and the second time it interrupts
	// any other core that runs this program. These go first, before the goroutine below starts.
	advise(plainVariables(), madvPopulateWrite)
	advise(variables(), madvPopulateWrite)

	tables, heap := runtimeTables(), nextHeap()
	go func() {
		advise(tables, madvPopulateWrite)
		advise(heap, madvPopulateWrite)
	}()
}

func advise(r region, advice uintptr) {
	skew := r.start % uintptr(syscall.Getpagesize())
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, r.start-skew, r.length+skew, advice)
}
