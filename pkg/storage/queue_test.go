package storage

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newWrite() *write { return &write{done: make(chan struct{})} }

// commitFor stands for a commit of a millisecond, by whoever holds the turn.
func commitFor(q *writeQueue) (served int) {
	began, batch := time.Now(), q.takeAll()
	time.Sleep(time.Millisecond)
	q.finish(batch, nil)
	q.endTurn(began)
	return len(batch)
}

// afterACommitOf returns a queue that has just served so many writers.
func afterACommitOf(writers int) *writeQueue {
	q := &writeQueue{turn: make(chan struct{}, 1)}
	for range writers {
		q.join(newWrite())
	}
	q.turn <- struct{}{}
	commitFor(q)
	return q
}

func waitForTurn(q *writeQueue) time.Duration {
	began := time.Now()
	q.turn <- struct{}{}
	return time.Since(began)
}

func TestALoneWriterNeverWaitsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := afterACommitOf(1)
		require.False(t, q.join(newWrite()))
		require.Zero(t, waitForTurn(q))
	})
}

func TestTheWriterWhoMakesUpTheNumberCommitsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := afterACommitOf(10)
		for range 3 {
			for range 5 {
				require.False(t, q.join(newWrite()))
			}
			require.True(t, q.join(newWrite()))
			time.Sleep(time.Second)
			require.Len(t, q.turn, 1, "nothing else frees the turn")
			require.Equal(t, 6, commitFor(q))
		}
	})
}

func TestWritersWhoHaveLeftAreWaitedForOnceAndBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := afterACommitOf(64)
		for _, wait := range []time.Duration{3 * time.Millisecond, 0} {
			require.False(t, q.join(newWrite()))
			require.Equal(t, wait, waitForTurn(q))
			require.Equal(t, 1, commitFor(q))
		}
	})
}

func TestASlowCommitMakesNoLongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := afterACommitOf(64)
		waitForTurn(q)
		q.endTurn(time.Now().Add(-time.Minute))
		require.Equal(t, maxGathering, waitForTurn(q))
	})
}

func TestAWriterWhoComesAfterTheWaitDoesNotShareTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := afterACommitOf(5)
		waitForTurn(q)
		for range 5 {
			require.False(t, q.join(newWrite()))
		}
	})
}

func TestOnOneCoreEveryReadyWriterSharesACommit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// The scheduler now and then lets the first writer go on early, so one whole round is enough.
	for range 10 {
		s := create(t)
		before := lastCommit(t, s)
		put(t, s, "the file", "is open")
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { assert.NoError(t, s.Update(t.Context(), increment)) })
		}
		all.Wait()
		if lastCommit(t, s) == before+2 {
			return
		}
	}
	t.Fatal("the first writer always committed without some others")
}
