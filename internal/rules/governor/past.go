package governor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Nodes looks up governance nodes: a Graph as they are, and a Past as they were.
type Nodes interface {
	Account(statement.AccountID) (graph.Account, bool)
	Key(statement.Fingerprint) (graph.Key, bool)
	Policy(statement.PolicyID) (graph.Policy, bool)
	Adoption(statement.Digest) (graph.Adoption, bool)
	Settings() graph.Settings
}

// A Past works out what nodes were. The graph keeps only what they are, but it links each
// to the tickets that modified it, so a node's past is those tickets' changes over again.
// It is for reading only: no record is ever judged by it.
type Past struct {
	graph     *graph.Graph
	changesIn func(record uint64) []statement.Change
	// byNode has the changes of each record that has been read.
	byNode map[uint64]map[graph.NodeID][]statement.Change
}

// NewPast takes a way to read the changes that a record proposed, or for 0 the genesis.
func NewPast(g *graph.Graph, changesIn func(record uint64) []statement.Change) *Past {
	return &Past{g, changesIn, map[uint64]map[graph.NodeID][]statement.Change{}}
}

// AsOf returns the nodes as a record found them.
func (p *Past) AsOf(record uint64) Nodes { return pastNodes{p, record} }

// AtEndOf returns the nodes as they were when a ticket ended, before any change that it made.
func (p *Past) AtEndOf(ticket graph.Ticket) Nodes {
	if ticket.ClosedRecord == 0 { // no record has come since
		return p.graph
	}
	return p.AsOf(ticket.ClosedRecord)
}

func (p *Past) changesAt(record uint64, node graph.NodeID) []statement.Change {
	byNode, read := p.byNode[record]
	if !read {
		byNode = map[graph.NodeID][]statement.Change{}
		for _, change := range p.changesIn(record) {
			target := nodeOf(change)
			byNode[target] = append(byNode[target], change)
		}
		p.byNode[record] = byNode
	}
	return byNode[node]
}

// nodeOf returns the node that an applied change is to.
func nodeOf(c statement.Change) graph.NodeID {
	switch c.Op {
	case statement.AddKey:
		public, _ := signature.ParseKeyLine(c.Key) // it was parsed to be applied
		return graph.NodeID(signature.Fingerprint(public))
	case statement.RevokeKey:
		return graph.NodeID(c.Fingerprint)
	case statement.PutPolicy, statement.RemovePolicy:
		return graph.NodeID(c.Policy)
	case statement.SetSetting:
		return graph.SettingsNode
	case statement.AdoptEntry:
		return graph.EntryNode(c.Entry.Digest())
	case statement.RevokeEntry:
		return graph.EntryNode(c.Digest)
	}
	return graph.NodeID(c.Account)
}

type pastNodes struct {
	past   *Past
	before uint64
}

// changesTo returns what had been done to a node, oldest first, and where it last was.
func (n pastNodes) changesTo(node graph.NodeID) (changes []statement.Change, last uint64) {
	var applied []graph.Ticket
	for edge := range n.past.graph.Incoming(node, graph.EdgeModified) {
		ticket, _ := n.past.graph.Ticket(statement.TicketID(edge.From))
		if ticket.ClosedRecord < n.before {
			applied = append(applied, ticket)
		}
	}
	slices.SortFunc(applied, func(a, b graph.Ticket) int { return cmp.Compare(a.ClosedRecord, b.ClosedRecord) })
	changes = slices.Clone(n.past.changesAt(0, node))
	for _, ticket := range applied {
		changes, last = append(changes, n.past.changesAt(ticket.Record, node)...), ticket.ClosedRecord
	}
	return changes, last
}

func (n pastNodes) Account(id statement.AccountID) (graph.Account, bool) {
	account, exists := n.past.graph.Account(id)
	if !exists || account.Changed < n.before {
		return account, exists
	}
	changes, last := n.changesTo(graph.NodeID(id))
	account = graph.Account{ID: id, Status: graph.Active, Until: map[string]time.Time{}, Changed: last}
	for _, c := range changes {
		switch c.Op {
		case statement.PutAccount:
			account.Kind, account.Name = c.Kind, c.Name
		case statement.SuspendAccount:
			account.Status = graph.Suspended
		case statement.ResumeAccount:
			account.Status = graph.Active
		case statement.GrantRole:
			account.Until[c.Role] = c.Expires
		default:
			delete(account.Until, c.Role)
		}
	}
	account.Roles = slices.Sorted(maps.Keys(account.Until))
	maps.DeleteFunc(account.Until, func(_ string, until time.Time) bool { return until.IsZero() })
	return account, len(changes) > 0
}

func (n pastNodes) Key(fingerprint statement.Fingerprint) (graph.Key, bool) {
	key, exists := n.past.graph.Key(fingerprint)
	if !exists || key.Changed < n.before {
		return key, exists
	}
	changes, last := n.changesTo(graph.NodeID(fingerprint))
	key.Changed = last
	for _, c := range changes {
		key.Revoked = c.Op == statement.RevokeKey
		if !key.Revoked {
			public, _ := signature.ParseKeyLine(c.Key)
			key.Public, key.Expires, key.EntriesOnly = public.String(), c.Expires, c.EntriesOnly
		}
	}
	return key, len(changes) > 0
}

func (n pastNodes) Policy(id statement.PolicyID) (graph.Policy, bool) {
	policy, exists := n.past.graph.Policy(id)
	if exists && policy.Changed < n.before {
		return policy, true
	}
	changes, last := n.changesTo(graph.NodeID(id))
	if len(changes) == 0 {
		return graph.Policy{}, false
	}
	final := changes[len(changes)-1]
	return graph.Policy{ID: id, Cedar: final.Cedar, Changed: last}, final.Op == statement.PutPolicy
}

func (n pastNodes) Adoption(digest statement.Digest) (graph.Adoption, bool) {
	adoption, exists := n.past.graph.Adoption(digest)
	if !exists || adoption.Changed < n.before {
		return adoption, exists
	}
	changes, last := n.changesTo(graph.EntryNode(digest))
	if len(changes) == 0 {
		return graph.Adoption{}, false
	}
	adoption.Revoked, adoption.Changed = changes[len(changes)-1].Op == statement.RevokeEntry, last
	return adoption, true
}

func (n pastNodes) Settings() graph.Settings {
	changes, _ := n.changesTo(graph.SettingsNode)
	return FirstSettings(statement.Genesis{Project: n.past.graph.Settings().Project, Changes: changes})
}
