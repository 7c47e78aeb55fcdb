package kernel

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// bytesPerStep is about how much of the database one transaction of the file takes in. While a larger
// one is written, the other cores run out of signatures to check.
const bytesPerStep = 8 * batchBytes

func positionIn(tx *storage.Tx) shared.Position {
	mark, _ := shared.MarkOf(tx)
	return shared.Position{Head: audit.In(tx).Head(), Files: mark.Files}
}

// applyAll brings the file up to the head that the log has now.
func (f *follower) applyAll(ctx context.Context) error {
	head, err := f.head(ctx)
	if err != nil || f.reached().Covers(head.Position) {
		return err
	}
	backlog := f.backlogUpTo(ctx, head.Position)
	defer backlog.stop()
	for done := false; !done; {
		err := f.change(ctx, func(tx *storage.Tx) (err error) {
			done, err = backlog.step(ctx, tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// change is a transaction of the file, after which those who wait for it can read.
func (f *follower) change(ctx context.Context, fn func(*storage.Tx) error) error {
	var at shared.Position
	err := f.file.store.Update(ctx, func(tx *storage.Tx) error {
		mark, _ := shared.MarkOf(tx)
		if mark.Database != f.database || !positionIn(tx).Covers(f.reached()) {
			return fault.New(errCannotFollow, "start the server again", "the store %s was detached or replaced while it followed the database", f.file.store.Path())
		}
		err := fn(tx)
		at = positionIn(tx)
		return err
	})
	if err == nil {
		f.report(at, nil)
	}
	return err
}

// A backlog is what other servers have added, on its way into the file. None of it is trusted.
type backlog struct {
	*follower
	end     shared.Position
	batches <-chan *batch
	stop    context.CancelFunc
	// next is the position of the next record that batches has.
	next uint64
	// given has the state of each stored file that the last step set.
	given map[statement.Digest]stored.State
}

func (f *follower) backlogUpTo(ctx context.Context, end shared.Position) *backlog {
	b := &backlog{follower: f, end: end, next: f.reached().Size, stop: func() {}}
	if b.next < end.Size {
		ctx, b.stop = context.WithCancel(ctx)
		// This admits nothing: each record bears the seal of the server that checked it singly.
		b.batches = openAhead(ctx, recordsBetween(f.log, b.next, end.Size), openTogether)
	}
	return b
}

// recordsBetween deals each page out in parts, so that even a few signatures are checked on every core.
func recordsBetween(log shared.Log, from, to uint64) source {
	const fewest, most = 8, 256
	var parts [][][]byte
	return func(ctx context.Context) ([][]byte, error) {
		if len(parts) == 0 && from < to {
			page, err := log.Records(ctx, from)
			if err != nil {
				return nil, err
			}
			if len(page) == 0 {
				return nil, missingRecord(from)
			}
			page = page[:min(uint64(len(page)), to-from)]
			from += uint64(len(page))
			parts = slices.Collect(slices.Chunk(page, min(max(len(page)/runtime.GOMAXPROCS(0)+1, fewest), most)))
		}
		if len(parts) == 0 {
			return nil, nil
		}
		part := parts[0]
		parts = parts[1:]
		return part, nil
	}
}

func missingRecord(position uint64) error {
	return diverged("the database was edited: record %d is missing", position)
}

// step applies as much as suits one transaction, and reports whether that was all.
func (b *backlog) step(ctx context.Context, tx *storage.Tx) (done bool, err error) {
	done, err = b.applyRecords(ctx, tx)
	if !done || err != nil {
		return false, err
	}
	return b.applyFiles(ctx, tx)
}

func (b *backlog) applyRecords(ctx context.Context, tx *storage.Tx) (done bool, err error) {
	log := audit.In(tx)
	for size := 0; b.next < b.end.Size; {
		if size >= bytesPerStep {
			return false, nil
		}
		part := <-b.batches
		if part == nil {
			return false, ctx.Err()
		}
		<-part.ready
		if part.err != nil {
			return false, part.err
		}
		for _, o := range part.records {
			if b.next == log.Size() { // unless another process that follows on this file was first
				if err := b.applyRecord(tx, o); err != nil {
					return false, err
				}
			}
			b.next, size = b.next+1, size+len(o.line)
		}
	}
	if root, _ := log.RootAt(b.end.Size); root != b.end.Root {
		return false, rewritten(b.end.Size)
	}
	return true, nil
}

func (b *backlog) applyRecord(tx *storage.Tx, o opened) error {
	head := audit.In(tx).Head()
	switch {
	case errors.Is(o.err, statement.ErrNewerRules):
		return fault.As(errCannotFollow, "", fault.Wrapf(o.err, "record %d", head.Size))
	case o.err == nil && o.record.Prev != head.Root:
		return rewritten(head.Size)
	}
	// Every server meets a bad record by itself, so this one need not stop the others.
	if _, err := b.file.refold(tx, o, wholeStore, false); err != nil {
		return fault.New(ErrTampered, recoveryHint, "the database was edited: %v", err.Error())
	}
	return nil
}

func (b *backlog) applyFiles(ctx context.Context, tx *storage.Tx) (done bool, err error) {
	mark, _ := shared.MarkOf(tx)
	b.given = map[statement.Digest]stored.State{}
	for size := 0; mark.Files < b.end.Files && size < bytesPerStep; mark.Put(tx) {
		changes, err := b.log.Changes(ctx, mark.Files)
		if err != nil {
			return false, err
		}
		if len(changes) == 0 {
			return false, diverged("the database was edited: the stored file that was changed last is missing")
		}
		contents, err := b.newContents(ctx, stored.In(tx), changes)
		if err != nil {
			return false, err
		}
		for _, file := range changes {
			if err := applyFile(stored.In(tx), file, contents); err != nil {
				return false, err
			}
			b.given[file.Digest], mark.Files = stored.In(tx).State(file.Digest), file.Change
			size += len(contents[file.Digest]) + stored.Overhead
		}
	}
	return mark.Files >= b.end.Files, nil
}

// newContents fetches only what the file lacks, since most changes just add a holder.
func (b *backlog) newContents(ctx context.Context, files stored.Files, changes []shared.Listed) (map[statement.Digest][]byte, error) {
	badHolder := func(holder statement.AccountID) bool { return holder != stored.Nobody && holder.Check() != nil }
	var lacking []statement.Digest
	for _, file := range changes {
		if file.Digest.Check() != nil || slices.ContainsFunc(file.Holders, badHolder) {
			return nil, alteredFile(file.Digest)
		}
		if _, has := files.Entry(file.Digest); !has && len(file.Holders) > 0 {
			lacking = append(lacking, file.Digest)
		}
	}
	if len(lacking) == 0 {
		return nil, nil
	}
	return b.log.Contents(ctx, lacking)
}

func applyFile(files stored.Files, file shared.Listed, contents map[statement.Digest][]byte) error {
	if len(file.Holders) == 0 {
		files.Drop(file.Digest)
		return nil
	}
	if content, fetched := contents[file.Digest]; fetched {
		hashed := stored.NewFile(content)
		if hashed.Digest() != file.Digest || len(content) > filetree.MaxStoredBytes {
			return alteredFile(file.Digest)
		}
		files.Put(file.Holders[0], hashed)
	}
	// If it was dropped before it could be fetched, a later change says so.
	if _, has := files.Entry(file.Digest); has {
		files.SetState(file.Digest, file.State)
	}
	return nil
}

func alteredFile(digest statement.Digest) error {
	return diverged("the database was edited: the stored file %.64q is not as it was stored", digest)
}
