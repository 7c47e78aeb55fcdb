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
