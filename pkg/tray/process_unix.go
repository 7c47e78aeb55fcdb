//go:build unix

package tray

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const openNoWait = syscall.O_NONBLOCK

var defaultPath = []string{"/usr/bin", "/bin"}

// A child is a running command and whatever it has started.
type child struct {
	process *os.Process
	// atTerminal means that it shares our process group, so that it can read the
	// terminal and be suspended. Otherwise it leads a group of its own.
	atTerminal bool
	offspring  []int
}

func start(cmd *exec.Cmd) (*child, error) {
	_, inherits := cmd.Stdin.(*os.File)
	c := &child{atTerminal: inherits && inForeground()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !c.atTerminal}
	err := cmd.Start()
	c.process = cmd.Process
	return c, err
}

func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(terminal) }()
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && group == own
}

func (c *child) forward(signal os.Signal) {
	number, ok := signal.(syscall.Signal)
	switch {
	case !ok:
	case !c.atTerminal && number != syscall.SIGUSR1 && number != syscall.SIGUSR2:
		c.signalAll(number)
	case number != syscall.SIGINT && number != syscall.SIGQUIT:
		// The terminal sends those two to the whole group itself.
		_ = c.process.Signal(number)
	}
}

func (c *child) terminate() {
	if c.atTerminal {
		c.offspring = descendants(c.process.Pid)
	}
	c.signalAll(syscall.SIGTERM)
}

func (c *child) kill() { c.signalAll(syscall.SIGKILL) }

// signalAll ignores errors, which mean that a process has ended already.
func (c *child) signalAll(signal syscall.Signal) {
	if !c.atTerminal {
		_ = syscall.Kill(-c.process.Pid, signal)
		return
	}
	_ = c.process.Signal(signal)
	for _, pid := range c.offspring {
		_ = syscall.Kill(pid, signal)
	}
}

// descendants finds none where there is no Linux /proc.
func descendants(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(children)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(append(pids, child), descendants(child)...)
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
