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

func (c *child) signalOthers(signal syscall.Signal) {
	for _, group := range c.groups() {
		_ = syscall.Kill(-group, signal)
	}
}

// lastWork is how long the helpers of a command that has succeeded, such as a >(gzip), may go on.
const lastWork = 5 * time.Second

// endOthers returns once nothing is left of a command whose first process has ended. That
// may be long after, if it has left one that this user cannot kill, as sudo can.
func (c *child) endOthers(succeeded bool, stopping func()) {
	// Its own group may keep making new processes, which no listing is sure to catch.
	defer func() { _ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) }()
	wait := 100 * time.Millisecond // for those that a signal is ending
	if succeeded {
		wait = lastWork
	}
	if c.othersEndWithin(wait) {
		return
	}
	stopping()
	c.signalOthers(syscall.SIGTERM)
	for wait = StopGrace; !c.othersEndWithin(wait); wait = 0 {
		c.signalOthers(syscall.SIGKILL) // again and again, since one may just have made a group
		time.Sleep(othersPause)
	}
}

const othersPause = 10 * time.Millisecond

func (c *child) othersEndWithin(wait time.Duration) bool {
	for deadline := time.Now().Add(wait); len(c.groups()) > 0; time.Sleep(othersPause) {
		if !time.Now().Before(deadline) {
			return false
		}
	}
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
