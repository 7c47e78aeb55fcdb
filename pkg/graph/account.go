package graph

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// An AccountStatus says whether an account can act.
type AccountStatus string

// Accounts are suspended, never erased.
const (
	Active    AccountStatus = "active"
	Suspended AccountStatus = "suspended"
)

// An Account is a person or an agent.
type Account struct {
	ID     statement.AccountID   `json:"id"`
	Kind   statement.AccountKind `json:"kind"`
	Status AccountStatus         `json:"status"`
	Name   string                `json:"name,omitempty"`
	// Roles is sorted, and mirrors the account's EdgeHasRole edges.
	Roles []string `json:"roles"`
	// Until says when those of its roles end that do. See At.
	Until map[string]time.Time `json:"roles_until,omitempty"`
	// Changed is the log position of the node's last change.
	Changed uint64 `json:"changed"`
}

// At returns the account without the roles that have ended by now. No record marks
// their end, so a stored account may still list them.
func (a Account) At(now time.Time) Account {
	if len(a.Until) == 0 {
		return a
	}
	ended := func(_ string, until time.Time) bool { return !now.Before(until) }
	a.Roles = slices.DeleteFunc(slices.Clone(a.Roles), func(role string) bool {
		until, ends := a.Until[role]
		return ends && ended(role, until)
	})
	a.Until = maps.Clone(a.Until)
	maps.DeleteFunc(a.Until, ended)
	return a
}

// HasRole reports whether the account holds a role.
func (a Account) HasRole(role string) bool {
	_, found := slices.BinarySearch(a.Roles, role)
	return found
}

// ActiveHuman reports whether the account is one that can vote and sign entries.
func (a Account) ActiveHuman() bool { return a.Kind == statement.Human && a.Status == Active }

func accountRow(id statement.AccountID) string { return accountRows + strings.ToLower(string(id)) }

// Account returns the account with exactly this id.
func (g *Graph) Account(id statement.AccountID) (Account, bool) {
	if account, ok := g.AccountLike(id); ok && account.ID == id {
		return account, true
	}
	return Account{}, false
}

// AccountLike returns the account whose id is this one but for letter case.
func (g *Graph) AccountLike(id statement.AccountID) (Account, bool) {
	return cachedGet(g, g.cached.accounts, id, accountRow, keepAccount)
}

// keepAccount puts all that a decision reads of most accounts in one piece of memory.
func keepAccount(id statement.AccountID, account Account) (statement.AccountID, *Account) {
	kept := &struct {
		Account
		fewRoles [2]string
		room     [56]byte
	}{Account: account}
	if len(account.Roles) > 0 && len(account.Roles) <= len(kept.fewRoles) {
		n := copy(kept.fewRoles[:], account.Roles)
		kept.Roles = kept.fewRoles[:n:n]
	}
	together(kept.room[:], (*string)(&id), (*string)(&kept.ID), (*string)(&kept.Kind), (*string)(&kept.Status), &kept.fewRoles[0], &kept.fewRoles[1])
	return id, &kept.Account
}

// Accounts yields the accounts in order of id, ignoring case, starting at from.
func (g *Graph) Accounts(from statement.AccountID) iter.Seq[Account] {
	return all[Account](g, accountRows, strings.ToLower(string(from)))
}

// Humans yields the humans that hold a role, without reading past its agents.
func (g *Graph) Humans(role string) iter.Seq[Account] {
	return func(yield func(Account) bool) {
		for id := range g.rows.Scan(humansRow(role, ""), "") {
			if !yield(must(g.Account(statement.AccountID(id)))) {
				return
			}
		}
	}
}

func humansRow(role string, id statement.AccountID) string {
	return humanRows + role + separator + string(id)
}

// Roles yields the name of every role that was ever granted, starting at from.
func (g *Graph) Roles(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range g.rows.Scan(roleRows, from) {
			if !yield(name) {
				return
			}
		}
	}
}

// PutAccount adds or replaces an account, with the edges to its roles.
func (w Writer) PutAccount(account Account) {
	old, _ := w.Account(account.ID)
	w.putGoverning(accountRow(account.ID), encode(account))
	for _, role := range old.Roles {
		if !account.HasRole(role) || account.Kind != old.Kind {
			w.DeleteEdge(NodeID(account.ID), EdgeHasRole, RoleNode(role))
			w.rows.Delete(humansRow(role, account.ID))
		}
	}
	for _, role := range account.Roles {
		if !old.HasRole(role) || account.Kind != old.Kind {
			w.rows.Put(roleRows+role, nil)
			w.PutEdge(Edge{From: NodeID(account.ID), Type: EdgeHasRole, To: RoleNode(role)})
			if account.Kind == statement.Human {
				w.rows.Put(humansRow(role, account.ID), nil)
			}
		}
	}
}
