package storage

import (
	"slices"
	"sync"
	"time"
)

// A write is one caller's share of a commit.
type write struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

// A writeQueue holds the writes of one process until a commit takes them.
//
// Busy writers mostly come back with more. A commit that starts at once pays for its syncs with
// few of them, and one that waits for all leaves the other cores nothing to prepare meanwhile.
// So the next commit waits, briefly, for three in five of those who were just seen.
type writeQueue struct {
	// turn is held by the goroutine that commits for the rest, or else by gathering.
	turn chan struct{}

	mu      sync.Mutex
	waiting []*write
	// gathering frees the turn, unless the wanted number of writes come first. Once it has, Stop returns false.
	gathering *time.Timer
	// writers is the most that were seen at once, since a commit last had to start without enough.
	writers int
}

// maxGathering bounds that wait, which is otherwise three times as long as the last turn.
const maxGathering = 4 * time.Millisecond

// join adds a write, and reports whether its caller now holds the turn.
func (q *writeQueue) join(w *write) (hasTurn bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, w)
	if q.gathering != nil && len(q.waiting) >= q.wanted() {
		hasTurn = q.gathering.Stop()
		q.gathering = nil
	}
	return hasTurn
}

// withdraw takes w back, unless a commit has already picked it up.
func (q *writeQueue) withdraw(w *write) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, w)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

func (q *writeQueue) takeAll() (batch []*write) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, q.waiting = q.waiting, nil
	return batch
}

// finish answers the writes of a commit. A failure replaces their own results.
func (q *writeQueue) finish(batch []*write, failure error) {
	q.mu.Lock()
	if len(batch) < q.wanted() {
		q.writers = 0 // fewer came than before
	}
	q.writers = max(q.writers, len(batch)+len(q.waiting))
	q.mu.Unlock()
	for _, w := range batch {
		if failure != nil {
			w.err = failure
		}
		close(w.done)
	}
}

// endTurn lets the next commit start, once it has enough writes or has waited long enough.
func (q *writeQueue) endTurn(began time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= q.wanted() {
		<-q.turn
		return
	}
	q.gathering = time.AfterFunc(min(3*time.Since(began), maxGathering), func() { <-q.turn })
}

func (q *writeQueue) wanted() int { return q.writers * 3 / 5 }
