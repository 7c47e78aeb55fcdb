package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
)

// A line is one comparison, as it is printed.
type line struct{ what, kgov, beside, result, must, aim string }

type report struct {
	lines []line
	// surveyed is a table of its own.
	surveyed string
}

func (r *report) add(l line) { r.lines = append(r.lines, l) }

func (r *report) skip(what, peer string, why error) {
	progress("skipping %s: %v", peer, why)
	r.add(line{what: what, beside: peer, result: "skipped: the peer is not available"})
}

func (r *report) print(w io.Writer) {
	if len(r.lines) > 0 {
		var rows [][]string
		for _, l := range r.lines {
			rows = append(rows, []string{l.what, l.kgov, l.beside, l.result, l.must, l.aim})
		}
		fmt.Fprintln(w, table([]string{"What", "kgov", "Beside", "Ratio", "Must", "Aim"}, rows))
	}
	fmt.Fprint(w, r.surveyed)
}

func table(header []string, rows [][]string) string {
	text := "| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header)) + "\n"
	for _, cells := range rows {
		text += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return text
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}

// faster compares two times.
func faster(what string, kgov time.Duration, peer string, theirs time.Duration) line {
	l := line{what: what, kgov: duration(kgov), beside: peer + ": " + duration(theirs), result: times(ratio(theirs, kgov)) + " faster"}
	if theirs < kgov {
		l.result = times(ratio(kgov, theirs)) + " slower"
	}
	return l
}

// fasterBy is faster, with how many times faster kgov must be and aims to be.
func fasterBy(must, aim float64, what string, kgov time.Duration, peer string, theirs time.Duration) line {
	l, speed := faster(what, kgov, peer, theirs), ratio(theirs, kgov)
	l.must, l.aim = verdict(fmt.Sprintf("%g×", must), speed >= must), verdict(fmt.Sprintf("%g×", aim), speed >= aim)
	return l
}

// share compares the time for each record with that of a bare verification.
func share(what string, kgov, verification time.Duration) line {
	return line{
		what: what, kgov: rate(kgov), beside: "Ed25519 verifications on all cores: " + rate(verification),
		result: figure(100*ratio(verification, kgov)) + "%",
	}
}

// shareOf is share, with the percentages that kgov must reach and aims for.
func shareOf(must, aim float64, what string, kgov, verification time.Duration) line {
	l, percent := share(what, kgov, verification), 100*ratio(verification, kgov)
	l.must, l.aim = verdict(fmt.Sprintf("%g%%", must), percent >= must), verdict(fmt.Sprintf("%g%%", aim), percent >= aim)
	return l
}

// noting adds to kgov's figure.
func (l line) noting(note string) line {
	l.kgov += "; " + note
	return l
}

// under adds a peak resident size, and its bound if it was measured.
func (l line) under(limit, peak megabytes) line {
	if peak > 0 {
		l.must = strings.TrimPrefix(l.must+"; "+verdict(fmt.Sprintf("under %g MB", float64(limit)), peak < limit), "; ")
	}
	return l.noting(peak.String())
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
func times(x float64) string           { return figure(x) + "×" }
func rate(each time.Duration) string   { return figure(ratio(time.Second, each)) + "/s" }

// figure has three significant digits, or all those before the point.
func figure(x float64) string {
	if x >= 99.95 || x == 0 {
		return count(int(math.Round(x)))
	}
	return fmt.Sprintf("%#.3g", x)
}

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return figure(ratio(d, time.Microsecond)) + " µs"
	case d < time.Second:
		return figure(ratio(d, time.Millisecond)) + " ms"
	}
	return figure(d.Seconds()) + " s"
}

// within compares kgov with a floor that it may exceed by a factor.
func within(most float64, what string, ours samples, floor string, theirs samples) line {
	growth := ratio(ours.median(), theirs.median())
	return line{
		what: what, kgov: duration(ours.median()), beside: floor + ": " + duration(theirs.median()),
		result: fmt.Sprintf("%s the time; %s by the fastest runs", times(growth), times(ratio(ours[0], theirs[0]))),
		must:   verdict(fmt.Sprintf("at most %g×", most), growth <= most),
	}
}
