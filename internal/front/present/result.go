package present

import (
	"cmp"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Result says in one word what a record came to.
func Result(e kernel.LogEntry) Line {
	switch verdict := e.Decided(); {
	case e.End != nil:
		return resultOfRun(e.End.Finish)
	case e.Kind == statement.KindFinish:
		return resultOfRun(*e.Observation.Finish)
	case verdict == statement.Allow:
		return Line{Text: "allowed"}
	case verdict == statement.NeedsApproval:
		return Line{Text: "asked", Tone: Warning}
	case verdict == statement.Deny:
		return Line{Text: "denied", Tone: Removed}
	case e.Kind == statement.KindVote:
		return resultOfVote(e.Statement.Body.Vote.Stance)
	case e.Kind == statement.KindChange && e.Status == statement.Used:
		return Line{Text: "applied", Tone: Added}
	case e.Kind == statement.KindChange:
		return Line{Text: "proposed", Tone: Warning}
	}
	return Line{Text: string(e.Kind)}
}

func resultOfRun(f statement.Finish) Line {
	switch {
	case f.Lost():
		return Line{Text: "unknown", Tone: Warning}
	case f.Failed():
		return Line{Text: "failed", Tone: Removed}
	case f.ExitCode == statement.NoExitCode:
		return Line{Text: "ran"}
	}
	return Line{Text: "succeeded", Tone: Added}
}

func resultOfVote(stance statement.Stance) Line {
	switch stance {
	case statement.Approve:
		return Line{Text: "approved", Tone: Added}
	case statement.Reject:
		return Line{Text: "rejected", Tone: Removed}
	}
	return Line{Text: "retracted"}
}

// verdictWords tells of a verdict that started nothing.
func verdictWords(verdict statement.Verdict, cause statement.Cause) string {
	switch verdict {
	case statement.Deny:
		return "DENIED, since " + because(verdict, cause)
	case statement.NeedsApproval:
		return "nothing ran: it needed approval, since " + because(verdict, cause)
	}
	return "nothing ran, since frames only ask; it would be allowed, since " + because(verdict, cause)
}

// because puts a logged cause into words. The log keeps only the code.
func because(verdict statement.Verdict, cause statement.Cause) string {
	if verdict == statement.NeedsApproval && (cause == statement.CausePermit || cause == statement.CauseTrustedEntry) {
		return "its permit or its entry asks for that"
	}
	return cmp.Or(map[statement.Cause]string{
		statement.CauseNoAccount:    "it names an account that does not exist",
		statement.CauseSuspended:    "its account was suspended",
		statement.CauseEntryRevoked: "the admins had revoked the entry",
		statement.CauseSignature:    "the entry's signature was not valid",
		statement.CauseForbid:       "a policy forbids it",
		statement.CausePolicyError:  "a policy could not be evaluated",
		statement.CausePermit:       "a policy permits it",
		statement.CauseTrustedEntry: "the entry was signed or adopted",
		statement.CauseReadOnly:     "the entry is on ZQK's read-only list",
		statement.CauseModelService: "the host is the client's own model service",
		statement.CauseLocalAddress: "the address is local, and no permit names it",
		statement.CauseFallback:     "nothing allowed it outright",
		statement.CauseGuest:        "it needs a ticket, which a guest cannot open",
		statement.CauseFewApprovers: "too few people could approve it",
		statement.CauseTicket:       "its ticket was approved",
	}[cause], "of the rule "+string(cause))
}
