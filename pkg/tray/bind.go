package tray

import (
	"context"
	"slices"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Bind completes a request from Request, if it needs a ticket for this account. It binds
// all that the command can reach, with no input, and writes nothing to the store.
func (t *Tray) Bind(ctx context.Context, as statement.AccountID, request kernel.Request) (kernel.Request, error) {
	a, err := t.WithContext(ctx).bindIfNeeded(as, request)
	if err != nil {
		return kernel.Request{}, err
	}
	if a.bound != nil && a.request.Notes != nil {
		a.request.Notes.Attributes = "" // they may differ by the time that anything is stored
	}
	return a.request, nil
}

// BindAndStore is Bind for a request that is about to be submitted: it also stores the
// files that its approvers will read.
func (t *Tray) BindAndStore(ctx context.Context, as statement.AccountID, request kernel.Request) (kernel.Request, error) {
	a, err := t.WithContext(ctx).bindIfNeeded(as, request)
	if err == nil && a.bound != nil {
		err = a.copyForTicket(a.bound.Read)
		a.discardCopy()
	}
	if err == nil && a.bound != nil {
		err = a.supply()
	}
	if err != nil {
		return kernel.Request{}, err
	}
	return a.request, nil
}

func (t *Tray) bindIfNeeded(as statement.AccountID, request kernel.Request) (*attempt, error) {
	a, err := t.newAttempt(as, RunOptions{})
	if err != nil {
		return nil, err
	}
	a.request = request
	decision, err := a.decide()
	needed := decision.Verdict == statement.NeedsApproval || request.ForRunner() && decision.Verdict != statement.Deny
	if err != nil || !needed || request.Command == nil {
		return a, err
	}
	return a, a.bindAsAsked()
}

// bindAsAsked binds the request's command as a run with no input would.
func (a *attempt) bindAsAsked() error {
	command := a.request.Command
	a.confined = command.Confined
	if err := a.resolve(command.Entry, command.Args, command.Carried); err != nil {
		return err
	}
	a.streams = new(bind.Streams)
	if err := a.bindForTicket(); err != nil {
		return err
	}
	a.addNotes()
	return a.preferOpenTicket()
}

// Check says what a request from Request would get. Unlike the store's own Check, it
// finds out whether an open ticket still holds, and names what has changed. For a snapshot
// that cannot be made, it fails as a run would.
func (t *Tray) Check(ctx context.Context, as statement.AccountID, request kernel.Request) (kernel.Decision, error) {
	first := attempt{Tray: t.WithContext(ctx), as: as, request: request}
	decision, err := first.decide()
	if err != nil || request.Command == nil {
		return decision, err
	}
	needsCopy := request.Command.Entry.Run == statement.RunSnapshot && decision.Verdict != statement.Deny
	if decision.Allowed() && !needsCopy {
		return decision, nil
	}
	a, err := first.newAttempt(as, RunOptions{})
	if err != nil {
		return kernel.Decision{}, err
	}
	a.request = first.request
	compare := decision.Ticket != "" && !a.boundStreams(decision.Ticket)
	if compare || needsCopy {
		err = a.bindAsAsked()
	}
	if err == nil && needsCopy {
		err = a.makeCopy(a.bound.Read, !decision.Allowed())
		a.discardCopy()
	}
	if err == nil && compare {
		decision, err = t.store.Check(ctx, as, a.request)
	}
	if err != nil {
		return kernel.Decision{}, err
	}
	return a.explain(decision), nil
}

// boundStreams reports whether a ticket binds input that only a run would have.
func (a *attempt) boundStreams(id statement.TicketID) bool {
	command := a.commandOf(id)
	return command != nil && command.Bound != nil && slices.ContainsFunc(command.Bound.Inputs, func(in statement.Input) bool {
		return in.Kind == statement.InputStream || in.Kind == statement.InputPrivate
	})
}

// commandOf returns a ticket's command, or nil. It serves explanations, which can do without.
func (t *Tray) commandOf(id statement.TicketID) *statement.Command {
	ticket, err := t.store.Ticket(t.ctx, id)
	if err != nil || ticket.Subject.Request == nil {
		return nil
	}
	return ticket.Subject.Request.Command
}
