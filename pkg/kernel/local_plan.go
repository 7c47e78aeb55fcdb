package kernel

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func (l local) Plan(ctx context.Context, changes []statement.Change, options PlanOptions) (plan Plan, err error) {
	if len(changes) == 0 {
		return plan, nil
	}
	if err := (&statement.Proposal{Changes: changes}).Check(); err != nil {
		return plan, err
	}
	err = l.view(ctx, func(v view) error {
		owner := everyone
		if v.RevokesKeysOf(l.caller, changes) {
			owner = l.caller
		}
		if err := l.checkRead(v, owner); err != nil {
			return err
		}
		hadQuorum := v.HasLastingQuorum()
		if v.WouldWaitInVain(changes) {
			plan.Consequences = append(plan.Consequences, QuorumLost)
		}
		plan.Base = cmp.Or(options.Base, v.log.Size())
		var trustAfter []statement.Trust
		err := l.governor.Preview(v.State, v.log, changes, plan.Base, func(changed []graph.NodeID) {
			for _, node := range changed {
				plan.Diffs = append(plan.Diffs, Diff{Node: node, After: describe(v.Graph, v.Now, node)})
			}
			for _, entry := range options.Entries {
				trustAfter = append(trustAfter, signature.TrustOf(v.Graph, entry, v.Now))
			}
			if len(changed) > 0 {
				plan.Consequences = append(plan.Consequences, v.Risks(changes)...)
				if key, _ := v.Graph.Key(changes[0].Fingerprint); hadQuorum && !v.HasLastingQuorum() && v.RevokesKeysOf(key.Account, changes) {
					plan.LastKeyOf = key.Account
				}
			}
		})
		for i, diff := range plan.Diffs {
			plan.Diffs[i].Before = describe(v.Graph, v.Now, diff.Node)
		}
		for i, after := range trustAfter {
			entry := options.Entries[i]
			switch before := signature.TrustOf(v.Graph, entry, v.Now); {
			case before.Trusted() && !after.Trusted():
				plan.Consequences = append(plan.Consequences, "the entry "+entry.Name+" stops being trusted: "+after.Reason)
			case !before.Trusted() && after.Trusted():
				plan.Consequences = append(plan.Consequences, "the entry "+entry.Name+" becomes trusted: "+after.Reason)
			}
		}
		return err
	})
	return plan, err
}

func (l local) WhatIf(ctx context.Context, changes []statement.Change, questions []Question) ([]Decision, error) {
	for _, q := range questions {
		if err := fault.Combine(q.Account.Check(), q.Request.Check()); err != nil {
			return nil, err
		}
	}
	if len(changes) > 0 {
		if err := (&statement.Proposal{Changes: changes}).Check(); err != nil {
			return nil, err
		}
	}
	decisions := make([]Decision, len(questions))
	err := l.read(ctx, everyone, func(v view) error {
		return l.governor.Preview(v.State, v.log, changes, v.log.Size(), func([]graph.NodeID) {
			for i, q := range questions {
				decisions[i] = decisionOf(l.governor.Decide(v.State, q.Account, &q.Request))
			}
		})
	})
	return decisions, err
}

// describe returns no lines for a node that does not exist.
func describe(nodes governor.Nodes, at time.Time, node graph.NodeID) (lines []string) {
	switch node.Type() {
	case "account":
		if account, ok := nodes.Account(statement.AccountID(node)); ok {
			lines = describeAccount(account.At(at))
		}
	case "key":
		if key, ok := nodes.Key(statement.Fingerprint(node)); ok {
			lines = describeKey(key)
		}
	case "policy":
		if policy, ok := nodes.Policy(statement.PolicyID(node)); ok {
			lines = text.Lines(policy.Cedar)
		}
	case "entry":
		_, digest, _ := strings.Cut(string(node), ":")
		if entry, ok := nodes.Adoption(statement.Digest(digest)); ok {
			lines = describeAdoption(entry)
		}
	default:
		for _, setting := range nodes.Settings().List() {
			lines = append(lines, setting.Name+": "+setting.Value)
		}
	}
	return lines
}

func describeAccount(account graph.Account) []string {
	lines := []string{"kind: " + string(account.Kind), "status: " + string(account.Status)}
	if account.Name != "" {
		lines = append(lines, "name: "+text.Line(account.Name))
	}
	for _, role := range account.Roles {
		if until, ends := account.Until[role]; ends {
			role += " until " + until.Format(time.RFC3339)
		}
		lines = append(lines, "role: "+role)
	}
	return lines
}

func describeAdoption(entry graph.Adoption) []string {
	if entry.Revoked {
		return []string{"name: " + text.Line(entry.Name), "revoked"}
	}
	return []string{"name: " + text.Line(entry.Name), "adopted"}
}

func describeKey(key graph.Key) []string {
	lines := []string{fmt.Sprintf("of %s: %s", key.Account, text.Line(key.Public))}
	if !key.Expires.IsZero() {
		lines = append(lines, "expires: "+key.Expires.Format(time.RFC3339))
	}
	if key.EntriesOnly {
		lines = append(lines, "signs tray entries only")
	}
	if key.Revoked {
		lines = append(lines, "revoked")
	}
	return lines
}
