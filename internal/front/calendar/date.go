package calendar

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/zqk-governance/kgov/internal/fault"
)

const dateHint = "write 2030-01-31, or 2030-01-31T09:00:00Z with its time zone"

// ParseTime reads a date, taken as midnight UTC, or a time with its zone. It takes any
// usual spelling that has one meaning.
func ParseTime(s string) (time.Time, error) {
	date, clock := splitClock(strings.TrimSpace(s))
	days := readings(date)
	switch {
	case len(days) == 0:
		return time.Time{}, fault.WithHint(fmt.Errorf("%q is not a date", s), dateHint)
	case len(days) > 1:
		return time.Time{}, fault.WithHint(fmt.Errorf("%q is not a date with one meaning: it may be %s or %s", s, days[0].Format("2 January"), days[1].Format("2 January")),
			"write "+days[0].Format(time.DateOnly)+" or "+days[1].Format(time.DateOnly))
	case isDate(s):
		return days[0], nil
	}
	clock = strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(strings.ToUpper(clock))
	for _, layout := range []string{"15:04:05Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04Z07:00", "15:04Z0700"} {
		if t, err := time.Parse(time.DateOnly+" "+layout, days[0].Format(time.DateOnly)+" "+clock); err == nil {
			return t.UTC().Truncate(time.Second), nil
		}
	}
	return time.Time{}, fault.WithHint(fmt.Errorf("%q is not a date, or a time with its zone", s), dateHint)
}

// isDate reports whether what ParseTime accepts names a day, and no time in it.
func isDate(s string) bool {
	_, clock := splitClock(strings.TrimSpace(s))
	return strings.Trim(clock, "0:.") == "" // spreadsheets add a midnight to every date
}

var (
	clockPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.+?)[Tt ](\d\d?:\d\d.*)$`) })
	ordinalPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\d)(st|nd|rd|th)\b`) })
)

func splitClock(s string) (date, clock string) {
	if parts := clockPattern().FindStringSubmatch(s); parts != nil {
		return parts[1], parts[2]
	}
	return s, ""
}

// readings returns each day that a date could mean. Its year has four digits.
func readings(date string) (days []time.Time) {
	parts := strings.FieldsFunc(ordinalPattern().ReplaceAllString(date, "$1"), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("-/.,", r)
	})
	for _, layout := range []string{"2006 1 2", "20060102", "2 1 2006", "1 2 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2"} {
		day, err := time.Parse(layout, strings.Join(parts, " "))
		if err == nil && !slices.ContainsFunc(days, day.Equal) {
			days = append(days, day)
		}
	}
	return days
}
