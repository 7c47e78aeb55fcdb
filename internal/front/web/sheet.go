package web

import (
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/front/web/colour"
)

// Beyond these there is more than a browser shows well. Each ordinary field has an
// allowance of its own, and those that depend on files share one.
var (
	fieldAllowance = allowance{lines: 2000, bytes: 1 << 20}
	filesAllowance = allowance{lines: 50_000, bytes: 8 << 20}
)

// A part that is more than twice as long as these is folded away after them.
const (
	openLines = 12
	openRows  = 60
)

// A sheet is as much of some fields as fits on a page. A line is shown whole or
// not at all.
type sheet struct {
	Fields []sheetField
	// Omitted counts the lines left out, which Command shows at a terminal.
	Omitted int
	Command string
}

type sheetField struct {
	present.Field
	// Folded follows the field's own lines.
	Folded  []present.Line
	Omitted int

	painter *colour.Painter
}

// A fileText is a field's rows: those that are open, and those that are folded away.
type fileText struct{ Open, Folded []codeRow }

// Text colours the rows, which is left until a page is drawn.
func (f sheetField) Text() (t fileText) {
	t.Open = paint(f.painter, f.Language, f.Rows)
	if f.Label != "Diff" { // where the one line that changes may be the last
		t.Open, t.Folded = fold(t.Open, openRows)
	}
	return t
}

type allowance struct{ lines, bytes int }

// take returns the first items, as many as are still allowed.
func take[T any](left *allowance, items []T, size func(T) int) []T {
	for i, item := range items {
		left.lines--
		left.bytes -= size(item)
		if left.lines < 0 || left.bytes < 0 {
			return items[:i]
		}
	}
	return items
}

func fold[T any](items []T, open int) (shown, folded []T) {
	if len(items) <= 2*open {
		return items, nil
	}
	return items[:open], items[open:]
}

func newSheet(fields present.Fields, command string) sheet {
	s := newRoom().fit(fields)
	s.Command = command
	return s
}

// A room is what one page has left, for however many sheets.
type room struct {
	forFiles allowance
	painter  colour.Painter
}

func newRoom() *room { return &room{forFiles: filesAllowance} }

func (r *room) fit(fields present.Fields) (s sheet) {
	for _, field := range fields {
		own := fieldAllowance
		left := &own
		if field.Bulky {
			left = &r.forFiles
		}
		kept := sheetField{Field: field, painter: &r.painter}
		kept.Lines = take(left, field.Lines, func(line present.Line) int { return len(line.Text) })
		kept.Rows = take(left, field.Rows, func(row present.Row) int { return len(row.Text) })
		kept.Omitted = len(field.Lines) - len(kept.Lines) + len(field.Rows) - len(kept.Rows)
		s.Omitted += kept.Omitted
		if field.Bulky && len(kept.Lines) == 0 {
			continue
		}
		switch {
		case field.Label == "Left out": // it is the same on every ticket
			kept.Lines, kept.Folded = nil, kept.Lines
		case field.Bulky || field.Label == "Pinned" && !field.Warns():
			kept.Lines, kept.Folded = fold(kept.Lines, openLines)
		}
		s.Fields = append(s.Fields, kept)
	}
	return s
}
