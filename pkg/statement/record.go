package statement

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// A Record is one line of the log. It holds all that a replay needs, since the
// rules read no clock, file or source of randomness.
type Record struct {
	Seq uint64 `json:"seq"`
	// Prev is the Merkle root of the records before this one.
	Prev Digest    `json:"prev,omitempty"`
	Time time.Time `json:"time"`
	// Rules is the version of the rules that derived the outcome.
	Rules int `json:"rules"`
	// ID is minted by the store, and names the ticket or intents made here.
	ID string `json:"id"`
	// A record has either an envelope or an observation.
	Envelope
	Observation *Observation `json:"observation,omitzero"`
	Outcome     Outcome      `json:"outcome"`
}

// A Verdict is the answer to a request. Only Allow permits anything.
type Verdict string

// The verdicts.
const (
	Allow         Verdict = "allow"
	NeedsApproval Verdict = "needs_approval"
	Deny          Verdict = "deny"
)

// A Cause is a stable code for the rule that gave a verdict.
type Cause string

// The causes.
const (
	CauseAccount       Cause = "account"        // unknown or suspended
	CauseEntryRevoked  Cause = "entry_revoked"  // the admins revoked the entry
	CauseSignature     Cause = "signature"      // the entry's signature is not valid
	CauseForbid        Cause = "forbid"         // a forbid matches
	CausePolicyError   Cause = "policy_error"   // a policy could not be evaluated
	CausePermit        Cause = "permit"         // permits match
	CauseTrustedEntry  Cause = "trusted_entry"  // signed or adopted
	CauseReadOnly      Cause = "read_only"      // on ZQK's read-only list
	CauseFallback      Cause = "fallback"       // nothing else allows it
	CauseGuest         Cause = "guest"          // needs a ticket, which a guest cannot open
	CauseFewApprovers  Cause = "few_approvers"  // too few people could approve
	CauseTicket        Cause = "ticket"         // an approved ticket was spent
	CauseQuorum        Cause = "quorum"         // a governance change and its votes
	CauseOwnKey        Cause = "own_key"        // the holder revoked their own key
	CauseChangeFailed  Cause = "change_failed"  // an approved change no longer applies
	CauseEntryApproval Cause = "entry_approval" // the entry itself asks for approvals
)

// An Outcome is what the rules derived from a record. It holds codes and no
// prose, so that messages can improve while old logs still replay.
type Outcome struct {
	Verdict  Verdict      `json:"decision,omitempty"`
	Cause    Cause        `json:"cause,omitempty"`
	Policies []PolicyID   `json:"policies,omitempty"`
	Ticket   TicketID     `json:"ticket,omitempty"`
	Status   TicketStatus `json:"status,omitempty"`
}

// Equal reports whether two outcomes are the same.
func (o Outcome) Equal(other Outcome) bool {
	return o.Verdict == other.Verdict && o.Cause == other.Cause && o.Ticket == other.Ticket &&
		o.Status == other.Status && slices.Equal(o.Policies, other.Policies)
}

// ParseRecord reads one line of a log. The statement inside stays unread.
func ParseRecord(line []byte) (*Record, error) {
	var r Record
	if err := decode("record", line, &r); err != nil {
		return nil, err
	}
	switch {
	case !isUUIDv7(r.ID):
		return nil, malformed("", "the record's id %.200q is not a version 7 UUID in lower case", r.ID)
	case (r.Observation == nil) == (r.Envelope == Envelope{}):
		return nil, malformed("", "a record holds one envelope or one observation")
	}
	return &r, nil
}

// Marshal returns the record as one line of JSON, without a line end.
func (r *Record) Marshal() ([]byte, error) {
	line, err := json.Marshal(r, deterministic)
	if err != nil {
		return nil, malformed("", "the record cannot be written: %v", err)
	}
	return line, checkSize(len(line), MaxRecordBytes)
}
