package governor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// terms are the conditions on which a change set is applied.
type terms struct {
	// base is how much of the log the proposer had seen.
	base uint64
	// keepQuorum refuses to leave fewer usable admins than the quorum.
	keepQuorum bool
	// validate checks policies against the schema.
	validate bool
}

// An editor applies one change set.
type editor struct {
	*fold
	terms
	changed map[graph.NodeID]struct{}
	// unsaved is the account whose roles the latest changes have set.
	unsaved graph.Account
}

// applyChanges applies a change set and returns the nodes that it changed.
func (f *fold) applyChanges(changes []statement.Change, on terms) ([]graph.NodeID, error) {
	e := &editor{fold: f, terms: on, changed: map[graph.NodeID]struct{}{}}
	for i, change := range changes {
		if err := e.apply(change); err != nil {
			return nil, &statement.ChangeError{Index: i, Err: err}
		}
	}
	e.saveRoles()
	if on.keepQuorum {
		if err := f.state.checkQuorumRemains(); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(e.changed)), nil
}

// checkQuorumRemains refuses a graph whose governance could not change again, now or
// once its expiring admins are gone.
func (s State) checkQuorumRemains() error {
	if s.HasLastingQuorum() {
		return nil
	}
	quorum := s.Graph.Settings().Quorum
	cure := remedy.To(remedy.AddAdminFirst)
	if usable := len(s.approvers(statement.RoleAdmin, quorum)); usable < quorum {
		return cure.Errorf(ErrRefused, "that would leave %s with a working key, and the quorum needs %d", text.Count(usable, "active admin"), quorum)
	}
	return cure.Errorf(ErrRefused, "that would leave %s whose role does not expire, and the quorum needs %d", text.Count(s.permanentAdmins(quorum), "active admin"), quorum)
}

func (e *editor) apply(c statement.Change) error {
	if c.Op == statement.GrantRole || c.Op == statement.UngrantRole {
		return e.setRole(c)
	}
	e.saveRoles()
	switch c.Op {
	case statement.PutAccount:
		return e.putAccount(c)
	case statement.SuspendAccount:
		return e.setStatus(c.Account, graph.Suspended)
	case statement.ResumeAccount:
		return e.setStatus(c.Account, graph.Active)
	case statement.AddKey:
		return e.addKey(c)
	case statement.RevokeKey:
		return e.revokeKey(c.Fingerprint)
	case statement.PutPolicy, statement.RemovePolicy:
		return e.setPolicy(graph.Policy{ID: c.Policy, Cedar: c.Cedar, Removed: c.Op == statement.RemovePolicy})
	case statement.SetSetting:
		return e.setSetting(c.Name, c.Value)
	case statement.AdoptEntry:
		return e.setAdoption(graph.Adoption{Digest: c.Entry.Digest(), Name: c.Entry.Name})
	case statement.RevokeEntry:
		return e.setAdoption(graph.Adoption{Digest: c.Digest, Name: c.Name, Revoked: true})
	}
	return fmt.Errorf("unchecked operation %q", c.Op)
}

// checkUnchanged refuses a node that someone else changed after the proposer
// looked: the admins would then be approving a different diff.
func (e *editor) checkUnchanged(node graph.NodeID, changed uint64) error {
	if changed >= e.base && changed != e.record.Seq {
		return refuse("propose the change again", "%s was changed by record %d, after this was proposed", node, changed)
	}
	return nil
}

// touch claims a node for this change set.
func (e *editor) touch(node graph.NodeID, changed *uint64) error {
	if err := e.checkUnchanged(node, *changed); err != nil {
		return err
	}
	*changed = e.record.Seq
	e.changed[node] = struct{}{}
	return nil
}

func (e *editor) setPolicy(next graph.Policy) error {
	old, exists := e.PolicyLike(next.ID)
	switch {
	case exists && old.ID != next.ID:
		return refuse("use that id, or a different one", "%s differs from the policy %s only by letter case", next.ID, old.ID)
	case !exists && next.Removed:
		return notFound("policy", next.ID)
	case exists && old.Cedar == next.Cedar && old.Removed == next.Removed:
		return nil
	}
	oldIndex, err := e.index(old, !exists || old.Removed, false)
	if err != nil {
		return err
	}
	index, err := e.index(next, next.Removed, e.validate)
	if err != nil {
		return fault.Wrapf(err, "policy %s", next.ID)
	}
	next.Changed = old.Changed
	if err := e.touch(graph.NodeID(next.ID), &next.Changed); err != nil {
		return err
	}
	e.PutPolicy(next, oldIndex, index)
	return nil
}

func (e *editor) index(p graph.Policy, absent, validate bool) (graph.PolicyIndex, error) {
	if absent {
		return graph.PolicyIndex{}, nil
	}
	rules, err := policy.Parse(p.Cedar)
	if e.state.Rules < approvalsBindCode && slices.ContainsFunc(rules, func(r *policy.Rule) bool { return r.Run != "" || r.Once }) {
		err = fault.New(statement.ErrMalformed, "", "@run and @once are not annotations that these rules know")
	}
	if err == nil && validate {
		err = e.validator.Validate(rules)
		for _, rule := range rules {
			err = cmp.Or(err, rule.CheckAccounts(e.Graph))
		}
	}
	return policy.Index(rules), err
}

func (e *editor) setSetting(name, value string) error {
	if e.state.Rules < approvalsBindCode && slices.Contains(bindingSettings, name) {
		return fault.New(statement.ErrMalformed, "", "%q is not a setting", name)
	}
	settings := e.Settings()
	if differs, err := settings.Set(name, value); !differs {
		return err
	}
	changed := settings.Changed[name]
	if err := e.touch(graph.SettingsNode, &changed); err != nil {
		return err
	}
	positions := map[string]uint64{}
	maps.Copy(positions, settings.Changed)
	positions[name] = changed
	settings.Changed = positions
	e.PutSettings(settings)
	return nil
}

func (e *editor) setAdoption(next graph.Adoption) error {
	old, exists := e.Adoption(next.Digest)
	if exists && old.Revoked == next.Revoked {
		return nil
	}
	if !next.Revoked || e.state.Rules < revocationsWin {
		next.Changed = old.Changed
	}
	if next.Name == "" {
		next.Name = old.Name
	}
	if err := e.touch(graph.EntryNode(next.Digest), &next.Changed); err != nil {
		return err
	}
	e.PutAdoption(next)
	if e.state.Rules >= approvalsBindCode && !next.Revoked {
		e.PutLastTrusted(next.Name, e.record.Seq)
	}
	return nil
}
