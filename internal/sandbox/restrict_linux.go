package sandbox

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Each function here restricts the calling thread, and so whatever that thread starts.

// dropPrivileges gives up every capability, and every way to gain one.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if err == unix.EINVAL && capability > 0 { // past the last that this kernel has
			break
		}
		if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// socketFenceVersion is the first of Landlock that governs connecting to a socket's file.
const socketFenceVersion = 9

func canFenceSockets() bool { return landlockVersion() >= socketFenceVersion }

func landlockVersion() uintptr {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return version
}

// scopeSockets forbids connecting to an abstract socket that was made outside.
func scopeSockets() error {
	return landlock(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}, nil)
}

// fenceSockets forbids connecting to any socket that was made outside, but the broker's.
// An older kernel needs a connector for that.
func fenceSockets() error {
	// Landlock forbids moving a file to another folder unless a rule allows it.
	const move, connect = unix.LANDLOCK_ACCESS_FS_REFER, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	return landlock(unix.LandlockRulesetAttr{Handled_access_fs: move | connect}, map[string]uint64{"/": move, ownFolder: connect})
}

// landlock forbids what is handled, but for what is allowed under each path.
func landlock(handled unix.LandlockRulesetAttr, allowed map[string]uint64) error {
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer closeFd(int(rules))
	for path, access := range allowed {
		fd, err := openPlain(unix.AT_FDCWD, path, unix.O_PATH)
		if err != nil {
			return err
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		closeFd(fd)
		if errno != 0 {
			return errno
		}
	}
	_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// filterCalls refuses what namespaces do not confine, and parts of the kernel that no build needs.
func filterCalls() error {
	filter, err := newFilter()
	if err != nil {
		return err
	}
	// These type into a terminal.
	filter.on([]uint32{unix.SYS_IOCTL}, load(atSecondArgument),
		test(unix.BPF_JEQ, unix.TIOCSTI, 1, 0), test(unix.BPF_JEQ, unix.TIOCLINUX, 0, 1), failWith(unix.EPERM), allow())
	filter.on([]uint32{unix.SYS_CLONE, unix.SYS_UNSHARE}, load(atFirstArgument), test(unix.BPF_JSET, unix.CLONE_NEWUSER, 0, 1), failWith(unix.EPERM), allow())
	// Other families, such as the one that reaches a virtual machine's host, ignore the network namespace.
	filter.on([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR}, load(atFirstArgument),
		test(unix.BPF_JEQ, unix.AF_UNIX, 4, 0), test(unix.BPF_JEQ, unix.AF_INET, 3, 0), test(unix.BPF_JEQ, unix.AF_INET6, 2, 0),
		test(unix.BPF_JEQ, unix.AF_NETLINK, 1, 0), failWith(unix.EAFNOSUPPORT), allow())
	// A filter cannot see what these ask for. Libraries fall back if they seem not to exist.
	filter.on([]uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}, failWith(unix.ENOSYS))
	// The user's keyrings are inherited through every namespace.
	filter.on([]uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SETNS,
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	}, failWith(unix.EPERM))
	_, err = filter.install(0)
	return err
}
