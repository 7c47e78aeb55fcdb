//go:build unix

package launch

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A child is a running command and whatever it has started.
type child struct {
	process *os.Process
	// atTerminal means that it shares our process group, so that it can read the
	// terminal and be suspended. Otherwise it leads a group of its own.
	atTerminal bool
	// descendants are those seen so far. They lose their parent as a signal lands.
	descendants map[int]*os.Process
	startedAt   time.Time
}

// justStarted is how long after a command's start a signal may still be one that came before it.
const justStarted = 25 * time.Millisecond

// Forwarded returns the signals that a running command gets in kgov's place.
func Forwarded() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
}

func start(cmd *exec.Cmd, detached bool) (*child, error) {
	_, inheritsStdin := cmd.Stdin.(*os.File)
	hasTerminal, _ := terminalState()
	c := &child{atTerminal: inheritsStdin && hasTerminal && !detached, descendants: map[int]*os.Process{}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !c.atTerminal}
	if detached {
		endWithThread(cmd.SysProcAttr)
	}
	err := cmd.Start()
	c.process, c.startedAt = cmd.Process, time.Now()
	return c, err
}

// startSink hands a pipe to a process that throws its content away. That outlives this
// process if need be, and ends when the pipe's last writer does.
func startSink(pipe *os.File) bool {
	sink := &exec.Cmd{Path: "/bin/cat", Stdin: pipe, Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if sink.Start() != nil {
		return false
	}
	go func() { _ = sink.Wait() }()
	return true
}

// terminalState reports whether this process has a terminal, and is the job that it
// sends Ctrl-C to.
func terminalState() (has, foreground bool) {
	device, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, false
	}
	defer func() { _ = unix.Close(device) }()
	group, err := unix.IoctlGetInt(device, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return true, err == nil && group == own
}

func (c *child) forward(signal os.Signal) {
	switch number, _ := signal.(syscall.Signal); number {
	case syscall.SIGUSR1, syscall.SIGUSR2:
		_ = c.process.Signal(number)
	case syscall.SIGINT, syscall.SIGQUIT:
		// The terminal sends these to the command itself, once it exists, and many programs
		// take a second Ctrl-C as an order to quit without cleaning up.
		_, foreground := terminalState()
		if !c.atTerminal || !foreground || time.Since(c.startedAt) < justStarted {
			c.signalJob(number)
		}
	default:
		c.signalJob(number)
	}
}

func (c *child) terminate() { c.signalJob(syscall.SIGTERM) }

func (c *child) kill() {
	c.signalJob(syscall.SIGKILL)
	c.signalOthers(syscall.SIGKILL)
}

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
