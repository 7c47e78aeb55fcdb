package kernel

import (
	"context"
	"iter"
	"slices"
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

// First keeps up to n things of each kind, and reports whether that left any out.
func (f Found) First(n int) (first Found, more bool) {
	first = Found{
		f.Accounts[:min(n, len(f.Accounts))], f.Roles[:min(n, len(f.Roles))], f.Keys[:min(n, len(f.Keys))],
		f.Policies[:min(n, len(f.Policies))], f.Tickets[:min(n, len(f.Tickets))],
	}
	return first, first.Count() < f.Count()
}

// Count says how many things there are.
func (f Found) Count() int {
	return len(f.Accounts) + len(f.Roles) + len(f.Keys) + len(f.Policies) + len(f.Tickets)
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

// EndedRoles returns those of some roles that an account was once given, and no longer has.
func (c *Client) EndedRoles(ctx context.Context, account graph.Account, roles []string) (ended []string, err error) {
	lacking := slices.DeleteFunc(slices.Clone(roles), account.HasRole)
	if account.ID == "" || len(lacking) == 0 {
		return nil, nil
	}
	revisions, err := c.AllRevisions(ctx, graph.NodeID(account.ID))
	for _, revision := range revisions {
		for _, change := range revision.Changes {
			if change.Op == statement.GrantRole && slices.Contains(lacking, change.Role) && !slices.Contains(ended, change.Role) {
				ended = append(ended, change.Role)
			}
		}
	}
	return ended, err
}

// Holders yields the accounts that hold a role now, in order of id.
func (c *Client) Holders(ctx context.Context, role string) iter.Seq2[graph.Account, error] {
	list := func(ctx context.Context, from statement.AccountID, limit int) ([]graph.Account, error) {
		return c.ListHolders(ctx, Holders{role, from}, limit)
	}
	return byID(ctx, list, "", func(a graph.Account) statement.AccountID { return a.ID })
}

// AllRevisions returns the changes that were made to something, newest first.
func (c *Client) AllRevisions(ctx context.Context, node graph.NodeID) (all []Revision, err error) {
	for revision, err := range c.Revisions(ctx, RevisionFilter{Node: node}) {
		if err != nil {
			return nil, err
		}
		all = append(all, revision)
	}
	return all, nil
}

// Revisions yields those from where a filter says.
func (c *Client) Revisions(ctx context.Context, filter RevisionFilter) iter.Seq2[Revision, error] {
	return backwards(filter.Before, func(before uint64, limit int) (Page[Revision], error) {
		return c.ListRevisions(ctx, RevisionFilter{filter.Node, before}, limit)
	})
}
