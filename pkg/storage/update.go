package storage

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
)

// A write is one caller's share of a commit.
type write struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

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
	s.mu.Lock()
	s.contended = s.contended || len(s.queue) > 0 || len(s.committing) > 0
	s.queue = append(s.queue, w)
	contended := s.contended
	s.mu.Unlock()

	var failure error
	select {
	case <-w.done:
		return w.err
	case s.committing <- struct{}{}:
		if contended {
			runtime.Gosched() // so that writers that are about to queue share this commit
		}
		failure = s.commitQueue(ctx, w)
	case <-ctx.Done():
		failure = waitError(ctx, s.path)
	}
	if failure != nil && s.dequeue(w) {
		return failure
	}
	<-w.done
	return w.err
}

// dequeue takes w back, unless a commit has already picked it up.
func (s *Store) dequeue(w *write) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.queue, w)
	if i >= 0 {
		s.queue = slices.Delete(s.queue, i, i+1)
	}
	return i >= 0
}

// commitQueue commits every waiting write. Its error means that it could not
// open the store; the others then stay queued and try for themselves.
func (s *Store) commitQueue(ctx context.Context, own *write) error {
	defer func() { <-s.committing }()
	select {
	case <-own.done:
		return nil
	default:
	}
	l, err := s.enter(ctx, true)
	if err != nil {
		return err
	}
	defer s.leave(l)
	s.mu.Lock()
	batch := s.queue
	s.queue = nil
	s.mu.Unlock()

	failure := errAbandoned
	defer func() {
		for _, w := range batch {
			if failure != nil {
				w.err = failure
			}
			close(w.done)
		}
	}()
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
		_ = sealList(l.file) // the commit stands without it
	}
	return fault.WithHint(fault.Wrap(err, "writing to the store"), "check the disk and its free space; `kgov audit log` shows whether the write was made")
}
