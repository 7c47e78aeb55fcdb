package storage

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
)

var errAbandoned = errors.New("the commit was abandoned by a panic")

// Update runs fn once and, if it returns nil, makes its rows durable before
// returning. Concurrent callers share one commit, and one's error undoes only
// its own rows. If ctx ends first, fn has not run and never will.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := withLockWait(ctx)
	defer cancel()
	w := &write{fn: fn, done: make(chan struct{})}
	var failure error
	if s.writes.join(w) {
		failure = s.commitQueue(ctx, w)
	} else {
		select {
		case <-w.done:
		case s.writes.turn <- struct{}{}:
			failure = s.commitQueue(ctx, w)
		case <-ctx.Done():
			failure = waitError(ctx, s.path)
		}
	}
	if failure != nil && s.writes.withdraw(w) {
		return failure
	}
	<-w.done
	return w.err
}

// commitQueue commits every waiting write, and ends the caller's turn. Its error means that it
// could not open the store; the others then stay queued and try for themselves.
func (s *Store) commitQueue(ctx context.Context, own *write) error {
	defer s.writes.endTurn(time.Now())
	select {
	case <-own.done:
		return nil
	default:
	}
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.Gosched() // with no other core to keep busy, every writer that is about to queue should share this commit
	}
	l, err := s.enter(ctx, true)
	if err != nil {
		return err
	}
	defer s.leave(l)
	batch, failure := s.writes.takeAll(), errAbandoned
	defer func() { s.writes.finish(batch, failure) }()
	failure = s.transact(l, true, func(tx *Tx) error { return l.commitBatch(tx, batch) })
	if failure != nil {
		// bbolt's memory may no longer match the file.
		s.retire(l)
	}
	return nil
}

func (l *lease) commitBatch(tx *Tx, batch []*write) error {
	for _, w := range batch {
		w.err = tx.Try(func() error { return w.fn(tx) })
	}
	changed, err := tx.flush()
	if err == nil && changed {
		err = tx.bolt.Commit()
	}
	if err == nil && changed {
		// The commit stands without either of these.
		if commit, err := sealList(l.file); err == nil {
			_ = reserveAhead(l.file, tx.pages.commit, commit)
		}
	}
	return fault.WithHint(fault.Wrap(err, "writing to the store"), "check the disk and its free space; `kgov audit log` shows whether the write was made")
}
