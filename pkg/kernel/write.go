package kernel

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// This file is the one way to write. An envelope's shape and signature are checked
// first, with no lock held. Then, for it or for an observation:
//
//	catch up -> try the fold -> append at the expected position -> apply
//
// For a store on its own, those four are one transaction. For servers that share a
// database, see follower.go.

// expiriesPerRecord bounds the tickets that one record expires.
const expiriesPerRecord = 1000

// A recordOrder settles which record comes next in a log.
type recordOrder interface {
	// catchUp returns once the file has all that was acknowledged before the call.
	catchUp(ctx context.Context) error
	// extend calls try on a file that has caught up. If that returns nil, the records and
	// stored files that it added are appended at that position, and then applied to the file.
	// If others took the position first, try is called again.
	extend(ctx context.Context, try func(*storage.Tx) error) error
}

// ownOrder is for a log that only its own file holds. The file's lock lets one
// writer in at a time, and records commit together with the graph. So the graph is
// never behind, and the next position is always free.
type ownOrder struct{ store *storage.Store }

func (ownOrder) catchUp(context.Context) error { return nil }

func (o ownOrder) extend(ctx context.Context, try func(*storage.Tx) error) error {
	return o.store.Update(ctx, func(tx *storage.Tx) error {
		if _, follows := shared.MarkOf(tx); follows {
			return onlyACopy(o.store.Path())
		}
		return try(tx)
	})
}

// observe logs something on the store's own word.
func (f *file) observe(ctx context.Context, observation statement.Observation) (Decision, error) {
	return f.write(ctx, statement.Record{Observation: &observation}, nil)
}

func (f *file) write(ctx context.Context, record statement.Record, signed *signature.Signed) (Decision, error) {
	defer f.lateLooks.end()
	if f.lateLooks.begin() {
		f.logLateFinishes(ctx)
	}
	var decision Decision
	var refusal error
	err := f.current(ctx, func() error {
		return f.order.extend(ctx, func(tx *storage.Tx) error {
			// A refusal must still commit: expiries stand even if the statement is refused because of one.
			decision, refusal = f.appendAfterExpiries(tx, record, signed)
			return nil
		})
	})
	if err := fault.Combine(err, refusal); err != nil {
		return Decision{}, err
	}
	return decision, nil
}

// appendAfterExpiries first logs the end of tickets whose time is up, so that the
// log shows it. A stranger's envelope does not get that far.
func (f *file) appendAfterExpiries(tx *storage.Tx, record statement.Record, signed *signature.Signed) (Decision, error) {
	log := audit.In(tx)
	var s *statement.Statement
	if signed != nil {
		s = signed.Statement()
	}
	clock := f.now()
	record.Time = governor.TimeOf(s, log, clock)
	for {
		g := graph.New(tx, &f.cache)
		due := g.OverdueTickets(record.Time, expiriesPerRecord)
		if len(due) == 0 {
			return f.append(tx, record, signed)
		}
		if signed != nil {
			if _, err := governor.Authenticate(g, signed, log, record.Time); err != nil {
				return Decision{}, err
			}
		}
		expiry := statement.Record{Time: governor.TimeOf(nil, log, clock), Observation: &statement.Observation{Expire: due}}
		if _, err := f.append(tx, expiry, nil); err != nil {
			return Decision{}, err
		}
	}
}

// withStartChecked returns an observation as the log is to keep it. It refuses the finish of a start that a restore has lost.
func withStartChecked(log audit.Log, o *statement.Observation) (*statement.Observation, error) {
	if o == nil || o.Finish == nil || o.Finish.StartID == "" {
		return o, nil
	}
	finish := *o.Finish
	line, _ := log.Record(finish.Start)
	if start, err := statement.ParseRecord(line); err != nil || start.ID != finish.StartID {
		return nil, fault.New(ErrRefused, "", "the log no longer has that start, as after a restore: its record %d is not the one that allowed it", finish.Start)
	}
	finish.StartID = ""
	return &statement.Observation{Finish: &finish}, nil
}

// append makes a record the next of the log and applies it, or does neither.
func (f *file) append(tx *storage.Tx, record statement.Record, signed *signature.Signed) (decision Decision, err error) {
	id, err := uuid.NewV7()
	if err != nil {
		return Decision{}, err
	}
	log := audit.In(tx)
	if record.Observation, err = withStartChecked(log, record.Observation); err != nil {
		return Decision{}, err
	}
	head := log.Head()
	record.Seq, record.Prev, record.Rules, record.ID = head.Size, head.Root, statement.RulesVersion, id.String()
	// The fold writes to the graph as it goes. Try takes that back if the record is refused.
	err = tx.Try(func() error {
		result, err := f.governor.Apply(graph.New(tx, &f.cache), governor.Input{Record: &record, Signed: signed, History: log})
		if err != nil {
			return err
		}
		if signed != nil && signed.Statement().Body.Vote != nil {
			if err := checkReadable(f.viewIn(tx), signed.Statement().Body.Vote); err != nil {
				return err
			}
		}
		record.Outcome = result.Outcome
		line, err := record.Marshal()
		if err != nil {
			return err
		}
		apply(log, &record, line, result, wholeStore)
		decision = decisionOf(result.Answer)
		decision.Record = record.Seq
		return nil
	})
	return decision, err
}

// depth is how much of a store is built from its records.
type depth int

const (
	graphOnly   depth = iota // enough to derive every outcome
	withIndexes              // enough to compare with a stored copy
	wholeStore
)

// apply adds a record that has been folded to the transaction's log.
func apply(log audit.Log, record *statement.Record, line []byte, result governor.Result, depth depth) {
	log.Extend(line)
	log.SetTip(record.Rules, result.LogTime)
	if depth >= withIndexes {
		log.Index(record.Seq, record.Time, indexTerms(result))
	}
	if depth == wholeStore {
		log.Keep(record.Seq, line)
	}
}

// refold derives the outcome of a record that was written before, and applies the
// record if it agrees. On error the caller must undo the transaction's changes.
func (f *file) refold(tx *storage.Tx, o opened, depth depth, nameApprovers bool) (result governor.Result, err error) {
	log := audit.In(tx)
	head := log.Head()
	switch {
	case errors.Is(o.err, statement.ErrNewerRules):
		return result, fault.Wrapf(o.err, "record %d", head.Size)
	case o.err != nil:
		return result, &RecordError{head.Size, o.err}
	case o.record.Seq != head.Size:
		return result, &RecordError{head.Size, fmt.Errorf("record %d stands in its place: records were dropped, repeated or reordered", o.record.Seq)}
	case o.record.Prev != head.Root:
		return result, &RecordError{max(head.Size, 1) - 1, fmt.Errorf("it is not what record %d says came before: one of the two was altered", head.Size)}
	}
	result, err = f.governor.Apply(graph.New(tx, &f.cache), governor.Input{Record: o.record, Signed: o.signed, History: log, Replay: true, NameApprovers: nameApprovers})
	if err != nil {
		return result, &RecordError{head.Size, err}
	}
	if !result.Outcome.Equal(o.record.Outcome) {
		return result, &RecordError{head.Size, fmt.Errorf("it claims the outcome %v, and the rules give %v", o.record.Outcome, result.Outcome)}
	}
	apply(log, o.record, o.line, result, depth)
	return result, nil
}
