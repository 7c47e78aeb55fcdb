package kernel

import (
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A LogEntry is a record, opened for reading. Reading verifies nothing; Audit does.
type LogEntry struct {
	Seq  uint64         `json:"seq"`
	Time time.Time      `json:"time"`
	Kind statement.Kind `json:"kind"`
	// Account is the signer, the guest, or the account whose run finished.
	Account statement.AccountID `json:"account,omitempty"`
	// An entry has a statement, or an observation: the store's own word.
	Statement   *statement.Statement   `json:"statement,omitzero"`
	Observation *statement.Observation `json:"observation,omitzero"`
	statement.Outcome
	// Unfinished is set on a start whose outcome is unknown.
	Unfinished bool `json:"unfinished,omitzero"`
	// End is set on any other start.
	End *RunEnd `json:"end,omitzero"`
	// Ran is what a finish is the end of.
	Ran *statement.Brief `json:"ran,omitzero"`
	// Intents are what a batch of frames said.
	Intents []BriefIntent `json:"intents,omitempty"`
}

// A RunEnd is how a start turned out, with the position and time of the record that says so.
type RunEnd struct {
	Record uint64    `json:"record"`
	Time   time.Time `json:"time"`
	statement.Finish
}

// Failed reports whether the entry starts a run that is known to have ended badly.
func (e LogEntry) Failed() bool { return e.End != nil && e.End.Failed() }

// Decided returns the verdict on a request, or on frames that asked to run an entry.
// Unlike a request's, an allow of those started nothing.
func (e LogEntry) Decided() statement.Verdict {
	for _, intent := range e.Intents {
		if intent.Verdict != "" {
			return intent.Verdict
		}
	}
	return e.Verdict
}

// Request returns what the entry asked to be allowed, or nil.
func (e LogEntry) Request() *Request {
	if e.Statement != nil {
		return e.Statement.Body.Request
	}
	return e.Observation.Guest
}

// entryNamed returns the tray entry of that name that a record signs, adopts or asks for.
func (e LogEntry) entryNamed(name string) (found *statement.Entry) {
	request, changes := e.Request(), []statement.Change(nil)
	switch o, s := e.Observation, e.Statement; {
	case o != nil && o.Signed != nil:
		return o.Signed
	case o != nil && o.Genesis != nil:
		changes = o.Genesis.Changes
	case s != nil && s.Body.Proposal() != nil:
		changes = s.Body.Proposal().Changes
	case s != nil && s.Body.Ingest != nil:
		request = s.Body.Ingest.About
	}
	if request != nil && request.Command != nil {
		return &request.Command.Entry
	}
	for _, change := range changes {
		if change.Op == statement.AdoptEntry && change.Entry.Name == name {
			found = change.Entry
		}
	}
	return found
}

// subjectOf returns a ticket's subject, from the entry that opened it.
func (e LogEntry) subjectOf(ticket graph.Ticket) (statement.Subject, error) {
	if e.Statement != nil {
		if subject, ok := e.Statement.Subject(); ok {
			return subject, nil
		}
	}
	return statement.Subject{}, fault.New(storage.ErrDamaged, "run `kgov audit verify`", "record %d did not open %s", ticket.Record, ticket.ID)
}
