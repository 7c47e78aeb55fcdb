package stored

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Files that nothing needs go in rounds of small steps, each of which is one transaction. A
// round first marks what is needed, and then goes through all files. It notes the time on
// one that has no mark, and a round that finds it still unneeded much later drops it.
const (
	day = 24 * time.Hour

	roundEvery = day
	// From then on a file is asked for again, since it may go before its ticket is opened.
	fadesAfter = day
	// So whoever is told that a file is stored has a statement's longest life in which to use it.
	dropsAfter = fadesAfter + 7*day
)

// The work of a step is counted in rows looked up.
const (
	stepBudget = 1000
	// contentCost is for reading or dropping content, which lies on pages of its own.
	contentCost = 20
)

// A Sweep is one step of a round. Its caller marks the files of tickets.
type Sweep struct {
	Progress
	files Files
	now   time.Time
	spent int
}

// Progress is what one step leaves for the next.
type Progress struct {
	Round uint64    `json:"round"`
	Began time.Time `json:"began"`
	At    time.Time `json:"at"`
	// After is the last file that this round has judged.
	After   statement.Digest `json:"after"`
	Tickets TicketProgress   `json:"tickets"`
}

// TicketProgress is the caller's own. Tickets go by the position of the record that opened them.
type TicketProgress struct {
	// Those in [From, Before) are yet to be seen in this round, and so are all from Later on.
	From   uint64 `json:"from"`
	Before uint64 `json:"before"`
	Later  uint64 `json:"later"`
	// Oldest is the first that was needed with this value of the setting keep_days.
	Oldest   uint64 `json:"oldest"`
	KeepDays int    `json:"keep_days"`
}

// SweepDue reports whether a round is under way, or it is time for one.
func (f Files) SweepDue(now time.Time) bool {
	due := time.Unix(int64(f.number(dueRow)), 0)
	clockWasAhead := due.After(now.Add(roundEvery))
	return (!now.Before(due) || clockWasAhead) && f.number(nextRow) > 0
}

// ScheduleSweep spares a store that has never had a file any round on its first day.
func (f Files) ScheduleSweep(now time.Time) {
	if f.number(nextRow) == 0 {
		f.rows.Put(dueRow, encodeNumber(uint64(now.Add(roundEvery).Unix())))
	}
}

// Sweep starts a step, which must end with Judge or Pause. It reports whether that begins a round.
func (f Files) Sweep(now time.Time) (s *Sweep, begins bool) {
	s = &Sweep{files: f, now: now}
	row, resumed := f.rows.Get(progressRow)
	if resumed && json.Unmarshal(row, &s.Progress) != nil {
		storage.Abort("a row of its stored files cannot be read")
	}
	if now.Before(s.At) {
		s.Tickets = TicketProgress{} // they were judged by a clock that was ahead
	}
	s.At = now
	if resumed && f.number(dueRow) == 0 {
		return s, false
	}
	s.Round, s.Began, s.After = s.Round+1, now, ""
	f.rows.Delete(dueRow)
	return s, true
}

// Spend counts work against the step.
func (s *Sweep) Spend(rows int) { s.spent += rows }

// Spent reports whether the step has done enough.
func (s *Sweep) Spent() bool { return s.spent >= stepBudget }

// Pause ends the step.
func (s *Sweep) Pause() {
	row, err := json.Marshal(s.Progress)
	if err != nil {
		storage.Abort("a row of its stored files cannot be written: %v", err)
	}
	s.files.rows.Put(progressRow, row)
}

// Judge goes on through the files, ends the step, and reports whether that ends the round.
// All that is needed as of this transaction must have been marked.
func (s *Sweep) Judge() (ended bool) {
	defer s.Pause()
	for !s.Spent() {
		digest, file, found := s.nextFile()
		if !found {
			s.files.rows.Put(dueRow, encodeNumber(uint64(s.Began.Add(roundEvery).Unix())))
			return true
		}
		s.judge(digest, file)
		s.After = digest
	}
	return false
}

func (s *Sweep) nextFile() (statement.Digest, Entry, bool) {
	for key, row := range s.files.rows.Scan(indexRows, string(s.After)+"\x00") {
		return statement.Digest(key), decodeEntry(row), true
	}
	return "", Entry{}, false
}

func (s *Sweep) judge(digest statement.Digest, file Entry) {
	s.Spend(2)
	since, unneeded := s.files.unneededSince(digest)
	switch {
	case s.has(file, needed) || file.HeldBy(Nobody):
		s.files.reprieve(digest)
	case !unneeded || since.After(s.now):
		s.files.rows.Put(unneededRows+string(digest), encodeNumber(uint64(s.now.Unix())))
	case s.now.Sub(since) >= dropsAfter:
		s.Spend(contentCost + 4*int(file.chunks()))
		s.files.Drop(digest)
	}
}

func (f Files) unneededSince(digest statement.Digest) (time.Time, bool) {
	row, ok := f.rows.Get(unneededRows + string(digest))
	if !ok {
		return time.Time{}, false
	}
	return time.Unix(int64(decodeNumber(row)), 0), true
}

func (f Files) reprieve(digest statement.Digest) {
	if _, unneeded := f.unneededSince(digest); unneeded {
		f.rows.Delete(unneededRows + string(digest))
	}
}

// Fading reports whether a file may go before a ticket that is not open yet can claim it.
// Storing it again gives it its full time.
func (f Files) Fading(digest statement.Digest, now time.Time) bool {
	since, unneeded := f.unneededSince(digest)
	return unneeded && now.Sub(since) >= fadesAfter
}
