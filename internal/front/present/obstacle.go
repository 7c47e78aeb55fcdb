package present

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// An Obstacle is why an open ticket cannot be used, whatever its votes. The rules know of a
// denial. That files have changed, only a front end with the workspace at hand can see.
type Obstacle struct {
	// Kind is stale, denied or outdated; or empty, if nothing is in the way.
	Kind string `json:"kind"`
	Why  string `json:"why"`
}

// obstacleOf takes the rules' denial of a ticket, and the files that have changed.
func obstacleOf(ticket graph.Ticket, denial string, changed []string) Obstacle {
	switch {
	case !ticket.Status.Open():
	case denial != "" && ticket.Governance():
		return Obstacle{"outdated", text.Escape(denial)}
	case denial != "":
		return Obstacle{"denied", "it is now denied: " + text.Escape(denial)}
	case len(changed) > 0 && (ticket.Lasting == nil || !ticket.Lasting.AnyContent):
		return stale(changed)
	}
	return Obstacle{}
}

// ObstacleOf compares an open ticket with the workspace, and with today's rules.
func ObstacleOf(ctx context.Context, k *kernel.Client, ticket kernel.Ticket) Obstacle {
	var changed []string
	if ticket.Status.Open() {
		changed, _ = changedFiles(ctx, k, ticket.Subject) // what cannot be compared is not known to be stale
	}
	return obstacleOf(ticket.Ticket, denial(ticket.Today), changed)
}

// stale quotes every name, or a file called "nothing" would read as a part of the sentence.
func stale(changed []string) Obstacle {
	return Obstacle{"stale", "it is stale: " + someFiles(changed, text.Quote) + " changed since it was asked for"}
}

func someFiles(paths []string, show func(string) string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = show(path)
	}
	return some(names)
}

// Next says what would help.
func (o Obstacle) Next(requester statement.AccountID) string {
	switch o.Kind {
	case "stale":
		return string(requester) + " can ask again, which replaces this ticket"
	case "outdated":
		return string(requester) + " can propose it again"
	}
	return "reject it, or leave it to expire"
}

func (o Obstacle) refusal(id statement.TicketID, requester statement.AccountID) error {
	return fault.New(kernel.ErrRefused, o.Next(requester), "%s cannot be used, so it takes no approval: %s", id.Short(), o.Why)
}

// CheckVote refuses an approval of files that have changed since. Call it just before
// sending any vote: the store cannot see the workspace.
func CheckVote(ctx context.Context, k *kernel.Client, vote *statement.Vote) error {
	if vote == nil || vote.Stance != statement.Approve {
		return nil
	}
	// What cannot be compared here may be approved. It runs only if it still matches.
	changed, _ := changedFiles(ctx, k, vote.Subject)
	return checkUnchanged(vote.Ticket, vote.Subject.Account, vote.Lasting, changed)
}

// checkUnchanged lets an approval of any contents through, since no change makes that stale.
func checkUnchanged(id statement.TicketID, requester statement.AccountID, terms *statement.Lasting, changed []string) error {
	if len(changed) == 0 || terms != nil && terms.AnyContent {
		return nil
	}
	return stale(changed).refusal(id, requester)
}

// hashingTime bounds the hashing that is done only to inform a person. Whoever
// writes the workspace must not be able to hold up their own suspension.
const hashingTime = 3 * time.Second

func changedFiles(ctx context.Context, k *kernel.Client, subject statement.Subject) ([]string, error) {
	command := commandOf(subject)
	if command == nil {
		return nil, nil
	}
	limited, cancel := context.WithTimeout(ctx, hashingTime)
	defer cancel()
	return tray.Open(k).WithContext(limited).ChangedFiles(command)
}

// A Lookout finds the obstacles of tickets that are listed again and again. It remembers
// which files had changed, and spends at most about a tenth of its time on looking again.
// It is safe for concurrent use, and its zero value is ready.
type Lookout struct {
	seen memo.Map[statement.TicketID, sighting]
	// looking is held by the one caller who compares files. The others go by what was seen.
	looking sync.Mutex
}

type sighting struct {
	changed []string
	at      time.Time
	took    time.Duration
}

// Note takes in what a review has just found.
func (l *Lookout) Note(r Review) { l.note(r.ID, r.ChangedFiles, 0) }

