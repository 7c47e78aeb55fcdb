package notify

import (
	"context"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// read tells what a record did to the ticket that it names.
func (f *follower) read(ctx context.Context, entry kernel.LogEntry) error {
	told, followed := f.Open[entry.Ticket]
	if entry.Ticket == "" || followed && told == entry.Status {
		return nil
	}
	ticket, err := f.kernel.Ticket(ctx, entry.Ticket)
	if err != nil {
		return err
	}
	opens := entry.Seq == ticket.Record
	switch {
	case entry.Kind == statement.KindFinish:
		return f.tellFinished(ctx, ticket, entry)
	case entry.Status == statement.Pending && opens:
		return f.tellOpened(ctx, ticket)
	case entry.Status == statement.Approved:
		if ticket.Votes, err = f.votesAt(ctx, ticket, entry.Seq); err != nil {
			return err
		}
		return f.tellApproved(ctx, ticket, entry.Time)
	case entry.Seq != ticket.ClosedRecord:
		return nil
	case opens: // a change that needed no further vote
		admitted, err := f.admit(ctx, ticket)
		if !admitted {
			return err
		}
		return f.tellEnded(ctx, ticket)
	case followed:
		return f.tellEnded(ctx, ticket)
	}
	return nil
}

// tellOpened leaves a ticket that is held back to a later sweep.
func (f *follower) tellOpened(ctx context.Context, ticket kernel.Ticket) error {
	admitted, err := f.admit(ctx, ticket)
	if !admitted {
		return err
	}
	at := ticket.OpenedAt
	if f.Open[ticket.ID] == statement.Approved {
		if f.Reopened == nil {
			f.Reopened = map[statement.TicketID]int{}
		}
		f.Reopened[ticket.ID]++
		at = f.kernel.Now()
	}
	err = f.tell(ctx, opened, ticket, at)
	if err != nil {
		return err
	}
	f.Open[ticket.ID] = statement.Pending
	f.sweeps.dueBy(ticket.VoteBy)
	return nil
}

func (f *follower) tellApproved(ctx context.Context, ticket kernel.Ticket, at time.Time) error {
	told, followed := f.Open[ticket.ID]
	if told == statement.Approved {
		return nil
	}
	err := f.tell(ctx, approved, ticket, at)
	if err != nil {
		return err
	}
	f.Open[ticket.ID] = statement.Approved
	if followed {
		f.Allowances.refund(ticket.Requester)
	}
	return nil
}

// tellFinished goes by the record, since a lasting approval keeps only its newest outcome.
// People hear only of the run that uses a ticket up: nothing bounds the others.
func (f *follower) tellFinished(ctx context.Context, ticket kernel.Ticket, entry kernel.LogEntry) error {
	ticket.Finish = entry.Observation.Finish
	if f.receiver.forPeople() && ticket.Finish.Start != ticket.ClosedRecord {
		return nil
	}
	var err error
	if ticket.Votes, err = f.votesAt(ctx, ticket, ticket.Finish.Start); err != nil {
		return err
	}
	return f.tell(ctx, finished, ticket, entry.Time)
}

// votesAt returns a request's votes as they stood at a record, since a message may go out long after.
func (f *follower) votesAt(ctx context.Context, ticket kernel.Ticket, seq uint64) (votes []kernel.Vote, _ error) {
	seen := map[statement.AccountID]bool{}
	for entry, err := range f.kernel.Log(ctx, kernel.LogFilter{Ticket: ticket.ID, Kind: statement.KindVote, Before: seq + 1}) {
		if err != nil {
			return nil, err
		}
		if stance := entry.Statement.Body.Vote.Stance; !seen[entry.Account] && stance != statement.Retract {
			lapsed := slices.ContainsFunc(ticket.Votes, func(now kernel.Vote) bool { return now.Record == entry.Seq && now.Lapsed && entry.Seq != seq })
			votes = append(votes, kernel.Vote{Account: entry.Account, Stance: stance, Lapsed: lapsed})
		}
		seen[entry.Account] = true
	}
	slices.Reverse(votes)
	return votes, nil
}

func (f *follower) tellEnded(ctx context.Context, ticket kernel.Ticket) error {
	if !f.receiver.forPeople() || !goesWithoutSaying(ticket.Ticket) {
		at := ticket.ClosedAt
		if ticket.Status == statement.Expired && ticket.Cause == "" {
			at = lapsedAt(ticket.Ticket)
		}
		err := f.tell(ctx, eventType("ticket."+ticket.Status), ticket, at)
		if err != nil {
			return err
		}
	}
	delete(f.Open, ticket.ID)
	return nil
}

// goesWithoutSaying reports whether people learn of an ending from the messages around
// it: a run's start from its approval and its finish, and a stale ticket from the new one.
func goesWithoutSaying(t graph.Ticket) bool {
	return t.Status == statement.Used && !t.Governance() || t.Cause == statement.CauseStale
}

// lapsedAt is when time ended a ticket, which is before anyone noticed.
func lapsedAt(t graph.Ticket) time.Time {
	if t.Approvals.Met() && !t.UseBy.IsZero() {
		return t.UseBy
	}
	return t.VoteBy
}

// admit charges a ticket to its requester's allowance, or says once that this is spent.
func (f *follower) admit(ctx context.Context, ticket kernel.Ticket) (bool, error) {
	if !f.receiver.forPeople() {
		return true, nil
	}
	current := f.Allowances.of(ticket.Requester, f.kernel.Now())
	admitted := current.Used < ticketsPerHour
	if admitted {
		current.Used++
	} else if !current.Warned {
		err := f.tell(ctx, heldBack, ticket, current.ends())
		if err != nil {
			return false, err
		}
		current.Warned = true
	}
	f.Allowances[ticket.Requester] = current
	return admitted, nil
}

// tell returns once the receiver has taken the message.
func (f *follower) tell(ctx context.Context, what eventType, ticket kernel.Ticket, at time.Time) error {
	e := newEvent(what, ticket, at)
	e.Data.Store, e.Data.Project, e.round = f.Store, f.project, f.Reopened[ticket.ID]
	if f.link != nil {
		e.Data.Link = f.link(ticket.ID)
	}
	f.unsaved = true
	return f.courier.deliver(ctx, e)
}
