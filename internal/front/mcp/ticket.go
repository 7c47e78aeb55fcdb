package mcp

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

type ticketInput struct {
	Ticket statement.TicketID `json:"ticket" jsonschema:"the ticket's id, or at least its last 8 characters"`
}

type waitSeconds int

type waitInput struct {
	ticketInput
	Timeout waitSeconds `json:"timeout_seconds,omitempty" jsonschema:"how long to wait; 45 if left out"`
}

// A ticketResult leaves out the request's paths and pins, and why a run failed:
// those describe the server's machine.
type ticketResult struct {
	ID        statement.TicketID     `json:"ticket"`
	Status    statement.TicketStatus `json:"status"`
	Stale     string                 `json:"stale,omitempty" jsonschema:"set if it is open, but can no longer be used: what has changed"`
	Summary   string                 `json:"summary" jsonschema:"the start of what it asks for"`
	Approvals statement.Tallies      `json:"approvals,omitempty" jsonschema:"how many approvals each role must give, and has given"`
	Votes     []vote                 `json:"votes,omitempty"`
	Awaiting  []statement.AccountID  `json:"awaiting,omitempty" jsonschema:"the people who could still approve it"`
	ExpiresAt time.Time              `json:"expires_at,omitzero" jsonschema:"the end of the time to vote, or, once approved, to use it"`
	Uses      string                 `json:"uses,omitempty" jsonschema:"for an approval that lasts, how often it was used and what is left"`
	ExitCode  *int                   `json:"exit_code,omitempty" jsonschema:"how the run that used it ended"`
	TimedOut  bool                   `json:"timed_out,omitempty" jsonschema:"set if the wait ended before the ticket was decided"`
	advice
}

type vote struct {
	Account statement.AccountID `json:"account"`
	Stance  statement.Stance    `json:"stance" jsonschema:"approve or reject"`
	Comment string              `json:"comment,omitempty"`
}

func (s *server) ticketStatus(ctx context.Context, in ticketInput) (ticketResult, error) {
	ticket, err := s.kernel.Ticket(ctx, in.Ticket)
	if err != nil {
		return ticketResult{}, err
	}
	result := s.newTicketResult(ticket)
	if why := boundary.Staleness(ctx, s.outside, ticket); why != "" {
		result.Stale, result.Awaiting = text.Clip(why, maxProse), nil
		result.advice = advice{Next: "nobody can approve or use this ticket now: call " + toolFor(ticket.Subject.Request) + " again, which replaces it"}
	}
	return result, nil
}

func (s *server) ticketWait(ctx context.Context, in waitInput) (ticketResult, error) {
	ticket, err := s.kernel.Ticket(ctx, in.Ticket)
	if err != nil {
		return ticketResult{}, err
	}
	look := func(ctx context.Context) string { return boundary.Staleness(ctx, s.outside, ticket) }
	bounded, cancel := context.WithDeadline(ctx, in.Timeout.deadline())
	defer cancel()
	if ticket.Status == statement.Pending && look(ctx) != "" {
		cancel()
	}
	defer tray.WatchStale(bounded, cancel, look)()
	_, err = s.kernel.Wait(bounded, ticket.ID)
	if err != nil && bounded.Err() == nil {
		return ticketResult{}, err
	}
	result, err := s.ticketStatus(ctx, ticketInput{ticket.ID})
	result.TimedOut = bounded.Err() != nil && result.Status == statement.Pending && result.Stale == ""
	return result, err
}

func (s *server) newTicketResult(t kernel.Ticket) ticketResult {
	result := ticketResult{ID: t.ID, Status: t.Status, Summary: t.Brief.String(), Approvals: t.Approvals, Awaiting: t.Awaiting, advice: s.adviseOn(t)}
	for _, v := range t.Votes {
		if !v.Lapsed {
			result.Votes = append(result.Votes, vote{v.Account, v.Stance, text.Clip(v.Comment, maxProse)})
		}
	}
	if t.Status.Open() {
		result.ExpiresAt = t.Deadline()
	}
	result.Uses = present.Uses(t.Ticket, s.kernel.Now())
	if t.Finish != nil && t.Finish.ExitCode != statement.NoExitCode {
		result.ExitCode = &t.Finish.ExitCode
	}
	return result
}

func (s *server) adviseOn(t kernel.Ticket) advice {
	tool := toolFor(t.Subject.Request)
	switch {
	case t.Today.Verdict == statement.Deny:
		return denied(t.Today)
	case t.Today.Allowed():
		return advice{Next: "the request no longer needs approval: call " + tool + " with the same arguments"}
	case t.Status == statement.Pending:
		return s.pending(t.ID, t.Approvals, spenderOf(t.Subject.Request))
	case t.Status == statement.Approved:
		return approved(spenderOf(t.Subject.Request))
	case t.Status == statement.Rejected:
		return advice{Next: "the approvers said no, and votes has their comments; do not ask again unless your person says so"}
	}
	return advice{Next: "the ticket is " + string(t.Status) + ", and allows nothing more; calling " + tool + " again makes a new request"}
}
