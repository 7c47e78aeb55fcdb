package governor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A ticket's life:
//
//	pending <-> approved      as votes come, lapse or are taken back
//	   |           |
//	   +-----+-----+
//	         v
//	used, rejected, withdrawn or expired, and there it stays
//
// A request is used only from approved, where a lasting one stays until its last use.
// A governance ticket is never approved: the vote that completes its quorum applies it,
// and so uses it.

// transition is the one place where a ticket's status changes. A move that the
// picture above lacks is a fault in the rules, and must not reach the log.
func (s State) transition(ticket graph.Ticket, to statement.TicketStatus, cause statement.Cause) graph.Ticket {
	unapprovedUse := to == statement.Used && !ticket.Governance() && ticket.Status != statement.Approved
	if !ticket.Status.Open() || unapprovedUse {
		panic(fmt.Sprintf("governor: %s cannot go from %s to %s", ticket.ID, ticket.Status, to))
	}
	switch {
	case to == statement.Approved && ticket.UseBy.IsZero():
		ticket.UseBy = s.Now.Add(s.Graph.Settings().UseWindow.Duration())
	case !to.Open():
		ticket.ClosedAt, ticket.Cause = s.Now, cause
	}
	ticket.Status = to
	return ticket
}

// assess brings a ticket up to date. Its stored status is only as of the last
// record about it: since then time has passed, and voters and policies may have
// changed. For a request, today is what it would get now with no votes; it is
// asked only if the ticket is open and in time. Nothing is written.
func (s State) assess(ticket graph.Ticket, today func() Answer) graph.Ticket {
	if ticket.Status.Open() && !ticket.Overdue(s.Now) {
		answer := sync.OnceValue(today)
		ticket = s.recount(ticket, answer)
		if ticket.Lasting != nil && answer().EachTime != "" {
			return s.transition(ticket, statement.Expired, statement.CauseEachTime)
		}
	}
	return s.expireIfOverdue(ticket)
}

// endLapsed saves the end of each approval that stands as expired with no record of that. The
// change that comes next could undo the cause, and would then bring the approval back.
func (f *fold) endLapsed() {
	if f.state.Rules < endedStayEnded {
		return
	}
	for _, stored := range slices.Collect(f.Tickets(graph.ApprovedTickets, 0)) {
		// Any other goes back to pending, which is no end.
		if stored.Lasting == nil && f.state.Now.Before(stored.VoteBy) {
			continue
		}
		ticket := f.state.assess(stored, func() Answer {
			if request, kept := f.KeptRequest(stored.ID); kept {
				return f.Decide(f.state, stored.Requester, request)
			}
			return Answer{Decision: statement.Decision{Verdict: statement.NeedsApproval, Approvals: stored.Approvals, Policies: stored.Policies}}
		})
		if !ticket.Status.Open() {
			f.save(ticket)
		}
	}
}

// MayStandAs reports whether assess could give a stored ticket a status. It spares a list
// deciding tickets that it would then leave out.
func (s State) MayStandAs(stored graph.Ticket, status statement.TicketStatus) bool {
	switch {
	case !stored.Status.Open():
		return stored.Status == status
	case status == statement.Expired:
		return stored.Overdue(s.Now) || stored.Status == statement.Approved || stored.Lasting != nil
	}
	return status.Open()
}

// recount works out an open ticket's needs, count and status afresh. It can leave
// the ticket overdue: one that goes back to pending has its voting deadline again.
func (s State) recount(ticket graph.Ticket, decide func() Answer) graph.Ticket {
	if ticket.Governance() {
		ticket.Approvals = s.tally(ticket, s.quorumNeed(ticket))
		return ticket
	}
	today := decide()
	denied := today.Verdict == statement.Deny
	// A denial that names no needs leaves the earlier ones, so that people can still reject. So does
	// an allow, if the approval lasts: it may still cover other requests.
	if len(today.Approvals) > 0 || !denied && ticket.Lasting == nil {
		ticket.Approvals, ticket.Policies = today.Approvals, today.Policies
	}
	if ticket.Lasting != nil {
		return s.recountLasting(ticket, denied)
	}
	ticket.Approvals = s.tally(ticket, ticket.Approvals)
	if s.Rules >= timeRunsFromVote && ticket.UseBy.IsZero() && !denied && len(ticket.Approvals) > 0 && ticket.Approvals.Met() {
		ticket.UseBy = s.lastApprovalAt(ticket).Add(s.Graph.Settings().UseWindow.Duration())
	}
	// The time to use a ticket starts when it is first approved. If its votes lapse
	// and come back, say because a voter was suspended and resumed, no more is given.
	inTime := ticket.UseBy.IsZero() || s.Now.Before(ticket.UseBy)
	if !denied && ticket.Approvals.Met() && inTime {
		return s.transition(ticket, statement.Approved, "")
	}
	return s.transition(ticket, statement.Pending, "")
}

// lastApprovalAt is when the time of a ticket whose count is met begins. If no vote completed that count,
// but a looser policy say, no record says when, and the time must not wait for someone to look.
func (s State) lastApprovalAt(ticket graph.Ticket) (last time.Time) {
	for edge := range s.Graph.Incoming(graph.NodeID(ticket.ID), graph.EdgeApproved) {
		last = latest(last, edge.Vote.At)
	}
	return last
}

func (s State) expireIfOverdue(ticket graph.Ticket) graph.Ticket {
	if ticket.Overdue(s.Now) {
		return s.transition(ticket, statement.Expired, "")
	}
	return ticket
}

// known is for assess and recount, when today's answer is at hand.
func known(today Answer) func() Answer { return func() Answer { return today } }
