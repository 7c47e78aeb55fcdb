package kernel

import (
	"cmp"
	"context"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

func (l local) Standing(ctx context.Context, id statement.TicketID) (standing Standing, err error) {
	err = l.read(ctx, l.caller, func(v view) error {
		stored, err := l.findTicket(v, id)
		if err != nil {
			return err
		}
		past := v.past()
		ticket, today := l.standing(v, stored, past)
		standing = Standing{Ticket: ticket, Votes: v.votesOn(ticket, past), Awaiting: v.Awaited(ticket, today), Today: decisionOf(today), LogSize: v.log.Size()}
		if !ticket.Status.Open() {
			standing.Ending = "the ticket " + v.Ending(ticket)
		}
		return nil
	})
	return standing, err
}

func (l local) findTicket(v view, given statement.TicketID) (graph.Ticket, error) {
	id, err := byEnding(given, "TKT-", "ticket", v.Graph.TicketsEndingIn)
	ticket, _ := v.Graph.Ticket(id)
	if l.mayRead(v, everyone) {
		return ticket, err
	}
	// Another account's ticket gets the same answer as none. So does a short ending,
	// which could be used to feel for other accounts' ids.
	if err != nil || !l.mayRead(v, ticket.Requester) || len(given) < len(id.Short()) {
		return graph.Ticket{}, fault.New(ErrNotFound, "give the whole id; check shows the open ticket for a request", "%s has no ticket %q", l.caller, string(given))
	}
	return ticket, nil
}

// standing reads a ticket's subject from the log only if the rules ask for it.
func (f *file) standing(v view, stored graph.Ticket, past *governor.Past) (graph.Ticket, governor.Answer) {
	ticket, today := f.governor.Standing(v.State, v.log, stored, func() statement.Subject { return v.subjectOf(stored) })
	if !ticket.Status.Open() {
		ticket = v.AsItEnded(ticket, past.AtEndOf(ticket))
	}
	return ticket, today
}

func (v view) requestOf(ticket graph.Ticket) *Request { return v.subjectOf(ticket).Request }

// subjectOf reads a ticket's subject from the record that opened it.
func (v view) subjectOf(ticket graph.Ticket) statement.Subject {
	opening, _ := readEntry(v.log, ticket.Record)
	subject, err := opening.subjectOf(ticket)
	if err != nil {
		storage.Abort("%v", err)
	}
	return subject
}

func (v view) votesOn(ticket graph.Ticket, past *governor.Past) (votes []Vote) {
	for kind, stance := range map[graph.EdgeType]statement.Stance{graph.EdgeApproved: statement.Approve, graph.EdgeRejected: statement.Reject} {
		for edge := range v.Graph.Incoming(graph.NodeID(ticket.ID), kind) {
			counts := v.Counts(ticket, edge)
			if !ticket.Status.Open() {
				counts = governor.Counted(ticket, past.AtEndOf(ticket), edge)
			}
			votes = append(votes, Vote{statement.AccountID(edge.From), stance, !counts, *edge.Vote})
		}
	}
	slices.SortFunc(votes, func(a, b Vote) int { return cmp.Compare(a.Record, b.Record) })
	return votes
}

func (l local) ListTickets(ctx context.Context, filter TicketFilter, limit int) (page Page[ListedTicket], err error) {
	owner := filter.Requester
	if l.served {
		owner = cmp.Or(owner, l.caller)
	}
	err = l.read(ctx, owner, func(v view) error {
		if !l.mayRead(v, everyone) {
			filter.Requester = l.caller
		}
		voter, _ := v.Account(cmp.Or(filter.Awaiting, filter.Voter))
		candidates, past := filter.candidates(v, max(limit, 1), &page), v.past()
		for _, stored := range candidates {
			if filter.Requester != "" && stored.Requester != filter.Requester || filter.Status != "" && !v.MayStandAs(stored, filter.Status) {
				continue
			}
			ticket, today := l.standing(v, stored, past)
			listed := ListedTicket{Ticket: ticket, Awaited: v.Awaits(ticket, today, voter)}
			if ticket.Status.Open() && today.Verdict == statement.Deny {
				listed.Denial = today.Reason
			}
			if filter.chooses(listed) {
				page.Items = append(page.Items, listed)
			}
		}
		return nil
	})
	return page, err
}

// candidates returns the tickets to look at, and notes in the page where the list goes on.
func (f TicketFilter) candidates(v view, limit int, page *Page[ListedTicket]) []graph.Ticket {
	if f.Queue {
		tickets, more := v.Graph.OldestTickets(graph.OpenTickets, f.After, limit)
		if more {
			page.After = tickets[len(tickets)-1].Record
		}
		return tickets
	}
	lists, further := f.sources(v)
	tickets, before := v.ticketsBetween(lists, f, limit, further...)
	page.Before = before
	return tickets
}

// sources returns the stored lists, and the further tickets, that can hold what the filter chooses.
func (f TicketFilter) sources(v view) (lists []graph.TicketList, further []statement.TicketID) {
	switch {
	case f.Open || f.Status.Open() || f.Awaiting != "":
		return []graph.TicketList{graph.OpenTickets}, nil
	case f.Requester != "":
		return []graph.TicketList{graph.ListBy(f.Requester)}, nil
	case f.Status == statement.Expired:
		// An open ticket may have expired since the last record. Every page reads all that
		// are overdue, so if they are many it is quicker to go through the open ones.
		overdue := v.Graph.OverdueTickets(v.Now, largestPage)
		if len(overdue) == largestPage {
			return []graph.TicketList{graph.OpenTickets, graph.ListOf(statement.Expired)}, nil
		}
		return []graph.TicketList{graph.ApprovedTickets, graph.ListOf(statement.Expired)}, overdue
	case f.Status != "":
		return []graph.TicketList{graph.ListOf(f.Status)}, nil
	}
	return []graph.TicketList{graph.AllTickets}, nil
}

func (f TicketFilter) chooses(t ListedTicket) bool {
	return (f.Status == "" || t.Status == f.Status) && (!f.Open && !f.Queue || t.Status.Open()) && (f.Awaiting == "" || t.Awaited)
}
