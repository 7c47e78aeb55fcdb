package governor

import (
	"cmp"
	"fmt"

	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Preview applies a change set for the length of one call to after, which gets
// the changed nodes. Base is how much of the log its proposer saw. The graph is
// left as it was.
func (gv *Governor) Preview(s State, history History, changes []statement.Change, base uint64, after func(changed []graph.NodeID)) error {
	f := gv.newFold(s.Graph, history, &statement.Record{Seq: history.Size(), Time: s.Now, Rules: s.Rules})
	return f.trial(func() error {
		// Only revoking one's own keys can break the quorum, and Risks says so.
		changed, err := f.applyChanges(changes, terms{base: base, keepQuorum: !onlyRevokesKeys(changes) && !s.onlySuspendsAgents(changes), validate: true})
		if err == nil {
			after(changed)
		}
		return err
	})
}

func onlyRevokesKeys(changes []statement.Change) bool {
	for _, change := range changes {
		if change.Op != statement.RevokeKey {
			return false
		}
	}
	return true
}

// Risks names what is fragile about the graph once these changes are in it.
func (s State) Risks(changes []statement.Change) (risks []string) {
	g := s.Graph
	touchesAdmins := false
	for _, change := range changes {
		switch change.Op {
		case statement.GrantRole:
			if statement.BuiltInRole(change.Role) {
				risks = append(risks, fmt.Sprintf("%s can then %s", change.Account, powers[change.Role]))
			}
			if change.Role == statement.RoleSigner && !change.Expires.IsZero() {
				risks = append(risks, fmt.Sprintf("the entries that %s signs stop being trusted at %s", change.Account, formatTime(change.Expires)))
			}
			touchesAdmins = touchesAdmins || change.Role == statement.RoleAdmin
		case statement.AddKey:
			if change.Expires.IsZero() && s.hasOneLastingKey(change.Account) {
				risks = append(risks, fmt.Sprintf("the other keys of %s expire, and that one never does", change.Account))
			}
			if account, _ := s.Account(change.Account); account.HasRole(statement.RoleAdmin) {
				risks = append(risks, fmt.Sprintf("whoever holds that key acts as the admin %s", account.ID))
				if !change.Expires.IsZero() {
					risks = append(risks, fmt.Sprintf("that key stops at %s: if the quorum then lacks keys, governance can never change again", formatTime(change.Expires)))
				}
			}
		case statement.PutPolicy:
			risks = append(risks, s.unmeetable(change)...)
		case statement.SetSetting:
			touchesAdmins = touchesAdmins || change.Name == "quorum"
		case statement.UngrantRole:
			touchesAdmins = touchesAdmins || change.Role == statement.RoleAdmin
		case statement.SuspendAccount, statement.RevokeKey:
			key, _ := g.Key(change.Fingerprint)
			account, _ := s.Account(cmp.Or(change.Account, key.Account))
			touchesAdmins = touchesAdmins || account.HasRole(statement.RoleAdmin)
		}
	}
	quorum := g.Settings().Quorum
	switch usable := len(s.approvers(statement.RoleAdmin, quorum+1)); {
	case !touchesAdmins:
	case usable < quorum:
		risks = append(risks, fmt.Sprintf("%s would remain for a quorum of %d: governance could never change again", text.Count(usable, "usable admin"), quorum))
	case usable == quorum:
		risks = append(risks, fmt.Sprintf("a quorum of %d has no spare admin: if one loses their key, governance can never change again", quorum))
	}
	return risks
}

// hasOneLastingKey reports whether an account has keys that expire, and only one that does not.
func (s State) hasOneLastingKey(id statement.AccountID) bool {
	var lasting, ending int
	for key := range s.Graph.KeysOf(id) {
		switch {
		case key.Revoked:
		case key.Expires.IsZero():
			lasting++
		default:
			ending++
		}
		if lasting > 1 {
			return false
		}
	}
	return ending > 0
}

var powers = map[string]string{
	statement.RoleAdmin:  "vote on governance changes and on requests that no policy covers",
	statement.RoleSigner: "make any tray entry trusted, on their own",
}

func (s State) unmeetable(change statement.Change) (risks []string) {
	rules, _ := policy.Parse(change.Cedar) // it was parsed to be applied
	for _, rule := range rules {
		if rule.Approvals == 0 {
			continue
		}
		if able := len(s.approvers(rule.From, rule.Approvals)); able < rule.Approvals {
			risks = append(risks, fmt.Sprintf("%s needs %s from %s and only %d could give one, so what it matches is denied",
				change.Policy, text.Count(rule.Approvals, "approval"), rule.From, able))
		}
	}
	return risks
}
