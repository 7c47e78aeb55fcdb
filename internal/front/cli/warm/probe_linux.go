package warm

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// probeWaiting has package os try out the system's way to wait for a process. For that it makes a child
// that shares this process's memory and handlers. A Ctrl-C, which goes to the whole group, would run
// Go's handler in there and crash both, so the child is made with such signals blocked.
func probeWaiting() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var sent, before unix.Sigset_t
	for _, signal := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		sent.Val[0] |= 1 << (signal - 1)
	}
	if unix.PthreadSigmask(unix.SIG_BLOCK, &sent, &before) != nil {
		return
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
}
