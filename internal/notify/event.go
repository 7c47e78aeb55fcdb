package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An eventType is one of these, or "ticket." and the status with which a ticket ended.
type eventType string

const (
	opened   eventType = "ticket.opened"
	approved eventType = "ticket.approved"
	finished eventType = "ticket.finished"
	// heldBack goes only to people. Its time is when the requester's hour is over.
	heldBack eventType = "ticket.held_back"
)

// These keep a message within ntfy's 4,096 bytes, and once it is escaped, within Slack's
// 3,000 characters for a block.
const maxSummaryRunes, maxReasonRunes = 300, 300

// An event is all that leaves kgov. As JSON, it is a webhook's payload.
type event struct {
	Type eventType `json:"type"`
	Time time.Time `json:"timestamp"`
	Data details   `json:"data"`
	// round counts the approvals that its ticket has lost.
	round int
}

type details struct {
	Store     statement.Digest    `json:"store"`
	Project   string              `json:"project"`
	Ticket    statement.TicketID  `json:"ticket"`
	Requester statement.AccountID `json:"requester"`
	For       statement.AccountID `json:"for,omitempty"`
	// Summary and Reason are the only words that the requester chose. Each is one
	// escaped line.
	Summary string `json:"summary"`
	Reason  string `json:"reason,omitempty"`
	Link    string `json:"link,omitempty"`

	Needs    []need             `json:"needs,omitempty"`
	VoteBy   time.Time          `json:"vote_by,omitzero"`
	Replaces statement.TicketID `json:"replaces,omitempty"`

	ApprovedBy []statement.AccountID `json:"approved_by,omitempty"`
	RejectedBy []statement.AccountID `json:"rejected_by,omitempty"`
	Ending     string                `json:"ending,omitempty"`
	ExitCode   *int                  `json:"exit_code,omitzero"`
	// Run is the record that allowed a finished run. A lasting approval has many.
	Run uint64 `json:"run,omitzero"`
}

type need struct {
	Role      string `json:"role"`
	Approvals int    `json:"approvals"`
}

func newEvent(what eventType, t kernel.Ticket, at time.Time) event {
	d := details{Ticket: t.ID, Requester: t.Requester, For: t.For}
	d.Summary, d.Reason = requestersWords(t)
	if what == opened || what == heldBack {
		d.VoteBy, d.Replaces = t.VoteBy, t.Replaces
		for _, tally := range t.Approvals {
			d.Needs = append(d.Needs, need{tally.Role, tally.Need})
		}
		return event{Type: what, Time: at, Data: d}
	}
	for _, vote := range t.Votes {
		if vote.Stance == statement.Reject {
			d.RejectedBy = append(d.RejectedBy, vote.Account)
		} else if !vote.Lapsed {
			d.ApprovedBy = append(d.ApprovedBy, vote.Account)
		}
	}
	switch {
	case what == approved:
	case what == finished:
		// Without the finish's error, which may quote what the command read.
		d.Ending, d.Run = "finished: "+outcome(*t.Finish), t.Finish.Start
		if t.Finish.ExitCode != statement.NoExitCode {
			d.ExitCode = &t.Finish.ExitCode
		}
	case t.Status == statement.Used && !t.Governance():
		d.Ending = "used: started"
	default:
		d.Ending = present.Status(t.Ticket, at)
	}
	return event{Type: what, Time: at, Data: d}
}

func outcome(f statement.Finish) string {
	switch {
	case f.ExitCode != statement.NoExitCode:
		return fmt.Sprintf("exit %d", f.ExitCode)
	case f.Lost():
		return "outcome unknown"
	case f.Failed():
		return "failed"
	}
	return "no exit code"
}

// id is the same each time that an event is sent.
func (e event) id() string {
	id := string(e.Data.Ticket) + "_" + strings.TrimPrefix(string(e.Type), "ticket.")
	switch {
	case e.Type == finished:
		return fmt.Sprintf("%s_%d", id, e.Data.Run)
	case e.round > 0 && (e.Type == opened || e.Type == approved):
		return fmt.Sprintf("%s_%d", id, e.round)
	}
	return id
}

const leftOut = "(left out: see the ticket)"

// bare returns the event without the words that the requester chose.
func (e event) bare() event {
	e.Data.Summary, e.Data.Reason = leftOut, ""
	return e
}

// requestersWords returns the start of what is asked for, and why. A requester may
// insist that the log keep what looks like a credential, but that goes no further.
func requestersWords(t kernel.Ticket) (summary, reason string) {
	request := statement.Request{Reason: t.Subject.Reason()}
	if t.Subject.Request != nil {
		request = *t.Subject.Request
		request.NotSecret = false
	}
	if credential.InRequest(&request) != nil {
		return leftOut, ""
	}
	brief := t.Brief
	brief.Words = slices.Clone(brief.Words)
	for i, word := range brief.Words {
		brief.Words[i] = firstLine(word)
	}
	return text.Clip(brief.String(), maxSummaryRunes), text.Gist(firstLine(request.Reason), maxReasonRunes)
}

// firstLine drops what would be a file's text in a here-document.
func firstLine(s string) string {
	first, _, more := strings.Cut(strings.Trim(s, "\r\n"), "\n")
	if more {
		return first + "…"
	}
	return first
}
