package web

import (
	"html/template"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/front/web/colour"
	"github.com/zqk-governance/kgov/internal/text"
)

// A codeRow is a row of a file, with what makes it easier to read. Its text is never changed.
type codeRow struct {
	present.Row
	// kinds has the colour of its first characters.
	kinds []colour.Kind
	// edit is the part in which it differs from the row that it replaces, or that replaces it.
	edit stretch
}

// A stretch is counted in characters.
type stretch struct{ from, to int }

func (s stretch) has(i int) bool { return s.from <= i && i < s.to }

// paint colours each hunk of a diff on its own, once as it was and once as it is.
func paint(painter *colour.Painter, language string, rows []present.Row) []codeRow {
	painted := make([]codeRow, len(rows))
	start := 0
	for i, row := range rows {
		painted[i].Row = row
		if row.Bar == present.OwnWords {
			paintHunk(painter, language, painted[start:i])
			start = i + 1
		}
	}
	paintHunk(painter, language, painted[start:])
	markEdits(painted)
	return painted
}

func paintHunk(painter *colour.Painter, language string, rows []codeRow) {
	for _, other := range []string{"+", "-"} {
		var side []*codeRow
		var lines []string
		needed := other == "-" // the old side matters only if something was removed
		for i, row := range rows {
			if row.Sign != other {
				side, lines = append(side, &rows[i]), append(lines, unmarked(row.Text))
				needed = needed || row.Sign == "-"
			}
		}
		if !needed {
			continue
		}
		for i, kinds := range painter.Lines(language, lines) {
			side[i].kinds = kinds
		}
	}
}

// unmarked gives a lexer back the blanks that present has marked, character for character.
func unmarked(line string) string {
	return strings.ReplaceAll(strings.ReplaceAll(line, "→", "\t"), "·", " ")
}

// markEdits pairs removed rows with as many added ones that follow them.
func markEdits(rows []codeRow) {
	run := func(from int, sign string) (n int) {
		for from+n < len(rows) && rows[from+n].Sign == sign {
			n++
		}
		return n
	}
	for i := 0; i < len(rows); {
		removed := run(i, "-")
		if removed == run(i+removed, "+") {
			for j := i; j < i+removed; j++ {
				rows[j].edit, rows[j+removed].edit = difference([]rune(rows[j].Text), []rune(rows[j+removed].Text))
			}
		}
		i += max(removed, 1)
	}
}

// difference returns what is between the start and the end that two lines share, or
// nothing if they share too little for that to help.
func difference(a, b []rune) (inA, inB stretch) {
	shorter, head, tail := min(len(a), len(b)), 0, 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	if 3*(head+tail) < shorter {
		return inA, inB
	}
	return stretch{head, len(a) - tail}, stretch{head, len(b) - tail}
}

var spelledOut = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\(?:[abfrv]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})`)
})

// HTML returns the row's text, escaped, with a class on each part that has one.
func (r codeRow) HTML() template.HTML {
	var markup strings.Builder
	var escapes [][]int
	if r.Bar == present.SpelledOut {
		escapes = spelledOut().FindAllStringIndex(r.Text, 1000)
	}
	start, style := 0, look{}
	for i, offset := 0, 0; offset < len(r.Text); i++ {
		if len(escapes) > 0 && offset >= escapes[0][1] {
			escapes = escapes[1:]
		}
		next := look{edited: r.edit.has(i), hidden: len(escapes) > 0 && offset >= escapes[0][0]}
		if i < len(r.kinds) {
			next.kind = r.kinds[i]
		}
		if next != style {
			markup.WriteString(style.on(r.Text[start:offset]))
			start, style = offset, next
		}
		_, size := utf8.DecodeRuneInString(r.Text[offset:])
		offset += size
	}
	markup.WriteString(style.on(r.Text[start:]))
	return template.HTML(markup.String())
}

// A look is how one part of a row is drawn.
type look struct {
	kind           colour.Kind
	edited, hidden bool
}

func (l look) on(part string) string {
	markup := readable(template.HTMLEscapeString(part), l.kind == colour.String || l.kind == colour.Comment)
	var classes []string
	if l.kind != colour.Plain {
		classes = append(classes, "code-"+string(rune(l.kind)))
	}
	if l.edited {
		classes = append(classes, "edit")
	}
	if l.hidden {
		classes = append(classes, "escape")
	}
	if len(classes) == 0 || part == "" {
		return markup
	}
	return `<span class="` + strings.Join(classes, " ") + `">` + markup + "</span>"
}

const rightToLeftWord = `[\p{Hebrew}\p{Arabic}\p{Syriac}\p{Thaana}\p{Nko}][\p{Hebrew}\p{Arabic}\p{Syriac}\p{Thaana}\p{Nko}\p{Mn}]*`

var (
	wordsOrQuotes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`&#34;(?:\\.|[^\\])*?&#34;|` + rightToLeftWord) })
	phrases       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(rightToLeftWord + `(?: ` + rightToLeftWord + `)*`) })
)

// readable turns Hebrew and Arabic the right way round in a line of code, where all else
// keeps the order of its bytes. Words change places only within a phrase, such as a string:
// two arguments never do.
func readable(markup string, isPhrase bool) string {
	switch {
	case !strings.ContainsFunc(markup, text.RightToLeft):
		return markup
	case isPhrase:
		return phrases().ReplaceAllString(markup, "<bdi>$0</bdi>")
	}
	return wordsOrQuotes().ReplaceAllStringFunc(markup, func(part string) string { return readable(part, true) })
}

// code escapes a line that is not prose.
func code(line string) template.HTML {
	return template.HTML(readable(template.HTMLEscapeString(line), false))
}

var options = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` (-[\w-]{1,24})`) })

// lineOf returns a field's line as markup.
func lineOf(label string, line present.Line) template.HTML {
	if line.Tone == present.Prose || line.Tone == present.Quoted {
		return template.HTML(template.HTMLEscapeString(line.Text))
	}
	if label == "Command" && line.Tone == present.Strong {
		// Left to itself, a browser breaks the line between the dashes of an option and its name.
		return template.HTML(options().ReplaceAllString(string(code(line.Text)), ` <span class="word">$1</span>`))
	}
	return template.HTML(readable(string(fieldLine(label, line.Text)), false))
}
