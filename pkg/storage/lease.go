package storage

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

// A lease spreads the cost of opening the file over many transactions. It ends
// when another process is seen to wait, when it goes unused, or when it is old:
// closing the file is what gives its mapped pages back.
const (
	leaseLook = 2 * time.Millisecond
	leaseIdle = 10 * time.Millisecond
	leaseAge  = 100 * time.Millisecond
)

// A lease is one opening of the file, under the store's lock. No other process
// can write while it lasts, so a read through it is never stale.
type lease struct {
	db       *bbolt.DB
	file     *os.File // db's own
	release  func()   // gives up what the lease holds besides db
	writable bool
	users    int   // guarded by Store.mu; being the current lease counts as one
	used     bool  // guarded by Store.mu; set if it was joined since the last look
	readable int64 // where a file that may be cut short ends
	packs    packCache

	// Nothing changes under a lease that only reads, so all of its transactions
	// share the view of the first.
	sharedView atomic.Pointer[Tx]
	// spareView is a transaction on that view that ended as it began, and can serve again.
	spareView atomic.Pointer[Tx]

	beginning sync.Mutex
	commit    *meta // guarded by beginning; what the latest transaction saw
}

// enter returns a lease for one transaction, which must leave it.
func (s *Store) enter(ctx context.Context, write bool) (*lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l, err := s.join(write); l != nil || err != nil {
		return l, err
	}
	ctx, cancel := withLockWait(ctx)
	defer cancel()
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return nil, waitError(ctx, s.path)
	}
	if l, err := s.join(write); l != nil || err != nil {
		return l, err
	}
	s.retire(nil)
	l, err := s.openLease(ctx, s.expectsWrite.Swap(false) || write)
	if err != nil {
		return nil, err
	}
	l.users = 2
	s.mu.Lock()
	s.current = l
	s.mu.Unlock()
	opened := time.Now()
	time.AfterFunc(leaseLook, func() { s.watch(l, opened, opened) })
	return l, nil
}

// watch ends a lease that is due, and otherwise looks again soon.
func (s *Store) watch(l *lease, opened, lastUsed time.Time) {
	now := time.Now()
	s.mu.Lock()
	current := s.current == l
	if l.used || l.users > 1 {
		l.used, lastUsed = false, now
	}
	s.mu.Unlock()
	if !current || now.Sub(lastUsed) >= leaseIdle || now.Sub(opened) >= leaseAge || s.use == shared && awaited(s.path) {
		s.retire(l)
		return
	}
	time.AfterFunc(leaseLook, func() { s.watch(l, opened, lastUsed) })
}

func (s *Store) join(write bool) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	l := s.current
	if l == nil || write && !l.writable {
		return nil, nil
	}
	l.users, l.used = l.users+1, true
	return l, nil
}

func (s *Store) leave(l *lease) {
	s.mu.Lock()
	l.users--
	last := l.users == 0
	s.mu.Unlock()
	if last {
		l.close()
	}
}

// Release closes the file until it is next used, which gives its mapped pages back
// sooner than a lease's end would. It is for between the parts of a long scan.
func (s *Store) Release() { s.retire(nil) }

// retire stops the current lease from taking new transactions; the last one to
// leave closes it. Given a lease, it does so only if that is still current.
func (s *Store) retire(only *lease) {
	s.mu.Lock()
	l := s.current
	if l == nil || only != nil && only != l {
		s.mu.Unlock()
		return
	}
	s.current = nil
	s.mu.Unlock()
	s.leave(l)
}

// close has nothing to report: every commit was synced before it returned.
func (l *lease) close() {
	if view := l.sharedView.Load(); view != nil {
		rollback(view.bolt)
	}
	if l.db != nil {
		_ = l.db.Close()
	}
	l.release()
}
