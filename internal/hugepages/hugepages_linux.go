package hugepages

import (
	"syscall"
	"unsafe"
)

// madvCollapse is MADV_COLLAPSE. Importing x/sys/unix for it would have other packages start before this one.
const madvCollapse = 25

// afterCode is in the program's data, which the linker puts after its code and constants.
var afterCode byte = 1

func init() {
	// This is only advice: a kernel or file system that cannot follow it says so at once.
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, 0, uintptr(unsafe.Pointer(&afterCode)), madvCollapse) //nolint:gosec // an address, and no access
}
