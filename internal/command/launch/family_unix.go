//go:build unix

package launch

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file finds and signals what a command has started. Beyond its process group, that takes Linux's /proc.

// signalJob signals the command's group or, if it shares ours, its descendants. It ignores errors, which mean that
// a process has ended already. Other groups are spared: a program that has made one passes signals on by itself.
func (c *child) signalJob(signal syscall.Signal) {
	c.updateDescendants()
	if !c.atTerminal {
		_ = syscall.Kill(-c.process.Pid, signal)
		return
	}
	_ = c.process.Signal(signal)
	for _, descendant := range c.descendants {
		_ = descendant.Signal(signal)
	}
}

// updateDescendants keeps a handle on each, since an id may be another process's by the next signal.
func (c *child) updateDescendants() {
	maps.DeleteFunc(c.descendants, func(pid int, p *os.Process) bool { return p.Signal(syscall.Signal(0)) != nil || hasEnded(pid) })
	if c.process.Signal(syscall.Signal(0)) != nil {
		return
	}
	for _, pid := range findDescendants(c.process.Pid) {
		c.descendants[pid], _ = os.FindProcess(pid) // which cannot fail on Unix
	}
}

// groups returns those of the command's session and of its descendants, if it has a session of its own.
// There can be several, since `timeout` and a shell with job control make them.
func (c *child) groups() (groups []int) {
	if c.atTerminal {
		return nil
	}
	c.updateDescendants()
	for _, pid := range slices.AppendSeq(findSession(c.process.Pid), maps.Keys(c.descendants)) {
		if group, err := unix.Getpgid(pid); err == nil && group > 1 && !slices.Contains(groups, group) && !hasEnded(pid) {
			groups = append(groups, group)
		}
	}
	return groups
}

// signalOthers reports whether there was any group to signal.
func (c *child) signalOthers(signal syscall.Signal) bool {
	groups := c.groups()
	for _, group := range groups {
		_ = syscall.Kill(-group, signal)
	}
	return len(groups) > 0
}

// stopOthers stops what a command that has ended has left running, and reports whether there was any.
func (c *child) stopOthers() bool {
	// Its own group may be one that keeps making new processes, which no listing is sure to catch.
	defer func() { _ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) }()
	if !c.signalOthers(syscall.SIGTERM) {
		return false
	}
	for deadline := time.Now().Add(StopGrace); len(c.groups()) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	c.signalOthers(syscall.SIGKILL)
	return true
}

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

func findSession(leader int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if session, err := unix.Getsid(pid); err == nil && session == leader {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// hasEnded is also true of a process that only waits to be reaped, which in a container can be for ever.
func hasEnded(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err != nil || bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
}
