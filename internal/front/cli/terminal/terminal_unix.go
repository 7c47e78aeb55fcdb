//go:build unix

package terminal

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// DiscardTypeAhead drops the lines that were typed and not yet asked for.
func (t *Terminal) DiscardTypeAhead() {
	keyboard := t.Keyboard()
	t.answers = nil
	for keyboard != nil {
		waiting := []unix.PollFd{{Fd: int32(keyboard.Fd()), Events: unix.POLLIN}}
		if n, err := unix.Poll(waiting, 0); n == 0 || err != nil || waiting[0].Revents != unix.POLLIN {
			return
		}
		if _, err := keyboard.Read(make([]byte, 4096)); err != nil {
			return
		}
	}
}

// DieInterrupted ends the process by Ctrl-C's own signal. Only that, and no exit
// code, tells a shell to break off the loop or script that it is in.
func DieInterrupted() { interrupt(os.Getpid()) }

// InterruptJob is DieInterrupted for a Ctrl-C that only a sandbox's terminal saw. It gives that to
// the whole job, as the user's terminal would have, so that a script does not go on to its next line.
func InterruptJob() {
	time.Sleep(100 * time.Millisecond) // for a tee in the job to show kgov's last words
	interrupt(0)
}

func interrupt(pid int) {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(pid, syscall.SIGINT)
	time.Sleep(time.Second) // for the signal to land
}
