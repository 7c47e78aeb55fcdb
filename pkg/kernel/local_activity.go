package kernel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The log is counted in stretches that each take a view of a few milliseconds. A whole
// one never changes, so its counts are remembered, under the log's root at its end.
const (
	stretch = 4096
	// stretchesPerCall and countsPerCall keep one answer quick and small.
	stretchesPerCall, countsPerCall = 16, 20_000
	countBytes                      = 96
)

func (l local) CountDecisions(ctx context.Context, recent Recent) (page Page[Count], err error) {
	since := recent.Since.Truncate(CountStep)
	var first, to uint64
	err = l.read(ctx, everyone, func(v view) error {
		first, to = v.log.Span(since, time.Time{})
		to = min(to, cmp.Or(recent.Before, to))
		return nil
	})
	for counted := 0; err == nil && to > first; {
		if counted == stretchesPerCall || len(page.Items) >= countsPerCall {
			page.Before = to
			break
		}
		from := (to - 1) / stretch * stretch
		err = l.view(ctx, func(v view) error {
			root, _ := v.log.RootAt(to)
			counts, known := l.counted.Get(root)
			if !known {
				counts = v.count(from, to)
				counted++
			}
			if !known && to%stretch == 0 {
				l.counted.Put(root, counts, countBytes*len(counts))
			}
			page.Items = append(page.Items, counts...)
			return nil
		})
		to = from
	}
	page.Items = slices.DeleteFunc(page.Items, func(c Count) bool { return c.From.Before(since) })
	return page, err
}

// count goes through the records in [from, to).
func (v view) count(from, to uint64) (counts []Count) {
	places := map[Count]int{}
	add := func(gist statement.Gist) {
		key := Count{Account: gist.Account, From: gist.Time.UTC().Truncate(CountStep)}
		place, known := places[key]
		if !known {
			place = len(counts)
			places[key], counts = place, append(counts, key)
		}
		counts[place].Decisions = counts[place].Plus(oneDecision(gist.Verdict))
	}
	for position, line := range v.log.Backward(from, to, nil) {
		gist, ok := statement.Skim(line)
		if !ok {
			entry, _ := readEntry(v.log, position)
			gist = statement.Gist{Time: entry.Time, Account: entry.Account, Verdict: entry.Verdict}
		}
		if gist.Verdict != "" {
			add(gist)
		}
	}
	var batch uint64
	for intent := range v.Graph.Intents(to) {
		if intent.Record < from {
			break
		}
		if intent.Verdict != "" && intent.Record != batch { // a batch's frames ask as one
			batch = intent.Record
			add(statement.Gist{Time: intent.At, Account: intent.Sender, Verdict: intent.Verdict})
		}
	}
	return counts
}

func oneDecision(verdict statement.Verdict) Decisions {
	switch verdict {
	case statement.Allow:
		return Decisions{Allowed: 1}
	case statement.NeedsApproval:
		return Decisions{Asked: 1}
	}
	return Decisions{Denied: 1}
}

func (l local) ListAsks(ctx context.Context, recent Recent, limit int) (page Page[Ask], err error) {
	err = l.read(ctx, everyone, func(v view) error {
		tickets, more := v.ticketsBetween([]graph.TicketList{graph.AllTickets}, TicketFilter{Since: recent.Since, Before: recent.Before}, limit)
		page.Before = more
		for _, ticket := range tickets {
			// A change that its proposer could make alone was put to nobody.
			if ticket.ClosedRecord != ticket.Record {
				page.Items = append(page.Items, v.askOf(ticket))
			}
		}
		return nil
	})
	return page, err
}

func (v view) askOf(t graph.Ticket) Ask {
	ask := Ask{Ticket: t.ID, Requester: t.Requester, Brief: t.Brief, Status: t.Status, OpenedAt: t.OpenedAt, Same: sameRequest(t)}
	ask.Approved = t.Status == statement.Used || len(t.Approvals) > 0 && t.Approvals.Met()
	if t.Overdue(v.Now) {
		ask.Status = statement.Expired
	}
	for kind, stance := range map[graph.EdgeType]statement.Stance{graph.EdgeApproved: statement.Approve, graph.EdgeRejected: statement.Reject} {
		for edge := range v.Graph.Incoming(graph.NodeID(t.ID), kind) {
			if voter := statement.AccountID(edge.From); voter != t.Requester {
				ask.Answers = append(ask.Answers, Answer{voter, stance, edge.Vote.At})
			}
		}
	}
	slices.SortFunc(ask.Answers, func(a, b Answer) int { return a.At.Compare(b.At) })
	return ask
}

func sameRequest(t graph.Ticket) statement.Digest {
	clipped := t.Brief.More > 0 || slices.ContainsFunc(t.Brief.Words, func(word string) bool { return strings.HasSuffix(word, "…") })
	switch {
	case t.Governance():
		return ""
	case t.Series != "" || clipped:
		return cmp.Or(t.Series, t.Match)
	}
	return statement.DigestOf(fmt.Appendf(nil, "%s %q", t.Requester, t.Brief.Words))
}
