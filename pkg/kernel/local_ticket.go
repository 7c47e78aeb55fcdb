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
		ticket, today := l.standing(v, stored)
		standing = Standing{Ticket: ticket, Votes: v.votesOn(ticket), Awaiting: v.Awaited(ticket), Today: decisionOf(today), LogSize: v.log.Size()}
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

// standing reads a ticket's request from the log only if the rules ask for it.
func (f *file) standing(v view, stored graph.Ticket) (graph.Ticket, governor.Answer) {
	return f.governor.Standing(v.State, stored, func() *Request { return v.requestOf(stored) })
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

func (v view) votesOn(ticket graph.Ticket) (votes []Vote) {
	for kind, stance := range map[graph.EdgeType]statement.Stance{graph.EdgeApproved: statement.Approve, graph.EdgeRejected: statement.Reject} {
		for edge := range v.Graph.Incoming(graph.NodeID(ticket.ID), kind) {
			lapsed := ticket.Status.Open() && !v.Counts(ticket, edge)
			votes = append(votes, Vote{statement.AccountID(edge.From), stance, lapsed, *edge.Vote})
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
		candidates, before := v.ticketsBetween(filter.lists(v), filter, limit)
		page.Before = before
		for _, stored := range candidates {
			if filter.Requester != "" && stored.Requester != filter.Requester {
				continue
			}
			ticket, _ := l.standing(v, stored)
			if listed := (ListedTicket{ticket, v.Awaits(ticket, voter)}); filter.chooses(listed) {
				page.Items = append(page.Items, listed)
			}
		}
		return nil
	})
	return page, err
}

// lists returns the stored lists that can hold what the filter chooses.
func (f TicketFilter) lists(v view) []graph.TicketList {
	switch {
	case f.Open || f.Status.Open() || f.Awaiting != "":
		return []graph.TicketList{graph.OpenTickets}
	case f.Requester != "":
		return []graph.TicketList{graph.ListBy(f.Requester)}
	case f.Status == statement.Expired:
		// An open ticket may have expired since the last record.
		return []graph.TicketList{graph.OpenTickets, graph.ListOf(statement.Expired)}
	case f.Status != "":
		return []graph.TicketList{graph.ListOf(f.Status)}
	}
	return []graph.TicketList{graph.AllTickets}
}

func (f TicketFilter) chooses(t ListedTicket) bool {
	return (f.Status == "" || t.Status == f.Status) && (!f.Open || t.Status.Open()) && (f.Awaiting == "" || t.Awaited)
}
