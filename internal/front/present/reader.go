package present

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A requester chooses the files, so one reading has a budget. What is past it is
// named, with the command that shows it.
const (
	maxRows     = 300_000
	maxFileRows = 100_000
	maxRowBytes = 64 << 20
	// maxWork counts the bytes read, plus something for each file and each line.
	maxWork     = 384 << 20
	workPerFile = 1 << 10
	workPerLine = 48
)

var errTooMuch = errors.New("there is too much to show")

// Contents are what the stored files of a subject say.
type Contents struct {
	// Files are those that are shown or named, for programs.
	Files []ShownFile `json:"files,omitempty"`
	// Unread names what an approver should have been shown, and was not.
	Unread []string `json:"unread,omitempty"`
	// Cut is set if that is because there was more than one reading has room for.
	Cut bool `json:"cut,omitzero"`

	// bound and attached are for people: what the subject binds, and the requester's word.
	bound, attached Fields
}

// Gaps names in one line what was not shown, or is empty.
func (c Contents) Gaps() string { return some(c.Unread) }

// some lists the first few of many names, which are escaped already.
func some(names []string) string {
	const few, longest = 8, 200
	var listed []string
	for _, name := range names[:min(len(names), few)] {
		listed = append(listed, text.Clip(name, longest))
	}
	if len(names) > few {
		listed = append(listed, fmt.Sprintf("and %d more", len(names)-few))
	}
	return strings.Join(listed, ", ")
}

// A ShownFile is one file, input or attachment of a reading. Its text is exact.
type ShownFile struct {
	Path string `json:"path"`
	// Role is script, input, state, file, attachment, or the change: new, changed or removed.
	Role   string           `json:"role"`
	SHA256 statement.Digest `json:"sha256,omitempty"`
	Text   string           `json:"text,omitempty"`
	Diff   string           `json:"diff,omitempty"`
	// Cut is set if Text or Diff is only the first part.
	Cut bool `json:"cut,omitzero"`
}

// A reader makes Contents, within the budget.
type reader struct {
	Contents
	source filetree.Source
	// ticket is for the commands that show more. A live entry has none.
	ticket statement.TicketID

	rows, rowBytes, work int
	// noted has the names in Unread.
	noted map[string]bool
}

// A file is something to show. Only for a file of the tree is its Path a way to ask for it.
type file struct {
	ShownFile
	inTree bool
	// leadsOut is set on a link out of the tree.
	leadsOut bool
	// about is what else there is to say of it, such as that it can be run.
	about []string
	// language is set if Path says nothing of that.
	language string
}

// get returns a stored file, and holds the source to the digest.
func (r *reader) get(digest statement.Digest) ([]byte, error) {
	if digest == filetree.Empty {
		return nil, nil
	}
	if r.work > maxWork {
		return nil, errTooMuch
	}
	content, err := r.source(digest)
	r.work += workPerFile + len(content)
	if err == nil && statement.DigestOf(content) != digest {
		return nil, filetree.ErrMissing
	}
	return content, err
}

// getText is get for a file whose lines will be gone through.
func (r *reader) getText(digest statement.Digest) ([]byte, error) {
	if r.rows >= maxRows || r.rowBytes >= maxRowBytes {
		return nil, errTooMuch
	}
	content, err := r.get(digest)
	r.work += workPerLine * min(bytes.Count(content, []byte("\n")), maxFileRows)
	return content, err
}

func (r *reader) filesCommand(argument string) string {
	if r.ticket == "" {
		return "the file itself"
	}
	return "`kgov ticket files " + r.ticket.Short() + " " + argument + "`"
}

// commandFor names the command that prints a file. People paste it into a shell, so
// a path that a shell could misread gives way to the digest.
func (r *reader) commandFor(f file) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-"
	if f.inTree && strings.Trim(f.Path, plain) == "" && !strings.HasPrefix(f.Path, "-") && statement.Digest(f.Path).Check() != nil {
		return r.filesCommand(f.Path)
	}
	return r.filesCommand(string(f.SHA256))
}

func (f file) name() string {
	if f.inTree {
		return text.Word(f.Path)
	}
	return text.Line(f.Path)
}

// heading names a file, and says more about it.
func (f file) heading(tone Tone, more ...string) Line {
	if f.leadsOut {
		tone, more = Warning, append(slices.Clip(more), "LEADS OUT of the tree, which does not bind what is there")
	}
	about := strings.Join(append(f.about[:len(f.about):len(f.about)], more...), ", ")
	if about == "" {
		return Line{f.name(), tone}
	}
	return Line{f.name() + "  (" + about + ")", tone}
}

// named records a file that gets one line and no text.
func (r *reader) named(f file, tone Tone, more ...string) Field {
	r.Files = append(r.Files, f.ShownFile)
	return Field{Lines: []Line{f.heading(tone, more...)}}
}

func (r *reader) noteUnread(name string) {
	if r.noted == nil {
		r.noted = map[string]bool{}
	}
	if !r.noted[name] {
		r.noted[name], r.Unread = true, append(r.Unread, name)
	}
}

