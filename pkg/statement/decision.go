package statement

import (
	"fmt"
	"strings"
)

// A Verdict is the answer to a request. Only Allow permits anything.
type Verdict string

// The verdicts.
const (
	Allow         Verdict = "allow"
	NeedsApproval Verdict = "needs_approval"
	Deny          Verdict = "deny"
	// NotYet says that the same request may fare better later. No record has it.
	NotYet Verdict = "not_yet"
)

// Verdicts lists those that a record can have.
func Verdicts() []Verdict { return []Verdict{Allow, NeedsApproval, Deny} }

// A Cause is a stable code for the rule that gave a verdict or ended a ticket.
type Cause string

// The causes.
const (
	CauseNoAccount    Cause = "no_account"    // the request names an account that does not exist
	CauseSuspended    Cause = "suspended"     // or one that is suspended
	CauseEntryRevoked Cause = "entry_revoked" // the admins revoked the entry
	CauseSignature    Cause = "signature"     // the entry's signature is not valid
	CauseForbid       Cause = "forbid"        // a forbid matches
	CausePolicyError  Cause = "policy_error"  // a policy could not be evaluated
	CausePermit       Cause = "permit"        // permits match
	CauseTrustedEntry Cause = "trusted_entry" // the entry is signed or adopted
	CauseReadOnly     Cause = "read_only"     // the entry is on ZQK's read-only list
	CauseModelService Cause = "model_service" // the host is a confined client's own model service
	CauseLocalAddress Cause = "local_address" // the address is local, and no permit names it
	CauseFallback     Cause = "fallback"      // nothing else allows it
	CauseGuest        Cause = "guest"         // it needs a ticket, which a guest cannot open
	CauseFewApprovers Cause = "few_approvers" // too few people could approve it
	CauseTicket       Cause = "ticket"        // the ticket's votes decided
	CauseQuorum       Cause = "quorum"        // a governance change and its votes
	CauseOwnKey       Cause = "own_key"       // the holder revoked their own key
	CauseLoneAdmin    Cause = "lone_admin"    // one admin suspended agents
	CauseChangeFailed Cause = "change_failed" // the change no longer applies
	CauseUnneeded     Cause = "unneeded"      // the request no longer needs approval
	CauseRestore      Cause = "restore"       // the store was restored
	CauseStale        Cause = "stale"         // what the ticket bound has changed, and another replaces it
	CauseEachTime     Cause = "each_time"     // a lasting ticket's request has come to need a vote each time
	CauseUpgrade      Cause = "upgrade"       // the ticket binds less than the new rules ask
	CauseClockReset   Cause = "clock_reset"   // the admins reset the log's time
	CauseCap          Cause = "cap"           // the account has reached one of its caps
)

// A Tally is how many approvals are needed from one role, and how many count.
type Tally struct {
	Role string `json:"role"`
	Need int    `json:"need"`
	Have int    `json:"have"`
}

// Tallies are all that one request needs. Every one must be met.
type Tallies []Tally

// Met reports whether every role has given enough approvals.
func (ts Tallies) Met() bool {
	for _, t := range ts {
		if t.Have < t.Need {
			return false
		}
	}
	return true
}

// String returns, for example, "1 of 2 from sre".
func (ts Tallies) String() string {
	parts := make([]string, len(ts))
	for i, t := range ts {
		parts[i] = fmt.Sprintf("%d of %d from %s", t.Have, t.Need, t.Role)
	}
	return strings.Join(parts, ", ")
}

// A Decision is an answer with its grounds. The zero Decision allows nothing.
type Decision struct {
	Verdict Verdict `json:"decision,omitempty"`
	Cause   Cause   `json:"cause,omitempty"`
	// Reason is the cause in words, and Next what to do about it.
	Reason string `json:"reason"`
	Next   string `json:"next,omitempty"`
	// Policies are those that decided.
	Policies  []PolicyID `json:"policies"`
	Approvals Tallies    `json:"approvals,omitempty"`
	// EachTime says why no approval of the request can last, if none can.
	EachTime string `json:"each_time,omitempty"`
	// Parts has what policy says of each of the request's parts, in their order.
	Parts []PartVerdict `json:"parts,omitempty"`
	// WantsSandbox is set if the command is meant to run in the sandbox, and its request
	// does not say that it will.
	WantsSandbox bool `json:"wants_sandbox,omitzero"`
	// Ticket is the ticket that was opened, joined, voted on or spent.
	Ticket TicketID     `json:"ticket,omitempty"`
	Status TicketStatus `json:"status,omitempty"`
	// Replaces is the stale ticket that was dismissed for this one.
	Replaces TicketID `json:"replaces,omitempty"`
	// Record is the decision's position in the log; zero if it was not logged.
	Record uint64 `json:"record,omitzero"`
	// Requester and RecordID are set when a start is logged. Only that account can finish it,
	// and only while that record is at its position: a restore gives positions out again.
	RecordID  string    `json:"record_id,omitempty"`
	Requester AccountID `json:"requester,omitempty"`
}

// Allowed reports whether the caller may go ahead.
func (d Decision) Allowed() bool { return d.Verdict == Allow }

// Outcome returns the part of the decision that the log keeps.
func (d Decision) Outcome() Outcome {
	return Outcome{Verdict: d.Verdict, Cause: d.Cause, Policies: d.Policies, Ticket: d.Ticket, Status: d.Status, Approvals: d.Approvals}
}
