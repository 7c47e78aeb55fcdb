package report

import (
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

func whenCell(a action) (l lines) {
	l.add(present.Plain, "", a.Time.UTC().Format(time.DateOnly))
	l.add(present.Plain, "", a.Time.UTC().Format("15:04:05Z"))
	l.add(quiet, "record ", number(a.Record))
	return l
}

func whatCell(a action) (l lines) {
	if a.Kind == kernel.ChangeAction {
		l.add(present.Plain, "Change: ", a.What)
		return l
	}
	l.add(code, "", a.What)
	l.add(quiet, "entry ", a.Entry)
	for _, pair := range params(a) {
		l.add(quiet, "parameter ", text.Word(pair))
	}
	l.add(quiet, "commit ", text.Line(a.Commit))
	l.add(quiet, "branch ", text.Line(a.Branch))
	switch a.Place {
	case kernel.InSnapshot:
		l.add(quiet, "", "in a snapshot")
	case kernel.InSandbox:
		l.add(quiet, "", "in the sandbox")
	case kernel.OnRunner:
		l.add(quiet, "", "on the server's runner")
	case kernel.InOwnShell:
		l.add(quiet, "", "in the agent's own shell")
	case kernel.InPlace:
	}
	return l
}

func whyCell(a action) (l lines) {
	l.add(present.Strong, "", requester(a))
	if a.Reason == "" {
		l.add(quiet, "", "no reason given")
	} else {
		l.add(present.Plain, "", text.QuoteProse(a.Reason))
	}
	return l
}

func approversCell(a action) (l lines) {
	for _, approver := range a.Approvers {
		l.add(present.Strong, "", string(approver.Account))
		l.add(quiet, "", voteDetail(approver))
		if approver.Comment != "" {
			l.add(present.Plain, "", text.QuoteProse(approver.Comment))
		}
	}
	if len(a.Approvers) == 0 {
		l.add(present.Plain, "", "nobody")
	}
	for _, note := range approvalNotes(a) {
		l.add(present.Warning, "", note)
	}
	if a.Ticket != "" {
		l.add(quiet, "ticket ", a.Ticket.Short())
	}
	l.add(quiet, "under ", text.Join(a.Policies))
	return l
}

func dutiesCell(a action) (l lines) {
	tone, answer, why := present.Removed, "No", ""
	switch a.Duties {
	case kernel.DutiesSeparated:
		tone, answer = present.Added, "Yes"
	case kernel.DutiesAuthorUnnamed:
		tone, answer, why = present.Warning, "Unknown", "the agent named no person, so its author could approve"
	case kernel.DutiesSelfApproved:
		why = "the proposer was the only approver"
	case kernel.DutiesLoneAdmin:
		why = "one admin may suspend an agent"
	case kernel.DutiesOwnKey:
		why = "anyone may revoke their own key"
	case kernel.DutiesLoneSigner:
		why = "one signer may make an entry trusted"
	case kernel.DutiesNoApproval:
		tone, why = present.Plain, "it needed no approval"
	}
	l.add(tone, "", answer)
	l.add(quiet, "", why)
	return l
}

func outcomeCell(a action) (l lines) {
	tone := present.Plain
	switch a.Outcome {
	case kernel.Failed:
		tone = present.Removed
	case kernel.Unknown:
		tone = present.Warning
	case kernel.Applied, kernel.Succeeded, kernel.Ended:
	}
	l.add(tone, "", string(a.Outcome))
	if f := a.Finish; f != nil {
		l.add(quiet, "exit ", exitCode(f))
		if f.Error != "" {
			l.add(quiet, "", text.Quote(f.Error))
		}
		l.add(quiet, "after ", present.Span(f.Time.Sub(a.Time)))
	}
	return l
}

func actionsLegend() (f present.Fields) {
	f.Add("Approved by", present.Plain, "Those whose votes counted at that moment. A vote is left out if it had been taken back, or its key, role or account had lapsed.")
	f.Add("Duties separated", present.Plain, "Yes, if a person approved who neither asked nor was named as the one for whom it was asked.")
	f.Add("Outcome", present.Plain, "Unknown means that no end was logged: it was still running, was cut off, or was never reported. "+
		"Any other is the word of whatever ran it: the server's runner, kgov on the requester's machine, or the requester.")
	f.Add("Reason and commit", present.Plain, "These are the requester's word. The files may have differed from that commit: an approval binds the files themselves.")
	f.Add("To check this page", present.Plain, checkAdvice)
	return f
}

const checkAdvice = "The page is not signed. Run the same command on the export or backup, and compare the store's id and the log's root. All times are in UTC."
