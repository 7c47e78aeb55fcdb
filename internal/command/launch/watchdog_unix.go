//go:build unix

package launch

import (
	"fmt"
	"os"
	"syscall"
)

// A watchdog is a process that acts for this one if it is killed. It kills a command's
// session, and only when that is empty lets go of some descriptors.
type watchdog struct {
	process *os.Process
	// pipe ends when this process does.
	pipe *os.File
}

// watchdogScript is for sh, since not every program that embeds kgov can be started again
// for this. After a process's name come its state, parent, group and session, and as the 18th its threads.
const watchdogScript = `read -r leader || exit
read -r _
kill -s KILL -- "-$leader"
while :; do
	left=
	for stat in /proc/[0-9]*/stat; do
		read -r line <"$stat" && set -- ${line##*) } && [ "$4" = "$leader" ] && [ "$1${18}" != Z1 ] && left=1 && kill -s KILL -- "-$3"
	done
	[ "$left" ] || exit
	command -p sleep 0.02
done`

func startWatchdog(keep []uintptr) (*watchdog, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	const closed = ^uintptr(0)
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", watchdogScript}, &syscall.ProcAttr{
		Dir: "/", Files: append([]uintptr{reader.Fd(), closed, closed}, keep...), Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = writer.Close()
		return nil, err
	}
	process, err := os.FindProcess(pid)
	return &watchdog{process, writer}, err
}

func (w *watchdog) watch(leader int) { _, _ = fmt.Fprintln(w.pipe, leader) }

func (w *watchdog) dismiss() {
	_ = w.process.Kill()
	_, _ = w.process.Wait()
	_ = w.pipe.Close()
}
