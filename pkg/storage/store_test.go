package storage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
)

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, LockWait, time.Millisecond)
}

// hold stays inside a transaction until the returned function is called.
func hold(t *testing.T, transact func(context.Context, func(*Tx) error) error) (release func()) {
	t.Helper()
	inside, leave, done := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		done <- transact(t.Context(), func(*Tx) error {
			close(inside)
			<-leave
			return nil
		})
	}()
	<-inside
	return func() {
		close(leave)
		require.NoError(t, <-done)
	}
}

func isFree(path string) bool {
	lock := flock.New(path)
	defer unlock(lock)
	held, _ := lock.TryLock()
	return held
}

func queued(s *Store) int {
	s.writes.mu.Lock()
	defer s.writes.mu.Unlock()
	return len(s.writes.waiting)
}

func lastCommit(t *testing.T, s *Store) (id int) {
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		id = tx.bolt.ID()
		return nil
	}))
	return id
}

func increment(tx *Tx) error {
	value, _ := tx.Table(Graph).Get("count")
	n, _ := strconv.Atoi(string(value))
	return putRow("count", strconv.Itoa(n+1))(tx)
}

func TestOpenRefusesWhatIsNoStore(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(filepath.Join(dir, "absent"))
	require.ErrorIs(t, err, ErrNoStore)
	_, err = Open(dir)
	require.ErrorContains(t, err, "is not a file")
	for _, content := range []string{"", "a few words", string(make([]byte, 1<<16))} {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		err := reopen(t, path).Update(t.Context(), increment)
		require.ErrorIs(t, err, ErrDamaged)
		require.Contains(t, fault.Hint(err), "kgov db restore")
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, content, string(after))
	}
}

func TestARemovedStoreIsNotMadeAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.db")
	require.NoError(t, create(t).Backup(t.Context(), path))
	s := reopen(t, path)
	require.NoError(t, os.Remove(path))
	require.ErrorIs(t, s.Update(t.Context(), increment), ErrNoStore)
	require.NoFileExists(t, path)
}

func TestEveryFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	s := create(t)
	dir := filepath.Dir(s.Path())
	require.NoError(t, s.Backup(t.Context(), filepath.Join(dir, "backup.db")))
	_, _, err := s.Compact(t.Context())
	require.NoError(t, err)
	names := filesIn(t, dir)
	require.Equal(t, []string{"backup.db", "store.db", "store.db.lock", "store.db.turnstile"}, names)
	for _, name := range names {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode(), name)
	}
}

func TestALinkLeadsToTheSameLocks(t *testing.T) {
	s := create(t)
	link := filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(s.Path(), link))
	require.Equal(t, s.Path(), reopen(t, link).Path())
}

func TestAnIdleStoreHoldsNoLock(t *testing.T) {
	s := create(t)
	put(t, s, "key", "value")
	eventually(t, func() bool { return isFree(s.Path()+".lock") && isFree(s.Path()) })
}

func TestAReadSeesEveryEarlierWriteOfAnotherHandle(t *testing.T) {
	s := create(t)
	other := reopen(t, s.Path())
	for i := range 20 {
		put(t, other, "key", strconv.Itoa(i))
		require.Equal(t, strconv.Itoa(i), contents(t, s)["key"])
	}
}

func TestConcurrentWritersAndReadersLoseNothing(t *testing.T) {
	s := create(t)
	handles := []*Store{s, reopen(t, s.Path()), reopen(t, s.Path())}
	var all sync.WaitGroup
	for worker := range 12 {
		all.Go(func() {
			handle := handles[worker%len(handles)]
			for i := range 20 {
				assert.NoError(t, handle.Update(t.Context(), func(tx *Tx) error {
					// The file grows, so that it is mapped again under the readers.
					tx.Table(Records).Put(fmt.Sprint("r", worker, " ", i), make([]byte, 5000))
					return increment(tx)
				}))
				assert.NoError(t, handle.Check(t.Context()))
			}
		})
	}
	all.Wait()
	require.Equal(t, "240", contents(t, s)["count"])
}

