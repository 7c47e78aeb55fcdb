package governor

import (
	"errors"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Input is a record that is about to be appended.
type Input struct {
	Record *statement.Record
	// Signed is the record's opened envelope; nil for an observation.
	Signed  *signature.Signed
	History History
	// Replay skips the schema check of policies, which later releases may tighten.
	Replay bool
	// NameApprovers asks for the result's Approvers, which only a report needs.
	NameApprovers bool
}

// A Result is what a record came to.
type Result struct {
	Answer Answer
	// Outcome is what the record keeps of the answer.
	Outcome statement.Outcome
	Kind    statement.Kind
	// Account and Tickets are whom and what the record is about.
	Account statement.AccountID
	Tickets []statement.TicketID
	// LogTime is the time before which no later record may be.
	LogTime time.Time
	// Approvers are those whose votes counted, if the record spent a ticket or made a change.
	Approvers []graph.Approver
}

// A fold is the work on one record.
type fold struct {
	*Governor
	graph.Writer
	state   State
	history History
	record  *statement.Record
	replay  bool

	namesApprovers bool
	approvers      []graph.Approver

	// These are set for a signed record, and actor for a guest's too.
	statement *statement.Statement
	actor     graph.Account
	key       statement.Fingerprint

	tickets []statement.TicketID
	logTime time.Time
}

func (gv *Governor) newFold(g *graph.Graph, history History, record *statement.Record) *fold {
	return &fold{
		Governor: gv, Writer: graph.Writer{Graph: g}, history: history, record: record,
		state: State{Graph: g, Rules: record.Rules, Now: record.Time}, logTime: record.Time,
	}
}

// Apply folds one record into the graph. On error the caller must undo the
// graph's changes and must not append the record.
func (gv *Governor) Apply(g *graph.Graph, in Input) (result Result, err error) {
	f := gv.newFold(g, in.History, in.Record)
	f.replay, f.namesApprovers = in.Replay, in.NameApprovers
	if in.Signed != nil {
		f.statement, f.key = in.Signed.Statement(), in.Signed.Key()
	}
	if err := fault.Combine(f.checkPlaceInLog(), f.checkFields()); err != nil {
		return Result{}, err
	}
	if resetsClock(f.statement) {
		_, f.logTime = in.History.Tip() // until the quorum is reached
	}
	if in.Signed == nil {
		result.Kind, result.Answer, err = f.observe(in.Record.Observation)
	} else if err = f.admit(in.Signed); err == nil {
		result.Kind = f.statement.Kind
		result.Answer, err = f.act()
	}
	if err != nil {
		return Result{}, err
	}
	result.Account, result.Tickets, result.LogTime, result.Approvers = f.actor.ID, f.tickets, f.logTime, f.approvers
	result.Outcome = result.Answer.Outcome()
	if result.Kind != statement.KindRequest && result.Kind != statement.KindGuest {
		result.Outcome.Verdict = "" // so that in a log, an allow is always a start
	}
	return result, nil
}

// checkPlaceInLog holds a record against those before it, whatever it says.
func (f *fold) checkPlaceInLog() error {
	genesis := f.record.Observation != nil && f.record.Observation.Genesis != nil
	if genesis != (f.record.Seq == 0) {
		return fault.New(statement.ErrMalformed, "", "a log starts with a genesis record, and has only one")
	}
	if earliest := TimeOf(f.statement, f.history, f.record.Time); f.record.Time.Before(earliest) {
		return refuse("", "its time, %s, is before the log's, %s", formatTime(f.record.Time), formatTime(earliest))
	}
	return checkVersion(f.record, f.history)
}

// act does what an admitted statement says.
func (f *fold) act() (Answer, error) {
	body := f.statement.Body
	if body.ResetClock != nil {
		return f.resetClock(body.ResetClock)
	}
	size := len(f.record.Statement) + len(f.record.Signature)
	if body.Request != nil {
		return f.ask(body.Request, size)
	}
	if err := f.charge(size, f.allowanceFor(body)); err != nil {
		return Answer{}, err
	}
	switch {
	case body.Change != nil && body.Change.Invitation != nil:
		return f.proposeInvited(body.Change)
	case body.Change != nil:
		return f.propose(body.Change)
	case body.Vote != nil:
		return f.vote(body.Vote)
	case body.Withdraw != nil:
		return f.withdraw(body.Withdraw.Ticket)
	case body.Ingest != nil:
		return f.ingest(body.Ingest)
	case body.Negotiate != nil:
		return f.negotiate(body.Negotiate)
	}
	return Answer{}, unknownKind(f.statement.Kind)
}

// Rehearse returns the error that a statement would meet once it is signed, so
// that nobody types a passphrase for nothing. It leaves the graph as it was.
func (gv *Governor) Rehearse(g *graph.Graph, history History, s *statement.Statement, key statement.Fingerprint, now time.Time) error {
	rules, _ := history.Tip()
	f := gv.newFold(g, history, &statement.Record{Seq: history.Size(), Time: now, Rules: rules, ID: s.ID})
	f.statement, f.key = s, key
	f.actor, _ = f.state.Account(s.SignedBy)
	return f.trial(func() error {
		_, err := f.act()
		return err
	})
}

var errTrialOver = errors.New("trial over")

// trial runs fn and undoes what it wrote, whatever it returns.
func (f *fold) trial(fn func() error) (err error) {
	_ = f.Try(func() error {
		err = fn()
		return errTrialOver
	})
	return err
}
