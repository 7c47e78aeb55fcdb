// Package figures works out an overview of recent work, for the browser and the terminal.
package figures

import (
	"context"
	"fmt"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

const (
	// MostDays bounds an overview's period.
	MostDays = 366
	// SoonDays is how far ahead a key or a role counts as about to expire.
	SoonDays = 30
	// shownExpiries bounds the list of those.
	shownExpiries = 20
)

// Options say what to count.
type Options struct {
	// Days are whole days of the calendar, ending with today. One is the last 24 hours.
	Days     int
	Calendar calendar.Calendar
	// Progress is told the log position that a long count has gone back to. It may be nil.
	Progress func(position uint64)
}

// An Overview has the figures of one period.
type Overview struct {
	Zone string `json:"zone"`
	// Step is "hour" or "day". Starts has the first instant of each, and Until ends the last.
	Step   string      `json:"step"`
	Starts []time.Time `json:"starts"`
	Until  time.Time   `json:"until"`

	Activity
	Asking

	Expiring     []kernel.Expiry `json:"expiring"`
	MoreExpiring bool            `json:"more_expiring,omitzero"`
}

// Read works an overview out.
func Read(ctx context.Context, k *kernel.Client, options Options) (o Overview, err error) {
	if options.Days < 1 || options.Days > MostDays {
		return o, fault.New(kernel.ErrMalformed, fmt.Sprintf("give from 1 to %d", MostDays), "an overview cannot be of %d days", options.Days)
	}
	store, err := k.Overview(ctx)
	if err != nil {
		return o, err
	}
	c := options.Calendar
	if store.AheadAt.After(c.Now) { // the latest records have that time
		c.Now = store.AheadAt
	}
	o.Zone = c.Zone.String()
	o.divide(c, options.Days)
	o.Activity, err = readActivity(ctx, k, o, options.Progress)
	if err != nil {
		return o, err
	}
	o.Asking, err = readAsking(ctx, k, o.Starts[0])
	if err != nil {
		return o, err
	}
	expiring, err := k.ListExpiries(ctx, c.Now.AddDate(0, 0, SoonDays), shownExpiries+1)
	o.Expiring, o.MoreExpiring = expiring[:min(len(expiring), shownExpiries)], len(expiring) > shownExpiries
	return o, err
}

func (o *Overview) divide(c calendar.Calendar, days int) {
	now := c.Now.In(c.Zone)
	if days > 1 {
		o.Step, o.Until = "day", c.StartOfDay(now, 1)
		for back := days - 1; back >= 0; back-- {
			o.Starts = append(o.Starts, c.StartOfDay(now, -back))
		}
		return
	}
	// Truncate would give the hours of UTC, which are not those of every zone.
	hour := c.Now.Truncate(time.Minute).Add(-time.Duration(now.Minute()) * time.Minute)
	o.Step, o.Until = "hour", hour.Add(time.Hour)
	for back := 23; back >= 0; back-- {
		o.Starts = append(o.Starts, hour.Add(-time.Duration(back)*time.Hour))
	}
}
