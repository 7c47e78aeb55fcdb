package kernel

import (
	"context"
	"iter"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Found is what a search finds beside records. Accounts, roles and policies are in order
// of id, and keys in order of fingerprint.
type Found struct {
	Accounts []graph.Account `json:"accounts"`
	Roles    []string        `json:"roles"`
	Keys     []graph.Key     `json:"keys"`
	Policies []graph.Policy  `json:"policies"`
	// Tickets are those whose id is, or ends in, all that was typed.
	Tickets []graph.Ticket `json:"tickets"`
}

// Holders chooses the accounts that hold a role now.
type Holders struct {
	Role string `json:"role"`
	// From is the id to start at.
	From statement.AccountID `json:"from,omitempty"`
}

// An Expiry is the coming end of a key, or of an account's role.
type Expiry struct {
	At      time.Time             `json:"at"`
	Account statement.AccountID   `json:"account"`
	Key     statement.Fingerprint `json:"key,omitempty"`
	Role    string                `json:"role,omitempty"`
}

// A RevisionFilter chooses the changes that were made to one thing.
type RevisionFilter struct {
	// Node is an account, which takes in its keys; a key; a policy; or the settings.
	Node graph.NodeID `json:"node"`
	// Before continues a list after the revision with this Record.
	Before uint64 `json:"before,omitzero"`
}

// A Revision is a change set that was applied, as far as it concerns one thing.
type Revision struct {
	// Record applied it. The store's first has no ticket, and nobody signed it.
	Record    uint64                `json:"record"`
	At        time.Time             `json:"at"`
	Ticket    statement.TicketID    `json:"ticket,omitempty"`
	By        statement.AccountID   `json:"by,omitempty"`
	Approvers []statement.AccountID `json:"approvers,omitempty"`
	Reason    string                `json:"reason,omitempty"`
	Changes   []statement.Change    `json:"changes"`
}

// Holders yields the accounts that hold a role now, in order of id.
func (c *Client) Holders(ctx context.Context, role string) iter.Seq2[graph.Account, error] {
	list := func(ctx context.Context, from statement.AccountID, limit int) ([]graph.Account, error) {
		return c.ListHolders(ctx, Holders{role, from}, limit)
	}
	return byID(ctx, list, "", func(a graph.Account) statement.AccountID { return a.ID })
}

// Revisions yields the changes that were made to something, newest first.
func (c *Client) Revisions(ctx context.Context, filter RevisionFilter) iter.Seq2[Revision, error] {
	return backwards(filter.Before, func(before uint64, limit int) (Page[Revision], error) {
		return c.ListRevisions(ctx, RevisionFilter{filter.Node, before}, limit)
	})
}
