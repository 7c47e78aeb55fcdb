package terminal

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
)

// A Table aligns rows in columns. It prints them some at a time, so that a long
// list streams.
type Table struct {
	out    *Printer
	rows   [][]string
	widths []int
	headed bool
	// prose is the column that holds people's words, or -1.
	prose int
}

const rowsPerFlush = 500

// Table starts a table, which must be flushed.
func (p *Printer) Table(headings ...string) *Table { return p.TableWithProse("", headings...) }

// TableWithProse is Table for one in which the column under a heading holds people's words.
func (p *Printer) TableWithProse(prose string, headings ...string) *Table {
	t := &Table{out: p, widths: make([]int, len(headings)), prose: slices.Index(headings, prose)}
	t.Add(headings...)
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		cells[i] = text.Escape(cell)
		if i == t.prose {
			cells[i] = text.Prose(cell)
		}
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cells[i]))
	}
	t.rows = append(t.rows, cells)
	if len(t.rows) == rowsPerFlush {
		t.Flush()
	}
}

// Flush prints the rows that have been added so far.
func (t *Table) Flush() {
	for _, cells := range t.rows {
		var line strings.Builder
		for i, cell := range cells {
			line.WriteString(cell)
			if i < len(cells)-1 {
				line.WriteString(strings.Repeat(" ", t.widths[i]+2-utf8.RuneCountInString(cell)))
			}
		}
		tone := present.Plain
		if !t.headed {
			tone = present.Strong
			t.headed = true
		}
		t.out.Raw(t.out.tint(tone, strings.TrimRight(line.String(), " ")) + "\n")
	}
	t.rows = t.rows[:0]
}
