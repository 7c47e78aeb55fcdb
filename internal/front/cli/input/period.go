package input

import (
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A Calendar reads times past, each a date, a time with its zone, or an age such as 24h or 7d.
type Calendar struct {
	Now time.Time
	// Zone names the time zone in which a date's day begins and ends; UTC if it is empty.
	Zone string
}

// Period reads --since and --until. Either may be empty.
func (c Calendar) Period(since, until string) (period kernel.Period, err error) {
	period.Since, _, err = c.span(since)
	if err != nil {
		return period, err
	}
	period.Until, err = c.End(until)
	if err == nil && until != "" && period.Until.Before(period.Since) {
		err = exit.Usagef("--until, %s, is before --since, %s", present.Time(period.Until), present.Time(period.Since))
	}
	return period, err
}

// End returns the last instant of the day or the second that s names, or zero if s is empty.
func (c Calendar) End(s string) (time.Time, error) {
	_, last, err := c.span(s)
	return last, err
}

func (c Calendar) span(s string) (first, last time.Time, err error) {
	zone, err := time.LoadLocation(c.Zone)
	if err != nil {
		return first, last, exit.Usagef("--zone takes a name such as Europe/Berlin, or Local, and this system does not know %q", c.Zone)
	}
	if s == "" {
		return first, last, nil
	}
	if moment, isAge := ago(c.Now, s); isAge {
		return moment, moment, nil
	}
	first, err = govfile.ParseTime(s)
	if err != nil {
		return first, last, fault.WithHint(err, "or give an age, such as 90m, 24h or 7d")
	}
	next := first.Add(time.Second)
	if govfile.IsDate(s) {
		first, next = startOfDay(first, zone), startOfDay(first.AddDate(0, 0, 1), zone)
	}
	return first, next.Add(-time.Nanosecond), nil
}

// startOfDay returns the first instant in a zone that has a UTC midnight's date.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() { // the clocks went forward at midnight
		_, start = start.ZoneBounds()
	}
	return start.UTC()
}
