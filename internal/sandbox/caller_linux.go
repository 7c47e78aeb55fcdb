package sandbox

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A notice is the kernel's struct seccomp_notif: a system call that waits for an answer.
type notice struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// A caller is the thread that made such a call. A signal can take it away at any moment,
// and it then usually makes the call again.
type caller struct {
	notice
	notices int
}

func ioctl[T any](fd int, request uintptr, argument *T) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// nextCaller waits for a call.
func nextCaller(notices int) (*caller, error) {
	for {
		// Once no process is left, some kernels would wait in the request below and others fail it.
		ready := []unix.PollFd{{Fd: int32(notices), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		if ready[0].Revents&unix.POLLHUP != 0 {
			return nil, unix.ESRCH
		}
		c := &caller{notices: notices}
		if err == nil {
			_, err = ioctl(notices, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notice)
		}
		if err != unix.EINTR && err != unix.ENOENT {
			return c, err
		}
	}
}

// waits reports whether the call is still unanswered, and so whether what was read by its thread's id was its own.
func (c *caller) waits() bool {
	for {
		_, err := ioctl(c.notices, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
		if err != unix.EINTR {
			return err == nil
		}
	}
}

// answer ends the call with an error, or with zero.
func (c *caller) answer(err error) {
	errno, known := err.(unix.Errno)
	if err != nil && !known {
		errno = unix.EIO
	}
	c.reply(errno, 0)
}

// goOn has the kernel carry out the call. Its arguments may have changed by then.
func (c *caller) goOn() { c.reply(0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE) }

func (c *caller) reply(errno unix.Errno, flags uint32) {
	reply := struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}{id: c.id, errno: -int32(errno), flags: flags}
	for {
		_, err := ioctl(c.notices, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply)
		if err != unix.EINTR {
			return
		}
	}
}

func (c *caller) procFolder() string { return "/proc/" + strconv.Itoa(int(c.thread)) }

// file returns a copy of one of its descriptors.
func (c *caller) file(fd int32) (int, error) {
	process, err := unix.PidfdOpen(int(c.thread), 0)
	if err != nil { // it is not its process's first thread
		status, _ := os.ReadFile(c.procFolder() + "/status")
		_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
		digits, _, _ := strings.Cut(rest, "\n")
		id, _ := strconv.Atoi(digits)
		process, err = unix.PidfdOpen(id, 0)
	}
	if err != nil {
		return -1, err
	}
	defer closeFd(process)
	return unix.PidfdGetfd(process, int(fd), 0)
}

// give adds a copy of a descriptor to its own, and returns the number that it has there.
func (c *caller) give(fd int, flags uint32) (int, error) {
	request := struct {
		id                  uint64
		_, source, _, flags uint32
	}{id: c.id, source: uint32(fd), flags: flags}
	for {
		given, err := ioctl(c.notices, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
		if err != unix.EINTR {
			return given, err
		}
	}
}

// read fills a buffer from its memory.
func (c *caller) read(at uint64, buffer []byte) error {
	if len(buffer) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(len(buffer))
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(buffer)}}, 0)
	if err == nil && n < len(buffer) {
		return unix.EFAULT
	}
	return err
}

// openMemory opens its memory for writing. A write by its thread's id could land in whatever
// has that id by then, even this process. The file stays with the memory that it was opened on.
func (c *caller) openMemory() (int, error) {
	// /proc is read-only, so this takes a mount of its own.
	folder, err := unix.OpenTree(unix.AT_FDCWD, c.procFolder(), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeFd(folder)
	err = unix.MountSetattr(folder, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	if err != nil {
		return -1, err
	}
	return openPlain(folder, "mem", unix.O_WRONLY)
}

// unprivileged does a task with no more rights than a caller has.
func unprivileged(task func() error) error {
	runtime.LockOSThread()
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	err := unix.Capget(header, &own[0])
	none := own
	none[0].Effective, none[1].Effective = 0, 0
	if err == nil {
		err = unix.Capset(header, &none[0])
	}
	if err == nil {
		err = task()
	}
	if unix.Capset(header, &own[0]) == nil { // or else the thread ends with its goroutine
		runtime.UnlockOSThread()
	}
	return err
}
