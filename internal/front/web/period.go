package web

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a server need not have the zones of those who use it

	"github.com/zqk-governance/kgov/internal/front/calendar"
)

// zoneCookie is set by the pages' script, to the browser's own time zone.
const zoneCookie = "kgov-zone"

// A period is the part of a filter form that says when, and by whose clock.
type period struct {
	calendar.Calendar
	Since, Until dateField
	// Zones are those on offer. The script adds all the others.
	Zones []string

	first, last time.Time
}

// A dateField is what was typed, which an address may give as more than a date.
type dateField string

// Type is that of an input which can show it.
func (d dateField) Type() string {
	if _, err := time.Parse(time.DateOnly, string(d)); err != nil && d != "" {
		return "text"
	}
	return "date"
}

// period reads the query's since, until and zone. The browser's zone is only the default
// of a page with no dates, so an address with dates means the same to all who open it.
// Even with an error, the result can fill in the form.
func (s *Server) period(v visit) (p period, err error) {
	since, until := strings.TrimSpace(v.FormValue("since")), strings.TrimSpace(v.FormValue("until"))
	own, name := v.browserZone(), v.FormValue("zone")
	if name == "" && since+until == "" {
		name = own
	}
	if name == time.Local.String() { // which is the server's
		name = ""
	}
	p.Calendar, err = calendar.New(s.kernel.Now(), name)
	p.Since, p.Until = dateField(since), dateField(until)
	p.Zones = slices.Compact(slices.Sorted(slices.Values([]string{"UTC", own, p.Zone.String()})))
	if err == nil {
		p.first, p.last, err = p.Period(since, until)
	}
	return p, err
}

func (v visit) browserZone() string {
	cookie, err := v.Cookie(zoneCookie)
	if err != nil {
		return "UTC"
	}
	zone, err := time.LoadLocation(cookie.Value)
	if err != nil || zone == time.Local {
		return "UTC"
	}
	return zone.String()
}
