package kernel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Restored says what a restore did.
type Restored struct {
	Report
	// Salvaged counts the records after the copy's end that were still sound in
	// the old store, and were carried over.
	Salvaged uint64 `json:"salvaged"`
	// Lost counts the records that the damaged store is known to have had beyond those.
	Lost uint64 `json:"lost"`
	// Files counts the stored files that were carried over.
	Files int `json:"files,omitzero"`
	// Kept is the name that the old file now has, if there was one.
	Kept string `json:"kept,omitempty"`
}

// Restore rebuilds the store at path from the log in a backup, an export or the
// store's own file. The log is verified and the graph derived anew; only then
// does the new file take the old one's place. It refuses to drop records of a
// sound store, and carries over a damaged one's as far as they can be read, and
// likewise the stored files of both. The restore is logged, and ends every open ticket.
func Restore(ctx context.Context, path, from string, options AuditOptions, kernelOptions ...Option) (Restored, error) {
	if followsADatabase(ctx, path) {
		return Restored{}, fault.New(ErrFollows, "move the file away, and `kgov serve --log` builds it anew; if the database itself is lost, then restore from the file that you moved",
			"the store %s is a copy of a log in a database, and a restore would fork that log", path)
	}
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
	if kind == "itself" && errors.Is(err, ErrWouldLose) {
		err = inUse(path) // nothing else makes a file's log differ from its own
	}
	if err != nil {
		return Restored{Report: r.report}, err
	}
	restored := Restored{Report: r.report, Salvaged: r.report.Records - copied, Lost: before.Size - min(before.Size, r.report.Records)}
	holders := []string{path}
	if kind == "backup" {
		holders = append(holders, from)
	}
	for _, holder := range holders {
		carried, err := carryFiles(ctx, holder, r.store)
		if err != nil {
			return restored, err
		}
		restored.Files += carried
	}
	if _, err := r.upgrade(ctx); err != nil {
		return restored, err
	}
	if _, err := r.observe(ctx, statement.Observation{Restore: &statement.Restore{From: kind}}); err != nil {
		return restored, err
	}
	restored.Kept, err = draft.Replace(ctx, path, func() error {
		if now, _ := salvageHead(ctx, path); now != before {
			return inUse(path)
		}
		return nil
	})
	return restored, err
}

func inUse(path string) error {
	return fault.New(ErrWouldLose, "stop what writes to it, such as agents and `kgov ui`, then restore again",
		"the store %s is in use: records were added during the restore, so it was left as it is", path)
}

// runCopy replays the file to restore from, and says what kind it was.
func (r *replay) runCopy(ctx context.Context, path, from string) (kind string, err error) {
	if sameFile(path, from) {
		store, err := storage.OpenSalvage(path)
		if err != nil {
			return "", err
		}
		return "itself", r.runStore(ctx, store)
	}
	export, store, err := openCopy(from, storage.OpenArchive)
	if err != nil {
		return "", err
	}
	if export != nil {
		defer func() { _ = export.Close() }()
		return "export", r.runExport(ctx, export)
	}
	return "backup", r.runStore(ctx, store)
}

// runStore replays a store's log, and closes the store.
func (r *replay) runStore(ctx context.Context, store *storage.Store) error {
	defer func() { _ = store.Close() }()
	err := r.run(ctx, recordsLeftIn(store, 0))
	if errors.Is(err, storage.ErrDamaged) {
		// Its own hint would send the user back to this same file.
		return fault.New(storage.ErrDamaged, "run `kgov db restore FILE` with a sound backup or export, however old: the store's later records are carried over as far as they can be read",
			"the log cannot be read from record %d on: %v", r.report.Records, err.Error())
	}
	if err != nil {
		return err
	}
	return r.conclude(ctx)
}

