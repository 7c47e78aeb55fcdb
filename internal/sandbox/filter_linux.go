package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A filter is a seccomp program. It allows the calls that it does not name.
type filter []unix.SockFilter

const (
	// Offsets in struct seccomp_data. Those of arguments are of their low halves,
	// which is all that the kernel reads of the ones that are tested.
	atCall, atArchitecture, atFirstArgument, atSecondArgument = 0, 4, 16, 24
	// x32Calls is where the numbers of another calling convention start.
	x32Calls = 0x40000000
)

// newFilter starts with refusing the conventions in which calls have other numbers.
func newFilter() (*filter, error) {
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	return &filter{
		load(atArchitecture), test(unix.BPF_JEQ, architecture, 1, 0), verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(atCall), test(unix.BPF_JGE, x32Calls, 0, 1), failWith(unix.ENOSYS),
	}, nil
}

// on adds instructions for some calls. Each way through them must end in a verdict.
func (f *filter) on(calls []uint32, instructions ...unix.SockFilter) {
	for i, call := range calls {
		left := uint8(len(calls) - 1 - i)
		if left == 0 {
			*f = append(*f, test(unix.BPF_JEQ, call, 0, uint8(len(instructions))))
		} else {
			*f = append(*f, test(unix.BPF_JEQ, call, left, 0))
		}
	}
	*f = append(*f, instructions...)
}

// install restricts the calling thread. It returns a descriptor if the flags ask for one.
func (f *filter) install(flags uintptr) (int, error) {
	whole := append(*f, allow())
	program := unix.SockFprog{Len: uint16(len(whole)), Filter: &whole[0]}
	// Without this flag, older kernels slow a filtered process down for its own protection.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// test skips one number of instructions if it holds, and the other if not.
func test(comparison uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: ifSo, Jf: ifNot}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func failWith(errno unix.Errno) unix.SockFilter {
	return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno))
}

func allow() unix.SockFilter { return verdict(unix.SECCOMP_RET_ALLOW) }
