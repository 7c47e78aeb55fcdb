//go:build unix

package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	// descendants are those seen so far, and are needed only if atTerminal is set.
	descendants []int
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
	c := &child{atTerminal: inheritsStdin && hasTerminal && !detached}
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
			c.signalAll(number)
		}
	default:
		c.signalAll(number)
	}
}

func (c *child) terminate() { c.signalAll(syscall.SIGTERM) }

func (c *child) kill() { c.signalAll(syscall.SIGKILL) }

// signalAll ignores errors, which mean that a process has ended already.
func (c *child) signalAll(signal syscall.Signal) {
	if !c.atTerminal {
		_ = syscall.Kill(-c.process.Pid, signal)
		return
	}
	// Descendants are remembered, because they lose their parent as the signal lands.
	if c.process.Signal(syscall.Signal(0)) == nil {
		c.descendants = append(c.descendants, findDescendants(c.process.Pid)...)
		slices.Sort(c.descendants)
		c.descendants = slices.Compact(c.descendants)
	}
	_ = c.process.Signal(signal)
	for _, pid := range c.descendants {
		_ = syscall.Kill(pid, signal)
	}
}

// findDescendants finds none where there is no Linux /proc.
func findDescendants(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(children)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
				pids = append(pids, findDescendants(child)...)
			}
		}
	}
	return pids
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
