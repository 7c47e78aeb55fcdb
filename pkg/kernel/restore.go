package kernel

import (
	"context"
	"os"

	"github.com/cockroachdb/errors"

	"github.com/zqk-governance/kgov/internal/audit"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Restored says what a restore did.
type Restored struct {
	Report
	// Salvaged counts the records after the copy's end that were still sound in
	// the damaged store, and were carried over.
	Salvaged uint64 `json:"salvaged"`
	// Kept is the name that the old file now has, if there was one.
	Kept string `json:"kept,omitempty"`
}

// Restore rebuilds the store at path from the log in a backup, an export or the
// store's own file. The log is verified and the graph derived anew; only then
// does the new file take the old one's place. It refuses to drop records that
// the old store can still read. The restore is logged, and ends every open ticket.
func Restore(ctx context.Context, path, from string, options AuditOptions, kernelOptions ...Option) (Restored, error) {
	draft, err := newDraftFor(path)
	if err != nil {
		return Restored{}, err
	}
	defer draft.Discard()
	r := newReplay(draft, wholeStore, options, kernelOptions...)
	kind, err := r.runCopy(ctx, path, from)
	if err != nil {
		return Restored{Report: r.report}, err
	}
	copied := r.report.Records
	before, err := r.reconcile(ctx, path)
	if err != nil {
		return Restored{Report: r.report}, err
	}
	restored := Restored{Report: r.report, Salvaged: r.report.Records - copied}
	if _, err := r.observe(ctx, statement.Observation{Restore: &statement.Restore{From: kind}}); err != nil {
		return restored, err
	}
	restored.Kept, err = draft.Replace(ctx, path, func() error {
		if now, _ := salvageHead(ctx, path); now != before {
			return errReplaced
		}
		return nil
	})
	return restored, err
}

// runCopy replays the file to restore from, and says what kind it was.
func (r *replay) runCopy(ctx context.Context, path, from string) (kind string, err error) {
	kind, openStore := "backup", storage.OpenArchive
	if sameFile(path, from) {
		kind, openStore = "itself", storage.OpenSalvage
	}
	export, store, err := openCopy(from, openStore)
	if err != nil {
		return "", err
	}
	if export != nil {
		defer func() { _ = export.Close() }()
		return "export", r.runExport(ctx, export)
	}
	defer func() { _ = store.Close() }()
	if err := r.run(ctx, recordsOf(store, 0)); err != nil {
		return "", err
	}
	return kind, r.conclude()
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// reconcile holds the replayed copy against the store that it is to replace, and
// returns that store's head. If the old log reads to its end, the copy must hold
// all of it. If not, whatever sound records follow the copy's are added.
func (r *replay) reconcile(ctx context.Context, path string) (statement.Head, error) {
	head, err := salvageHead(ctx, path)
	if errors.Is(err, storage.ErrNoStore) {
		return head, nil
	}
	old, openErr := storage.OpenSalvage(path)
	if openErr != nil {
		return head, openErr
	}
	defer func() { _ = old.Close() }()
	for next, lines := recordsOf(old, 0), [][]byte{nil}; err == nil && len(lines) > 0; {
		lines, err = next(ctx)
	}
	if errors.Is(err, storage.ErrDamaged) {
		// The salvage ends at the first record that is unreadable or bad.
		if err := r.run(ctx, recordsOf(old, r.report.Records)); !errors.IsAny(err, storage.ErrDamaged, ErrTampered) {
			return head, err
		}
		return head, nil
	}
	if err != nil {
		return head, err
	}
	return head, r.store.View(ctx, func(tx *storage.Tx) error {
		const hint = "restore from a later copy, or from the store's own file; to drop its log all the same, move the store's file away first"
		switch root, ok := audit.In(tx).RootAt(head.Size); {
		case !ok:
			return fault.New(ErrWouldLose, hint, "the store can still read %d records, and the copy has only %d", head.Size, r.report.Records)
		case root != head.Root:
			return fault.New(ErrWouldLose, hint, "the copy's history is not that of the store at %s", path)
		}
		return nil
	})
}

// ErrWouldLose means that a restore would drop records that can still be read.
var ErrWouldLose = errors.New("restore would lose records")

func salvageHead(ctx context.Context, path string) (head statement.Head, err error) {
	store, err := storage.OpenSalvage(path)
	if err != nil {
		return head, err
	}
	defer func() { _ = store.Close() }()
	err = store.View(ctx, func(tx *storage.Tx) error {
		head = audit.In(tx).Head()
		return nil
	})
	return head, err
}
