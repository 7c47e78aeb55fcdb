package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
	"io"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
)

//go:embed page.css
var style string

// The page's own tones, beside those of package present.
const (
	quiet present.Tone = "quiet"
	code  present.Tone = "code"
)

type pageColumn[T any] struct {
	heading string
	// width is its share of the page, in percent.
	width int
	cell  func(T) lines
}

type lines []present.Line

// add appends a line that starts with a label, unless there is nothing to follow that.
func (l *lines) add(tone present.Tone, label, value string) {
	if value != "" {
		*l = append(*l, present.Line{Text: label + value, Tone: tone})
	}
}

// A markup writes HTML without html/template, which kgov does not link. Whatever is
// not a constant goes through element, as the content of one.
type markup struct{ *bufio.Writer }

// raw leaves errors to the final Flush.
func (m markup) raw(constant string) { _, _ = m.WriteString(constant) }

func (m markup) element(name, attributes, content string) {
	m.raw("<" + name + attributes + ">" + html.EscapeString(text.Prose(content)) + "</" + name + ">")
}

func (m markup) lines(all []present.Line) {
	for _, line := range all {
		class := ""
		if line.Tone != present.Plain {
			class = ` class="` + html.EscapeString(string(line.Tone)) + `"`
		}
		m.element("p", class, line.Text)
	}
}

func (m markup) fields(fields present.Fields) {
	m.raw("<dl>\n")
	for _, field := range fields {
		m.element("dt", "", field.Label)
		m.raw("<dd>")
		m.lines(field.Lines)
		m.raw("</dd>\n")
	}
	m.raw("</dl>\n")
}

// WriteHTML writes one page that has no script and loads nothing.
func (d Document[T]) WriteHTML(w io.Writer) error {
	m := markup{bufio.NewWriter(w)}
	m.raw(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
`)
	m.element("title", "", d.Title)
	m.raw("\n<style>\n" + style + "</style>\n</head>\n<body>\n<main>\n")
	m.element("h1", "", d.Title)
	m.fields(d.About)
	m.raw(`<div class="rows" role="region" aria-label="The list" tabindex="0"><table>` + "\n<thead><tr>")
	for _, column := range d.page {
		m.element("th", fmt.Sprintf(` scope="col" style="width:%d%%"`, column.width), column.heading)
	}
	m.raw("</tr></thead>\n<tbody>\n")
	rows := 0
	for item, err := range d.Items {
		if err != nil {
			return err
		}
		rows++
		m.raw("<tr>")
		for _, column := range d.page {
			m.raw("<td>")
			m.lines(column.cell(item))
			m.raw("</td>")
		}
		if _, err := m.WriteString("</tr>\n"); err != nil {
			return err
		}
	}
	m.raw("</tbody>\n</table></div>\n")
	// A page or a printout that was cut short lacks this.
	m.element("p", ` class="end"`, "End of the list: "+text.Count(rows, "row")+".")
	m.raw("\n<h2>How to read this</h2>\n")
	m.fields(d.legend)
	m.raw("</main>\n</body>\n</html>\n")
	return m.Flush()
}
