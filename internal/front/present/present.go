// Package present says what requests, tickets and records are, in words that
// the terminal, the browser and the MCP server share. All that it returns is
// escaped as package text escapes, and whole unless it says what it leaves out.
//
// Start at [Review] for a ticket, and at [Read] for the text of its files.
package present

import (
	"fmt"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
)

// A Tone says how a line should stand out.
type Tone string

// The tones.
const (
	Plain   Tone = ""
	Strong  Tone = "strong"
	Warning Tone = "warning"
	Added   Tone = "added"
	Removed Tone = "removed"
	// Prose and Quoted are a person's words, escaped as text.Prose escapes: a field of their
	// own, and within one of kgov's.
	Prose  Tone = "prose"
	Quoted Tone = "quoted"
)

// A Line is one line of a field.
type Line struct {
	Text string
	Tone Tone
}

// A Field is a label and its lines.
type Field struct {
	Label string
	Lines []Line
	// Rows are the text of the file that Lines name, or its diff.
	Rows []Row
	// Bulky is set if its length depends on files, so that a page may fold it.
	Bulky bool
	// Language hints at what Rows are written in: it is a file's name, or a program that reads them.
	Language string
}

// Warns reports whether any of the field's lines is a warning.
func (f Field) Warns() bool {
	return slices.ContainsFunc(f.Lines, func(line Line) bool { return line.Tone == Warning })
}

// A Row is a line of a file. It is drawn behind its gutter, so that no file can
// pass for kgov's own words.
type Row struct {
	// Number is the line's, in the old file if it was removed; or 0.
	Number int
	Bar    Bar
	// Sign is "+" or "-" in a diff, and otherwise " ".
	Sign string
	Line
}

// A Bar ends a row's gutter, and says what kind of row it is.
type Bar string

// The bars.
const (
	OwnWords   Bar = " " // not the file's text, but a remark on it
	AsWritten  Bar = "|"
	SpelledOut Bar = "!" // the line has hidden characters, which are shown as escapes
)

// Fields describe one thing.
type Fields []Field

// Add appends a field, unless it has nothing to say.
func (f *Fields) Add(label string, tone Tone, texts ...string) {
	var lines []Line
	for _, words := range texts {
		if words != "" || len(texts) > 1 {
			lines = append(lines, Line{words, tone})
		}
	}
	f.AddLines(label, lines)
}

// AddLines is Add for lines that differ in tone.
func (f *Fields) AddLines(label string, lines []Line) {
	if len(lines) > 0 {
		*f = append(*f, Field{Label: label, Lines: lines})
	}
}

// AddProse is Add for a person's words, which keep their lines.
func (f *Fields) AddProse(label, words string) { f.Add(label, Prose, text.ProseLines(words)...) }

// addBulky is AddLines for a list of files.
func (f *Fields) addBulky(label string, lines []Line) {
	if len(lines) > 0 {
		*f = append(*f, Field{Label: label, Lines: lines, Bulky: true})
	}
}

// Time shows a moment in UTC, as the log has it.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// Span shows a length of time in its two largest units.
func Span(d time.Duration) string {
	seconds := int64(max(0, d.Round(time.Second).Seconds()))
	switch {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm %ds", seconds/60, seconds%60)
	case seconds < 48*3600:
		return fmt.Sprintf("%dh %dm", seconds/3600, seconds%3600/60)
	}
	return fmt.Sprintf("%dd %dh", seconds/86400, seconds%86400/3600)
}
