package present

import (
	"fmt"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var endings = map[statement.Cause]string{
	statement.CauseChangeFailed: "the change no longer applied",
	statement.CauseUnneeded:     "the request no longer needed approval",
	statement.CauseRestore:      "the store was restored",
	statement.CauseClockReset:   "the log's time was reset",
	statement.CauseStale:        "it was dismissed as stale, since what it bound has changed",
	statement.CauseCap:          "it made way for a newer job's, since its account was near max_open_tickets",
	statement.CauseEachTime:     "its request has come to need a vote each time",
	statement.CauseUpgrade:      "the rules were raised, and it bound too little for them",
	statement.CauseOwnKey:       "the key's holder revoked it",
}

// Status says where a ticket stands, with the time left or how it ended.
func Status(t graph.Ticket, now time.Time) string {
	status, uses := string(t.Status), Uses(t, now)
	if uses != "" && t.Status != statement.Approved {
		status += " after " + uses
	}
	switch {
	case t.Status == statement.Approved && uses != "":
		return status + ", " + uses
	case t.Status == statement.Pending && t.Governance() && t.Approvals.Met():
		return status + " until any admin approves it once more, " + Span(t.Deadline().Sub(now)) + " left"
	case t.Status == statement.Pending:
		return status + ", " + Span(t.Deadline().Sub(now)) + " left to vote"
	case t.Status == statement.Approved:
		return status + ", " + Span(t.Deadline().Sub(now)) + " left to use it"
	case endings[t.Cause] != "":
		return status + ": " + endings[t.Cause]
	case t.Status == statement.Expired:
		return status + ": " + whyExpired(t)
	case t.Status != statement.Used:
		return status
	case t.Governance():
		return status + ": applied"
	case t.Finish == nil:
		return status + ": outcome unknown"
	}
	return status + ": " + finish(t.Finish)
}

func whyExpired(t graph.Ticket) string {
	switch {
	case t.Lasting != nil && !t.Lasting.Until.IsZero() && !t.ClosedAt.Before(t.Lasting.Until):
		return "the time that it was approved for ran out"
	case t.Governance() && t.Approvals.Met():
		return "no further vote came in time to apply it"
	case !t.Approvals.Met():
		return "its time ran out while it lacked approvals"
	case t.UseBy.IsZero():
		return "its time ran out while it was denied"
	}
	return "it was approved, and not used in time"
}

func finish(f *statement.Finish) string {
	ending := fmt.Sprintf("exit %d", f.ExitCode)
	if f.ExitCode == statement.NoExitCode {
		ending = "no exit code"
	}
	if f.Error != "" {
		return ending + ", " + text.Quote(f.Error)
	}
	return ending
}
