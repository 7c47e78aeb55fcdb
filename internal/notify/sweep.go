package notify

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// sweep compares the open tickets with what the receiver has been told. That finds what
// no record names: a ticket that time ended, or that another request or a restore did,
// one that was held back or is older than the receiver, and one that has lost its approval, or has it back.
func (f *follower) sweep(ctx context.Context) error {
	next := schedule{last: f.kernel.Now(), known: true}
	var untold []graph.Ticket
	closed := maps.Clone(f.Open)
	for ticket, err := range f.kernel.Tickets(ctx, kernel.TicketFilter{Open: true, Before: f.Next}) {
		if err != nil {
			return err
		}
		delete(closed, ticket.ID)
		next.dueBy(ticket.Deadline())
		told := f.Open[ticket.ID]
		lost := told == statement.Approved && ticket.Status == statement.Pending && !ticket.Approvals.Met()
		regained := told == statement.Pending && ticket.Status == statement.Approved && f.Reopened[ticket.ID] > 0
		if told == "" || lost || regained {
			untold = append(untold, ticket)
		}
	}
	// The endings are read before any is sent, since a receiver can take hours.
	ended, err := f.endings(ctx, slices.Sorted(maps.Keys(closed)))
	if err != nil {
		return err
	}
	for _, ticket := range ended {
		err := errors.Join(f.tellEnded(ctx, ticket), f.saveIfTold(ctx))
		if err != nil {
			return err
		}
	}
	for _, listed := range slices.Backward(untold) {
		err := errors.Join(f.tellLate(ctx, listed), f.saveIfTold(ctx))
		if err != nil {
			return err
		}
	}
	f.Allowances.forgetOld(next.last)
	for _, current := range f.Allowances {
		next.dueBy(current.ends())
	}
	f.sweeps = next
	return f.save(ctx)
}

// endings leaves out a ticket that a record ended which is yet to be read.
func (f *follower) endings(ctx context.Context, ids []statement.TicketID) (ended []kernel.Ticket, err error) {
	for _, id := range ids {
		ticket, err := f.kernel.Ticket(ctx, id)
		switch {
		case errors.Is(err, kernel.ErrNotFound):
			f.log.Warn("a ticket is no longer in the store, so its ending cannot be told", "ticket", id)
			delete(f.Open, id)
		case err != nil:
			return nil, err
		case !ticket.Status.Open() && ticket.ClosedRecord < f.Next:
			ended = append(ended, ticket)
		}
	}
	return ended, nil
}

func (f *follower) tellLate(ctx context.Context, listed graph.Ticket) error {
	ticket, err := f.kernel.Ticket(ctx, listed.ID)
	if err != nil {
		return err
	}
	switch told := f.Open[ticket.ID]; {
	case listed.Status == statement.Approved && told == "":
		// Nobody need vote, so only what follows is news. That includes a vote which is yet to be read.
		f.Open[ticket.ID] = statement.Approved
		if slices.ContainsFunc(ticket.Votes, func(vote kernel.Vote) bool { return vote.Record >= f.Next }) {
			f.Open[ticket.ID] = statement.Pending
		}
		return nil
	case listed.Status == statement.Approved:
		return f.tellApproved(ctx, ticket, f.kernel.Now())
	case told != "" && ticket.Today.Verdict == statement.Deny:
		return nil // no vote would help
	}
	return f.tellOpened(ctx, ticket)
}

const (
	// sweepPause is the least time between sweeps, since each reads every open ticket.
	sweepPause = 2 * time.Second
	// longestWait has the clock looked at again, since timers stand still while a laptop sleeps.
	longestWait = time.Minute
)

// A schedule says when a sweep may find something. With the zero value, that is now.
type schedule struct {
	known bool
	last  time.Time
	// next is zero if only a new record can change anything.
	next time.Time
}

func (s *schedule) dueBy(deadline time.Time) {
	if s.next.IsZero() || deadline.Before(s.next) {
		s.next = deadline
	}
}

func (s *schedule) logGrew() { s.dueBy(s.last) }

func (s *schedule) due(now time.Time) bool { return s.wait(now) <= 0 }

func (s *schedule) wait(now time.Time) time.Duration {
	switch {
	case !s.known || now.Before(s.last):
		return 0
	case s.next.IsZero():
		return longestWait
	}
	return min(max(s.next.Sub(now), sweepPause-now.Sub(s.last)), longestWait)
}
