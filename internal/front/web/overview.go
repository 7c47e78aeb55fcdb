package web

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/figures"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A measure is one of the three things that are counted.
type measure struct {
	Name    string
	Verdict statement.Verdict
	of      func(kernel.Decisions) int
}

func measures() []measure {
	return []measure{
		{"allowed", statement.Allow, func(d kernel.Decisions) int { return d.Allowed }},
		{"asked", statement.NeedsApproval, func(d kernel.Decisions) int { return d.Asked }},
		{"denied", statement.Deny, func(d kernel.Decisions) int { return d.Denied }},
	}
}

type overviewHead struct {
	Days   int
	Chips  []chip
	Period period
}

type overviewView struct {
	figures.Overview
	// Totals has a plot for each measure. So has each of Rows, on one scale for each measure.
	Totals []plot
	Rows   []plotRow
	// Table has the totals' figures, for each hour or day.
	Table     []tableRow
	Histogram []histogramRow
	SoonDays  int
}

type plotRow struct {
	// Account is empty for the sum of those that are not shown.
	Account statement.AccountID
	Plots   []plot
}

type tableRow struct {
	Label string
	Cells []bar
}

type histogramRow struct {
	figures.Bin
	// Share is of the largest bin, in percent.
	Share int
}

func (s *Server) overview(v visit) error {
	days, err := strconv.Atoi(cmp.Or(v.typed("days"), "7"))
	if err != nil || days < 1 || days > figures.MostDays {
		return malformed("give from 1 to "+strconv.Itoa(figures.MostDays), "an overview cannot be of %q days", v.typed("days"))
	}
	head := overviewHead{Days: days}
	head.Period, err = s.period(v)
	if err != nil {
		return err
	}
	head.Chips = []chip{{"24 hours", v.refiltered("days", "1"), days == 1}}
	for _, n := range []int{7, 30, 90} {
		head.Chips = append(head.Chips, chip{text.Count(n, "day"), v.refiltered("days", strconv.Itoa(n)), days == n})
	}
	page := s.begin(v, frame{Title: "Overview", Section: "overview"}, view{"overview", head})
	o, err := figures.Read(v.Context(), s.kernel, figures.Options{Days: days, Calendar: head.Period.Calendar, Progress: func(position uint64) {
		if page.quiet() {
			page.send(view{"counting", position})
		}
	}})
	if err != nil {
		return page.end(err)
	}
	return page.end(nil, view{"figures", newOverviewView(o, head.Period.Calendar)})
}

func newOverviewView(o figures.Overview, c calendar.Calendar) overviewView {
	drawn, t := overviewView{Overview: o, SoonDays: figures.SoonDays}, timeline{o, c}
	rows := o.Accounts
	if o.OtherAccounts > 0 {
		rows = append(rows, o.Others)
	}
	drawn.Rows, drawn.Table = make([]plotRow, len(rows)), make([]tableRow, len(o.Starts))
	for _, m := range measures() {
		total := t.plot(o.All, m, roundUp(peak(m, o.All)))
		drawn.Totals = append(drawn.Totals, total)
		for i, bar := range total.Bars {
			drawn.Table[i] = tableRow{bar.Label, append(drawn.Table[i].Cells, bar)}
		}
		top := peak(m, rows...)
		for i, series := range rows {
			drawn.Rows[i] = plotRow{series.Account, append(drawn.Rows[i].Plots, t.plot(series, m, top))}
		}
	}
	largest := 1
	for _, bin := range o.Bins {
		largest = max(largest, bin.Count)
	}
	for _, bin := range o.Bins {
		drawn.Histogram = append(drawn.Histogram, histogramRow{bin, (100*bin.Count + largest - 1) / largest})
	}
	return drawn
}

// A timeline names an overview's hours or days, and links to their records.
type timeline struct {
	figures.Overview
	calendar calendar.Calendar
}

func (t timeline) label(step int) string {
	if t.Step == "hour" {
		return t.Starts[step].In(t.calendar.Zone).Format("Mon 15:04")
	}
	return t.Starts[step].In(t.calendar.Zone).Format("2 Jan")
}

// records links to those that were counted in the steps from first to last.
func (t timeline) records(account statement.AccountID, m measure, first, last int) string {
	layout, end := time.DateOnly, t.Starts[last]
	if t.Step == "hour" {
		layout, end = time.RFC3339, end.Add(time.Hour-time.Second)
	}
	return "log" + address(url.Values{
		"account": {string(account)}, "decision": {string(m.Verdict)}, "zone": {t.Zone},
		"since": {t.Starts[first].In(t.calendar.Zone).Format(layout)}, "until": {end.In(t.calendar.Zone).Format(layout)},
	})
}
