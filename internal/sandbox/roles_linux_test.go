package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
)

// play does what a shell cannot. A way out has worked if it returns nil.
func play(name string, args []string) error {
	number := func(i int) int {
		n, _ := strconv.Atoi(args[i])
		return n
	}
	switch name {
	case "host":
		return host(args)
	case "available":
		err := Available()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, fault.Hint(err))
		}
		return nil
	case "hold":
		held, err := Hold(context.Background(), args[0])
		if err != nil {
			return err
		}
		defer held.Release()
		return linger()
	case "map":
		fd, err := unix.Open(args[0], unix.O_RDWR, 0)
		if err == nil {
			_, err = unix.Mmap(fd, 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
		}
		return errors.Join(err, unix.Close(fd), linger())
	case "shuttle":
		for {
			err := errors.Join(os.Rename(args[0], args[1]), os.Rename(args[1], args[0]))
			if err != nil {
				return err
			}
		}
	case "dial":
		conn, err := net.Dial(args[0], args[1])
		if err == nil && len(args) > 2 {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	case "serve itself":
		listener, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		_, err = net.Dial(args[0], listener.Addr().String())
		return err
	case "swap address":
		return swapAddress()
	case "starve":
		return starveFirst()
	case "answer itself":
		return answerItself(args[0])
	case "rename":
		return os.Rename(args[0], args[1])
	case "socket":
		_, err := unix.Socket(number(0), unix.SOCK_STREAM, 0)
		return err
	case "ring":
		var parameters [120]byte
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&parameters)), 0)
		return asError(errno)
	case "attach memory":
		_, err := unix.SysvShmAttach(number(0), 0, 0)
		return err
	case "read key":
		_, err := unix.KeyctlBuffer(unix.KEYCTL_READ, number(0), make([]byte, 64), 0)
		return err
	case "type": // with the request's high half set too, which the kernel ignores
		key := byte('x')
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, uintptr(uint64(number(0))<<32|unix.TIOCSTI), uintptr(unsafe.Pointer(&key)))
		return asError(errno)
	case "nest":
		command := exec.Command("true")
		command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		if args[0] == "clone3" { // Go uses it for this flag
			command.SysProcAttr.Cloneflags |= unix.CLONE_NEWTIME
		}
		return command.Run()
	case "unmount":
		return unix.Unmount(args[0], unix.MNT_DETACH)
	case "make writable":
		return unix.MountSetattr(unix.AT_FDCWD, args[0], 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	case "trace":
		runtime.LockOSThread()
		return unix.PtraceSeize(number(0))
	}
	panic("no role is called " + name)
}

// swapAddress connects again and again while the address changes between its own socket, a, and another, b.
func swapAddress() error {
	own, err := net.Listen("unix", "a")
	if err != nil {
		return err
	}
	defer closeAll(own)
	address := new(atomic.Uint32) // the family, one letter and a zero
	go func() {
		for i := byte(0); ; i++ {
			address.Store(binary.NativeEndian.Uint32(append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), 'a'+i%2, 0)))
			runtime.Gosched()
		}
	}()
	for range 2000 {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), 4)
		peer, _ := unix.Getpeername(fd)
		closeFd(fd)
		if peer != nil && peer.(*unix.SockaddrUnix).Name != "a" {
			return nil
		}
		runtime.Gosched()
	}
	return errors.New("it reached only its own")
}

// starveFirst leaves the sandbox's first process no descriptor to open.
func starveFirst() error { return unix.Prlimit(1, unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil) }

// answerItself makes the connector fail, takes its place, and lets a connection of its own through.
func answerItself(path string) error {
	runtime.LockOSThread()
	own, err := newFilter()
	err = errors.Join(err, starveFirst())
	if err != nil {
		return err
	}
	for range 3 { // by the last, the connector has gone
		_, _ = net.Dial("unix", "none")
	}
	own.on([]uint32{unix.SYS_CONNECT}, verdict(unix.SECCOMP_RET_USER_NOTIF))
	notices, err := own.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return err
	}
	go func() {
		for c, err := nextCaller(notices); err == nil; c, err = nextCaller(notices) {
			c.goOn()
		}
	}()
	_, err = net.Dial("unix", path)
	return err
}

func asError(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// linger says that it is ready, and waits for the end of its input.
func linger() error {
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// host stands for kgov: it confines a program to the current folder.
func host(argv []string) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	spec := testSpec(root)
	spec.Argv, spec.Stdin, spec.Stdout, spec.Stderr = argv, os.Stdin, os.Stdout, os.Stderr
	spec.Env = []string{"PS1=inner> "}
	box, err := Start(context.Background(), spec)
	if err != nil {
		return err
	}
	outcome, err := box.Wait()
	if err == nil {
		syscall.Exit(outcome.Code)
	}
	return err
}
