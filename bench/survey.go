package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A variant is the survey's small workspace, or that grown in one direction.
type variant struct {
	name string
	shape
	entries, pinned, arguments int
}

// variants has the small one first.
func (s scale) variants() []variant {
	small := variant{name: "small", shape: s.small.shape(), entries: 3, pinned: 3, arguments: 3}
	small.tickets = 10
	grown := func(name string, grow func(*variant)) variant {
		v := small
		v.name = name
		grow(&v)
		return v
	}
	return []variant{
		small,
		grown(s.large.String(), func(v *variant) { v.workload = s.large }),
		grown(count(s.roles)+" roles each", func(v *variant) { v.roles = s.roles }),
		grown(count(s.unscoped)+" policies by words", func(v *variant) { v.unscoped = s.unscoped }),
		grown(count(s.unscoped)+" unindexed policies", func(v *variant) { v.unindexed = s.unscoped }),
		grown(count(s.tickets)+" tickets", func(v *variant) { v.tickets = s.tickets }),
		grown(count(s.entries)+" entries", func(v *variant) { v.entries = s.entries }),
		grown(count(s.pinned)+" pinned files", func(v *variant) { v.pinned = s.pinned }),
		grown(count(s.arguments)+" arguments", func(v *variant) { v.arguments = s.arguments }),
	}
}

// A probe is one command or call, which the survey times on every variant.
type probe struct {
	name string
	// rounds is the most that it is repeated.
	rounds int
	run    func(*fixture) (time.Duration, error)
}

// A finding is a probe's median on each variant.
type finding struct {
	name    string
	medians []time.Duration
}

func (f finding) worst() time.Duration { return slices.Max(f.medians[1:]) }
func (f finding) growth() float64      { return ratio(f.worst(), f.medians[0]) }

func (b *bench) survey() (failures error) {
	var fixtures []*fixture
	for _, v := range b.variants() {
		f, err := b.newFixture(v)
		if err != nil {
			return err
		}
		fixtures = append(fixtures, f)
	}
	var findings []finding
	for _, p := range slices.Concat(commandProbes(), libraryProbes()) {
		if !b.probes.MatchString(p.name) {
			continue
		}
		found, err := b.probe(p, fixtures)
		switch {
		case b.ctx.Err() != nil:
			return b.ctx.Err()
		case err != nil && p.name == "kgov "+sandboxLine:
			b.skip("`"+p.name+"`", "the sandbox", err)
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("%s on %w", p.name, err))
		default:
			findings = append(findings, found)
		}
	}
	b.surveyed = surveyTable(b.variants(), findings)
	missing, err := b.unsurveyed(nil)
	if len(missing) > 0 {
		b.surveyed += "Commands not surveyed: " + strings.Join(missing, ", ") + ".\n\n"
	}
	return errors.Join(failures, err)
}

func (b *bench) probe(p probe, fixtures []*fixture) (finding, error) {
	var sides []side
	for _, f := range fixtures {
		sides = append(sides, side{f.name, func(int) (time.Duration, error) { return p.run(f) }})
	}
	results, err := b.raceWithin(b.patience, p.rounds, sides...)
	for _, f := range fixtures {
		err = errors.Join(err, f.tidy())
	}
	found := finding{name: p.name}
	for _, result := range results {
		found.medians = append(found.medians, result.median())
	}
	return found, err
}

// surveyTable puts the worst first. A variant's column is blank unless it at
// least doubles the time, so that what grows stands out.
func surveyTable(variants []variant, findings []finding) string {
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(b.growth(), a.growth()) })
	header := []string{"Command or call", "Small", "Worst large", "Ratio"}
	for _, v := range variants[1:] {
		header = append(header, v.name)
	}
	var rows [][]string
	for _, f := range findings {
		cells := []string{"`" + f.name + "`", duration(f.medians[0]), duration(f.worst()), times(f.growth())}
		for _, median := range f.medians[1:] {
			var cell string
			if median >= 2*f.medians[0] {
				cell = duration(median)
			}
			cells = append(cells, cell)
		}
		rows = append(rows, cells)
	}
	return table(header, rows) + "\nA blank is less than twice the time on the small store.\n\n"
}
