package kernel

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A Migration says how a store of an older format was brought up to date.
type Migration struct {
	// Kept is the name that the old file now has.
	Kept string `json:"kept"`
	// Record is the position of the record that raised the rules.
	Record uint64 `json:"record"`
	statement.Upgrade
}

// A MigrationObserver is told of a migration. Either function may be nil.
// Progress must not call the Kernel.
type MigrationObserver struct {
	Progress Progress
	// Ended is called once, unless another process turns out to have done the work.
	Ended func(Migration, error)
}

// OnMigration tells an observer if the store turns out to have an older format.
func OnMigration(observer MigrationObserver) Option {
	return func(k *Kernel) { k.file.migration = observer }
}

// current calls use, and if the file turns out to have an older format, migrates
// it and calls use again. Likewise if its list of free pages is in doubt.
func (f *file) current(ctx context.Context, use func() error) error {
	if f.away != nil {
		return f.away
	}
	err := use()
	if errors.Is(err, storage.ErrListInDoubt) && f.rebuildList(ctx) == nil {
		return use()
	}
	if !errors.Is(err, storage.ErrOlderFormat) {
		return err
	}
	if f.older != nil {
		return notMigrated(f.store.Path())
	}
	var migration Migration
	kept, err := f.store.Migrate(ctx, func(old *storage.Store, next *storage.Draft) (err error) {
		migration, err = f.rebuild(ctx, old, next)
		return err
	})
	migration.Kept = kept
	if f.migration.Ended != nil && (kept != "" || err != nil) {
		f.migration.Ended(migration, err)
	}
	if errors.Is(err, storage.ErrBusy) {
		return fault.WithHint(err, "a large store takes that long to migrate, once")
	}
	if err != nil {
		return fault.WithHint(fault.Wrap(err, "migrating the store"),
			"the store is unchanged: `kgov audit export` needs no migration, and the release that wrote the store still opens it")
	}
	return use()
}

// asItIs returns a handle that reads the file in whatever format it has. A list of free pages that
// is in doubt is rebuilt first, since it would pass for damage. The caller closes the handle.
func (f *file) asItIs(ctx context.Context) *storage.Store {
	if err := f.store.View(ctx, func(*storage.Tx) error { return nil }); errors.Is(err, storage.ErrListInDoubt) {
		_ = f.rebuildList(ctx) // if more than the list is wrong, the caller meets that
	}
	return f.store.AsItIs()
}

// rebuildList takes the list of free pages to be wrong if all else is right.
func (f *file) rebuildList(ctx context.Context) error {
	return f.store.RebuildList(ctx, func(tables *storage.Store) error {
		if _, err := auditStore(ctx, tables, AuditOptions{}, filepath.Dir(tables.Path())); err != nil {
			return err
		}
		return tables.View(ctx, func(tx *storage.Tx) error {
			stored.In(tx).Check()
			return nil
		})
	})
}

// rebuild is an audit of the old file that keeps its replay. A graph that differs
// from the log fails it too: to replace that in silence would hide the evidence.
func (f *file) rebuild(ctx context.Context, old *storage.Store, next *storage.Draft) (Migration, error) {
	head, err := headOf(ctx, old)
	if err != nil {
		return Migration{}, err
	}
	r := newReplay(next, wholeStore, AuditOptions{Progress: f.migration.Progress}, WithClock(f.clock))
	r.total = head.Size
	if err := fault.Combine(r.compare(ctx, old), r.conclude(ctx)); err != nil {
		return Migration{}, err
	}
	upgrade, err := r.upgrade(ctx)
	return Migration{Record: head.Size, Upgrade: upgrade}, err
}

// upgrade raises the replayed log's rules to this release's, if they are older.
func (r *replay) upgrade(ctx context.Context) (upgrade statement.Upgrade, err error) {
	err = r.store.Update(ctx, func(tx *storage.Tx) error {
		before := r.viewIn(tx)
		if before.Rules == statement.RulesVersion {
			return nil
		}
		upgrade = statement.Upgrade{From: before.Rules, Tickets: before.unboundTickets()}
		_, err := r.append(tx, statement.Record{Time: before.Now, Observation: &statement.Observation{Upgrade: &upgrade}}, nil)
		return err
	})
	return upgrade, err
}

// unboundTickets returns the open tickets for commands that bind no more than pins.
// No request that kgov makes now would spend one.
func (v view) unboundTickets() (ids []statement.TicketID) {
	for ticket := range v.Graph.Tickets(graph.OpenTickets, 0) {
		if ticket.Governance() || ticket.Overdue(v.Now) {
			continue
		}
		if command := v.requestOf(ticket).Command; command != nil && command.Bound == nil {
			ids = append(ids, ticket.ID)
		}
	}
	return ids
}
