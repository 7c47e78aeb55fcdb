package governor

import (
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// This file is the steps of a decision that consult Cedar.

func (d *decider) consultPolicies() *denial {
	whole, parts := d.find(d.engine.Matches), d.findForParts(d.engine.Matches)
	d.decision.Parts = partVerdicts(parts)
	matches := whole
	for _, ofPart := range parts {
		matches = append(slices.Clip(matches), ofPart...)
	}
	if failed := only(matches, func(m policy.Match) bool { return m.Error != "" }); len(failed) > 0 {
		cure := remedy.For(remedy.CorrectPolicy, failed[0].Policy)
		if failed[0].NotANumber != "" {
			cure = remedy.For(remedy.WriteWholeNumber, failed[0].NotANumber)
		}
		return &denial{
			cause: statement.CausePolicyError, policies: idsOf(failed), remedy: cure,
			reason: fmt.Sprintf("%s could not be evaluated: %s", failed[0].Policy, text.Escape(failed[0].Error)),
		}
	}
	if forbids := idsOf(only(matches, isForbid)); len(forbids) > 0 {
		return &denial{cause: statement.CauseForbid, policies: forbids, reason: "forbidden by " + text.Join(forbids), remedy: remedy.For(remedy.ShowPolicy, forbids[0])}
	}
	d.applyPermits(whole, parts, matches)
	return nil
}

// applyPermits settles a request that nothing forbids.
func (d *decider) applyPermits(whole []policy.Match, parts [][]policy.Match, all []policy.Match) {
	var lacking string
	d.needed, lacking = d.permitsNeeded(whole, parts)
	d.permits = only(all, asksApproval)
	for _, match := range d.permits {
		d.require(match.From, match.Approvals)
	}
	for _, permits := range d.needed {
		d.permits = append(d.permits, permits...)
	}
	d.decision.Policies = idsOf(d.permits)
	isEntry := d.request.Command != nil && d.request.Resource != ""
	switch {
	case lacking != "" && isEntry && len(whole) == 0:
		d.withoutPolicy()
	case lacking != "":
		d.fallbackBecause = "no policy permits " + lacking
	case len(d.needed[0]) == 0:
		d.withoutPolicy()
	default:
		d.decision.Cause, d.decision.Reason = statement.CausePermit, "permitted by "+text.Join(d.decision.Policies)
		if d.trust.Trusted() && len(d.request.Command.Args) > 0 && len(d.decision.Approvals) == 0 && !d.extraArgsPermitted() {
			d.fallbackBecause = "the permit is for the entry, and says nothing of extra arguments"
		}
	}
	if d.request.PartsCut {
		d.fallbackBecause = "it has too many parts for policy to decide each"
	}
}

// screenGuest denies the guest whatever a policy would stop or hold up for any
// account, since anyone can leave their key out.
func (d *decider) screenGuest() *denial {
	if d.account.ID != statement.Guest {
		return nil
	}
	restrictions := idsOf(append(slices.Concat(d.findForParts(d.engine.Restrictions)...), d.find(d.engine.Restrictions)...))
	if len(restrictions) == 0 {
		return nil
	}
	denied := guestDenial(text.Join(restrictions) + " restricts this for some accounts, and a caller with no key could be one of them")
	denied.policies = restrictions
	return denied
}

// byName is the request as a policy sees it under its own resource.
func (d *decider) byName() policy.Query {
	query := d.nameless()
	query.Resource, query.Trusted = d.request.Resource, d.trust.Trusted()
	return query
}

// nameless is the request as a command that has no entry.
func (d *decider) nameless() policy.Query {
	return policy.Query{Account: d.account, Request: d.request, HasFindings: d.Rules >= approvalsBindCode, HasNumbers: d.Rules >= numbersCompare}
}

// find looks policies up for the request. An untrusted entry's name is whatever
// its author chose: it earns nothing from a permit, though a forbid on it holds.
func (d *decider) find(lookUp func(*graph.Graph, policy.Query) []policy.Match) []policy.Match {
	if d.request.Command == nil || d.trust.Trusted() {
		return lookUp(d.Graph, d.byName())
	}
	matches := lookUp(d.Graph, d.nameless())
	if d.request.Resource != "" {
		matches = append(matches, only(lookUp(d.Graph, d.byName()), isForbid)...)
	}
	return matches
}

// extraArgsPermitted reports whether a permit has had the extra arguments in
// view: it tests them, or it would allow the same words with no entry at all.
func (d *decider) extraArgsPermitted() bool {
	return slices.ContainsFunc(d.permits, func(m policy.Match) bool { return m.ReadsExtraArgs }) || d.permittedWithoutEntry()
}

// permittedWithoutEntry reports whether the same words would run unasked if they
// were typed, so that the entry's trust adds nothing.
func (d *decider) permittedWithoutEntry() bool {
	switch {
	case d.setsEnvironment():
		return false
	case d.account.ID == statement.Guest && len(d.engine.Restrictions(d.Graph, d.nameless())) > 0:
		return false
	}
	for i, verdict := range d.decision.Parts {
		if verdict.Verdict != statement.Allow && !d.request.Parts[i].Inner {
			return false
		}
	}
	matches := d.engine.Matches(d.Graph, d.nameless())
	return len(matches) > 0 && !slices.ContainsFunc(matches, func(m policy.Match) bool { return m.Forbid || m.Error != "" || m.Approvals > 0 })
}

// withoutPolicy settles a request that no policy matches.
func (d *decider) withoutPolicy() {
	command, name := d.request.Command, d.request.Resource
	if command == nil || name == "" {
		d.fallbackBecause = "no policy permits it"
		if len(d.needed) > 1 {
			d.fallbackBecause = "it does more than its parts show, and no policy permits the whole"
		}
		return
	}
	governing, governed := d.governingPolicy()
	free := !governed && len(command.Args) == 0
	switch {
	case free && d.trust.Trusted():
		d.decision.Cause, d.decision.Reason = statement.CauseTrustedEntry, "the entry "+name+" is trusted: "+d.trust.Reason
	case free && command.Entry.PlainZQK() && zqk.ReadOnly(command.Entry.Argv):
		d.decision.Cause, d.decision.Reason = statement.CauseReadOnly, "the entry "+name+" is a read-only ZQK command"
	case !d.trust.Trusted():
		d.fallbackBecause = "the entry " + name + " is not trusted (" + d.trust.Reason + ") and no policy permits it"
	case governed:
		d.fallbackBecause = fmt.Sprintf("%s governs the entry %s and does not permit this", governing, name)
	default:
		d.fallbackBecause = "the entry " + name + " is trusted, but not with extra arguments"
	}
}

// governingPolicy returns a permit that says who may run the entry, or a command in it,
// though it does not match this request. A signature alone must not then let everyone
// else run it: being outside a permit would mean fewer checks than being in it.
func (d *decider) governingPolicy() (statement.PolicyID, bool) {
	if id, named := d.Graph.PermitNaming(d.request.Resource); named {
		return id, true
	}
	restrictions := d.find(d.engine.Restrictions)
	for i, ofPart := range d.findForParts(d.engine.Restrictions) {
		if len(d.decision.Parts[i].Policies) == 0 {
			restrictions = append(slices.Clip(restrictions), ofPart...)
		}
	}
	for _, restriction := range restrictions {
		if !restriction.Forbid {
			return restriction.Policy, true
		}
	}
	return "", false
}

func isForbid(m policy.Match) bool { return m.Forbid }

func only(matches []policy.Match, chosen func(policy.Match) bool) (kept []policy.Match) {
	for _, match := range matches {
		if chosen(match) {
			kept = append(kept, match)
		}
	}
	return kept
}

func idsOf(matches []policy.Match) (ids []statement.PolicyID) {
	for _, match := range matches {
		ids = append(ids, match.Policy)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
