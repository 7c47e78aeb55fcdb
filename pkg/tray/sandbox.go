package tray

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/command/proxy"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ErrWriting means that a brokered command was not asked for or started, because a sandbox has
// one of the workspace's files open for writing.
var ErrWriting = sandbox.ErrBusy

// EnableSandbox lets this program run commands in the sandbox, whose first process is this
// program started again. Call it first in main. Without it, such commands need a ticket.
func EnableSandbox() { sandbox.Init() }

// CanConfine returns nil if commands can run in the sandbox, and otherwise says why not.
func (t *Tray) CanConfine() error { return confine.Available(t.workspace) }

// decide checks the attempt's request. If the rules want its command in the sandbox and there
// is one, the request then says that it will run there.
func (a *attempt) decide() (kernel.Decision, error) {
	decision, err := a.store.Check(a.ctx, a.as, a.request)
	if err != nil || !decision.WantsSandbox || a.CanConfine() != nil {
		return decision, err
	}
	command := *a.request.Command
	command.Confined, a.confined, a.request.Command = true, true, &command
	return a.store.Check(a.ctx, a.as, a.request)
}

// checkConfinable refuses a request that says it will be confined, where that cannot be made true.
func (a *attempt) checkConfinable() error {
	switch {
	case !a.confined:
		return nil
	case a.streams != nil && len(a.streams.Descriptors) > 0:
		return fault.New(kernel.ErrMalformed, "use standard input, or a file in the workspace", "a command in the sandbox cannot be given <(…)")
	}
	return fault.Wrap(a.CanConfine(), "the command was not started")
}

// mustBeReadOnly reports whether the requester must be kept from swapping what is bound. A command
// that is confined and needs no ticket may run any code.
func (a *attempt) mustBeReadOnly(byTicket bool) bool {
	inPlace := a.request.Command.Entry.Run != statement.RunSnapshot
	return a.brokered && inPlace && (byTicket || !a.confined) && a.resolved.UsesFiles()
}

func (a *attempt) needsHold(byTicket bool) bool { return a.held == nil && a.mustBeReadOnly(byTicket) }

// turnTime bounds the wait for another command, which may be waiting for this one to read its output.
const turnTime = 10 * time.Second

func (a *attempt) takeTurn() (err error) {
	if !a.takesTurns || a.endTurn != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, turnTime)
	defer cancel()
	a.endTurn, err = confine.TakeTurn(ctx, a.workspace, a.resolved.MayWrite())
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.New(ErrWriting, "ask again when it has ended, or ask for a snapshot (--run snapshot)",
			"nothing was run: another command is using the workspace outside the sandbox, and one of the two may write to it")
	}
	return err
}

// hold makes the sandboxes read-only. A command that is about to run first waits its turn.
func (a *attempt) hold(toRun bool) error {
	if toRun {
		if err := a.takeTurn(); err != nil {
			return err
		}
	}
	if a.held != nil {
		return nil
	}
	held, err := sandbox.Hold(a.ctx, confine.Root(a.workspace))
	if errors.Is(err, ErrWriting) {
		return fault.New(ErrWriting, "close that file and ask again; or ask for a snapshot (--run snapshot), which lets you go on writing",
			"nothing was run: the workspace must be read-only while this runs, and %v", err.Error())
	}
	if err != nil {
		return err
	}
	a.written, err = sandbox.Survey(a.ctx, confine.Root(a.workspace), confine.Private(a.workspace, a.settings))
	if err != nil {
		held.Release()
		return fault.Wrap(err, "searching for private files")
	}
	a.held, a.binder.Held = held, true
	return nil
}

// cover hides from the sandboxes the private files that a command has written, even one that was stopped.
func (a *attempt) cover(written func(path string) bool) {
	err := sandbox.Cover(context.WithoutCancel(a.ctx), confine.Root(a.workspace), confine.Private(a.workspace, a.settings), written)
	if err != nil {
		a.notice("a private file that the command wrote may have no cover until the sandbox is started again")
	}
}

// letGo gives up what only a run needs, before a wait or at the attempt's end.
func (a *attempt) letGo() {
	a.discardCopy()
	if a.held != nil {
		a.cover(a.written)
		a.held.Release()
		a.held, a.binder.Held = nil, false
	}
	if a.endTurn != nil {
		a.endTurn()
		a.endTurn = nil
	}
}

// runConfined runs a command in a sandbox that has the proxy, and no broker.
func (a *attempt) runConfined(command *statement.Command, options launch.Options, approved bool) (launch.Outcome, error) {
	notStarted := launch.Outcome{ExitCode: launch.ExitNotStarted}
	spec, err := confine.Spec(a.workspace, a.settings, a.signer)
	if err := cmp.Or(err, a.checkConfinable()); err != nil {
		return notStarted, err
	}
	home, remove, err := a.home(approved)
	if err != nil {
		return notStarted, err
	}
	defer remove()
	spec.Home, spec.Holder = home, a.held
	if filepath.IsAbs(command.Program) {
		spec.Program = command.Program
	}
	network := &proxy.Proxy{Store: a.store, Account: a.as, Signer: a.signer, Refused: func(target proxy.Target, decision kernel.Decision) {
		a.notice("%s", proxy.Describe(target, decision))
	}}
	var serving sync.WaitGroup
	outcome, changes, err := launch.RunConfined(a.ctx, command, options, spec, func(box *sandbox.Sandbox) {
		_ = box.Broker().Close()
		serving.Go(func() { network.Serve(context.WithoutCancel(a.ctx), box.Proxy()) })
	})
	serving.Wait()
	if len(changes) > 0 {
		a.notice("%s", confine.Changes(changes))
	}
	return outcome, err
}

// home returns a confined command's home. It lasts, so that caches do. But what was approved
// gets a new one: nobody has read what earlier commands left there.
func (a *attempt) home(approved bool) (home string, remove func(), err error) {
	homes, err := confine.Homes(a.workspace, a.as)
	if err != nil || !approved {
		return filepath.Join(homes, "commands"), func() {}, err
	}
	return confine.NewHome(homes)
}
