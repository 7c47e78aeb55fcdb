package figures

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// shownAccounts is how many accounts get a series of their own.
const shownAccounts = 24

// Activity is what was allowed, asked and denied. It counts every record of the period.
type Activity struct {
	All Series `json:"all"`
	// Accounts are the busiest. Others is the sum of the rest, and OtherAccounts their number.
	Accounts      []Series `json:"accounts"`
	Others        Series   `json:"others,omitzero"`
	OtherAccounts int      `json:"other_accounts,omitzero"`
}

// A Series is some decisions in all, and for each of an overview's Starts.
type Series struct {
	Account statement.AccountID `json:"account,omitempty"`
	kernel.Decisions
	Steps []kernel.Decisions `json:"steps"`
}

// sparse has only the steps in which something was decided, since there may be very many accounts.
type sparse struct {
	total int
	steps map[int]kernel.Decisions
}

func (s *Series) add(steps int, from *sparse) {
	if s.Steps == nil {
		s.Steps = make([]kernel.Decisions, steps)
	}
	for step, decisions := range from.steps {
		s.Decisions, s.Steps[step] = s.Plus(decisions), s.Steps[step].Plus(decisions)
	}
}

func readActivity(ctx context.Context, k *kernel.Client, o Overview, progress func(uint64)) (a Activity, err error) {
	byAccount, err := countByAccount(ctx, k, o, progress)
	busiest := slices.SortedFunc(maps.Keys(byAccount), func(x, y statement.AccountID) int {
		return cmp.Or(cmp.Compare(byAccount[y].total, byAccount[x].total), cmp.Compare(x, y))
	})
	a.All.Steps = make([]kernel.Decisions, len(o.Starts))
	for rank, account := range busiest {
		a.All.add(len(o.Starts), byAccount[account])
		if rank >= shownAccounts {
			a.Others.add(len(o.Starts), byAccount[account])
			a.OtherAccounts++
			continue
		}
		a.Accounts = append(a.Accounts, Series{Account: account})
		a.Accounts[rank].add(len(o.Starts), byAccount[account])
	}
	return a, err
}

func countByAccount(ctx context.Context, k *kernel.Client, o Overview, progress func(uint64)) (map[statement.AccountID]*sparse, error) {
	byAccount := map[statement.AccountID]*sparse{}
	for recent := (kernel.Recent{Since: o.Starts[0]}); ; {
		page, err := k.CountDecisions(ctx, recent)
		for _, count := range page.Items {
			later, _ := slices.BinarySearchFunc(o.Starts, count.From.Add(time.Nanosecond), time.Time.Compare)
			if later == 0 || !count.From.Before(o.Until) { // a clock that was reset leaves records in the future
				continue
			}
			own := byAccount[count.Account]
			if own == nil {
				own = &sparse{steps: map[int]kernel.Decisions{}}
				byAccount[count.Account] = own
			}
			own.total, own.steps[later-1] = own.total+count.Total(), own.steps[later-1].Plus(count.Decisions)
		}
		if err != nil || page.Before == 0 {
			return byAccount, err
		}
		recent.Before = page.Before
		if progress != nil {
			progress(page.Before)
		}
	}
}
