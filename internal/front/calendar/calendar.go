// Package calendar reads the times that people write, and knows where days begin.
package calendar

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// ErrBackwards is the cause of a period that cannot be.
var ErrBackwards = errors.New("the period ends before it begins")

// A Calendar reads times past, each a date, a time with its zone, or an age such as 24h or 7d.
type Calendar struct {
	Now time.Time
	// Zone is where a date's day begins and ends.
	Zone *time.Location
}

// New returns the calendar of a zone such as Europe/Berlin, or of UTC for "".
func New(now time.Time, zone string) (Calendar, error) {
	location, err := time.LoadLocation(zone)
	if err != nil {
		return Calendar{now, time.UTC}, fault.New(kernel.ErrMalformed, "give a name such as Europe/Berlin, or UTC", "this system knows no time zone %q", zone)
	}
	return Calendar{now, location}, nil
}

// Period returns the first instant of since and the last of until. Either may be empty.
func (c Calendar) Period(since, until string) (first, last time.Time, err error) {
	first, _, err = c.Span(since)
	if err != nil {
		return first, last, err
	}
	_, last, err = c.Span(until)
	if err == nil && until != "" && last.Before(first) {
		err = fault.As(kernel.ErrMalformed, "swap the two", ErrBackwards)
	}
	return first, last, err
}

// Span returns the first and last instant of the day or the second that s names, or zeros
// if s is empty.
func (c Calendar) Span(s string) (first, last time.Time, err error) {
	if s == "" {
		return first, last, nil
	}
	if days, rest, ok := parseLength(s); ok && (rest > 0 || strings.HasSuffix(s, "d")) {
		moment := c.Now.AddDate(0, 0, -days).Add(-rest)
		return moment, moment, nil
	}
	first, err = ParseTime(s)
	if err != nil {
		return first, last, fault.As(kernel.ErrMalformed, "or give an age, such as 90m, 24h or 7d", err)
	}
	next := first.Add(time.Second)
	if isDate(s) {
		first, next = c.StartOfDay(first, 0), c.StartOfDay(first, 1)
	}
	// West of UTC, the last day of 9999 ends in a year that JSON cannot write.
	if end := time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC); next.After(end) {
		next = end
	}
	return first, next.Add(-time.Nanosecond), nil
}

// ParseEnd reads a time to come: a date, a time, or how long from now.
func ParseEnd(now time.Time, s string) (time.Time, error) {
	now = now.UTC().Truncate(time.Second)
	end, err := ParseTime(s)
	if days, rest, ok := parseLength(s); ok {
		end, err = now.AddDate(0, 0, days).Add(rest.Round(time.Second)), nil
	}
	if err == nil && !end.After(now) {
		err = fmt.Errorf("%q is not in the future", s)
	}
	return end, fault.WithHint(err, "give a time to come, or a length such as 90m, 24h or 7d")
}

// parseLength reads whole days, such as 7d, or a duration such as 90m.
func parseLength(s string) (days int, rest time.Duration, ok bool) {
	if digits, inDays := strings.CutSuffix(s, "d"); inDays {
		n, err := strconv.ParseUint(digits, 10, 16)
		return int(n), 0, err == nil
	}
	rest, err := time.ParseDuration(s)
	return 0, rest, err == nil
}

// StartOfDay returns the first instant in the calendar's zone of the day that comes some
// days after a time's date.
func (c Calendar) StartOfDay(date time.Time, days int) time.Time {
	midnight := time.Date(date.Year(), date.Month(), date.Day()+days, 0, 0, 0, 0, time.UTC)
	// Where the clocks change at midnight, a day has two or none, and time.Date may pick
	// wrongly. So walk up to the day, from before it begins anywhere.
	start := midnight.Add(-15 * time.Hour)
	for c.wallClock(start).Before(midnight) {
		start = start.Add(kernel.CountStep)
	}
	return start
}

func (c Calendar) wallClock(t time.Time) time.Time {
	_, offset := t.In(c.Zone).Zone()
	return t.Add(time.Duration(offset) * time.Second)
}

// Time shows a moment with its zone: in UTC as the log has it, and otherwise as 15:04:05 CET.
func (c Calendar) Time(t time.Time) string {
	if c.Zone == time.UTC {
		return t.UTC().Format("2006-01-02 15:04:05Z")
	}
	return t.In(c.Zone).Format("2006-01-02 15:04:05 MST")
}
