package governor

import (
	"slices"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// newTicket starts a ticket for the record's subject. The caller saves it.
func (f *fold) newTicket(subject statement.Subject, match statement.Digest) (graph.Ticket, error) {
	now := f.state.Now
	ticket := graph.Ticket{
		ID: statement.TicketID("TKT-" + f.record.ID), Status: statement.Pending,
		Requester: subject.Account, Brief: f.state.briefOf(subject), Digest: subject.Digest(), Match: match,
		Record: f.record.Seq, OpenedAt: now, VoteBy: now.Add(f.Settings().VoteWindow.Duration()),
	}
	if subject.Request != nil {
		ticket.For = subject.Request.For
	} else {
		ticket.Base = f.baseOf(subject.Proposal)
	}
	// The store mints fresh ids, but a forged log need not have.
	if _, taken := f.Ticket(ticket.ID); taken {
		return graph.Ticket{}, refuse("", "the record's id %s already names a ticket", f.record.ID)
	}
	return ticket, nil
}

func (s State) briefOf(subject statement.Subject) statement.Brief {
	if s.Rules < briefsSayMore {
		return subject.BriefOf(0)
	}
	brief := subject.BriefOf(subject.Gravest(func(id statement.AccountID) bool {
		_, enrolled := s.Graph.Account(id)
		return enrolled
	}))
	brief.Reason = text.Clip(subject.Reason(), statement.BriefReasonRunes)
	return brief
}

// save stores a ticket, and files the record under it.
func (f *fold) save(ticket graph.Ticket) graph.Ticket {
	if !ticket.Status.Open() && ticket.ClosedRecord == 0 {
		ticket.ClosedRecord = f.record.Seq
	}
	f.PutTicket(ticket)
	if f.state.Rules >= approvedAreListed {
		f.ListIfApproved(ticket)
	}
	// A record saves either a ticket or two several times, or many once each. So
	// looking at the last two finds every repeat, in constant time.
	if !slices.Contains(f.tickets[max(0, len(f.tickets)-2):], ticket.ID) {
		f.tickets = append(f.tickets, ticket.ID)
	}
	return ticket
}

// end moves a ticket to its last status, and saves it.
func (f *fold) end(ticket graph.Ticket, status statement.TicketStatus, cause statement.Cause) graph.Ticket {
	return f.save(f.state.transition(ticket, status, cause))
}

// namedTicket returns the ticket that a statement names, if it is still open.
func (f *fold) namedTicket(id statement.TicketID) (graph.Ticket, error) {
	ticket, ok := f.Ticket(id)
	switch {
	case !ok:
		return ticket, notFound("ticket", id)
	case ticket.Overdue(f.state.Now):
		return ticket, refuse("the requester can ask again", "%s expired at %s", id, formatTime(ticket.Deadline()))
	case !ticket.Status.Open():
		return ticket, remedy.For(remedy.ShowEnding, id).Errorf(ErrRefused, "%s is %s already", id, ticket.Status)
	}
	return ticket, nil
}

func (f *fold) withdraw(id statement.TicketID) (Answer, error) {
	ticket, err := f.namedTicket(id)
	if err != nil {
		return Answer{}, err
	}
	if ticket.Requester != f.actor.ID {
		return Answer{}, remedy.For(remedy.ApproverRejects, id).Errorf(ErrRefused, "only %s, who opened %s, can withdraw it", ticket.Requester, id)
	}
	// Otherwise an admin could propose their own removal, and take it away each
	// time that the others came close to passing it.
	if ticket.Governance() && slices.ContainsFunc(f.state.voters(ticket, graph.EdgeApproved), func(a graph.Account) bool { return a.ID != f.actor.ID }) {
		return Answer{}, remedy.For(remedy.VoteAgainst, id).Errorf(ErrRefused, "another admin has approved %s, so it is theirs too", id)
	}
	return about(f.end(ticket, statement.Withdrawn, ""), "the ticket is withdrawn"), nil
}

// about is the answer to a statement that changes a ticket and allows nothing.
func about(ticket graph.Ticket, reason string) Answer {
	answer := says(reason)
	answer.Cause, answer.Ticket, answer.Status, answer.Approvals = ticket.Cause, ticket.ID, ticket.Status, ticket.Approvals
	return answer
}
