package zqkimport

import (
	"context"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// untouchable says why an import may not change the stored account, if it may not.
func untouchable(stored graph.Account, id statement.AccountID) string {
	switch {
	case stored.ID != id:
		return "it differs from the account " + string(stored.ID) + " only by letter case"
	case stored.Kind == statement.Human:
		return string(id) + " is a person here, and an import never changes a person"
	case stored.Status != graph.Active:
		return string(id) + " is suspended here; only `kgov account resume` undoes that"
	}
	return ""
}

// withoutEndedRoles leaves out the roles that an account once had here. The admins ended those.
func (im *Import) withoutEndedRoles(ctx context.Context, k *kernel.Client, g *kernel.Governance, account zqk.Account) ([]string, error) {
	stored, _ := g.MemberLike(account.ID)
	ended, err := k.EndedRoles(ctx, stored.Account, account.Roles)
	for _, role := range ended {
		im.leaveOut("role "+role+" of "+string(account.ID), account.Path, "it was ended here; `kgov account grant "+string(account.ID)+" "+role+"` grants it again")
	}
	return slices.DeleteFunc(slices.Clone(account.Roles), func(role string) bool { return slices.Contains(ended, role) }), err
}

func (im *Import) addAccount(g *kernel.Governance, account zqk.Account, policies map[string][]string) {
	stored, exists := g.MemberLike(account.ID)
	why := untouchable(stored.Account, account.ID)
	missing := slices.DeleteFunc(slices.Clone(account.Roles), stored.HasRole)
	switch {
	case !exists:
		im.add(account.Changes()...)
	case why != "":
		agrees := stored.ID == account.ID && stored.Kind == statement.Agent && !account.Active && len(missing) == 0
		if !agrees {
			im.leaveOut("account "+string(account.ID), account.Path, why)
		}
		return
	default:
		missing = im.update(stored.Keys, account, missing, policies)
		for _, role := range stored.Roles {
			if account.Active && !slices.Contains(account.Roles, role) {
				im.warnf("%s keeps the role %s, which ZQK does not give it; `kgov account ungrant %[1]s %[2]s` ends it", account.ID, role)
			}
		}
	}
	for _, role := range missing {
		if named := policies[role]; len(named) > 0 {
			im.warnf("%s gains the role %s, which is named by %s", account.ID, role, strings.Join(named, ", "))
		}
	}
}

// update brings an active agent up to date, and returns the roles that it gains.
func (im *Import) update(keys []graph.Key, account zqk.Account, missing []string, policies map[string][]string) (gained []string) {
	hasKey := slices.ContainsFunc(keys, func(key graph.Key) bool { return !key.Revoked && !key.EntriesOnly })
	for _, role := range missing {
		// The key's holder may have written this file, and could use the role at once.
		if named := policies[role]; hasKey && len(named) > 0 {
			im.leaveOut("role "+role+" of "+string(account.ID), account.Path, "the account has a key, and the role is named by "+strings.Join(named, ", ")+
				"; `kgov account grant "+string(account.ID)+" "+role+"` grants it")
			continue
		}
		gained = append(gained, role)
		im.add(statement.Change{Op: statement.GrantRole, Account: account.ID, Role: role})
	}
	if !account.Active {
		im.add(statement.Change{Op: statement.SuspendAccount, Account: account.ID})
	}
	return gained
}

// policiesByRole returns the ids of the policies that mention each role, in a
// scope or in a condition.
func policiesByRole(policies []graph.Policy) (map[string][]string, error) {
	ids := map[string][]string{}
	for _, stored := range policies {
		rules, err := policy.Parse(stored.Cedar)
		if err != nil {
			return nil, fault.Wrapf(err, "policy %s", stored.ID)
		}
		for _, rule := range rules {
			for _, role := range rule.Roles() {
				if known := ids[role]; len(known) == 0 || known[len(known)-1] != string(stored.ID) {
					ids[role] = append(known, string(stored.ID))
				}
			}
		}
	}
	return ids, nil
}
