package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// A child is a running command, and the job that holds whatever it starts.
type child struct {
	process *os.Process
	job     windows.Handle
}

// Forwarded returns the signals that a running command gets in kgov's place.
func Forwarded() []os.Signal { return []os.Signal{os.Interrupt} }

func start(cmd *exec.Cmd, _ bool) (*child, error) {
	if err := checkProgramName("windows", cmd.Path); err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Base(cmd.Path), "cmd.exe") {
		line, err := lineForCmd(cmd.Args)
		if err != nil {
			return nil, err
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	c := &child{job: job}
	runtime.AddCleanup(c, func(job windows.Handle) { _ = windows.CloseHandle(job) }, job)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.process = cmd.Process
	// If it cannot join, kill still ends the command itself.
	_ = c.process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return c, nil
}

// forward has nothing to do: the console tells every process of a Ctrl-C.
func (c *child) forward(os.Signal) {}

func (c *child) terminate() { c.kill() }

func (c *child) kill() {
	_ = windows.TerminateJobObject(c.job, 1)
	_ = c.process.Kill()
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

// startSink has no program to start here.
func startSink(*os.File) bool { return false }

// No sandbox is held here, so these have nothing to do.

func (c *child) endOthers(bool, func()) {}

type watchdog struct{}

func startWatchdog([]uintptr) (*watchdog, error) { return nil, nil }
func (*watchdog) watch(int)                      {}
func (*watchdog) dismiss()                       {}
