package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// writePatience is how long a write waits for a database that fails.
	writePatience = 8 * time.Second
	// settlePatience is how long a commit whose answer was lost is looked for.
	settlePatience = 20 * time.Second
)

// errNotAppended is the kind of a failure after which a batch is known not to stand.
var errNotAppended = errors.New("not appended")

// A queuedWrite is one caller's share of an append.
type queuedWrite struct {
	ctx      context.Context
	try      func(*storage.Tx) error
	deadline time.Time
	err      error
	done     chan struct{}
}

func (w *queuedWrite) overdue() bool { return time.Now().After(w.deadline) }

func (f *follower) extend(ctx context.Context, try func(*storage.Tx) error) error {
	w := &queuedWrite{ctx: ctx, try: try, deadline: time.Now().Add(writePatience), done: make(chan struct{})}
	f.mu.Lock()
	f.queue = append(f.queue, w)
	f.mu.Unlock()
	want(f.roundWanted)
	if err := f.await(ctx, w.done); err != nil {
		// A write that a round has taken may be on its way, so its caller waits for the truth.
		f.failQueued(err, func(queued *queuedWrite) bool { return queued == w })
	}
	<-w.done
	return w.err
}

func (f *follower) hasWrites() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.queue) > 0
}

// failQueued answers some of the writes that no round has in hand.
func (f *follower) failQueued(err error, chosen func(*queuedWrite) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = slices.DeleteFunc(f.queue, func(w *queuedWrite) bool {
		if !chosen(w) {
			return false
		}
		w.err = err
		close(w.done)
		return true
	})
}

// writeQueued takes a turn, catches up, tries every waiting write, and appends what they added
// in one commit. The file's own commit follows, when the next server already has its turn.
// If the file is too far behind to keep the others waiting, it writes nothing and reports false.
func (f *follower) writeQueued(ctx context.Context) (caughtUp bool, err error) {
	var writes []*queuedWrite
	defer func() {
		// On a caller's own goroutine, its panic would not have ended the server either.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the commit was abandoned by a panic: %v", cause)
		}
		f.answer(writes, err)
	}()
	err = f.change(ctx, func(tx *storage.Tx) error {
		turn, err := f.turn(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = turn.Release() }()
		backlog := f.backlogUpTo(ctx, turn.Head().Position)
		defer backlog.stop()
		if _, err := backlog.step(ctx, tx); err != nil {
			return err
		}
		// The file can also be past the head, if the turn was lost and others have gone on.
		caughtUp = positionIn(tx) == turn.Head().Position
		if !caughtUp {
			return nil
		}
		f.mu.Lock()
		writes, f.queue = f.queue, nil
		f.mu.Unlock()
		for _, w := range writes {
			w.err = w.ctx.Err()
			if w.err == nil {
				w.err = tx.Try(func() error { return w.try(tx) })
			}
		}
		return f.appendAdded(ctx, tx, turn, backlog.given)
	})
	return caughtUp, err
}

func (f *follower) turn(ctx context.Context) (shared.Turn, error) {
	before := f.furthestSeen()
	turn, err := f.log.Turn(ctx)
	if err != nil {
		return nil, f.checkHead(before, shared.Head{}, err)
	}
	if err := f.checkHead(before, turn.Head(), nil); err != nil {
		_ = turn.Release()
		return nil, err
	}
	return turn, nil
}

// answer tells writers how their round ended, or queues them again if it is known to have written nothing.
func (f *follower) answer(writes []*queuedWrite, err error) {
	if errors.Is(err, errNotAppended) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.queue = append(writes, f.queue...)
		return
	}
	for _, w := range writes {
		if err != nil {
			w.err = err
		}
		close(w.done)
	}
}

// appendAdded appends what a transaction has beyond a turn's head. Given are the stored files
// that the transaction had from the database.
func (f *follower) appendAdded(ctx context.Context, tx *storage.Tx, turn shared.Turn, given map[statement.Digest]stored.State) error {
	log, files, before := audit.In(tx), stored.In(tx), turn.Head().Position
	batch := shared.Batch{Root: log.Head().Root}
	for line := range log.Records(before.Size) {
		batch.Records = append(batch.Records, bytes.Clone(line))
	}
	for _, digest := range files.Written() {
		if state, ok := given[digest]; !ok || !state.Equal(files.State(digest)) {
			batch.Files = append(batch.Files, sharedFile(files, digest, files.ContentWritten(digest)))
		}
	}
	after := batch.After(before)
	if after == before {
		// Even a refusal holds only if the log was still at that head.
		if lost := turn.Release(); lost != nil {
			return fault.As(errNotAppended, "", lost)
		}
		return nil
	}
	if after.Files > before.Files {
		mark, _ := shared.MarkOf(tx)
		mark.Files = after.Files
		mark.Put(tx)
	}
	if failure := turn.Append(ctx, batch); failure != nil {
		return f.settle(ctx, batch, after, failure)
	}
	return nil
}

// sharedFile returns a stored file as it is now, which may be dropped.
func sharedFile(files stored.Files, digest statement.Digest, withContent bool) shared.File {
	file := shared.File{Listed: shared.Listed{Digest: digest, State: files.State(digest)}}
	if withContent {
		file.Content, _ = files.Read(digest) // its only error is for a file that is not there
	}
	return file
}

// settle finds out whether an append that failed was committed all the same, and returns nil if so.
func (f *follower) settle(ctx context.Context, batch shared.Batch, after shared.Position, failure error) error {
	for deadline := time.Now().Add(settlePatience); ; {
		stands, err := f.lookFor(ctx, batch, after)
		switch {
		case err == nil && stands:
			return nil
		case err == nil:
			return fault.As(errNotAppended, "", failure)
		case !errors.Is(err, shared.ErrUnavailable):
			return err
		case time.Now().After(deadline) || !sleep(ctx, retryPause):
			return fault.WithHint(fault.Wrap(err, "the answer to a commit was lost"), "`kgov audit log` shows whether the write was made")
		}
	}
}

// lookFor takes a turn, which waits for the end of the one in doubt. Each record has a random id
// and the hash of all before it, so the last one speaks for the batch. A batch of stored files
// alone counts as lost, since to write it twice does no harm.
func (f *follower) lookFor(ctx context.Context, batch shared.Batch, after shared.Position) (stands bool, err error) {
	turn, err := f.turn(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = turn.Release() }()
	if !turn.Head().Covers(after) {
		return false, nil
	}
	if len(batch.Records) > 0 {
		found, err := f.log.Records(ctx, after.Size-1)
		if err != nil {
			return false, err
		}
		stands = len(found) > 0 && bytes.Equal(found[0], batch.Records[len(batch.Records)-1])
	}
	// A commit can show before a standby has it. The answer to a later one vouches for both.
	return stands, turn.Append(ctx, shared.Batch{Root: turn.Head().Root})
}
