package governor

import (
	"cmp"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Approver is someone whose vote counted when a ticket was spent or a change applied.
type Approver struct {
	Account statement.AccountID `json:"account"`
	// Roles are those of the needed ones that they held at that moment.
	Roles []string              `json:"roles"`
	Key   statement.Fingerprint `json:"key"`
	At    time.Time             `json:"at"`
	// Record is the vote's position. A vote to reset the clock keeps none.
	Record  uint64             `json:"record,omitzero"`
	Comment string             `json:"comment,omitempty"`
	Lasting *statement.Lasting `json:"lasting,omitzero"`
}

// countedFor returns the approvals that count towards needs, oldest first, if the input asks
// for them. Call it before a change is applied, since that may take away its own voters' standing.
func (f *fold) countedFor(ticket graph.Ticket, needs statement.Tallies) (counted []Approver) {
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
		counted = append(counted, Approver{account.ID, roles, vote.Key, vote.At, vote.Record, vote.Comment, vote.Lasting})
	}
	slices.SortFunc(counted, func(a, b Approver) int { return cmp.Compare(a.Record, b.Record) })
	return counted
}

func clockApprovers(votes []graph.ClockVote) (counted []Approver) {
	for _, vote := range votes {
		counted = append(counted, Approver{Account: vote.Account, Roles: []string{statement.RoleAdmin}, Key: vote.Key, At: vote.At})
	}
	return counted
}
