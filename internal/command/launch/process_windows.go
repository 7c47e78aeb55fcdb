package launch

import (
	"os"
	"os/exec"
)

// A child is a running command.
type child struct{ process *os.Process }

// Forwarded returns the signals that a running command gets in kgov's place.
func Forwarded() []os.Signal { return []os.Signal{os.Interrupt} }

func start(cmd *exec.Cmd, _ bool) (*child, error) {
	if err := checkProgramName("windows", cmd.Path); err != nil {
		return nil, err
	}
	err := cmd.Start()
	return &child{cmd.Process}, err
}

// forward has nothing to do: the console tells every process of a Ctrl-C.
func (c *child) forward(os.Signal) {}

func (c *child) terminate() { c.kill() }

func (c *child) kill() { _ = c.process.Kill() }

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

// startSink has no program to start here.
func startSink(*os.File) bool { return false }

// No sandbox is held here, so these have nothing to do.

func (c *child) endOthers(bool, func()) {}

type watchdog struct{}

func startWatchdog([]uintptr) (*watchdog, error) { return nil, nil }
func (*watchdog) watch(int)                      {}
func (*watchdog) dismiss()                       {}