func TestAWaitingWriterGoesBeforeLaterReaders(t *testing.T) {
	s := create(t)
	release := hold(t, s.View)
	writer, reader := reopen(t, s.Path()), reopen(t, s.Path())
	var all sync.WaitGroup
	all.Go(func() { assert.NoError(t, writer.Update(t.Context(), putRow("key", "new"))) })
	eventually(t, func() bool { return !isFree(s.Path() + ".turnstile") })

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, reader.Check(brief), context.DeadlineExceeded, "the lock is only shared, yet a reader must queue")
	release()
	require.Equal(t, "new", contents(t, reader)["key"])
	all.Wait()
}

func TestWaitingWritersShareACommitAndNotTheirErrors(t *testing.T) {
	s := create(t)
	before := lastCommit(t, s)
	release := hold(t, s.Update)
	var all sync.WaitGroup
	for i := range 10 {
		all.Go(func() {
			outcome := []error{nil, errUndo}[i%2]
			assert.Equal(t, outcome, s.Update(t.Context(), func(tx *Tx) error { return fault.Combine(increment(tx), outcome) }))
		})
	}
	eventually(t, func() bool { return queued(s) == 10 })
	release()
	all.Wait()
	require.Equal(t, "5", contents(t, s)["count"])
	require.Equal(t, before+1, lastCommit(t, s))
}

func TestACancelledWriteNeverRuns(t *testing.T) {
	s := create(t)
	for name, holder := range map[string]*Store{"behind its own handle": s, "behind another": reopen(t, s.Path())} {
		release := hold(t, holder.Update)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- s.Update(ctx, increment) }()
		eventually(t, func() bool { return queued(s) == 1 })
		cancel()
		require.ErrorIs(t, <-done, context.Canceled, name)
		release()
		put(t, s, "key", "value")
		require.NotContains(t, contents(t, s), "count", name)
	}
}

func TestWaitingTooLongSaysThatTheStoreIsBusy(t *testing.T) {
	s := create(t)
	defer hold(t, reopen(t, s.Path()).Update)()
	ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond, ErrBusy)
	defer cancel()
	_, err := lockStore(ctx, s.Path(), false)
	require.ErrorIs(t, err, ErrBusy)
	require.Contains(t, fault.Hint(err), "stuck process")
	if runtime.GOOS == "linux" {
		require.ErrorContains(t, err, fmt.Sprintf("held by process %d (storage.test)", os.Getpid()))
	}
}

func TestAPauseLetsTransactionsEndAndDoesNotCountAsWaiting(t *testing.T) {
	s := create(t)
	release := hold(t, s.Update)
	paused := make(chan func())
	waiting, cancel := withWait(t.Context(), 200*time.Millisecond)
	defer cancel()
	go func() { paused <- Pause() }()
	release()
	resume := <-paused
	done := make(chan error)
	go func() { done <- s.Update(waiting, increment) }()
	assert.Never(t, func() bool { return waiting.Err() != nil || !isFree(s.Path()+".lock") || !isFree(s.Path()) }, 500*time.Millisecond, 50*time.Millisecond)
	resume()
	require.NoError(t, <-done)
	require.Equal(t, "1", contents(t, s)["count"])
}

func TestCloseLetsARunningTransactionEnd(t *testing.T) {
	s := create(t)
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error { return fault.Combine(s.Close(), increment(tx)) }))
	eventually(t, func() bool { return isFree(s.Path() + ".lock") })
	require.ErrorIs(t, s.Update(t.Context(), increment), ErrClosed)
	require.ErrorIs(t, s.Check(t.Context()), ErrClosed)
	_, _, err := s.Compact(t.Context())
	require.ErrorIs(t, err, ErrClosed)
	require.Equal(t, "1", contents(t, reopen(t, s.Path()))["count"])
}

func TestACallersPanicIsItsOwnAndWritesNothing(t *testing.T) {
	s := create(t)
	require.PanicsWithValue(t, "mine", func() {
		_ = s.Update(t.Context(), func(tx *Tx) error {
			_ = increment(tx)
			panic("mine")
		})
	})
	put(t, s, "key", "value")
	require.Equal(t, map[string]string{"key": "value"}, contents(t, s))
}

func TestAbortEndsTheTransactionAsDamage(t *testing.T) {
	s := create(t)
	err := s.Update(t.Context(), func(tx *Tx) error {
		_ = increment(tx)
		Abort("row %d is odd", 7)
		return nil
	})
	require.ErrorIs(t, err, ErrDamaged)
	require.ErrorContains(t, err, "row 7 is odd")
	require.Empty(t, contents(t, s))
}
