package kernel

import (
	"context"
	"iter"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Lists are read a page at a time, with no lock held while their caller works.
// Pages start small, since most callers want a screenful, and stay short enough
// to keep no writer waiting. Every list is for one pass.
const firstPage, largestPage = 16, 512

// paged yields the items of one page after another.
func paged[T any](next func(limit int) (items []T, more bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for limit := firstPage; ; limit = min(2*limit, largestPage) {
			items, more, err := next(limit)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}

// byID yields a list that is in order of id, from just past after.
func byID[ID ~string, T any](ctx context.Context, list func(context.Context, ID, int) ([]T, error), after ID, idOf func(T) ID) iter.Seq2[T, error] {
	return paged(func(limit int) ([]T, bool, error) {
		items, err := list(ctx, after+"\x00", limit)
		if len(items) > 0 {
			after = idOf(items[len(items)-1])
		}
		return items, len(items) == limit, err
	})
}

// backwards yields a list that goes back through history.
func backwards[T any](before uint64, list func(before uint64, limit int) (Page[T], error)) iter.Seq2[T, error] {
	return paged(func(limit int) ([]T, bool, error) {
		page, err := list(before, limit)
		before = page.Before
		return page.Items, before > 0, err
	})
}

// Accounts yields the accounts whose ids sort after the given one, ignoring
// case; all of them for "".
func (c *Client) Accounts(ctx context.Context, after statement.AccountID) iter.Seq2[graph.Account, error] {
	return byID(ctx, c.ListAccounts, after, func(a graph.Account) statement.AccountID { return a.ID })
}

// Policies yields the policies whose ids sort after the given one, ignoring case.
func (c *Client) Policies(ctx context.Context, after statement.PolicyID) iter.Seq2[graph.Policy, error] {
	return byID(ctx, c.ListPolicies, after, func(p graph.Policy) statement.PolicyID { return p.ID })
}

// Keys yields every key, revoked ones included, in order of account.
func (c *Client) Keys(ctx context.Context) iter.Seq2[graph.Key, error] {
	var after statement.AccountID
	return paged(func(limit int) (keys []graph.Key, more bool, err error) {
		accounts, err := c.ListAccounts(ctx, after+"\x00", limit)
		if err != nil {
			return nil, false, err
		}
		var selection Selection
		for _, account := range accounts {
			selection.Accounts = append(selection.Accounts, account.ID)
			after = account.ID
		}
		found, err := c.Governance(ctx, selection)
		if err != nil {
			return nil, false, err
		}
		for _, member := range found.Members {
			keys = append(keys, member.Keys...)
		}
		return keys, len(accounts) == limit, nil
	})
}

// Tickets yields tickets, newest first, with their status and count as of now.
func (c *Client) Tickets(ctx context.Context, filter TicketFilter) iter.Seq2[graph.Ticket, error] {
	return func(yield func(graph.Ticket, error) bool) {
		for listed, err := range c.ListedTickets(ctx, filter) {
			if !yield(listed.Ticket, err) {
				return
			}
		}
	}
}

// ListedTickets is Tickets, and also says which of them wait for the filter's Voter.
func (c *Client) ListedTickets(ctx context.Context, filter TicketFilter) iter.Seq2[ListedTicket, error] {
	if filter.Queue {
		return paged(func(int) ([]ListedTicket, bool, error) {
			page, err := c.ListTickets(ctx, filter, largestPage) // since each page of a queue passes over the rest
			filter.After = page.After
			return page.Items, page.After > 0, err
		})
	}
	return backwards(filter.Before, func(before uint64, limit int) (Page[ListedTicket], error) {
		filter.Before = before
		return c.ListTickets(ctx, filter, limit)
	})
}

// Log yields entries of the log, newest first.
func (c *Client) Log(ctx context.Context, filter LogFilter) iter.Seq2[LogEntry, error] {
	return backwards(filter.Before, func(before uint64, limit int) (Page[LogEntry], error) {
		filter.Before = before
		return c.ListRecords(ctx, filter, limit)
	})
}

// LogPages is Log for a caller that wants to hear how far a long search has come.
func (c *Client) LogPages(ctx context.Context, filter LogFilter) iter.Seq2[Page[LogEntry], error] {
	return backwards(filter.Before, func(before uint64, limit int) (Page[Page[LogEntry]], error) {
		filter.Before = before
		page, err := c.ListRecords(ctx, filter, limit)
		return Page[Page[LogEntry]]{Items: []Page[LogEntry]{page}, Before: page.Before}, err
	})
}

// Intents yields the intents stored before a log position, or all for zero: the
// newest batch first.
func (c *Client) Intents(ctx context.Context, before uint64) iter.Seq2[Intent, error] {
	return backwards(before, func(before uint64, limit int) (Page[Intent], error) { return c.ListIntents(ctx, before, limit) })
}
