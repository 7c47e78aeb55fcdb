package report

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/text"
)

// maxCellRunes fit Excel's cell of 32,767 UTF-16 units. A longer one spills into the next row.
const maxCellRunes = 16_000

// WriteCSV writes RFC 4180 in UTF-8, with the byte-order mark without which Excel guesses another encoding.
func (d Document[T]) WriteCSV(w io.Writer) error {
	out := bufio.NewWriter(w)
	cells := make([]string, len(d.spreadsheet))
	for i, column := range d.spreadsheet {
		cells[i] = column.Heading
	}
	_, _ = out.WriteString("\ufeff" + strings.Join(cells, ",") + "\r\n") // an error comes again from the next write
	for item, err := range d.Items {
		if err != nil {
			return err
		}
		for i, column := range d.spreadsheet {
			cells[i] = column.Cell(item)
			if !column.own {
				cells[i] = quoted(asText(cells[i]))
			}
		}
		if _, err := out.WriteString(strings.Join(cells, ",") + "\r\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

// quoted differs from encoding/csv in that it quotes a semicolon. A spreadsheet that splits at
// those too would let a reason push words of its own into the approvers' column.
func quoted(line string) string {
	if !strings.ContainsAny(line, `",;`) && !strings.HasPrefix(line, " ") {
		return line
	}
	return `"` + strings.ReplaceAll(line, `"`, `""`) + `"`
}

// formulaStart allows for the spaces and marks that people's words may keep.
const formulaStart = `[\pZ\p{Cf}"]*[-=+@＝＋－＠]`

var (
	// notText matches what a spreadsheet would run, or turn into a number, a date or a truth
	// value. An apostrophe is among them, so that taking one off always gives the text back.
	notText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(?:'|` + formulaStart + `|(?:true|false)$|#[A-Z/0]+[!?]?$|` +
			`(?:[ .,:/%()$€£+-]|` + monthOrHalfDay + `)*\d(?:[\d .,:/%()$€£e+-]|` + monthOrHalfDay + `)*$)`)
	})
	// Where the decimal mark is a comma, Excel splits at semicolons and ignores the quotes around a cell.
	formulaAfterSemicolon = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`;(` + formulaStart + `)`) })
)

const monthOrHalfDay = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m`

// asText returns a cell that is one line, and that no spreadsheet takes for anything but text.
func asText(cell string) string {
	if cell == "" {
		return ""
	}
	cell = text.Clip(text.Prose(cell), maxCellRunes)
	if strings.Contains(cell, ";") {
		cell = formulaAfterSemicolon().ReplaceAllString(cell, ";'$1")
	}
	if notText().MatchString(cell) {
		return "'" + cell
	}
	return cell
}
