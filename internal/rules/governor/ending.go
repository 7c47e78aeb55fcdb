package governor

import (
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxQuotedComment bounds a comment inside a reason. The ticket keeps all of it.
const maxQuotedComment = 1000

// Ending says how a ticket ended, with the words of those who rejected it. They are
// how its requester learns what to do instead.
func (s State) Ending(ticket graph.Ticket) string {
	ending := ticket.ID.Short() + " is " + string(ticket.Status)
	if ticket.Status != statement.Rejected {
		return ending
	}
	joint := " by "
	for vote := range s.Graph.Incoming(graph.NodeID(ticket.ID), graph.EdgeRejected) {
		ending += joint + string(vote.From)
		if vote.Vote.Comment != "" {
			ending += ": " + text.QuoteProse(text.Clip(vote.Vote.Comment, maxQuotedComment))
		}
		joint = ", and by "
	}
	return ending
}

// noteRejection returns what to add to a reason about the first of these earlier
// tickets that was rejected, or "".
func (s State) noteRejection(earlier ...graph.Ticket) string {
	for _, ticket := range earlier {
		if ticket.Status == statement.Rejected {
			return " (the earlier ticket " + s.Ending(ticket) + ")"
		}
	}
	return ""
}
