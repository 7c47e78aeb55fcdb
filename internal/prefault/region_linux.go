package prefault

import "unsafe"

// This file guesses where Go keeps things. A wrong guess costs only time: the addresses go to
// the kernel as advice, and nothing is read or written through them.

// A region is some of this process's memory.
type region struct{ start, length uintptr }

// Go's linker lays out code and constants, plain variables, variables with pointers, and then
// those that start as zero. It sorts each part by size, so these small ones are near the starts.
var (
	firstPlain        byte = 1
	firstWithPointers any  = probe(1)
	firstZero         *[8 << 10]byte
)

func addressOf[T any](variable *T) uintptr {
	return uintptr(unsafe.Pointer(variable)) //nolint:gosec // only the kernel gets it
}

func code() region { return region{0, addressOf(&firstPlain)} }

// plainVariables leaves out the large ones, which are tables that nothing writes.
func plainVariables() region { return region{addressOf(&firstPlain), 24 << 10} }

func variables() region {
	start := addressOf(&firstWithPointers)
	return region{start, min(addressOf(&firstZero)-start, 128<<10)}
}

// nextHeap is about what the shortest commands allocate.
func nextHeap() region {
	firstZero = new([8 << 10]byte) // which is large enough to get pages of its own
	return region{addressOf(firstZero), 800 << 10}
}

type probe int

func (probe) unused() {}

// runtimeTables is where the runtime is about to keep its own lists, outside the heap. A table of methods
// that it has to make at run time goes there too, and is the first word of an interface's value.
func runtimeTables() region {
	value, _ := firstWithPointers.(interface{ unused() })
	return region{*(*uintptr)(unsafe.Pointer(&value)), 192 << 10} //nolint:gosec // only the kernel gets it
}
