package terminal

import (
	"bufio"
	"fmt"
	"iter"
	"os"
	"strconv"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
)

// A Printer writes lines for people. Every line is escaped here, whatever its
// source. Write errors stick, and the last Flush reports them.
type Printer struct {
	*bufio.Writer
	IsTerminal bool
	colour     bool
	// columns and rows are the terminal's size, or zero.
	columns, rows int
	file          *os.File
	// ahead is set on standard error, which is not held back, to the printer
	// whose lines must come out first.
	ahead *Printer
}

func newPrinter(file *os.File) *Printer {
	terminal := term.IsTerminal(int(file.Fd()))
	p := &Printer{Writer: bufio.NewWriter(file), IsTerminal: terminal, file: file}
	if terminal {
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.columns, p.rows, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

var colours = map[present.Tone]string{present.Strong: "1", present.Warning: "33", present.Added: "32", present.Removed: "31"}

func (p *Printer) paint(tone present.Tone, s string) string {
	return p.tint(tone, escape(tone, s))
}

func escape(tone present.Tone, s string) string {
	if tone == present.Prose || tone == present.Quoted {
		return text.Prose(s)
	}
	return text.Escape(s)
}

// tint is paint for what is escaped already.
func (p *Printer) tint(tone present.Tone, s string) string {
	if !p.colour || colours[tone] == "" {
		return s
	}
	return "\x1b[" + colours[tone] + "m" + s + "\x1b[0m"
}

// Raw writes what is safe already.
func (p *Printer) Raw(s string) {
	if p.ahead != nil {
		_ = p.ahead.Flush()
		defer func() { _ = p.Flush() }()
	}
	_, _ = p.WriteString(s)
}

// Say prints a line in a tone.
func (p *Printer) Say(tone present.Tone, line string) { p.Raw(p.paint(tone, line) + "\n") }

// SayProse is Say for a sentence that may quote a person's words.
func (p *Printer) SayProse(tone present.Tone, line string) {
	p.Raw(p.tint(tone, text.Prose(line)) + "\n")
}

// Sayf prints a plain line.
func (p *Printer) Sayf(format string, args ...any) {
	p.Say(present.Plain, fmt.Sprintf(format, args...))
}

// Fields prints labels in one column, and their lines in another. A file's rows
// follow at full width, behind their gutter.
func (p *Printer) Fields(fields present.Fields) {
	for row := range p.layOut(fields) {
		p.Raw(row)
	}
}

// layOut yields the rows of the screen, each with its newline.
func (p *Printer) layOut(fields present.Fields) iter.Seq[string] {
	labelWidth := 0
	for _, field := range fields {
		labelWidth = max(labelWidth, len(field.Label))
	}
	return func(yield func(string) bool) {
		for _, field := range fields {
			label := field.Label
			for _, line := range field.Lines {
				mark := ""
				if line.Tone == present.Quoted {
					mark = "  > "
				}
				for _, part := range wrap(escape(line.Tone, line.Text), p.columns-labelWidth-2-len(mark)) {
					if !yield(fmt.Sprintf("%-*s  %s%s\n", labelWidth, label, mark, p.tint(line.Tone, part))) {
						return
					}
					label = ""
				}
			}
			for _, row := range field.Rows {
				if !p.layOutRow(row, yield) {
					return
				}
			}
		}
	}
}

// layOutRow gives each part of a wrapped line a gutter, and only the first a number.
func (p *Printer) layOutRow(row present.Row, yield func(string) bool) bool {
	const gutter = len("1234567 |+")
	number := ""
	if row.Number > 0 {
		number = strconv.Itoa(row.Number)
	}
	for _, part := range wrap(text.Escape(row.Text), p.columns-gutter) {
		if !yield(fmt.Sprintf("%7s %s%s\n", number, row.Bar, p.paint(row.Tone, row.Sign+part))) {
			return false
		}
		number = ""
	}
	return true
}

// wrap breaks a line before the terminal would. Left to the terminal, padded
// text could start a row of its own and pass for a label.
func wrap(line string, room int) (parts []string) {
	const least = 10
	used, start := 0, 0
	for i, r := range line {
		cells := mostCells(r)
		if room >= least && used+cells > room {
			parts = append(parts, line[start:i])
			start, used = i, 0
		}
		used += cells
	}
	return append(parts, line[start:])
}

// mostCells is the most room that a terminal may give a character. Counting too
// many only breaks a line early, so a doubtful character counts as two: one that
// Unicode calls ambiguous, and a symbol, which may be drawn as an emoji.
func mostCells(r rune) int {
	switch width.LookupRune(r).Kind() {
	case width.EastAsianNarrow, width.EastAsianHalfwidth:
		return 1
	case width.Neutral:
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) {
			return 1
		}
	}
	return 2
}
