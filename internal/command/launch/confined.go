package launch

import (
	"cmp"
	"context"
	"os"
	"syscall"

	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// RunConfined is Run in a sandbox, to which it adds the command and its streams. It calls
// started before it waits, and also returns the changes to what runs by itself.
func RunConfined(ctx context.Context, command *statement.Command, options Options, spec sandbox.Spec, started func(*sandbox.Sandbox)) (Outcome, []sandbox.Change, error) {
	spec.Argv, spec.Dir, spec.Env = append([]string{command.Path}, command.Argv()...), workingDir(command), options.Env
	spec.Stdin, spec.Stdout, spec.Stderr = options.Stdin, options.Stdout, options.Stderr
	signals := options.signals()
	if err := ctx.Err(); err != nil {
		return Outcome{ExitCode: ExitNotStarted}, nil, err
	}
	// The end of ctx asks the command to stop before it is killed.
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	box, err := sandbox.Start(life, spec)
	if err != nil {
		return Outcome{ExitCode: ExitNotStarted}, nil, err
	}
	started(box)
	c := &confined{box: box, end: kill}
	outcome, err := supervise(ctx, c, command.Entry.TimeLimit(), signals, options.Abort)
	outcome.CtrlC = c.outcome.CtrlC
	return outcome, c.outcome.Changes, cmp.Or(err, c.err)
}

type confined struct {
	box     *sandbox.Sandbox
	end     func()
	outcome sandbox.Outcome
	err     error
}

func (c *confined) forward(signal os.Signal) { c.box.Signal(signal) }
func (c *confined) terminate()               { c.box.Signal(syscall.SIGTERM) }
func (c *confined) kill()                    { c.end() }

func (c *confined) wait() int {
	c.outcome, c.err = c.box.Wait()
	return c.outcome.Code
}
