package tray

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// slowFinish is when the caller is told why a run is not over, since no signal ends that wait.
const slowFinish = 4 * time.Second

// runIfAllowed runs an allowed command and logs how it ended.
func (a *attempt) runIfAllowed(decision kernel.Decision) (Result, error) {
	result := Result{Decision: decision, ExitCode: launch.ExitNotStarted}
	if !decision.Allowed() {
		return result, nil
	}
	var err error
	if a.request.ForRunner() {
		err = a.follow(&result, true)
		return result, err
	}
	if a.request.Command.Entry.Run == statement.RunSnapshot {
		err = a.runSnapshot(&result)
	} else {
		err = a.runInPlace(&result)
	}
	failure := err
	if result.TimedOut {
		failure = fmt.Errorf("timed out after %s", a.request.Command.Entry.Timeout)
	}
	defer a.noticeAfter(slowFinish, "the command has ended; waiting for the store, to log that")()
	logged := a.store.Finish(a.ctx, result.Decision, result.ExitCode, failure)
	return result, fault.Combine(err, fault.Wrap(logged, "the command's outcome is not logged"))
}

// noticeAfter gives a notice once some time has passed, unless stop is called first.
func (a *attempt) noticeAfter(wait time.Duration, notice string) (stop func()) {
	given := make(chan struct{})
	timer := time.AfterFunc(wait, func() {
		defer close(given)
		a.notice("%s", notice)
	})
	return func() {
		if !timer.Stop() {
			<-given
		}
	}
}

func (a *attempt) runInPlace(result *Result) error {
	// The decision may not be the one that was foreseen.
	if a.mustBeReadOnly(result.Decision.Cause == statement.CauseTicket) {
		if err := a.hold(true); err != nil {
			return err
		}
	}
	// Deciding can take as long as a passphrase or a busy store, and files can
	// be swapped in that time.
	if err := a.checkSettled(); err != nil {
		return err
	}
	var abort <-chan error
	if a.request.Resource != "" || result.Decision.Cause == statement.CauseTicket {
		running, stop := context.WithCancel(a.ctx)
		defer stop()
		abort = a.resolved.Guard(running)
	}
	return a.launch(a.workspace, a.resolved, abort, result)
}

// checkSettled is checkUnchanged for a command that has been allowed, and may have spent its
// ticket. A tool that writes a file again, with the same bytes, gets a moment to finish.
func (a *attempt) checkSettled() error {
	const looks, pause = 5, 50 * time.Millisecond
	allowed := a.request
	err := a.checkUnchanged()
	for look := 1; err != nil && look < looks && a.ctx.Err() == nil; look++ {
		time.Sleep(pause)
		a.request = allowed
		err = a.checkUnchanged()
	}
	return err
}