// recordsLeftIn is recordsOf for a store whose other tables may be damaged.
func recordsLeftIn(store *storage.Store, from uint64) source {
	return func(ctx context.Context) (lines [][]byte, err error) {
		err = store.View(ctx, func(tx *storage.Tx) error {
			readBatch(audit.RecordsIn(tx), from, &lines)
			return nil
		})
		from += uint64(len(lines))
		return lines, err
	}
}

// carryFiles copies the stored files that can still be read at path, if it has any.
func carryFiles(ctx context.Context, path string, to *storage.Store) (int, error) {
	from, err := storage.OpenSalvage(path)
	if errors.Is(err, storage.ErrNoStore) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = from.Close() }()
	return stored.Salvage(ctx, from, to)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

const wouldLoseHint = "restore from a later copy, or from the store's own file; to drop its log all the same, move the store's file away first"

// reconcile holds the replayed copy against the store that it is to replace, and
// returns that store's head. The two must agree as far as both can be read. The
// copy must hold all of a sound store; a damaged one's later records are added.
func (r *replay) reconcile(ctx context.Context, path string) (statement.Head, error) {
	head, err := salvageHead(ctx, path)
	if errors.Is(err, storage.ErrNoStore) {
		return head, nil
	}
	old, err := storage.OpenSalvage(path)
	if err != nil {
		return head, err
	}
	defer func() { _ = old.Close() }()
	longer, err := r.compareLog(ctx, old)
	if err == nil && longer && onlyMigrated(ctx, old, r.report.Records) {
		return head, r.run(ctx, recordsLeftIn(old, r.report.Records))
	}
	if err == nil && longer {
		err = checkStore(ctx, path)
		if err == nil {
			return head, fault.New(ErrWouldLose, wouldLoseHint, "the store can still read %d records, and the copy has only %d", head.Size, r.report.Records)
		}
	}
	if errors.Is(err, storage.ErrDamaged) {
		// The salvage ends at the first record that is unreadable or bad.
		err = r.run(ctx, recordsLeftIn(old, r.report.Records))
		if fault.IsAny(err, storage.ErrDamaged, ErrTampered) {
			err = nil
		}
	}
	return head, err
}

// onlyMigrated reports whether all that a store has from a position on is the record
// of its migration. A copy made just before that has lost nothing.
func onlyMigrated(ctx context.Context, store *storage.Store, position uint64) bool {
	lines, err := recordsLeftIn(store, position)(ctx)
	if err != nil || len(lines) != 1 {
		return false
	}
	record, err := statement.ParseRecord(lines[0])
	return err == nil && record.Observation != nil && record.Observation.Upgrade != nil
}

// compareLog reads the old log as far as the copy goes, and reports whether it
// goes further.
func (r *replay) compareLog(ctx context.Context, old *storage.Store) (longer bool, err error) {
	next, position := recordsLeftIn(old, 0), uint64(0)
	for {
		lines, unread := next(ctx)
		err := r.store.View(ctx, func(tx *storage.Tx) error {
			for _, line := range lines {
				copied, ok := audit.In(tx).Record(position)
				if !ok {
					longer = true
					break
				}
				if !bytes.Equal(line, copied) {
					return fault.New(ErrWouldLose, wouldLoseHint, "the copy's history is not that of the store at %s: they differ at record %d", old.Path(), position)
				}
				position++
			}
			return nil
		})
		if err = cmp.Or(err, unread); err != nil || longer || len(lines) == 0 {
			return longer, err
		}
	}
}

func checkStore(ctx context.Context, path string) error {
	store, err := storage.OpenArchive(path)
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	return store.Check(ctx)
}

// ErrWouldLose means that a restore would drop records that can still be read.
var ErrWouldLose = errors.New("restore would lose records")

func salvageHead(ctx context.Context, path string) (statement.Head, error) {
	store, err := storage.OpenSalvage(path)
	if err != nil {
		return statement.Head{}, err
	}
	defer func() { _ = store.Close() }()
	return headOf(ctx, store)
}
