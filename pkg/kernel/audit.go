package kernel

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/migrations"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// rowsPerComparison is how much of the store one transaction of an audit reads.
const rowsPerComparison = 10_000

var errWrongHead = errors.New("the log does not end as the store's head says")

// Audit replays the log into an empty store, verifying every signature and
// deriving every outcome again, and compares the result with the stored graph.
// Others go on working meanwhile. It needs temporary space about half the size
// of the store: beside it, or failing that in the system's temporary folder.
func (k *Kernel) Audit(ctx context.Context, options AuditOptions) (Report, error) {
	if k.link != nil {
		return k.auditLinked(ctx, options)
	}
	store := k.file.asItIs(ctx) // an audit is of the file as it was left, so it migrates nothing
	defer func() { _ = store.Close() }()
	return auditStore(ctx, store, options, filepath.Dir(store.Path()))
}

// VerifyFile audits an export or a backup, with no store at hand.
func VerifyFile(ctx context.Context, path string, options AuditOptions) (Report, error) {
	export, backup, err := openCopy(path, storage.OpenArchive)
	if err != nil {
		return Report{}, err
	}
	if backup != nil {
		defer func() { _ = backup.Close() }()
		return auditStore(ctx, backup, options)
	}
	defer func() { _ = export.Close() }()
	return VerifyExport(ctx, export, options)
}

// VerifyExport verifies every signature in an export and derives every outcome
// again. It streams, and keeps the graph in a temporary file.
func VerifyExport(ctx context.Context, export io.Reader, options AuditOptions) (Report, error) {
	k, report, err := replayAside(graphOnly, options, func(r *replay) error { return r.runExport(ctx, export) })
	if err != nil {
		return report, err
	}
	return report, k.Close()
}

// OpenExport verifies an export and returns a temporary store made from it, to
// put questions to. Close removes it.
func OpenExport(ctx context.Context, export io.Reader, options AuditOptions) (*Kernel, Report, error) {
	return replayAside(wholeStore, options, func(r *replay) error { return r.runExport(ctx, export) })
}

// OpenFile is OpenExport for a file that is an export or a backup, and only reads it.
func OpenFile(ctx context.Context, path string, options AuditOptions) (*Kernel, Report, error) {
	export, backup, err := openCopy(path, storage.OpenArchive)
	if err != nil {
		return nil, Report{}, err
	}
	if backup != nil {
		return openBackup(ctx, backup, options)
	}
	defer func() { _ = export.Close() }()
	return OpenExport(ctx, export, options)
}

// openBackup audits a store, closes it, and returns the replay with its stored files.
func openBackup(ctx context.Context, backup *storage.Store, options AuditOptions) (*Kernel, Report, error) {
	defer func() { _ = backup.Close() }()
	return replayAside(wholeStore, options, func(r *replay) error {
		if err := r.audit(ctx, backup); err != nil {
			return err
		}
		_, err := stored.Salvage(ctx, backup, r.store)
		return err
	})
}

// replayAside runs a replay into a temporary store, which Close removes. Folders are
// as for withScratch.
func replayAside(depth depth, options AuditOptions, run func(*replay) error, folders ...string) (*Kernel, Report, error) {
	r := new(replay)
	draft, err := withScratch(func(draft *storage.Draft) error {
		r = newReplay(draft, depth, options)
		r.open = openTogether
		return run(r)
	}, folders...)
	if err != nil {
		return nil, r.report, err
	}
	r.discard = draft.Discard
	return r.kernel, r.report, nil
}

// openCopy opens a file as an export or as a store, by how it starts.
func openCopy(path string, openStore func(string) (*storage.Store, error)) (*os.File, *storage.Store, error) {
	const hint = "name a file made by `kgov audit export` or `kgov db backup`"
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, nil, fault.New(ErrMalformed, hint, "%s is a folder", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, fault.WithHint(err, hint)
	}
	// Every page of a store starts with its small number, so mostly zeros. No
	// text does, even in UTF-16. A pipe cannot be read at an offset, and is text.
	start := make([]byte, 8192)
	n, _ := file.ReadAt(start, 0)
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) || bytes.HasPrefix(start, []byte("PK\x03\x04")) {
		_ = file.Close()
		return nil, nil, fault.New(ErrMalformed, "unpack it, and name the export or backup that it holds", "%s is a gzip or zip file", path)
	}
	if !bytes.Contains(start[:n], make([]byte, 4)) {
		return file, nil, nil
	}
	_ = file.Close()
	store, err := openStore(path)
	return nil, store, err
}

