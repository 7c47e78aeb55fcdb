package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal joins the user's terminal to the sandbox's own. The user's is raw meanwhile,
// so that Ctrl-C, Ctrl-Z and line editing all happen inside.
type terminal struct {
	// keyboard is set if the input is a terminal, and screen if any stream is.
	keyboard, screen *os.File
	// piped is set unless standard output is a terminal. Another program may then be
	// writing to the screen, which must go on turning line ends.
	piped   bool
	master  *os.File
	signals chan os.Signal
	// lastKey is the last byte that was typed.
	lastKey byte

	mutex sync.Mutex
	// cooked is the keyboard's own mode, while it is raw.
	cooked *term.State
	over   bool
}

func (t *terminal) attach(stream int, file *os.File) {
	if stream == 0 {
		t.keyboard = file
	}
	if t.screen == nil || t.screen == t.keyboard {
		t.screen, t.piped = file, stream != 1
	}
}

// A terminalState is what a new terminal takes over from the user's.
type terminalState struct {
	Mode unix.Termios
	Size unix.Winsize
}

func (t *terminal) describe() string {
	mode, errMode := unix.IoctlGetTermios(descriptor(t.screen), unix.TCGETS)
	size, errSize := unix.IoctlGetWinsize(descriptor(t.screen), unix.TIOCGWINSZ)
	if errMode != nil || errSize != nil {
		return ""
	}
	if t.keyboard == nil || t.piped {
		mode.Oflag &^= unix.OPOST
	}
	encoded, _ := binary.Append(nil, binary.NativeEndian, terminalState{*mode, *size})
	return string(encoded)
}

func applyTerminal(fd int, description string) error {
	if description == "" {
		return nil
	}
	var state terminalState
	_, err := binary.Decode([]byte(description), binary.NativeEndian, &state)
	return errors.Join(err, unix.IoctlSetTermios(fd, unix.TCSETS, &state.Mode), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &state.Size))
}

func (t *terminal) begin() {
	t.signals = make(chan os.Signal, 1)
	signal.Notify(t.signals, unix.SIGWINCH, unix.SIGCONT)
	t.resize()
	t.ownsKeyboard()
	go func() {
		for range t.signals {
			t.resize()
			t.ownsKeyboard()
		}
	}()
}

func (t *terminal) resize() {
	size, err := unix.IoctlGetWinsize(descriptor(t.screen), unix.TIOCGWINSZ)
	if err == nil {
		_ = unix.IoctlSetWinsize(descriptor(t.master), unix.TIOCSWINSZ, size)
	}
}

// ownsKeyboard reports whether this job is in the foreground, and if so makes the keyboard raw.
func (t *terminal) ownsKeyboard() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.keyboard == nil || t.over {
		return false
	}
	fd := descriptor(t.keyboard)
	foreground, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	if err == nil && int(foreground) != unix.Getpgrp() {
		return false
	}
	if t.cooked != nil {
		return true
	}
	t.cooked, _ = term.MakeRaw(fd)
	mode, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err == nil && t.piped {
		mode.Oflag |= unix.OPOST
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, mode)
	}
	return true
}

// restore gives the keyboard back. It drops unread input, since a program can make a
// terminal answer a query, and the user's shell would take the answer for typing.
func (t *terminal) restore() {
	if t.cooked != nil {
		_ = unix.IoctlSetInt(descriptor(t.keyboard), unix.TCFLSH, unix.TCIFLUSH)
		_ = term.Restore(descriptor(t.keyboard), t.cooked)
		t.cooked = nil
	}
}

// suspend stops this process as the program has stopped, so that the user's shell takes
// over. It reports whether it did, once the shell has continued it.
func (t *terminal) suspend() bool {
	if t.keyboard == nil {
		return false
	}
	t.mutex.Lock()
	t.restore()
	// A signal to this very thread takes effect before the call returns, unless the program
	// catches it, and stops itself a moment later. With no shell to continue it, it never stops.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	runtime.LockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	runtime.UnlockOSThread()
	select {
	case <-continued:
	case <-time.After(time.Second):
	}
	t.mutex.Unlock()
	t.resize()
	t.ownsKeyboard()
	return true
}

// Write passes on what is typed.
func (t *terminal) Write(typed []byte) (int, error) {
	if len(typed) > 0 {
		t.lastKey = typed[len(typed)-1]
	}
	return t.master.Write(typed)
}

// endedByCtrlC goes by the keyboard too, since a program can choose its exit code.
func (t *terminal) endedByCtrlC(exitCode int) bool {
	const ctrlC = 3
	return t.lastKey == ctrlC && exitCode == 128+int(unix.SIGINT)
}

func (t *terminal) end() {
	if t.signals == nil {
		return
	}
	signal.Stop(t.signals)
	close(t.signals)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.over = true
	t.restore()
}
