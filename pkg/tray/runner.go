package tray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/zqk-governance/kgov/internal/command/jobs"
	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file is the requester's side of an entry that a server's runner runs.

// ErrStop, as the cause of a context's end, cancels a run on the runner. Any other end only
// stops following it.
var ErrStop = jobs.ErrStopped

// ErrDetached means that a run goes on, or has ended unseen, on the runner.
var ErrDetached = errors.New("the run is no longer followed")

// cancelWait bounds the wait for the end of a run that ErrStop has cancelled.
const cancelWait = 10 * launch.StopGrace

// routed is a store that takes an attempt's request to the runner, if it is for that.
type routed struct {
	kernel.Service
	attempt *attempt
}

func (r routed) Submit(ctx context.Context, envelope statement.Envelope) (kernel.Decision, error) {
	if !r.attempt.request.ForRunner() {
		return r.Service.Submit(ctx, envelope)
	}
	return r.attempt.submitToRunner(ctx, envelope)
}

// submitter returns the client that submits the attempt's request.
func (a *attempt) submitter() *kernel.Client {
	return kernel.NewClient(routed{a.store, a}, a.workspace)
}

// elsewhere reports whether a command starts on another machine, which has its own programs.
func (a *attempt) elsewhere(command *statement.Command) bool {
	return command.Entry.Runner && a.hosting == nil
}

// prepareForRunner stores the snapshot even if no ticket is needed, since the runner has nothing else.
func (a *attempt) prepareForRunner() error {
	if err := a.readStreams(); err != nil {
		return err
	}
	a.streams.Terminal = false
	if len(a.streams.Descriptors) > 0 || a.streams.Private && len(a.streams.Stdin) > 0 {
		return errRunnerInput()
	}
	if err := a.bindForTicket(); err != nil {
		return err
	}
	a.addNotes()
	if err := a.copyForTicket(a.bound.Read); err != nil {
		return err
	}
	return cmp.Or(a.streams.Late(), a.supply())
}

// Attach follows a run on the runner from its start, given the record that allowed it. For the
// run's requester it is then like Run. Anyone else only reads: they get no outputs, and cancel nothing.
func (t *Tray) Attach(ctx context.Context, as statement.AccountID, run uint64, options RunOptions) (Result, error) {
	entry, err := t.store.Record(ctx, run)
	if err != nil {
		return Result{}, err
	}
	if entry.Statement == nil || !entry.Request().ForRunner() || entry.Verdict != statement.Allow || entry.Request().Command.Bound == nil {
		return Result{}, fault.New(kernel.ErrNotFound, "`kgov runner list` shows them", "record %d is not a run on the runner", run)
	}
	a := &attempt{Tray: t.WithContext(ctx), as: as, options: options}
	if entry.Account == as && len(entry.Request().Command.Entry.Outputs) > 0 {
		if a, err = a.newAttempt(as, options); err != nil {
			return Result{}, err
		}
		a.request = *entry.Request()
		if err := a.copyForOutputs(); err != nil {
			return Result{}, err
		}
		defer a.letGo()
	}
	result := Result{ExitCode: launch.ExitNotStarted, Decision: kernel.Decision{
		Verdict: entry.Verdict, Cause: entry.Cause, Reason: "it was started before", Policies: entry.Policies,
		Ticket: entry.Ticket, Status: entry.Status, Approvals: entry.Approvals, Record: run, Requester: entry.Account,
	}}
	err = a.follow(&result, entry.Account == as)
	return result, err
}

// follow shows a run until it ends, and brings its outputs back. The runner logs that end.
func (a *attempt) follow(result *Result, own bool) error {
	run := result.Decision.Record
	ctx, stop := a.whileFollowing(run, own)
	defer stop()
	if a.options.Starting != nil {
		a.options.Starting(result.Decision)
	}
	a.notice("it is the run %d on the server", run)
	end, err := a.relay(ctx, run)
	if errors.Is(err, kernel.ErrNotFound) {
		return err
	}
	if err != nil {
		return fault.New(ErrDetached, fmt.Sprintf("`kgov runner attach %d` follows it again; do not ask for it a second time", run),
			"stopped following the run %d, which is left to the server: %v", run, cmp.Or(context.Cause(ctx), err))
	}
	result.Started, result.ExitCode, result.TimedOut = end.Started, end.ExitCode, end.TimedOut
	if end.ExitCode == statement.NoExitCode {
		result.ExitCode = 1 // its Error says why there is none
	}
	if len(end.Kept) > 0 {
		a.notice("it also wrote %s, kept on the server", text.Clip(text.Words(end.Kept), 500))
	}
	switch {
	case end.Forgotten:
		err = a.tellForgotten(end)
	case a.copy != nil && end.Started:
		err = a.bringBack(ctx, result, end)
	}
	switch {
	case end.Cancelled:
		return fault.As(context.Canceled, "", fault.Combine(errors.New("the run was cancelled"), err))
	case end.Error != "":
		err = fault.Combine(errors.New(end.Error), err)
	}
	err = cmp.Or(err, a.streams.Late())
	if err != nil && end.Started {
		return fault.As(ErrIncomplete, "", err)
	}
	return err
}

