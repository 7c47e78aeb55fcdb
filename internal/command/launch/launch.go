// Package launch starts a command that has been bound and allowed, passes signals
// on to it, and stops it with whatever it has started.
//
// Start at [Run], and give it an [Environment]. The package decides and logs nothing.
package launch

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// StopGrace is how long a command has between being asked and being made to stop.
const StopGrace = 3 * time.Second

// The exit codes of commands that did not choose their own. One that a signal
// ended has 128 plus the signal's number.
const (
	exitTimedOut   = 124
	ExitNotStarted = 127
)

// Options are what a command is given beside its arguments.
type Options struct {
	// Env is the command's whole environment. Nothing is inherited if it is empty.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals, if set, is called just before the start, and returns the signals
	// to pass on to the command.
	Signals func() <-chan os.Signal
	// Sealed gives the command no inherited descriptor above standard error, and
	// Descriptors then has what it can read from each /dev/fd/N.
	Sealed      bool
	Descriptors map[int][]byte
	// Detached keeps the command from this process's terminal, and from outliving this process.
	Detached bool
	// Hold, if set, keeps a detached command's requester from writing what it reads. So nothing that
	// the command starts, but for a daemon, outlives Run, nor the hold if this process is killed.
	// StoppingOthers is then called before anything that it has left running is stopped.
	Hold           *sandbox.Held
	StoppingOthers func()
	// Started, if set, is given the id of the command's process.
	Started func(pid int)
	// Abort, if it gets an error, kills the command at once. Run returns that error.
	Abort <-chan error
}

// An Outcome is how a command ended.
type Outcome struct {
	Started  bool
	ExitCode int
	TimedOut bool
	// CtrlC is that of a sandbox.Outcome.
	CtrlC bool
}

// Run starts a command and waits for its end. It stops the command at its entry's
// timeout, or when ctx ends. The error says that it could not start or that ctx
// ended, and the outcome holds even then.
func Run(ctx context.Context, command *statement.Command, options Options) (Outcome, error) {
	cmd := &exec.Cmd{
		Path: command.Path,
		Args: append([]string{command.Path}, command.Argv()...),
		Dir:  workingDir(command),
		// Never nil, which to os/exec means all of this process's variables.
		Env:    append([]string{}, options.Env...),
		Stdin:  options.Stdin,
		Stdout: options.Stdout,
		Stderr: options.Stderr,
		// What the command leaves running may hold its input open for ever.
		WaitDelay: time.Second,
	}
	signals := options.signals()
	if err := ctx.Err(); err != nil {
		return Outcome{ExitCode: ExitNotStarted}, err
	}
	var dog *watchdog
	if options.Hold != nil {
		var err error
		if dog, err = startWatchdog(options.Hold.Descriptors); err != nil {
			return Outcome{ExitCode: ExitNotStarted}, fault.Wrap(err, "starting /bin/sh, to watch over the command")
		}
		defer dog.dismiss()
	}
	if options.Sealed {
		pipes, err := playBack(options.Descriptors)
		defer closeAll(pipes)
		if err != nil {
			return Outcome{ExitCode: ExitNotStarted}, err
		}
		cmd.ExtraFiles = pipes
	}
	relays, err := relayOutput(cmd)
	if err != nil {
		finishRelays(relays)
		return Outcome{ExitCode: ExitNotStarted}, err
	}
	if options.Detached {
		// The system ties the command to this thread, which must not end under another goroutine.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	child, err := start(cmd, options.Detached)
	if err != nil {
		finishRelays(relays)
		return Outcome{ExitCode: ExitNotStarted}, fault.WithHint(fault.Wrap(err, "starting the command"), "check that the program is built for this machine, and that a script's first line names an interpreter that is")
	}
	if dog != nil {
		dog.watch(cmd.Process.Pid)
	}
	if options.Started != nil {
		options.Started(cmd.Process.Pid)
	}
	outcome, err := supervise(ctx, unconfined{child, cmd, relays}, command.Entry.TimeLimit(), signals, options.Abort)
	if options.Hold != nil {
		child.endOthers(outcome.ExitCode == 0, options.StoppingOthers)
	}
	return outcome, err
}

func (o Options) signals() <-chan os.Signal {
	if o.Signals == nil {
		return nil
	}
	return o.Signals()
}

// A process is a command that has started, with whatever it starts.
type process interface {
	forward(os.Signal)
	terminate()
	kill()
	// wait returns its exit code, once its output is written.
	wait() int
}

type unconfined struct {
	*child
	cmd    *exec.Cmd
	relays []*relay
}

func (u unconfined) wait() int {
	_ = u.cmd.Wait() // the exit status says how it went
	finishRelays(u.relays)
	return exitCode(u.cmd.ProcessState)
}

func workingDir(command *statement.Command) string { return filepath.Join(command.Root, command.Dir) }

// supervise passes signals on to a started command until it exits. To stop it, it
// asks first, and kills it after StopGrace. A limit of zero is no limit.
func supervise(ctx context.Context, child process, limit time.Duration, signals <-chan os.Signal, abort <-chan error) (Outcome, error) {
	exited := make(chan int, 1)
	go func() { exited <- child.wait() }()

	// A nil channel is never ready, which turns its case off in the select below.
	var timeout, graceOver <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	cancelled := ctx.Done()
	beginStop := func() {
		timeout, cancelled = nil, nil
		graceOver = time.After(StopGrace)
		child.terminate()
	}

	outcome := Outcome{Started: true}
	var err error
	for {
		select {
		case signal := <-signals:
			child.forward(signal)
		case <-timeout:
			outcome.TimedOut = true
			beginStop()
		case <-cancelled:
			err = ctx.Err()
			beginStop()
		case err = <-abort:
			child.kill()
		case <-graceOver:
			child.kill()
		case outcome.ExitCode = <-exited:
			if graceOver != nil {
				child.kill() // it was stopped, and what it started must not outlive it
			}
			if outcome.TimedOut {
				outcome.ExitCode = exitTimedOut
			}
			return outcome, err
		}
	}
}
