package governor

import (
	"slices"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// Each constant is one difference between versions of the rules, and holds the
// version that brought it in. Earlier versions stay only so that their records
// still replay.
const (
	// timeOnlyAdvances: a record is no older than the log's time, which only the
	// admins can set back.
	timeOnlyAdvances = 2
	// requesterFinishes: a finish names the account that was allowed to start.
	requesterFinishes = 2
	// approvalsBindCode: a ticket binds all that a command can reach, a newer one
	// dismisses it, and no signature runs workspace code that it does not cover.
	approvalsBindCode = 2
	// passkeysSign: a passkey signs through a browser, and proposes itself by invitation.
	passkeysSign = 2
	// numbersCompare: a parameter that a policy compares with a number is read as one.
	numbersCompare = 2
	// storeNumbersBatches: a batch with no sequence number takes its session's next.
	storeNumbersBatches = 2
	// offersMayDescribe: a VQX offer may have the keys of the published capabilities.json.
	offersMayDescribe = 2
	// suspendedAreHeard: a suspended account's request is logged, with its denial.
	suspendedAreHeard = 2
	// bulkDeletesAsk: ZQK's commands that delete without saying so need approval too.
	bulkDeletesAsk = 2
	// approvalsLast: a vote may cover more than one use.
	approvalsLast = 2
	// oneAdminSuspends: suspending an agent takes one admin, whatever the quorum.
	oneAdminSuspends = 2
	// deniedTakeNoApproval: a ticket that could not be used, whatever its votes, gets no more.
	deniedTakeNoApproval = 2
	// briefsSayMore: a ticket's brief has its reason, and the gravest of its changes.
	briefsSayMore = 2
	// approvedAreListed: the graph has a list of the approved tickets.
	approvedAreListed = 2
	// timeRunsFromVote: the time to use a ticket runs from its last approval, whatever completed its count.
	timeRunsFromVote = 2
	// onlyVotesApply: a change whose count is met already is not applied by the proposal of someone with no vote.
	onlyVotesApply = 2
	// endedStayEnded: before a change applies, the approvals that stand as expired are saved so.
	endedStayEnded = 2
	// revocationsWin: an entry is revoked even if it was adopted after that was proposed.
	revocationsWin = 2
)

// checkVersion lets the version rise in an upgrade record, and in no other way.
// If it could fall, a forged record could be judged by laxer rules.
func checkVersion(record *statement.Record, history History) error {
	before, _ := history.Tip()
	upgrade := record.Observation != nil && record.Observation.Upgrade != nil
	switch {
	case record.Seq == 0:
	case record.Rules < before:
		return refuse("", "it follows rules version %d, after version %d: the version never falls", record.Rules, before)
	case record.Rules > before && !upgrade:
		return refuse("", "it follows rules version %d, and no upgrade has raised them from version %d", record.Rules, before)
	case upgrade && (record.Rules == before || record.Observation.Upgrade.From != before):
		return refuse("", "it is not an upgrade from rules version %d", before)
	}
	return nil
}

// checkFields refuses, under rules that did not have them, the fields that came with
// approvalsBindCode. Those rules would pass over them, and their readers refuse them.
func (f *fold) checkFields() error {
	if f.state.Rules >= approvalsBindCode {
		return nil
	}
	var newer bool
	if s := f.statement; s != nil {
		subject, _ := s.Subject()
		newer = s.Shown != nil || s.Body.Vote != nil && (s.Body.Vote.Since != "" || s.Body.Vote.Lasting != nil) || newerRequest(subject.Request) ||
			newerProposal(subject.Proposal)
	} else {
		o := f.record.Observation
		newer = o.Signed != nil || o.Finish != nil && o.Finish.Runner || newerRequest(o.Guest) ||
			o.Genesis != nil && (o.Genesis.Tree != "" || slices.ContainsFunc(o.Genesis.Changes, newerChange))
	}
	if newer {
		return refuse("", "it has fields that rules version %d does not know", f.state.Rules)
	}
	return nil
}

func newerRequest(r *statement.Request) bool {
	if r == nil {
		return false
	}
	c := r.Command
	return r.Notes != nil || r.NotSecret || len(r.Effects)+len(r.Inputs)+len(r.Parts) > 0 || r.PartsCut || r.Connection != nil || c != nil && (newerEntry(c.Entry) || slices.ContainsFunc(c.Pins, newerPin) ||
		c.Reach != "" || c.Worktree != "" || len(c.Effects)+len(c.Scripts)+len(c.Carried) > 0 || c.CarriesLocal || c.Brokered || c.Confined || c.OwnShell || c.Bound != nil)
}

func newerProposal(p *statement.Proposal) bool {
	return p != nil && (len(p.Stored) > 0 || p.NotSecret || p.Invitation != nil || slices.ContainsFunc(p.Changes, newerChange))
}

func newerChange(c statement.Change) bool {
	return c.Entry != nil && newerEntry(*c.Entry) || len(c.Value) > statement.MaxNameBytes || c.Op == statement.GrantRole && !c.Expires.IsZero()
}

func newerEntry(e statement.Entry) bool {
	return e.Run != "" || e.Runner || len(e.Secrets)+len(e.Inputs)+len(e.Outputs) > 0 || slices.ContainsFunc(e.Pins, newerPin)
}

func newerPin(pin statement.Pin) bool { return pin.Decides || pin.Keyed }

func decides(pin statement.Pin) bool { return pin.Decides }
