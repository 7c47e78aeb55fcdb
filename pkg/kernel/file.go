package kernel

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/advice"
	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A file is a store on this machine, with the rules that keep it.
type file struct {
	store *storage.Store
	// away is set, in place of store, if the file is on a server. It says so.
	away  error
	order recordOrder
	clock func() time.Time
	// migration is told if the file turns out to have an older format.
	migration MigrationObserver
	// older is set if such a file is to stay as it is.
	older *olderFile
	// discard removes the file of a temporary store.
	discard func()

	governor  governor.Governor
	cache     graph.Cache
	counted   memo.Map[statement.Digest, []Count]
	tip       storage.Derived[logTip]
	changes   changes
	firstView sync.Once
	sweeping  sync.Mutex
	lateLooks lateLooks
	// isCopy is whether the file is a copy of a database's log.
	isCopy storage.Derived[bool]
}

func newFile(store *storage.Store) *file {
	return &file{store: store, order: ownOrder{store}, clock: time.Now}
}

func (f *file) close() error {
	defer f.changes.stop()
	if follower, ok := f.order.(*follower); ok {
		follower.close()
	}
	if f.discard != nil {
		defer f.discard()
	}
	if f.older != nil {
		defer f.older.close()
	}
	return f.store.Close()
}

func (f *file) now() time.Time { return logPrecision(f.clock()) }

// A view is one transaction's graph and log, as the next record would find them.
type view struct {
	governor.State
	log audit.Log
	tx  *storage.Tx
}

func (f *file) view(ctx context.Context, fn func(view) error) error {
	if f.away != nil {
		return f.away
	}
	f.firstView.Do(func() { f.logLateFinishes(ctx) })
	if err := f.order.catchUp(ctx); err != nil {
		return err
	}
	err := f.current(ctx, func() error {
		return f.store.View(ctx, func(tx *storage.Tx) error { return fn(f.viewIn(tx)) })
	})
	if f.older != nil && errors.Is(err, storage.ErrOlderFormat) {
		return f.older.view(ctx, f.store, fn)
	}
	return err
}

// update is a view whose writes are kept. It is for stored files: the log and the
// graph have their one way to write. Fn may be called again, if its writes were not kept.
func (f *file) update(ctx context.Context, fn func(view) error) error {
	return f.current(ctx, func() error {
		return f.order.extend(ctx, func(tx *storage.Tx) error { return fn(f.viewIn(tx)) })
	})
}

func (f *file) viewIn(tx *storage.Tx) view {
	log := audit.In(tx)
	last := f.tip.Get(tx, func() logTip {
		rules, at := log.Tip()
		return logTip{rules, at}
	})
	return view{governor.StateAt(graph.New(tx, &f.cache), last.rules, last.at, f.now()), log, tx}
}

type logTip struct {
	rules int
	at    time.Time
}

func (v view) files() stored.Files { return stored.In(v.tx) }

func (v view) checkpoint() statement.Checkpoint {
	id, _ := v.log.RootAt(1)
	return statement.Checkpoint{Store: id, Head: v.log.Head()}
}

// decisionOf puts the rules' answer into words.
func decisionOf(answer governor.Answer) Decision {
	answer.Next = cmp.Or(advice.For(answer.Remedy), answer.Next)
	return answer.Decision
}
