package policy

import (
	"slices"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxPersonas bounds the accounts that one rule is tried with.
const maxPersonas = 1 << 12

// Restrictions returns the forbids, and the permits with approvals, that would
// match if the query came from the kind of account that each is about.
func (e *Engine) Restrictions(g *graph.Graph, q Query) (matches []Match) {
	anyone := evaluation{query: q, resources: q.resourceKeys(nil), forAnyone: true}
	for _, ref := range e.candidates(g, &anyone, nil, forAnyone+q.Request.Action, forAnyone) {
		for _, rule := range e.rules(g, ref) {
			if rule.restrictsSome() && anyone.matchesSomeone(rule) {
				matches = append(matches, Match{Policy: ref.ID, Rule: rule})
			}
		}
	}
	return matches
}

func tooManyPersonas(accounts, roles int) bool { return 2*accounts > maxPersonas>>roles }

// matchesSomeone tries a rule with every account that it could tell apart: each
// that it names and a stranger, as an agent and as a person, with each set of
// the roles that it names. If those are too many, the answer is the safe one.
func (e *evaluation) matchesSomeone(rule *Rule) bool {
	ids := []statement.AccountID{statement.Guest + "-stranger"}
	for _, entity := range rule.entities {
		if entity.Type == accountType {
			ids = append(ids, statement.AccountID(entity.ID))
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	roles := slices.Compact(slices.Sorted(slices.Values(rule.Roles())))
	if tooManyPersonas(len(ids), len(roles)) {
		return true
	}
	if len(rule.tree().Conditions) > 0 {
		e.context() // once, for all of them to share
	}
	for set := 1<<len(roles) - 1; set >= 0; set-- {
		var held []string
		for i, role := range roles {
			if set>>i&1 == 1 {
				held = append(held, role)
			}
		}
		for _, id := range ids {
			for _, kind := range []statement.AccountKind{statement.Agent, statement.Human} {
				someone := *e
				someone.query.Account = graph.Account{ID: id, Kind: kind, Roles: held}
				if matched, failure := someone.test(rule, false); matched || failure.Error != "" {
					return true
				}
			}
		}
	}
	return false
}