func (l *Lookout) note(id statement.TicketID, changed []string, took time.Duration) {
	l.seen.Put(id, sighting{changed, time.Now(), took}, 100*(1+len(changed)))
}

// Watch is Look and Obstacle for the one ticket that a person has open.
func (l *Lookout) Watch(ctx context.Context, k *kernel.Client, standing kernel.Standing) Obstacle {
	listed := kernel.ListedTicket{Ticket: standing.Ticket, Denial: denial(standing.Today)}
	l.Look(ctx, k, []kernel.ListedTicket{listed}, hashingTime)
	return l.Obstacle(listed)
}

// Obstacle goes by the last look. A ticket that has had none is taken to be unchanged.
func (l *Lookout) Obstacle(listed kernel.ListedTicket) Obstacle {
	seen, _ := l.seen.Get(listed.ID)
	return obstacleOf(listed.Ticket, listed.Denial, seen.changed)
}

// Look compares tickets with the workspace for up to some time, starting with those that
// it has not seen for longest.
func (l *Lookout) Look(ctx context.Context, k *kernel.Client, tickets []kernel.ListedTicket, within time.Duration) {
	if !l.looking.TryLock() {
		return
	}
	defer l.looking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for i, listed := range l.due(tickets) {
		start := time.Now()
		ticket, err := k.Ticket(ctx, listed.ID)
		var changed []string
		if err == nil {
			changed, _ = changedFiles(ctx, k, ticket.Subject) // what cannot be compared is not known to be stale
		}
		if ctx.Err() == nil {
			l.note(listed.ID, changed, time.Since(start))
			continue
		}
		if i == 0 { // it took all of the time, so it goes to the back, or no other would get its turn
			seen, _ := l.seen.Get(listed.ID)
			l.note(listed.ID, seen.changed, time.Since(start))
		}
		return
	}
}

func (l *Lookout) due(tickets []kernel.ListedTicket) []kernel.ListedTicket {
	sightingOf := func(listed kernel.ListedTicket) sighting {
		seen, _ := l.seen.Get(listed.ID)
		return seen
	}
	due := slices.DeleteFunc(slices.Clone(tickets), func(listed kernel.ListedTicket) bool {
		return listed.Series == "" || !listed.Status.Open() || listed.Denial != ""
	})
	rest := 10 * len(due)
	due = slices.DeleteFunc(due, func(listed kernel.ListedTicket) bool {
		seen := sightingOf(listed)
		return time.Since(seen.at) < time.Duration(rest)*seen.took
	})
	slices.SortStableFunc(due, func(a, b kernel.ListedTicket) int { return sightingOf(a).at.Compare(sightingOf(b).at) })
	return due
}

// WithObstacles pairs each ticket of a list that is read once with its obstacle. Comparing
// files has one allowance of time for all of them.
func WithObstacles(ctx context.Context, k *kernel.Client, list iter.Seq2[kernel.ListedTicket, error]) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		var lookout Lookout
		left := hashingTime
		for listed, err := range list {
			if err == nil && left > 0 {
				start := time.Now()
				lookout.Look(ctx, k, []kernel.ListedTicket{listed}, left)
				left -= time.Since(start)
			}
			if !yield(Listed{listed.Ticket, lookout.Obstacle(listed)}, err) {
				return
			}
		}
	}
}

// Listed is a ticket as a list shows it.
type Listed struct {
	graph.Ticket
	Unusable Obstacle `json:"unusable,omitzero"`
}

// State is one word for where a ticket stands: its obstacle, that its one run failed, or else its status.
func (l Listed) State() string {
	if l.Lasting == nil && l.Finish != nil && l.Finish.Failed() {
		return "failed"
	}
	return cmp.Or(l.Unusable.Kind, string(l.Status))
}

// State is Listed.State for a ticket whose obstacle is not known.
func State(t graph.Ticket) string { return Listed{Ticket: t}.State() }

// Waiting returns the tickets that want an account's vote and could use it, oldest first.
func Waiting(ctx context.Context, k *kernel.Client, voter statement.AccountID) (ids []statement.TicketID, err error) {
	for listed, err := range WithObstacles(ctx, k, k.ListedTickets(ctx, kernel.TicketFilter{Awaiting: voter, Queue: true})) {
		if err != nil {
			return nil, err
		}
		if listed.Unusable.Kind == "" {
			ids = append(ids, listed.ID)
		}
	}
	return ids, nil
}
