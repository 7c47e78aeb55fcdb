package governor

import (
	"cmp"
	"slices"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// countedFor returns the approvals that count towards needs, oldest first, if the input asks
// for them. Call it before a change is applied, since that may take away its own voters' standing.
func (f *fold) countedFor(ticket graph.Ticket, needs statement.Tallies) (counted []graph.Approver) {
	if !f.namesApprovers {
		return nil
	}
	for _, account := range f.state.voters(ticket, graph.EdgeApproved) {
		var roles []string
		for _, need := range needs {
			if account.HasRole(need.Role) {
				roles = append(roles, need.Role)
			}
		}
		if len(roles) == 0 {
			continue
		}
		edge, _ := f.Edge(graph.NodeID(account.ID), graph.EdgeApproved, graph.NodeID(ticket.ID))
		vote := edge.Vote
		counted = append(counted, graph.Approver{
			Account: account.ID, Roles: roles, Key: vote.Key, At: vote.At, Record: vote.Record, Comment: vote.Comment, Lasting: vote.Lasting,
		})
	}
	slices.SortFunc(counted, func(a, b graph.Approver) int { return cmp.Compare(a.Record, b.Record) })
	return counted
}

func clockApprovers(votes []graph.ClockVote) (counted []graph.Approver) {
	for _, vote := range votes {
		counted = append(counted, graph.Approver{Account: vote.Account, Roles: []string{statement.RoleAdmin}, Key: vote.Key, At: vote.At})
	}
	return counted
}
