package kernel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// pollTime is how long an idle follower goes without a look, since a wake-up can be lost.
	pollTime = time.Second
	// retryPause follows a failure of the database.
	retryPause = 100 * time.Millisecond
)

// A follower is the recordOrder of a file whose log is in a database, where other servers
// append too. One goroutine changes the file, a round at a time: it applies what the others
// have added (follower_apply.go), and appends for every writer that waits (follower_append.go).
// Another reads the head for all who wait to read, and a third looks for edits (follower_compare.go).
type follower struct {
	file *file
	log  shared.Log
	// database and leaving are those of the file's mark.
	database, leaving string

	// life ends when the follower is closed or has stopped. Its cause says which.
	life    context.Context
	end     context.CancelCauseFunc
	working sync.WaitGroup

	lookWanted, roundWanted chan struct{}
	progress                atomic.Pointer[progress]

	mu sync.Mutex
	// seen is the furthest that the log is known to have been.
	seen     shared.Position
	nextLook *look
	queue    []*queuedWrite
}

// A progress is what the file had after a round, and what went wrong in that round.
type progress struct {
	at  shared.Position
	err error
	// superseded is closed once there is a later one.
	superseded chan struct{}
}

// A look is one reading of the head, for all who asked before it began.
type look struct {
	done chan struct{}
	head shared.Head
	err  error
}

// newFollower returns a follower of a marked file. It does nothing by itself until it is started.
func newFollower(ctx context.Context, of *file, log shared.Log) (*follower, error) {
	f := &follower{file: of, log: log, lookWanted: make(chan struct{}, 1), roundWanted: make(chan struct{}, 1)}
	err := of.store.View(ctx, func(tx *storage.Tx) error {
		mark, _ := shared.MarkOf(tx)
		f.database, f.seen = mark.Database, positionIn(tx)
		return nil
	})
	f.progress.Store(&progress{at: f.seen, superseded: make(chan struct{})})
	return f, err
}

func (f *follower) start() {
	f.life, f.end = context.WithCancelCause(context.Background())
	f.working.Go(f.answerLooks)
	f.working.Go(f.doRounds)
	f.working.Go(f.keepComparing)
}

func (f *follower) close() {
	f.end(storage.ErrClosed)
	f.working.Wait()
}

func want(wanted chan<- struct{}) {
	select {
	case wanted <- struct{}{}:
	default:
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// catchUp asks the database every time. A lease or a wake-up would leave a moment in which
// one server still allows what another has revoked.
func (f *follower) catchUp(ctx context.Context) error {
	f.mu.Lock()
	if f.nextLook == nil {
		f.nextLook = &look{done: make(chan struct{})}
	}
	l := f.nextLook
	f.mu.Unlock()
	want(f.lookWanted)
	if err := f.await(ctx, l.done); err != nil {
		return err
	}
	if l.err != nil {
		return l.err
	}
	for now := f.progress.Load(); !now.at.Covers(l.head.Position); {
		want(f.roundWanted)
		if err := f.await(ctx, now.superseded); err != nil {
			return err
		}
		now = f.progress.Load()
		if now.err != nil {
			return now.err
		}
	}
	return nil
}

func (f *follower) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-f.life.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return context.Cause(f.life)
}

func (f *follower) answerLooks() {
	for f.await(context.Background(), f.lookWanted) == nil {
		f.mu.Lock()
		l := f.nextLook
		f.nextLook = nil
		f.mu.Unlock()
		if l != nil {
			l.head, l.err = f.head(f.life)
			f.stopFor(l.err)
			close(l.done)
		}
	}
}

func (f *follower) doRounds() {
	defer func() { f.failQueued(context.Cause(f.life), func(*queuedWrite) bool { return true }) }()
	poll := time.NewTicker(pollTime)
	defer poll.Stop()
	for {
		select {
		case <-f.roundWanted:
		case <-f.log.Woken():
		case <-poll.C:
		case <-f.life.Done():
			return
		}
		err := f.round(f.life)
		f.stopFor(err)
		if f.life.Err() != nil {
			return
		}
		f.report(f.reached(), err)
		if err != nil {
			passing := errors.Is(err, shared.ErrUnavailable)
			f.failQueued(err, func(w *queuedWrite) bool { return !passing || w.overdue() })
			sleep(f.life, retryPause)
		}
		if f.hasWrites() {
			want(f.roundWanted)
		}
	}
}

func (f *follower) round(ctx context.Context) error {
	if f.hasWrites() {
		caughtUp, err := f.writeQueued(ctx)
		if caughtUp || err != nil {
			return err
		}
	}
	return f.applyAll(ctx)
}

// reached returns a position that the file has. It is further if another process follows on it too.
func (f *follower) reached() shared.Position { return f.progress.Load().at }

func (f *follower) report(at shared.Position, err error) {
	f.see(at)
	close(f.progress.Swap(&progress{at, err, make(chan struct{})}).superseded)
}

// stopFor ends the follower if an error is one that trying again cannot mend.
func (f *follower) stopFor(err error) {
	if err == nil || !fault.IsAny(err, shared.ErrDiverged, ErrTampered, errCannotFollow, storage.ErrDamaged, storage.ErrNoStore) {
		return
	}
	// Callers hear that this store is closed, and so turn to another server.
	f.end(fault.As(storage.ErrClosed, "", f.announce(f.life, err)))
}