// tellForgotten says what is missing from an end that only the log still has.
func (a *attempt) tellForgotten(end *protocol.End) error {
	a.notice("the server no longer has what it printed; this is how the log says it ended")
	if a.copy == nil || len(a.request.Command.Entry.Outputs) == 0 {
		return nil
	}
	return fault.WithHint(fmt.Errorf("it ended with exit %d, but the server no longer offers its outputs", end.ExitCode),
		"if nobody has fetched them, its operator finds them with `kgov db purge`; do not ask for the run again unless it is safe to repeat")
}

func (a *attempt) notice(format string, args ...any) {
	if a.options.Notice != nil {
		a.options.Notice(fmt.Sprintf(format, args...))
	}
}

// whileFollowing returns a context that ends when the caller lets go of a run. Ctrl-C and ErrStop
// cancel its own run instead, whose end is then still wanted. A second Ctrl-C lets go.
func (a *attempt) whileFollowing(run uint64, own bool) (context.Context, func()) {
	ctx, letGo := context.WithCancelCause(context.WithoutCancel(a.ctx))
	a.catchSignals()
	first := a.nextSignal()
	go func() {
		var cause error
		var cancels bool
		select {
		case <-ctx.Done():
			return
		case <-a.ctx.Done():
			cause = context.Cause(a.ctx)
			cancels = errors.Is(cause, ErrStop)
		case signal := <-first:
			cause, cancels = errors.New("kgov got the signal "+signal.String()), signal == os.Interrupt
		}
		if cancels && own {
			go func() {
				if _, err := protocol.Cancel.Call(ctx, a.store, run); err != nil {
					letGo(fault.Wrap(err, "it could not be cancelled"))
				}
			}()
			select {
			case <-ctx.Done():
			case <-a.signals:
			case <-time.After(cancelWait):
			}
		}
		letGo(cause)
	}()
	return ctx, func() { letGo(nil) }
}

// relay writes what a run prints, and returns its end.
func (a *attempt) relay(ctx context.Context, run uint64) (*protocol.End, error) {
	for at := (protocol.Position{Run: run}); ; {
		progress, err := protocol.Follow.Call(ctx, a.store, at)
		if err != nil {
			return nil, err
		}
		if progress.Skipped > 0 {
			a.notice("%d bytes of its output are left out here: the runner keeps only the newest", progress.Skipped)
		}
		for _, piece := range progress.Pieces {
			to := a.options.Stdout
			if piece.Stderr {
				to = a.options.Stderr
			}
			if _, err := cmp.Or(to, io.Discard).Write(piece.Bytes); err != nil {
				return nil, err
			}
		}
		if progress.End != nil {
			return progress.End, nil
		}
		at.Offset = progress.Next
	}
}

// bringBack puts the outputs in the requester's own copy, as if the command had run there. They
// then reach the workspace by a snapshot's rules.
func (a *attempt) bringBack(ctx context.Context, result *Result, end *protocol.End) error {
	run := result.Decision.Record
	root, err := os.OpenRoot(a.copy.Root)
	if err != nil {
		return err
	}
	for i, output := range end.Outputs {
		if err == nil {
			err = fault.Wrapf(a.fetch(ctx, root, protocol.Part{Run: run, Output: i}, output), "fetching %s", text.Word(output.Path))
		}
	}
	if err := fault.Combine(err, root.Close()); err != nil {
		return fault.WithHint(err, fmt.Sprintf("no output was copied back; `kgov runner attach %d` fetches them again", run))
	}
	err = a.finishCopy(result)
	if len(end.HeldBack) > 0 {
		err = fault.Combine(fault.New(ErrHeldBack, "the server's log tells its operator where it is",
			"%s stays on the server, since it may hold a secret, is not a plain file, or is past the limit on outputs", text.Clip(text.Words(end.HeldBack), 500)), err)
	}
	return err
}

func (a *attempt) fetch(ctx context.Context, root *os.Root, part protocol.Part, output protocol.Output) (err error) {
	mode := fs.FileMode(0o600)
	if output.Shared {
		mode |= 0o044
	}
	if output.Runnable {
		mode |= mode & 0o444 >> 2
	}
	if err := root.MkdirAll(path.Dir(output.Path), 0o755); err != nil {
		return err
	}
	if err := root.RemoveAll(output.Path); err != nil {
		return err
	}
	file, err := root.OpenFile(output.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { err = fault.Combine(err, file.Close()) }()
	for {
		content, err := protocol.Fetch.Call(ctx, a.store, part)
		part.Offset += int64(len(content))
		switch {
		case err != nil:
			return err
		case part.Offset > output.Size || len(content) == 0 && part.Offset < output.Size:
			return errors.New("it is not of the size that the runner gave")
		case len(content) == 0:
			return nil
		}
		if _, err := file.Write(content); err != nil {
			return err
		}
	}
}
