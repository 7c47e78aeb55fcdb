package graph

import (
	"iter"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Policy is Cedar text under an id.
type Policy struct {
	ID    statement.PolicyID `json:"id"`
	Cedar string             `json:"cedar,omitempty"`
	// Removed policies stay as empty nodes, so that edges to them still hold.
	Removed bool   `json:"removed,omitzero"`
	Changed uint64 `json:"changed"`
}

// A Scope is what one statement of a policy is limited to. An empty field
// means anything. A principal is an account's id or a role's node id; what the
// other two hold is up to whoever indexes policies.
type Scope struct{ Resource, Action, Principal string }

// A PolicyIndex says under what a policy must be found.
type PolicyIndex struct {
	Scopes []Scope
	// Names are the tray entries that its permits mention.
	Names []string
}

// A PolicyRef names a policy and the digest of its text.
type PolicyRef struct {
	ID     statement.PolicyID
	Digest statement.Digest
}

func policyRow(id statement.PolicyID) string { return policyRows + strings.ToLower(string(id)) }

// Policy returns the policy in force under exactly this id.
func (g *Graph) Policy(id statement.PolicyID) (Policy, bool) {
	if policy, ok := g.PolicyLike(id); ok && policy.ID == id && !policy.Removed {
		return policy, true
	}
	return Policy{}, false
}

// PolicyLike returns the policy, removed or not, whose id is this one but for
// letter case.
func (g *Graph) PolicyLike(id statement.PolicyID) (Policy, bool) {
	return get[Policy](g, policyRow(id))
}

// Policies yields the policies in force in order of id, starting at from.
func (g *Graph) Policies(from statement.PolicyID) iter.Seq[Policy] {
	return func(yield func(Policy) bool) {
		for policy := range all[Policy](g, policyRows, strings.ToLower(string(from))) {
			if !policy.Removed && !yield(policy) {
				return
			}
		}
	}
}

// PermitNaming returns a policy with a permit that mentions the tray entry.
func (g *Graph) PermitNaming(name string) (statement.PolicyID, bool) {
	for id := range g.rows.Scan(namingRows+name+separator, "") {
		return statement.PolicyID(id), true
	}
	return "", false
}

// PutPolicy replaces a policy, and moves it from its old index to its new one.
func (w Writer) PutPolicy(policy Policy, old, index PolicyIndex) {
	w.putGoverning(policyRow(policy.ID), encode(policy))
	for _, key := range old.rows(policy.ID) {
		w.rows.Delete(key)
	}
	digest := []byte(statement.DigestOf([]byte(policy.Cedar)))
	for _, key := range index.rows(policy.ID) {
		w.rows.Put(key, digest)
	}
}

func (index PolicyIndex) rows(id statement.PolicyID) (keys []string) {
	for _, scope := range index.Scopes {
		keys = append(keys, target{scope.Resource, scope.Action}.prefix()+scope.Principal+separator+string(id))
	}
	for _, name := range index.Names {
		keys = append(keys, namingRows+name+separator+string(id))
	}
	return keys
}

// A target is the first two parts of a scope.
type target struct{ resource, action string }

func (t target) prefix() string { return scopeRows + t.resource + separator + t.action + separator }

// targetRows are all the index rows of one target, unless it is crowded: then too many
// name a principal, and each of those is looked up instead. The rows for anyone are always here.
type targetRows struct {
	rows    []targetRow
	crowded bool
}

type targetRow struct {
	principal string
	policy    PolicyRef
}

const crowd = 16

// A lookup is a resource, with an action and the one that stands for any.
type lookup struct{ resource, action, anyAction string }

func (l lookup) targets() [2]target {
	return [2]target{{l.resource, l.action}, {l.resource, l.anyAction}}
}

// PoliciesFor appends to refs each policy with a scope that has exactly this
// resource and one of two actions, and takes in the account. A policy appears once
// for each such scope.
func (g *Graph) PoliciesFor(refs []PolicyRef, account *Account, resource, action, anyAction string) []PolicyRef {
	l := lookup{resource, action, anyAction}
	found, known := g.cached.scopes.Get(l)
	if !known {
		found = g.readLookup(l)
	}
	for i := range found {
		if found[i].crowded {
			refs = g.lookUpPrincipals(refs, l.targets()[i], account)
		}
		for _, row := range found[i].rows {
			if account.Is(row.principal) {
				refs = append(refs, row.policy)
			}
		}
	}
	return refs
}

// Is reports whether a scope's principal takes in the account.
func (a Account) Is(principal string) bool {
	if role, ok := strings.CutPrefix(principal, rolePrefix); ok {
		return a.HasRole(role)
	}
	return principal == "" || principal == string(a.ID)
}

// readLookup reads the rows of both targets, and remembers them. Most have so few that they fit in one piece of memory.
func (g *Graph) readLookup(l lookup) (found [2]targetRows) {
	piece := new(struct {
		rows [2]targetRow
		room [224]byte
	})
	rows, texts := piece.rows[:0], []*string{&l.resource, &l.action}
	for i, t := range l.targets() {
		found[i] = g.readTarget(t, rows[len(rows):])
		rows = found[i].rows
		for j := range rows {
			texts = append(texts, &rows[j].principal, (*string)(&rows[j].policy.ID), (*string)(&rows[j].policy.Digest))
		}
	}
	together(piece.room[:], texts...)
	g.cached.scopes.Put(l, found, 320+64*len(texts)+len(l.resource))
	return found
}

// readTarget puts a target's rows in spare, if they fit.
func (g *Graph) readTarget(t target, spare []targetRow) targetRows {
	found, forAnyone := targetRows{rows: spare}, 0
	for key, digest := range g.rows.Scan(t.prefix(), "") {
		row := readTargetRow(key, digest)
		if row.principal == "" {
			forAnyone++ // these sort first
		} else if len(found.rows) == forAnyone+crowd {
			return targetRows{rows: found.rows[:forAnyone], crowded: true}
		}
		found.rows = append(found.rows, row)
	}
	return found
}

func readTargetRow(key string, digest []byte) targetRow {
	principal, id, _ := strings.Cut(key, separator)
	return targetRow{principal, PolicyRef{statement.PolicyID(id), statement.Digest(digest)}}
}

// lookUpPrincipals walks the account's principals and the index side by side,
// each skipping ahead to the other, so the shorter of the two sets the cost.
func (g *Graph) lookUpPrincipals(refs []PolicyRef, t target, account *Account) []PolicyRef {
	principals := make([]string, 0, 1+len(account.Roles))
	principals = append(principals, string(account.ID))
	for _, role := range account.Roles {
		principals = append(principals, rolePrefix+role)
	}
	for len(principals) > 0 {
		var ahead []string
		for key, digest := range g.rows.Scan(t.prefix(), principals[0]) {
			row := readTargetRow(key, digest)
			i, held := slices.BinarySearch(principals, row.principal)
			if !held {
				ahead = principals[i:]
				break
			}
			refs = append(refs, row.policy)
		}
		principals = ahead
	}
	return refs
}