// launch starts a resolved command in a workspace, or in a copy of one, and waits for it.
func (a *attempt) launch(w workspace.Workspace, resolved *bind.Resolved, abort <-chan error, result *Result) error {
	command, approved := resolved.Command, result.Decision.Cause == statement.CauseTicket
	command.Confined = a.confined
	extras := launch.Extras{Path: a.pathFor(w, command, approved || a.hosting != nil), Agent: getsAgent(resolved, approved || !a.brokered)}
	extras.Held = a.takesTurns && a.held != nil && !a.confined
	if a.hosting != nil {
		extras.Secrets = a.hosting.secrets
	}
	if command.Reach != statement.ReachFiles && (approved || slices.ContainsFunc(command.Entry.Pins, mayHoldPython)) {
		extras.Bytecode = filepath.Join(bind.HostFolder(a.workspace), "bytecode-"+rand.Text())
		defer func(outside string) { _ = os.RemoveAll(outside) }(extras.Bytecode)
		if a.confined || a.hosting != nil {
			extras.Bytecode = "/tmp/bytecode" // the sandbox's own, which is new each time
		}
	}
	o := a.options
	options := launch.Options{
		Env: launch.Environment(w, command, extras), Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Signals: o.Signals, Abort: abort,
		Sealed: a.brokered, Detached: a.brokered,
	}
	if extras.Held {
		options.Hold, options.StoppingOthers = a.held, func() {
			a.notice("stopping what the command has left running, since the sandbox could change the files that it reads. " +
				"Have the script wait for its jobs, or start a server inside the sandbox")
		}
	}
	if approved || a.streams != nil {
		options.Stdin, options.Sealed = a.boundStdin(), true
	}
	if a.streams != nil {
		options.Descriptors = a.streams.Descriptors
	}
	if err := a.streams.Late(); err != nil {
		return err
	}
	if a.copy != nil {
		if err := a.copy.Starting(); err != nil {
			return err
		}
		options.Started = a.copy.Started
	}
	if o.Starting != nil {
		o.Starting(result.Decision)
	}
	var outcome launch.Outcome
	var err error
	switch {
	case a.hosting != nil:
		outcome, err = a.runHosted(command, options)
	case a.confined:
		result.Confined = true
		outcome, err = a.runConfined(command, options, approved)
	default:
		outcome, err = launch.Run(a.ctx, command, options)
	}
	result.Started, result.ExitCode, result.TimedOut, result.CtrlC = outcome.Started, outcome.ExitCode, outcome.TimedOut, outcome.CtrlC
	if late := a.streams.Late(); late != nil && err == nil {
		return fault.As(ErrIncomplete, "", late)
	}
	return err
}

// pathFor returns the PATH of a command that is about to start, and says what that lacks.
func (a *attempt) pathFor(w workspace.Workspace, command *statement.Command, ticketed bool) []string {
	w = a.binder.OffPath(w)
	if !ticketed {
		return bind.CommandPath(w, command)
	}
	dirs, dropped := bind.TicketPath(w, command)
	self, _ := os.Executable()
	for _, dir := range dropped {
		// A kgov that is only being tried out would otherwise say so on every run.
		if workspace.Resolve(dir) != filepath.Dir(self) {
			a.notice("the programs in %s are not on its PATH: no approval covers a temporary folder", text.Word(dir))
		}
	}
	return dirs
}

// checkStartable refuses a command that could not start, so that no ticket is spent on it.
func (a *attempt) checkStartable(w workspace.Workspace, command *statement.Command, ticketed bool) error {
	if a.elsewhere(command) {
		return nil
	}
	err := launch.CheckStartable(command, func() []string {
		w := a.binder.OffPath(w)
		if !ticketed {
			return bind.CommandPath(w, command)
		}
		path, _ := bind.TicketPath(w, command)
		return path
	})
	if !a.brokered || !errors.Is(err, launch.ErrNoInterpreter) {
		return err
	}
	// A script can name any path, and this caller may not learn unasked what is there.
	decision, checkErr := a.store.Check(a.ctx, a.as, a.request)
	if checkErr != nil || decision.Status != statement.Approved {
		return checkErr
	}
	return err
}

// boundStdin returns the input of a command whose input was read for a ticket.
func (a *attempt) boundStdin() io.Reader {
	bound := a.request.Command.Bound
	interactive := bound == nil || len(bound.Inputs) > 0 && bound.Inputs[0].Kind == statement.InputTerminal
	switch {
	case a.streams == nil:
		return nil
	case a.streams.Terminal && interactive:
		return a.options.Stdin
	case len(a.streams.Stdin) > 0:
		return bytes.NewReader(a.streams.Stdin)
	}
	return nil
}

// getsAgent reports whether a command is given ssh-agent, which can sign votes: only
// git, ssh, scp and rsync are, or a script of known commands that uses them. Such a
// program may run workspace code, as git runs hooks; that must be vouched for.
func getsAgent(resolved *bind.Resolved, vouchedFor bool) bool {
	if resolved.Command.Reach == statement.ReachFiles {
		return resolved.Analysis.UsesAgent
	}
	return vouchedFor && slices.Contains([]string{"git", "ssh", "scp", "rsync"}, resolved.Command.Program)
}

func mayHoldPython(pin statement.Pin) bool { return pin.Files > 0 || path.Ext(pin.Path) == ".py" }