func (r *replay) runExport(ctx context.Context, file io.Reader) error {
	buffered := bufio.NewReader(file)
	export := audit.ReadExport(buffered)
	if err := r.run(ctx, unlessBackup(buffered, recordsIn(export))); err != nil {
		return err
	}
	switch end := export.End(); {
	case end.Size != r.report.Records:
		return &RecordError{min(end.Size, r.report.Records), fmt.Errorf("the export says that it has %d records, and has %d", end.Size, r.report.Records)}
	case end.Size > 0 && end.Root != r.report.Root:
		return &RecordError{end.Size - 1, errors.New("it is not what the export's closing line says came last: one of the two was altered")}
	}
	return r.conclude(ctx)
}

func auditStore(ctx context.Context, store *storage.Store, options AuditOptions, folders ...string) (Report, error) {
	k, report, err := replayAside(withIndexes, options, func(r *replay) error { return r.audit(ctx, store) }, folders...)
	if err != nil {
		return report, err
	}
	return report, k.Close()
}

// audit replays a store's log, and compares the result with that store.
func (r *replay) audit(ctx context.Context, store *storage.Store) error {
	head, err := headOf(ctx, store)
	if err != nil {
		return err
	}
	r.total = head.Size
	if err := r.compare(ctx, store); err != nil {
		return err
	}
	r.report.GraphCompared = true
	return r.conclude(ctx)
}

func headOf(ctx context.Context, store *storage.Store) (head statement.Head, err error) {
	err = store.View(ctx, func(tx *storage.Tx) error {
		head = audit.In(tx).Head()
		return nil
	})
	return head, err
}

// compare goes through the stored tables a stretch at a time. Before each it
// catches up with the log, so both sides are always at the same record and no
// writer waits for more than one stretch.
func (r *replay) compare(ctx context.Context, store *storage.Store) error {
	format, err := store.Format(ctx)
	if err != nil {
		return err
	}
	tables := []storage.TableName{storage.Graph, storage.Tree}
	if format < len(migrations.Steps()) {
		// An older file's tree has another layout. Nothing reads it but its head.
		tables = tables[:1]
	}
	behind := true
	for _, table := range tables {
		for from, more := "", true; more; {
			if behind {
				if err := r.run(ctx, recordsOf(store, r.report.Records)); err != nil {
					return err
				}
			}
			err := r.store.Update(ctx, func(derived *storage.Tx) error {
				return store.View(ctx, func(stored *storage.Tx) (err error) {
					stored.ReadCarefully()
					var tail [][]byte
					behind = readBatch(audit.In(stored), r.report.Records, &tail)
					if behind {
						return nil
					}
					if err := r.foldAll(derived, r.open(tail)); err != nil {
						return err
					}
					if audit.In(stored).Head() != audit.In(derived).Head() {
						return &RecordError{max(r.report.Records, 1) - 1, errWrongHead}
					}
					from, more, err = compareRows(table, stored, derived, from)
					return err
				})
			})
			if err != nil {
				return err
			}
			store.Release()
			r.store.Release()
		}
	}
	return nil
}

// compareRows compares one stretch of a table, and says where the next starts.
func compareRows(table storage.TableName, stored, derived *storage.Tx, from string) (next string, more bool, err error) {
	differs := func(key, how string) (string, bool, error) {
		return "", false, fault.New(ErrTampered, "keep a copy as evidence; `kgov db restore` with the store's own file rebuilds it from its log",
			"the stored %s differs from the log: the row %.200q %s", table, key, how)
	}
	type row struct {
		key   string
		value []byte
	}
	pull, stop := iter.Pull(func(yield func(row) bool) {
		for key, value := range derived.Table(table).Scan("", from) {
			if !yield(row{key, value}) {
				return
			}
		}
	})
	defer stop()
	// pullFor passes over the rows before key that a compaction may have dropped.
	pullFor := func(key string) (expected row, ok bool) {
		expected, ok = pull()
		for ok && expected.key != key && audit.Recomputable(table, expected.key) {
			expected, ok = pull()
		}
		return expected, ok
	}
	rows := 0
	for key, value := range stored.Table(table).Scan("", from) {
		switch expected, ok := pullFor(key); {
		case !ok || key < expected.key:
			return differs(key, "was added")
		case key > expected.key:
			return differs(expected.key, "is missing")
		case !bytes.Equal(value, expected.value):
			return differs(key, "was changed")
		}
		rows++
		if rows == rowsPerComparison {
			return key + "\x00", true, nil
		}
	}
	if expected, ok := pullFor(""); ok {
		return differs(expected.key, "is missing")
	}
	return "", false, nil
}
