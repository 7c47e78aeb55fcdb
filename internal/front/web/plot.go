package web

import (
	"fmt"
	"strconv"

	"github.com/zqk-governance/kgov/internal/front/figures"
)

// A plot is a bar for each hour or day. It is drawn in percentages, so that it fills any
// width and its text keeps its size.
type plot struct {
	measure
	Total int
	// Top is the count of a bar that reaches the top, and Says what a screen reader is told.
	Top  int
	Says string
	// Link leads to all of its records.
	Link string
	Bars []bar
	// First and Last name the two ends.
	First, Last string
}

type bar struct {
	Label, Link         string
	Count               int
	X, Y, Width, Height percent
}

type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// leastHeight keeps one denial in sight beside a day of thousands.
const leastHeight = 4

func (t timeline) plot(series figures.Series, m measure, top int) plot {
	last := len(series.Steps) - 1
	p := plot{measure: m, Total: m.of(series.Decisions), Top: top, Link: t.records(series.Account, m, 0, last), First: t.label(0), Last: t.label(last)}
	slot := percent(100) / percent(len(series.Steps))
	for step, decisions := range series.Steps {
		b := bar{Label: t.label(step), Count: m.of(decisions), X: slot * (percent(step) + 0.1), Width: slot * 0.8}
		if b.Count > 0 {
			b.Link, b.Height = t.records(series.Account, m, step, step), max(leastHeight, percent(100*b.Count)/percent(top))
		}
		b.Y = 100 - b.Height
		p.Bars = append(p.Bars, b)
	}
	p.Says = p.describe(t.Step)
	return p
}

func (p plot) describe(step string) string {
	if p.Total == 0 {
		return fmt.Sprintf("None %s from %s to %s", p.Name, p.First, p.Last)
	}
	var most bar
	busy := 0
	for _, b := range p.Bars {
		busy += min(b.Count, 1)
		if b.Count >= most.Count {
			most = b
		}
	}
	return fmt.Sprintf("%d %s, in %d of the %d %ss from %s to %s; the most was %d, on %s", p.Total, p.Name, busy, len(p.Bars), step, p.First, p.Last, most.Count, most.Label)
}

// peak returns the highest count of one step, and at least 1.
func peak(m measure, all ...figures.Series) int {
	highest := 1
	for _, series := range all {
		for _, decisions := range series.Steps {
			highest = max(highest, m.of(decisions))
		}
	}
	return highest
}

// roundUp returns a round number to top an axis with. It is even, so half of it is whole.
func roundUp(n int) int {
	for unit := 1; ; unit *= 10 {
		for _, round := range []int{2, 4, 6, 8, 10} {
			if round*unit >= n {
				return round * unit
			}
		}
	}
}

// Half is the count at the middle line.
func (p plot) Half() int { return p.Top / 2 }

// grouped writes a count with commas between its thousands.
func grouped[N int | uint64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
