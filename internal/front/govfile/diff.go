package govfile

import (
	"context"
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A ChangeSet is what it takes to make a store agree with a file.
type ChangeSet struct {
	// Notes say where the store will still differ from the file.
	Notes []string
	file  *File
	items []item
}

// Changes returns the changes, in an order in which they apply.
func (c *ChangeSet) Changes() []statement.Change {
	changes := make([]statement.Change, len(c.items))
	for i, item := range c.items {
		changes[i] = item.Change
	}
	return changes
}

// Locate adds the file and line to an error about one of the changes.
func (c *ChangeSet) Locate(err error) error { return c.file.locate(c.items, err) }

func (c *ChangeSet) add(line int, change statement.Change) {
	c.items = append(c.items, item{Change: change, line: line})
}

// Founding returns the changes that set up a new store as the file says.
func (f *File) Founding() *ChangeSet {
	c := &ChangeSet{file: f}
	c.items = slices.Concat(c.settings(kernel.FirstSettings(statement.Genesis{}), false), f.policies, f.revoked)
	for _, a := range f.accounts {
		c.account(a, graph.Account{}, nil, false)
	}
	return c
}

// Diff returns only what is not true already. With prune, it also suspends the
// accounts, and removes the roles, keys, policies and private patterns, that the file leaves out.
func (f *File) Diff(ctx context.Context, store kernel.Queries, prune bool) (*ChangeSet, error) {
	selection := kernel.Selection{AllAccounts: prune, AllPolicies: prune, Adoptions: len(f.revoked) > 0}
	for _, a := range f.accounts {
		selection.Accounts = append(selection.Accounts, a.Account)
	}
	for _, p := range f.policies {
		selection.Policies = append(selection.Policies, p.Policy)
	}
	stored, err := store.Governance(ctx, selection)
	if err != nil {
		return nil, err
	}
	return f.diff(stored, prune), nil
}

func (f *File) diff(g *kernel.Governance, prune bool) *ChangeSet {
	c := &ChangeSet{file: f}
	settings := g.Settings
	for _, setting := range c.settings(settings, prune) {
		if differs, _ := settings.Set(setting.Name, setting.Value); differs {
			c.items = append(c.items, setting)
		}
	}
	listed := map[string]bool{}
	for _, a := range f.accounts {
		listed[string(a.Account)] = true
		stored, _ := g.MemberLike(a.Account)
		if stored.ID != a.Account {
			stored = kernel.Member{} // the rules refuse an id that differs only by case
		}
		c.account(a, stored.Account, stored.Keys, prune)
	}
	for _, p := range f.policies {
		listed[string(p.Policy)] = true
		if stored, _ := g.PolicyLike(p.Policy); stored.ID != p.Policy || stored.Removed || stored.Cedar != p.Cedar {
			c.items = append(c.items, p)
		}
	}
	for _, entry := range f.revoked {
		if stored, _ := g.Adoption(entry.Digest); !stored.Revoked {
			c.items = append(c.items, entry)
		}
	}
	if !prune {
		return c
	}
	for _, stored := range g.Members {
		if !listed[string(stored.ID)] && stored.Status == graph.Active {
			c.add(0, statement.Change{Op: statement.SuspendAccount, Account: stored.ID})
		}
	}
	for _, stored := range g.Policies {
		if !listed[string(stored.ID)] {
			c.add(0, statement.Change{Op: statement.RemovePolicy, Policy: stored.ID})
		}
	}
	return c
}

// settings returns those that the file states, as they would be set.
func (c *ChangeSet) settings(stored graph.Settings, prune bool) []item {
	settings := slices.Clone(c.file.settings)
	for i, setting := range settings {
		if setting.Name == "private" {
			settings[i] = c.keepingPrivate(setting, stored.Private, prune)
		}
	}
	return settings
}

// account takes away before it adds, which is the order that a change of kind needs.
func (c *ChangeSet) account(a account, stored graph.Account, keys []graph.Key, prune bool) {
	// A list of roles is the whole list: striking out "admin" must take effect.
	var roles []item
	if a.roles != nil {
		roles = *a.roles
	}
	for _, role := range stored.Roles {
		if (prune || a.roles != nil) && !slices.ContainsFunc(roles, func(grant item) bool { return grant.Role == role }) {
			c.add(a.line, statement.Change{Op: statement.UngrantRole, Account: a.Account, Role: role})
		}
	}
	for _, held := range keys {
		if held.Revoked || slices.ContainsFunc(a.keys, func(k key) bool { return k.fingerprint == held.Fingerprint }) {
			continue
		}
		// Revoking is for ever, so it waits to be asked for.
		if prune {
			c.add(a.line, statement.Change{Op: statement.RevokeKey, Fingerprint: held.Fingerprint})
		} else {
			c.notef(a.line, "%s keeps the key %s, which the file leaves out; --prune revokes it", a.Account, held.Fingerprint)
		}
	}

	if !a.named {
		a.Name = stored.Name
	}
	if stored.ID == "" || stored.Kind != a.Kind || stored.Name != a.Name {
		c.items = append(c.items, a.item)
	}
	switch suspended := stored.Status == graph.Suspended; {
	case a.status == graph.Suspended && !suspended:
		c.add(a.line, statement.Change{Op: statement.SuspendAccount, Account: a.Account})
	case a.status == graph.Active && suspended:
		c.add(a.line, statement.Change{Op: statement.ResumeAccount, Account: a.Account})
	case a.status == "" && suspended:
		// A routine apply must not undo an emergency suspension.
		c.notef(a.line, "%s stays suspended; status: active resumes it", a.Account)
	}
	for _, grant := range roles {
		if !stored.HasRole(grant.Role) || !stored.Until[grant.Role].Equal(grant.Expires) {
			c.items = append(c.items, grant)
		}
	}
	for _, k := range a.keys {
		i := slices.IndexFunc(keys, func(held graph.Key) bool { return held.Fingerprint == k.fingerprint })
		switch {
		case i >= 0 && keys[i].Revoked:
			c.notef(k.line, "the key %s was revoked, and stays so; remove it from the file", k.fingerprint)
		case i < 0 || keys[i].Public != k.Key || !keys[i].Expires.Equal(k.Expires) || keys[i].EntriesOnly != k.EntriesOnly:
			c.items = append(c.items, k.item)
		}
	}
}

func (c *ChangeSet) notef(line int, format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf("%s:%d: ", c.file.name, line)+fmt.Sprintf(format, args...))
}
