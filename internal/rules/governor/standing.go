package governor

import (
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxListedVoters bounds the list of those who can still vote.
const maxListedVoters = 50

// Standing returns a ticket as it is now, and today's answer for an open one: what a
// request would get with no votes, or a denial of a change that can no longer apply.
// Only then does it call subject. For a ticket that has ended, go on to AsItEnded.
func (gv *Governor) Standing(s State, history History, stored graph.Ticket, subject func() statement.Subject) (ticket graph.Ticket, today Answer) {
	ticket = s.assess(stored, func() Answer {
		today = gv.Decide(s, stored.Requester, subject().Request)
		return today
	})
	if ticket.Governance() && ticket.Status.Open() {
		today = gv.tryChange(s, history, ticket, subject)
	}
	if stored.Status.Open() && !ticket.Status.Open() {
		// No record has ended it yet, so it ended when its time ran out.
		ticket.ClosedAt = ticket.VoteBy
		if stored.Overdue(s.Now) {
			ticket.ClosedAt = stored.Deadline()
		} else if s.Now.Before(ticket.VoteBy) { // a policy or a setting cut it short
			ticket.ClosedAt = s.Now
		}
	} else if ticket.Status == statement.Expired && ticket.Cause == "" {
		// The record of an expiry comes with the next write, which may be days later.
		ticket.ClosedAt = earliest(ticket.ClosedAt, lastDeadline(ticket))
	}
	return ticket, today
}

// lastDeadline returns the deadline that an expired ticket had while it was open.
func lastDeadline(ticket graph.Ticket) time.Time {
	ticket.Status = statement.Pending
	if !ticket.UseBy.IsZero() && ticket.Approvals.Met() {
		ticket.Status = statement.Approved
	}
	return ticket.Deadline()
}

// A changeTrial is all that a trial of a change depends on, but for the seconds.
type changeTrial struct {
	ticket   statement.TicketID
	revision string
	minute   int64
}

// tryChange denies a change that can no longer apply. An inbox asks again and again, so
// the answer for a long one is kept for up to a minute. A vote never goes by that.
func (gv *Governor) tryChange(s State, history History, ticket graph.Ticket, subject func() statement.Subject) Answer {
	const long = 100
	trial := changeTrial{ticket.ID, s.Graph.Revision(), s.Now.Unix() / 60}
	answer, known := gv.trials.Get(trial)
	if known {
		return answer
	}
	f := gv.newFold(s.Graph, history, &statement.Record{Seq: history.Size(), Time: s.Now, Rules: s.Rules})
	answer = f.changeToday(ticket, subject().Proposal)
	if ticket.Brief.More >= long {
		gv.trials.Put(trial, answer, 1<<10)
	}
	return answer
}

// AsItEnded counts a finished ticket's approvals as of its end. Its stored count is that
// of the last record about it, and a vote may have lapsed after that.
func (s State) AsItEnded(ticket graph.Ticket, then Nodes) graph.Ticket {
	if ticket.Status == statement.Used { // which was counted to be used
		return ticket
	}
	var approved []graph.Account
	for vote := range s.Graph.Incoming(graph.NodeID(ticket.ID), graph.EdgeApproved) {
		if account, counted := countsAt(then, ticket.ClosedAt, ticket, vote); counted {
			approved = append(approved, account)
		}
	}
	ticket.Approvals = tallyOf(approved, ticket.Approvals)
	return ticket
}

// Counted reports whether a vote on a finished ticket counted at its end.
func Counted(ticket graph.Ticket, then Nodes, vote graph.Edge) bool {
	_, counted := countsAt(then, ticket.ClosedAt, ticket, vote)
	return counted || vote.Type == graph.EdgeRejected && !ticket.Governance() // which is what ended it
}

// Awaits reports whether a ticket from Standing is waiting for this account's vote. One
// that is denied today waits for nobody, since no vote could help it.
func (s State) Awaits(ticket graph.Ticket, today Answer, account graph.Account) bool {
	if ticket.Status != statement.Pending || today.Verdict == statement.Deny || qualify(account, ticket) != qualified {
		return false
	}
	hasVoted := func(kind graph.EdgeType) bool {
		vote, voted := s.Graph.Edge(graph.NodeID(account.ID), kind, graph.NodeID(ticket.ID))
		return voted && s.Counts(ticket, vote)
	}
	// A ticket can be pending with its count met, say after the quorum was lowered.
	// It then takes a fresh vote to move it, even from one who has approved.
	return !hasVoted(graph.EdgeRejected) && (!hasVoted(graph.EdgeApproved) || ticket.Approvals.Met())
}

// Awaited lists the people whose votes a ticket from Standing is waiting for.
func (s State) Awaited(ticket graph.Ticket, today Answer) (people []statement.AccountID) {
	for _, need := range ticket.Approvals {
		for _, id := range s.approvers(need.Role, maxListedVoters) {
			if account, _ := s.Account(id); !slices.Contains(people, id) && s.Awaits(ticket, today, account) {
				people = append(people, id)
			}
		}
	}
	return people
}

// MayRead reports whether an account may read what concerns another: its tickets,
// records, intents and decisions. People read everything, and an agent only its
// own affairs. An empty owner stands for the store as a whole.
func MayRead(reader graph.Account, owner statement.AccountID) bool {
	return reader.ActiveHuman() || reader.Status == graph.Active && reader.ID == owner
}
