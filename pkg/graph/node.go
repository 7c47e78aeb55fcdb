package graph

import (
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Node is any node, reduced to what a picture of the graph needs.
type Node struct {
	ID NodeID `json:"id"`
	// Type is account, key, role, policy, entry, ticket, intent or settings.
	Type string `json:"type"`
	// State is a word or two, such as "human, active". It holds no user text.
	State string `json:"state,omitempty"`
}

// Node looks a node up by its id alone.
func (g *Graph) Node(id NodeID) (Node, bool) {
	name := string(id)
	switch {
	case strings.HasPrefix(name, "ACC-"):
		account, ok := g.Account(statement.AccountID(id))
		return Node{id, "account", string(account.Kind) + ", " + string(account.Status)}, ok
	case strings.HasPrefix(name, "SHA256:"):
		key, ok := g.Key(statement.Fingerprint(id))
		return Node{id, "key", pick(key.Revoked, "revoked", "")}, ok
	case strings.HasPrefix(name, rolePrefix):
		_, ok := g.rows.Get(roleRows + name[len(rolePrefix):])
		return Node{id, "role", ""}, ok
	case strings.HasPrefix(name, "POL-"):
		policy, ok := g.PolicyLike(statement.PolicyID(id))
		return Node{id, "policy", pick(policy.Removed, "removed", "")}, ok && NodeID(policy.ID) == id
	case strings.HasPrefix(name, entryPrefix):
		entry, ok := g.Entry(statement.Digest(name[len(entryPrefix):]))
		return Node{id, "entry", pick(entry.Revoked, "revoked", "adopted")}, ok
	case strings.HasPrefix(name, "TKT-"):
		ticket, ok := g.Ticket(statement.TicketID(id))
		return Node{id, "ticket", string(ticket.Status)}, ok
	case strings.HasPrefix(name, "INT-"):
		intent, ok := g.Intent(statement.IntentID(id))
		return Node{id, "intent", string(intent.Verdict)}, ok
	}
	return Node{id, "settings", ""}, id == SettingsNode
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
