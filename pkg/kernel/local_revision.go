package kernel

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A revised is a thing whose changes are listed.
type revised struct {
	node graph.NodeID
	// account is the node, or the one that a key belongs to.
	account statement.AccountID
	// keys has the node, or all of an account's.
	keys []statement.Fingerprint
}

func (v view) revised(node graph.NodeID) (revised, error) {
	r := revised{node: node}
	if _, ok := v.Graph.Node(node); !ok {
		return r, fault.New(ErrNotFound, "`kgov search WORDS` finds accounts, keys and policies", "there is no %s %q", node.Type(), string(node))
	}
	switch node.Type() {
	case "account":
		r.account = statement.AccountID(node)
		for key := range v.Graph.KeysOf(r.account) {
			r.keys = append(r.keys, key.Fingerprint)
		}
	case "key":
		key, _ := v.Graph.Key(statement.Fingerprint(node))
		r.account, r.keys = key.Account, []statement.Fingerprint{key.Fingerprint}
	}
	return r, nil
}

// tickets returns those that changed it before a position, the last to be applied first.
func (r revised) tickets(v view, before uint64) []graph.Ticket {
	nodes := []graph.NodeID{r.node}
	for _, key := range r.keys {
		nodes = append(nodes, graph.NodeID(key))
	}
	applied := map[graph.NodeID]graph.Ticket{}
	for _, node := range nodes {
		for edge := range v.Graph.Incoming(node, graph.EdgeModified) {
			if ticket, _ := v.Graph.Ticket(statement.TicketID(edge.From)); before == 0 || ticket.ClosedRecord < before {
				applied[edge.From] = ticket
			}
		}
	}
	return slices.SortedFunc(maps.Values(applied), func(a, b graph.Ticket) int { return cmp.Compare(b.ClosedRecord, a.ClosedRecord) })
}

// mayBeIn spares decoding a first record that does not name it.
func (r revised) mayBeIn(genesis []byte) bool {
	return r.node == graph.SettingsNode || bytes.Contains(genesis, []byte(`"`+cmp.Or(string(r.account), string(r.node))+`"`))
}

func (r revised) concerns(c statement.Change) bool {
	switch {
	case c.Op == statement.SetSetting:
		return r.node == graph.SettingsNode
	case c.Op == statement.RevokeKey:
		return slices.Contains(r.keys, c.Fingerprint)
	case c.Op == statement.AddKey && c.Account == r.account:
		key, err := validation.ParseKeyLine(c.Key)
		return err == nil && slices.Contains(r.keys, validation.Fingerprint(key))
	}
	return graph.NodeID(c.Account) == r.node || graph.NodeID(c.Policy) == r.node
}

func (l local) ListRevisions(ctx context.Context, filter RevisionFilter, limit int) (page Page[Revision], err error) {
	var thing revised
	var revisions []Revision
	var proposals []candidate
	err = l.read(ctx, everyone, func(v view) (err error) {
		thing, err = v.revised(filter.Node)
		if err != nil {
			return err
		}
		work, past := 0, v.past()
		for _, ticket := range thing.tickets(v, filter.Before) {
			line, _ := v.log.Record(ticket.Record)
			revisions, proposals = append(revisions, v.revisionBy(ticket, past)), append(proposals, candidate{position: ticket.Record, line: bytes.Clone(line)})
			work += len(line)
			if len(revisions) >= limit || work >= bytesPerView {
				page.Before = ticket.ClosedRecord
				return nil
			}
		}
		if genesis, _ := v.log.Record(0); thing.mayBeIn(genesis) {
			revisions, proposals = append(revisions, Revision{}), append(proposals, candidate{line: bytes.Clone(genesis)})
		}
		return nil
	})
	for i, revision := range revisions {
		entry, err := parseEntry(proposals[i].position, proposals[i].line)
		if err != nil {
			return page, err
		}
		proposal := cmp.Or(entry.Subject().Proposal, new(statement.Proposal))
		revision.Reason = proposal.Reason
		if revision.Ticket == "" {
			revision.At = entry.Time
		}
		for _, change := range proposal.Changes {
			if thing.concerns(change) {
				revision.Changes = append(revision.Changes, change)
			}
		}
		if len(revision.Changes) > 0 {
			page.Items = append(page.Items, revision)
		}
	}
	return page, err
}

func (v view) revisionBy(ticket graph.Ticket, past *governor.Past) Revision {
	revision := Revision{Record: ticket.ClosedRecord, At: ticket.ClosedAt, Ticket: ticket.ID, By: ticket.Requester}
	for _, vote := range v.votesOn(ticket, past) {
		if vote.Stance == statement.Approve && !vote.Lapsed {
			revision.Approvers = append(revision.Approvers, vote.Account)
		}
	}
	return revision
}
