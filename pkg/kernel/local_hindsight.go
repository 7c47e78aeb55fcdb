package kernel

import (
	"context"

	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func (l local) Hindsight(ctx context.Context, id statement.TicketID) (hindsight Hindsight, err error) {
	err = l.read(ctx, everyone, func(v view) error {
		ticket, err := l.findTicket(v, id)
		if err != nil || ticket.ClosedRecord == 0 {
			return err
		}
		past := v.past()
		before, after := past.AsOf(ticket.ClosedRecord), past.AsOf(ticket.ClosedRecord+1)
		for edge := range v.Graph.Outgoing(graph.NodeID(ticket.ID), graph.EdgeModified) {
			diff := Diff{Node: edge.To, Before: describe(before, ticket.ClosedAt, edge.To), After: describe(after, ticket.ClosedAt, edge.To)}
			hindsight.Diffs = append(hindsight.Diffs, diff)
		}
		for _, id := range ticket.Policies {
			then, held := before.Policy(id)
			today, _ := v.Graph.Policy(id)
			if held && then.Cedar != today.Cedar {
				hindsight.Policies = append(hindsight.Policies, then)
			}
		}
		return nil
	})
	return hindsight, err
}

// past reads the log only for a node that has changed since the time that is asked about.
func (v view) past() *governor.Past {
	return governor.NewPast(v.Graph, func(record uint64) []statement.Change {
		entry, _ := readEntry(v.log, record)
		if record == 0 {
			return entry.Observation.Genesis.Changes
		}
		return entry.Statement.Body.Change.Changes
	})
}
