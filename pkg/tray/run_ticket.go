package tray

import (
	"context"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// RunTicket runs exactly what an approved snapshot ticket bound, from its stored files.
// The signer must be its requester. Of the options, it uses those for waiting, and the
// streams; Stdin only if the ticket binds a private input or a terminal. If the server's
// runner has spent the ticket already, it attaches to that run.
func (t *Tray) RunTicket(ctx context.Context, signer ssh.Signer, id statement.TicketID, options RunOptions) (Result, error) {
	as, err := t.store.Asker(ctx, signer)
	if err != nil {
		return Result{}, err
	}
	a, err := t.WithContext(ctx).newAttempt(as, options)
	if err != nil {
		return Result{}, err
	}
	ticket, err := a.approvedSnapshot(id)
	if err == nil && ticket.Status == statement.Used && ticket.Subject.Request.ForRunner() {
		a.notice("the ticket %s was spent before, so this only follows that run", ticket.ID.Short())
		return t.Attach(ctx, as, ticket.ClosedRecord, options)
	}
	if err != nil || ticket.Status != statement.Approved {
		return Result{Decision: notRunnable(ticket)}, err
	}
	if err := a.takeUp(*ticket.Subject.Request); err != nil {
		return Result{}, err
	}
	defer a.discardCopy()
	if err := a.copyForTicket(a.storedFiles()); err != nil {
		return Result{}, err
	}
	a.request.Command.Root, a.request.Command.Path = a.workspace.Root, strings.Replace(a.copy.resolved.Command.Path, a.copy.Root, a.workspace.Root, 1)
	a.setParts(a.copy.resolved.Analysis.Parts) // the ticket's are only its requester's word
	decision, err := a.submitter().Authorize(ctx, signer, a.request)
	if err != nil {
		return Result{}, err
	}
	if decision.Status == statement.Pending && a.lostRace(ticket.ID, decision) {
		// Another caller spent it just now, so the request has opened a ticket that nobody asked for.
		if _, err := kernel.NewClient(t.store, t.workspace).Send(ctx, signer, statement.Body{Withdraw: &statement.Withdrawal{Ticket: decision.Ticket}}); err != nil {
			return Result{Decision: decision}, err
		}
		return t.RunTicket(ctx, signer, id, options)
	}
	return a.runIfAllowed(decision)
}

// lostRace reports whether a ticket is spent, and a decision has opened a new one in its place.
func (a *attempt) lostRace(id statement.TicketID, decision kernel.Decision) bool {
	asked, err := a.store.Ticket(a.ctx, id)
	opened, openedErr := a.store.Ticket(a.ctx, decision.Ticket)
	return err == nil && openedErr == nil && asked.Status == statement.Used && opened.Record == decision.Record
}

// approvedSnapshot returns the account's own snapshot ticket, after any wait for it.
func (a *attempt) approvedSnapshot(id statement.TicketID) (kernel.Ticket, error) {
	ticket, err := a.store.Ticket(a.ctx, id)
	request := ticket.Subject.Request
	switch {
	case err != nil:
		return ticket, err
	case request == nil || request.Command == nil || request.Command.Entry.Run != statement.RunSnapshot || request.Command.Bound == nil:
		return ticket, fault.New(kernel.ErrMalformed, "make the same request again, as it was first made", "%s is not a ticket for a snapshot", ticket.ID)
	case ticket.Requester != a.as:
		return ticket, fault.New(kernel.ErrRefused, "name that account's key with --key FILE", "only %s, who opened %s, can run it", ticket.Requester, ticket.ID)
	case ticket.Status != statement.Pending || !a.options.Wait && a.options.WaitTimeout == 0:
		return ticket, nil
	}
	if a.options.Waiting != nil {
		a.options.Waiting(notRunnable(ticket))
	}
	waiting := a.ctx
	if a.options.WaitTimeout > 0 {
		var stop func()
		waiting, stop = context.WithTimeout(waiting, a.options.WaitTimeout)
		defer stop()
	}
	decided, err := a.store.Wait(waiting, ticket.ID)
	if waiting.Err() != nil && a.ctx.Err() == nil {
		return ticket, nil
	}
	return decided, err
}

func notRunnable(ticket kernel.Ticket) kernel.Decision {
	decision := kernel.Decision{
		Verdict: statement.Deny, Cause: statement.CauseTicket, Ticket: ticket.ID, Status: ticket.Status, Approvals: ticket.Approvals,
		Reason: "the ticket " + ticket.ID.Short() + " is " + string(ticket.Status), Next: "`kgov ticket show " + ticket.ID.Short() + "` has its history",
	}
	switch {
	case ticket.Today.Verdict == statement.Deny:
		decision.Cause, decision.Reason, decision.Next = ticket.Today.Cause, ticket.Today.Reason, ticket.Today.Next
	case ticket.Status == statement.Pending:
		decision.Verdict, decision.Next = statement.NeedsApproval, "an approver runs `kgov ticket approve "+ticket.ID.Short()+"`"
	}
	return decision
}

// takeUp makes a ticket's request the attempt's own. Its streams come from the store;
// what is private must be given again, and be the same.
func (a *attempt) takeUp(request kernel.Request) error {
	command := *request.Command
	if a.brokered && !command.Brokered {
		return fault.New(kernel.ErrRefused, "ask for the command again from here", "the ticket's approvers were not told that kgov would run it for you")
	}
	command.Worktree, request.Command = a.workspace.Worktree(), &command
	a.request, a.streams = request, new(bind.Streams)
	if err := a.checkCarried(command.Entry, command.Carried); err != nil {
		return err
	}
	for _, input := range command.Bound.Inputs {
		if err := a.takeUpInput(input); err != nil {
			return err
		}
	}
	inputs, err := a.binder.Inputs(a.streams)
	if err != nil {
		return err
	}
	passed, err := a.binder.Passed(command.Entry)
	if err != nil {
		return err
	}
	if what := changedBeside(command.Bound, &statement.Binding{Inputs: inputs, Passed: passed}); len(what) > 0 {
		return fault.New(kernel.ErrRefused, "give the same again; a secret that differs between machines or runs goes under --secret",
			"the command was not started: %s is not what the ticket binds", strings.Join(what, ", "))
	}
	return nil
}

func (a *attempt) takeUpInput(input statement.Input) error {
	if input.Kind == statement.InputTerminal {
		a.streams.Terminal = true
		if file, ok := a.options.Stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
			a.options.Stdin = nil // what a pipe sends is not what someone types
		}
		return nil
	}
	if input.Kind == statement.InputPrivate {
		a.streams.Private = true
		return a.streams.ReadStdin(a.ctx, a.options.Stdin, true)
	}
	content, err := a.store.StoredFile(a.ctx, input.SHA256)
	if n, ok := bind.DescriptorOf(input); ok {
		a.streams.SetDescriptor(n, content)
	} else if input.Name == statement.StandardInput {
		a.streams.Stdin = content
	}
	return fault.Wrap(err, input.Name)
}
