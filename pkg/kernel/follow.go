package kernel

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// This file moves a store into a database, and out again. At each step at most one place takes
// writes: a file is marked before the database has its log, and unmarked after that is closed.

// A SharedLog is a database in which several servers keep one log and its stored files.
// Only kgov's own server has one.
type SharedLog = shared.Log

// fillPatience is how long a server with no file waits for one that starts with it to fill the database.
const fillPatience = 5 * time.Second

// Build makes the store at path from a shared log. It verifies every record, as an audit does.
// The file appears whole or not at all, and never in place of another.
func Build(ctx context.Context, path string, log SharedLog) error {
	head, err := log.Head(ctx)
	for began := time.Now(); errors.Is(err, shared.ErrEmpty) && time.Since(began) < fillPatience && sleep(ctx, retryPause); {
		head, err = log.Head(ctx)
	}
	if errors.Is(err, shared.ErrEmpty) {
		return fault.New(storage.ErrNoStore, "first start a server that has the store's file, which fills the database; `kgov init` makes a store",
			"there is no store at %s, and the database is empty", path)
	}
	if err != nil {
		return fromLog(err)
	}
	draft, err := draftFrom(ctx, path, log, head)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Publish(path)
}

func draftFrom(ctx context.Context, path string, log SharedLog, head shared.Head) (_ *storage.Draft, err error) {
	if head.Size == 0 {
		return nil, missingRecord(0)
	}
	draft, err := newDraftFor(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			draft.Discard()
		}
	}()
	err = draft.Update(ctx, func(tx *storage.Tx) error {
		shared.Mark{Database: head.Database}.Put(tx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	f, err := newFollower(ctx, newFile(draft.Store), log)
	if err != nil {
		return nil, err
	}
	return draft, draft.SyncWhile(func() error { return f.announce(ctx, f.applyAll(ctx)) })
}

// Follow makes the kernel one of those that share a log, and returns once it has caught up. It fills an
// empty database from the store. From then on the file takes writes only from a kernel that follows.
// Call it before the kernel is in use, and close the log after the kernel.
func (k *Kernel) Follow(ctx context.Context, log SharedLog) error {
	f, err := k.file.join(ctx, log)
	if err != nil {
		return err
	}
	err = f.applyAll(ctx)
	if err == nil {
		err = f.compareFirst(ctx)
	}
	if err != nil {
		return f.announce(ctx, err)
	}
	k.file.order = f
	f.start()
	return nil
}

// WaitForStop returns why a kernel that follows a log has stopped for good, as it does when the
// database has lost or changed something. One that follows none must stop if another process
// moves its store into a database. It returns nil if ctx ends first.
func (k *Kernel) WaitForStop(ctx context.Context) error {
	f, follows := k.file.order.(*follower)
	if !follows {
		return k.waitUntilMoved(ctx)
	}
	select {
	case <-f.life.Done():
		return context.Cause(f.life)
	case <-ctx.Done():
		return nil
	}
}

func (k *Kernel) waitUntilMoved(ctx context.Context) error {
	for sleep(ctx, 2*pollTime) {
		if moved, _ := k.Follows(ctx); moved { // the callers of a store that cannot be read hear of that
			return onlyACopy(k.file.store.Path())
		}
	}
	return nil
}

// CheckCurrent returns an ErrFollows if the file is a copy of a shared log that this kernel does not follow.
func (k *Kernel) CheckCurrent(ctx context.Context) error {
	return k.file.view(ctx, func(v view) error { return k.file.checkCurrent(v.tx) })
}

// Follows reports whether the file is a copy of a shared log.
func (k *Kernel) Follows(ctx context.Context) (follows bool, err error) {
	err = k.file.view(ctx, func(v view) error {
		_, follows = shared.MarkOf(v.tx)
		return nil
	})
	return follows, err
}

// Detach takes a shared log back, with its stored files, and makes the file a store of its own. It
// closes the database, so every server that follows it stops. If it is cut short, call it again.
func (k *Kernel) Detach(ctx context.Context, log SharedLog) error {
	f, err := k.file.join(ctx, log)
	if err != nil {
		return err
	}
	err = k.file.store.Update(ctx, func(tx *storage.Tx) error {
		mark, follows := shared.MarkOf(tx)
		if follows && mark.Leaving == "" {
			mark.Leaving = rand.Text()
			mark.Put(tx)
		}
		f.leaving = mark.Leaving
		return nil
	})
	if err != nil {
		return err
	}
	// Most of the catching up is done, and found to work, while the servers still serve.
	if err := f.applyAll(ctx); err != nil {
		return f.announce(ctx, err)
	}
	err = log.Leave(ctx, f.leaving)
	if err == nil {
		err = f.announce(ctx, f.applyAll(ctx))
	}
	if err != nil {
		return fault.WithHint(err, "the database may be closed already; run this again, with the same file")
	}
	return k.file.store.Update(ctx, func(tx *storage.Tx) error {
		shared.Unmark(tx)
		return nil
	})
}

// checkCurrent refuses to decide from a copy that nothing here keeps up to date. Another
// process can make the file one at any time.
func (f *file) checkCurrent(tx *storage.Tx) error {
	if _, follows := f.order.(*follower); follows {
		return nil
	}
	isCopy := f.isCopy.Get(tx, func() bool {
		_, marked := shared.MarkOf(tx)
		return marked
	})
	if isCopy {
		return onlyACopy(f.store.Path())
	}
	return nil
}

func onlyACopy(path string) error {
	return fault.New(ErrFollows, "go through a server, with --db URL; `kgov serve`, `kgov db purge` and `kgov db detach` reach the database with --log",
		"the store %s is a copy of a log in a database, so by itself it decides and writes nothing", path)
}

// followsADatabase is false for a file that is missing, or too damaged to tell.
func followsADatabase(ctx context.Context, path string) (follows bool) {
	store, err := storage.OpenSalvage(path)
	if err != nil {
		return false
	}
	defer func() { _ = store.Close() }()
	_ = store.View(ctx, func(tx *storage.Tx) error {
		if tx.Has(storage.Files) {
			_, follows = shared.MarkOf(tx)
		}
		return nil
	})
	return follows
}

// join makes the file a copy of this log, if it is not one yet.
func (f *file) join(ctx context.Context, log SharedLog) (*follower, error) {
	var mark shared.Mark
	var marked bool
	err := f.current(ctx, func() error {
		return f.store.View(ctx, func(tx *storage.Tx) error {
			mark, marked = shared.MarkOf(tx)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	head, err := log.Head(ctx)
	switch {
	case errors.Is(err, shared.ErrEmpty) && mark.Database != "":
		// This file may be behind another, so to fill from it could bring a spent ticket back.
		return nil, fault.New(ErrTampered, "check the address of --log; otherwise "+recoveryHint, "the database is empty, and the store %s has followed one that was not", f.store.Path())
	case errors.Is(err, shared.ErrEmpty):
		err = f.fill(ctx, log, marked)
	case err != nil:
		err = fromLog(err)
	case !marked || mark.Database != head.Database:
		err = f.adopt(ctx, log, head)
		if errors.Is(err, ErrWouldLose) && mark.Database != "" {
			// To build a new file, as a store of its own is told to, would accept the loss.
			err = fault.New(ErrWouldLose, "check the address of --log; otherwise "+recoveryHint,
				"the store %s has followed another database, and has records that this one lacks", f.store.Path())
		}
	}
	if err != nil {
		return nil, err
	}
	return newFollower(ctx, f, log)
}

// fill gives the log to an empty database. Begun is set if an earlier try was cut short.
func (f *file) fill(ctx context.Context, log SharedLog, begun bool) error {
	own, err := checkpointOf(ctx, f.store)
	if err != nil {
		return err
	}
	if err := f.whileFilling(ctx, shared.Mark{}.Put); err != nil {
		return err
	}
	head, filled, err := log.Fill(ctx, own.Store, f.everything(ctx))
	switch {
	case err == nil && filled:
		return f.whileFilling(ctx, shared.Mark{Database: head.Database, Files: head.Files}.Put)
	case err == nil: // another server was first
		err = f.adopt(ctx, log, head)
	}
	if err != nil && !begun && !errors.Is(err, shared.ErrInDoubt) {
		return fault.Combine(err, f.whileFilling(context.WithoutCancel(ctx), shared.Unmark))
	}
	return err
}

// whileFilling changes the mark, unless another process has made the file a follower meanwhile.
func (f *file) whileFilling(ctx context.Context, change func(*storage.Tx)) error {
	return f.store.Update(ctx, func(tx *storage.Tx) error {
		if mark, _ := shared.MarkOf(tx); mark.Database == "" {
			change(tx)
		}
		return nil
	})
}

// everything yields the log and the stored files of a file that is marked, and so stays as it is.
func (f *file) everything(ctx context.Context) iter.Seq2[shared.Batch, error] {
	return func(yield func(shared.Batch, error) bool) {
		var position uint64
		var digest statement.Digest
		for {
			var batch shared.Batch
			err := f.store.View(ctx, func(tx *storage.Tx) error {
				full := readBatch(audit.In(tx), position, &batch.Records)
				position += uint64(len(batch.Records))
				batch.Root, _ = audit.In(tx).RootAt(position)
				if !full {
					batch.Files = filesAfter(stored.In(tx), digest)
				}
				return nil
			})
			if len(batch.Files) > 0 {
				digest = batch.Files[len(batch.Files)-1].Digest
			}
			if err == nil && len(batch.Records)+len(batch.Files) == 0 || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

func filesAfter(files stored.Files, after statement.Digest) (page []shared.File) {
	size := 0
	for digest := range files.Digests(after) {
		file := sharedFile(files, digest, true)
		page, size = append(page, file), size+len(file.Content)+stored.Overhead
		if size >= bytesPerStep {
			break
		}
	}
	return page
}

// adopt is for a file that did not fill this database, such as a copy of the one that did. If the
// database has all of its records, a file that is built from the database takes its place. The old
// one is kept, since its stored files may differ.
func (f *file) adopt(ctx context.Context, log SharedLog, head shared.Head) error {
	if head.LeftTo != "" {
		return logHasLeft()
	}
	path := f.store.Path()
	own, err := checkpointOf(ctx, f.store)
	if err != nil {
		return err
	}
	notAPart := fault.New(ErrWouldLose, "check --db and --log. To share this store, give it an empty database; to serve the database's, name a --db that does not exist yet",
		"the store %s has records that the database lacks: it is another store, or was written to on its own", path)
	if own.Size > head.Size {
		return notAPart
	}
	// The first record tells another store at once, where a build can take minutes.
	first, err := log.Records(ctx, 0)
	if err != nil {
		return fromLog(err)
	}
	if len(first) > 0 && audit.StoreOf(first[0]) != own.Store {
		return notAPart
	}
	draft, err := draftFrom(ctx, path, log, head)
	if err != nil {
		return err
	}
	defer draft.Discard()
	err = draft.View(ctx, func(tx *storage.Tx) error {
		if root, _ := audit.In(tx).RootAt(own.Size); root != own.Root {
			return notAPart
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.store.Release()
	_, err = draft.Replace(ctx, path, func() error {
		if now, _ := salvageHead(ctx, path); now != own.Head {
			return notAPart
		}
		return nil
	})
	return err
}
