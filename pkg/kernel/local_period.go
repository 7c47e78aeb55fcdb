package kernel

import (
	"cmp"
	"slices"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ticketsBetween looks at up to limit tickets of some lists and further ones, and returns
// those that were opened within the filter's times, and where to go on.
func (v view) ticketsBetween(lists []graph.TicketList, filter TicketFilter, limit int, further ...statement.TicketID) (tickets []graph.Ticket, before uint64) {
	from, to := v.log.Span(filter.Since, filter.Until)
	if to == 0 {
		return nil, 0
	}
	tickets, more := v.Graph.NewestTickets(lists, min(to, cmp.Or(filter.Before, to)), max(limit, 1), further...)
	if more && tickets[len(tickets)-1].Record > from {
		before = tickets[len(tickets)-1].Record
	}
	return slices.DeleteFunc(tickets, func(t graph.Ticket) bool {
		return t.OpenedAt.Before(filter.Since) || !filter.Until.IsZero() && t.OpenedAt.After(filter.Until)
	}), before
}