// unread says loudly that a file's text is not shown, and why.
func (r *reader) unread(f file, cause error) Field {
	r.noteUnread(f.name())
	why := text.Escape(cause.Error())
	switch {
	case errors.Is(cause, filetree.ErrMissing):
		why = "its text is not stored"
	case errors.Is(cause, errTooMuch):
		r.Cut = true
		why += "; see " + r.commandFor(f)
	}
	return r.named(f, Warning, "NOT SHOWN: "+why)
}

// whole shows a file in full.
func (r *reader) whole(f file) Field {
	content, err := r.getText(f.SHA256)
	if err != nil {
		return r.unread(f, err)
	}
	return r.wholeContent(f, content)
}

func (r *reader) wholeContent(f file, content []byte) Field {
	switch {
	case len(content) == 0:
		return r.named(f, Plain, "empty")
	case !filetree.IsText(content):
		if f.Role != roleAttachment {
			r.noteUnread(f.name())
		}
		return r.named(f, Warning, "binary", text.Count(len(content), "byte"), "sha256:"+string(f.SHA256), "see "+r.commandFor(f))
	}
	d := newDocument(content)
	about := []string{text.Count(d.length(), "line")}
	if d.crlf {
		about = append(about, "each ending in CR LF")
	}
	lines := d.lines()
	if f.Role == roleNew {
		lines = unified(document{}, d)
	}
	field, drawn, cut := r.draw(f, lines, about)
	f.Text, f.Cut = string(content), cut
	if cut {
		f.Text = firstLines(f.Text, drawn)
	}
	r.Files = append(r.Files, f.ShownFile)
	return field
}

func firstLines(s string, n int) string {
	end := 0
	for line := range strings.Lines(s) {
		if n == 0 {
			break
		}
		end, n = end+len(line), n-1
	}
	return s[:end]
}

// compared shows how a file differs from an earlier one. If that cannot be had, it
// shows all of the file: more, and never less.
func (r *reader) compared(f file, earlier statement.Digest) Field {
	content, err := r.getText(f.SHA256)
	if err != nil {
		return r.unread(f, err)
	}
	before, err := r.getText(earlier)
	lines := bytes.Count(before, []byte("\n")) + bytes.Count(content, []byte("\n"))
	if err != nil || !filetree.IsText(before) || !filetree.IsText(content) || lines > 4*maxFileRows {
		f.about = append(f.about, "in full, since it cannot be compared with the earlier one")
		return r.wholeContent(f, content)
	}
	old, next := newDocument(before), newDocument(content)
	var about []string
	switch endings := "line endings went from " + old.ending() + " to " + next.ending(); {
	case old.text == next.text:
		return r.named(f, Warning, "only its "+endings)
	case old.crlf != next.crlf:
		about = append(about, "its "+endings)
	case next.crlf:
		about = append(about, "each line ends in CR LF")
	}
	diff := unified(old, next)
	field, drawn, cut := r.draw(f, diff, about)
	f.Diff, f.Cut = patch(diff, drawn), cut
	r.Files = append(r.Files, f.ShownFile)
	return field
}

// patch writes the first lines of a diff as diff -u would.
func patch(diff iter.Seq[sourceLine], lines int) string {
	var b strings.Builder
	for line := range diff {
		if lines == 0 && line.number > 0 {
			break
		}
		if line.number > 0 {
			lines--
		}
		b.WriteString(line.sign + line.text)
		if !strings.HasSuffix(line.text, "\n") {
			b.WriteString("\n" + noNewline + "\n")
		}
	}
	return b.String()
}

// draw turns lines into a field, as far as the budget goes. It returns how many of
// the file's own lines it drew whole.
func (r *reader) draw(f file, lines iter.Seq[sourceLine], about []string) (field Field, drawn int, cut bool) {
	var rows []Row
all:
	for line := range lines {
		for row := range line.rows() {
			cut = len(rows) == maxFileRows || r.rows >= maxRows || r.rowBytes+len(row.Text) > maxRowBytes
			if cut {
				break all
			}
			rows = append(rows, row)
			r.rows++
			r.rowBytes += len(row.Text)
		}
		if line.number > 0 {
			drawn++
		}
	}
	heading := append([]Line{f.heading(Strong, about...)}, cautions(rows)...)
	if cut {
		r.Unread, r.Cut = append(r.Unread, "the end of "+f.name()), true
		notice := fmt.Sprintf("CUT after %s; for the rest, see %s", text.Count(drawn, "line"), r.commandFor(f))
		heading, rows = append(heading, Line{notice, Warning}), append(rows, remark(notice, Warning))
	}
	return Field{Lines: heading, Rows: rows, Bulky: true, Language: cmp.Or(f.language, f.Path)}, drawn, cut
}

// addFile appends a file's field. Files that get no text share one, if they follow
// each other.
func (f *Fields) addFile(label string, field Field) {
	if n := len(*f); n > 0 && field.Rows == nil && (*f)[n-1].Rows == nil && (*f)[n-1].Label == label {
		(*f)[n-1].Lines = append((*f)[n-1].Lines, field.Lines...)
		return
	}
	field.Label, field.Bulky = label, true
	*f = append(*f, field)
}
