package figures

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	// mostTickets bounds the tickets that are looked at, so that an overview stays quick.
	mostTickets, ticketsPerPage = 10_000, 250
	shownPeople, shownRequests  = 12, 8
)

// Asking is what people were asked, and how they answered.
type Asking struct {
	Tickets int `json:"tickets"`
	// TicketsSince is set if the period has too many tickets, and only those from then on count.
	TicketsSince time.Time `json:"tickets_since,omitzero"`
	// FirstAnswers are the waits for a ticket's first vote. A ticket with none is Waiting
	// while it is open, and Unanswered once it has ended.
	FirstAnswers Waits `json:"first_answers"`
	Bins         []Bin `json:"bins"`
	Waiting      int   `json:"waiting"`
	Unanswered   int   `json:"unanswered"`
	// People are those who voted most.
	People    []Person  `json:"people"`
	MostAsked []Request `json:"most_asked"`
}

// Waits sums up how long some answers took, from the opening of their tickets.
type Waits struct {
	Count int `json:"count"`
	// Median and Slow are in seconds. Nine in ten took no longer than Slow.
	Median float64 `json:"median_seconds"`
	Slow   float64 `json:"p90_seconds"`
}

// A Bin counts the first answers that took about as long.
type Bin struct {
	Label string `json:"label"`
	Count int    `json:"count"`
}

// A Person is one who voted.
type Person struct {
	Account statement.AccountID `json:"account"`
	Waits
	Rejected int `json:"rejected"`
}

// A Request is one that an account opened several tickets for.
type Request struct {
	Requester statement.AccountID `json:"requester"`
	Summary   string              `json:"summary"`
	// Latest is the ticket that a policy would be drafted from.
	Latest   statement.TicketID `json:"latest"`
	Tickets  int                `json:"tickets"`
	Approved int                `json:"approved"`
	Rejected int                `json:"rejected"`
	// NoPolicy says why none can be offered, if none can.
	NoPolicy string `json:"no_policy,omitempty"`
}

func readAsking(ctx context.Context, k *kernel.Client, since time.Time) (a Asking, err error) {
	var asks []kernel.Ask
	for recent, seen := (kernel.Recent{Since: since}), 0; ; seen += ticketsPerPage {
		page, err := k.ListAsks(ctx, recent, ticketsPerPage)
		if err != nil {
			return a, err
		}
		if seen >= mostTickets && len(page.Items) > 0 {
			a.TicketsSince = page.Items[0].OpenedAt
			break
		}
		asks, recent.Before = append(asks, page.Items...), page.Before
		if page.Before == 0 {
			break
		}
	}
	a.Tickets, a.People, a.MostAsked = len(asks), people(asks), mostAsked(asks)
	a.countAnswers(asks)
	for i, request := range a.MostAsked {
		a.MostAsked[i].NoPolicy, err = whyNoPolicy(ctx, k, request.Latest)
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

func (a *Asking) countAnswers(asks []kernel.Ask) {
	limits := []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour}
	for _, label := range []string{"under 1 min", "1 to 5 min", "5 to 15 min", "15 to 60 min", "1 to 4 hours", "4 to 24 hours", "over a day"} {
		a.Bins = append(a.Bins, Bin{Label: label})
	}
	var waits []time.Duration
	for _, ask := range asks {
		switch {
		case len(ask.Answers) > 0:
			wait := ask.Answers[0].At.Sub(ask.OpenedAt)
			bin, _ := slices.BinarySearch(limits, wait+1)
			a.Bins[bin].Count++
			waits = append(waits, wait)
		case ask.Status.Open():
			a.Waiting++
		default:
			a.Unanswered++
		}
	}
	a.FirstAnswers = sumUp(waits)
}

// sumUp goes by the nearest rank, so each figure is a wait that there was.
func sumUp(waits []time.Duration) Waits {
	if len(waits) == 0 {
		return Waits{}
	}
	slices.Sort(waits)
	percentile := func(p int) float64 { return waits[(len(waits)*p+99)/100-1].Seconds() }
	return Waits{len(waits), percentile(50), percentile(90)}
}

func people(asks []kernel.Ask) (all []Person) {
	waits, rejected := map[statement.AccountID][]time.Duration{}, map[statement.AccountID]int{}
	for _, ask := range asks {
		for _, answer := range ask.Answers {
			waits[answer.Account] = append(waits[answer.Account], answer.At.Sub(ask.OpenedAt))
			if answer.Stance == statement.Reject {
				rejected[answer.Account]++
			}
		}
	}
	for _, account := range slices.Sorted(maps.Keys(waits)) {
		all = append(all, Person{account, sumUp(waits[account]), rejected[account]})
	}
	slices.SortStableFunc(all, func(x, y Person) int { return cmp.Compare(y.Count, x.Count) })
	return all[:min(len(all), shownPeople)]
}

// mostAsked takes asks that are newest first.
func mostAsked(asks []kernel.Ask) (requests []Request) {
	places := map[statement.Digest]int{}
	for _, ask := range asks {
		if ask.Same == "" {
			continue
		}
		place, known := places[ask.Same]
		if !known {
			place = len(requests)
			places[ask.Same], requests = place, append(requests, Request{Requester: ask.Requester, Summary: ask.Brief.String(), Latest: ask.Ticket})
		}
		requests[place].Tickets++
		if ask.Status == statement.Rejected {
			requests[place].Rejected++
		} else if ask.Approved {
			requests[place].Approved++
		}
	}
	requests = slices.DeleteFunc(requests, func(r Request) bool { return r.Tickets < 2 })
	slices.SortStableFunc(requests, func(x, y Request) int { return cmp.Compare(y.Tickets, x.Tickets) })
	return requests[:min(len(requests), shownRequests)]
}

func whyNoPolicy(ctx context.Context, k *kernel.Client, id statement.TicketID) (string, error) {
	ticket, err := k.Ticket(ctx, id)
	if err == nil {
		_, err = k.AlwaysLike(ctx, ticket)
	}
	if errors.Is(err, kernel.ErrRefused) {
		return text.Escape(err.Error()), nil
	}
	return "", err
}
