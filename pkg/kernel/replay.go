package kernel

import (
	"context"
	"errors"
	"fmt"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// batchesPerCommit bounds the rows that a replay holds in memory.
const batchesPerCommit = 32

// A RecordError names the first record that a replay could not accept.
type RecordError struct {
	Record uint64
	Err    error
}

func (e *RecordError) Error() string { return fmt.Sprintf("record %d is bad: %v", e.Record, e.Err) }

// Is makes a RecordError an ErrTampered. It does not unwrap: what a bad record
// was refused for is not the caller's own refusal.
func (e *RecordError) Is(target error) bool { return target == ErrTampered }

// ErrorHint names the next step.
func (e *RecordError) ErrorHint() string {
	if e.Record == 0 {
		return "check that this is an export or a backup: a checkpoint goes after --checkpoint. If it is one, keep it as evidence, and trust nothing in it"
	}
	return "keep this file as evidence, and trust nothing from that record on; `kgov db restore FILE` brings back a sound backup or export"
}

// A replay folds a log into an empty store, with the same code that wrote it.
type replay struct {
	*file
	kernel  *Kernel
	depth   depth
	open    opener
	options AuditOptions
	total   uint64 // for progress, if known
	report  Report
}

func newReplay(draft *storage.Draft, depth depth, options AuditOptions, kernelOptions ...Option) *replay {
	k := newKernel(draft.Store, kernelOptions)
	return &replay{file: k.file, kernel: k, depth: depth, open: openRecords, options: options}
}

// run folds all that a source has. On error, the records before it are in.
func (r *replay) run(ctx context.Context, next source) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	batches := openAhead(reading, next, r.open)
	for more := true; more; {
		var failure error
		err := r.store.Update(ctx, func(tx *storage.Tx) error {
			more, failure = r.foldBatches(ctx, tx, batches)
			return nil
		})
		if err = fault.Combine(err, failure); err != nil {
			return err
		}
		r.options.Progress.report(r.report.Records, r.total)
	}
	return ctx.Err()
}

func (r *replay) foldBatches(ctx context.Context, tx *storage.Tx, batches <-chan *batch) (more bool, err error) {
	for range batchesPerCommit {
		var b *batch
		select {
		case b = <-batches:
		case <-ctx.Done():
		}
		if b == nil {
			return false, ctx.Err()
		}
		<-b.ready
		if err := r.foldAll(tx, b.records); err != nil {
			return false, err
		}
		if bad, ok := errors.AsType[*unreadable](b.err); ok {
			return false, &RecordError{r.report.Records, bad.error}
		}
		if b.err != nil {
			return false, b.err
		}
	}
	return true, nil
}

func (r *replay) foldAll(tx *storage.Tx, records []opened) error {
	for _, o := range records {
		if err := tx.Try(func() error { return r.fold(tx, o) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) fold(tx *storage.Tx, o opened) error {
	survey := r.options.Survey
	if survey != nil && o.err == nil {
		survey.surveyor().before(graph.New(tx, &r.cache), o.record)
	}
	result, err := r.refold(tx, o, r.depth, survey != nil)
	if err != nil {
		return err
	}
	head := audit.In(tx).Head()
	if err := r.checkCheckpoints(head); err != nil {
		return err
	}
	g := graph.New(tx, &r.cache)
	r.report.count(g, o, head.Root)
	if survey == nil {
		return nil
	}
	return survey.surveyor().after(g, o, result)
}
