package present

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// Request describes all of a request, without the text of its files. Changed lists
// the pins that no longer hold.
func Request(r *statement.Request, changed []string) Fields {
	return slices.Concat(asked(r, changed), theirWord(r))
}

// isShort reports whether a reason goes whole beside the command. Of a longer one only
// the start does, and the whole goes last, where it can push nothing out of sight.
func isShort(reason string) bool {
	lines := text.ProseLines(reason)
	return len(lines) <= 6 && utf8.RuneCountInString(strings.Join(lines, "")) <= 400
}

func (f *Fields) addReason(reason string) {
	if isShort(reason) {
		f.AddProse("Their reason", reason)
	} else {
		f.Add("Their reason", Prose, text.Gist(reason, 160))
	}
}

func (f *Fields) addLongReason(reason string) {
	if !isShort(reason) {
		f.AddProse("Whole reason", reason)
	}
}

// asked describes what a request would do, starting with its command if it has one.
func asked(r *statement.Request, changed []string) (f Fields) {
	c := r.Command
	if c != nil {
		f.addCommand(c.Words())
		f.Add("Extra arguments", Warning, text.Glance(c.Args))
		f.Add("Entry", Plain, c.Entry.Name)
	} else {
		f.Add("Action", Strong, r.Action)
		f.Add("Resource", Strong, resources(r)...)
	}
	f.addReason(r.Reason)
	if r.For != "" {
		f.Add("On behalf of", Plain, string(r.For)+", so the requester says")
	}
	if c == nil {
		f.Add("Effects", Plain, text.Join(r.Effects))
		if r.Connection != nil {
			f.Add("Covers", Plain, "one sandbox's connections to this host and port, for "+text.Count(int(statement.ConnectionsLast.Minutes()), "minute"))
		}
	} else {
		f = append(f, circumstances(c)...)
		f.AddLines("Pinned", pins(c.AllPins(), changed))
	}
	f.addParameters(r.Params)
	return f
}

// resources lists all that a request acts on, each once.
func resources(r *statement.Request) []string {
	names := []string{text.Word(r.Resource)}
	for _, part := range r.Parts {
		if part.Resource != r.Resource {
			names = append(names, text.Word(part.Resource))
		}
	}
	return names
}

// theirWord describes what the requester says beside a request, which nothing checks.
func theirWord(r *statement.Request) (f Fields) {
	f.addLongReason(r.Reason)
	if r.Command != nil {
		f.Add("Empty inputs", Warning, text.Words(bind.EmptyInputs(r.Command)))
	}
	if r.NotSecret {
		f.Add("Not secret", Warning, "the requester says that nothing here is a credential")
	}
	if r.Notes == nil {
		return f
	}
	if r.Notes.Branch != "" {
		f.Add("Their branch", Plain, text.Word(r.Notes.Branch)+", so the requester says")
	}
	if r.Notes.Commit != "" {
		f.Add("Their commit", Plain, text.Word(r.Notes.Commit)+", so the requester says")
	}
	if len(r.Notes.Disabled) > 0 {
		names := text.Words(r.Notes.Disabled)
		if r.Notes.MoreDisabled > 0 {
			names += fmt.Sprintf(" and %d more", r.Notes.MoreDisabled)
		}
		f.Add("Disabled", Warning, names, "these spell out the workspace's path, so the snapshot cannot start or load them")
	}
	var attached []string
	for _, attachment := range r.Notes.Attachments {
		attached = append(attached, text.Word(attachment.Name)+"  sha256:"+string(attachment.SHA256))
	}
	f.Add("They attach", Plain, attached...)
	return f
}

// addCommand shows an argument of several lines as a file is shown, below the rest. It
// says so if a command is too long to take in at a glance.
func (f *Fields) addCommand(words []string) {
	const screenful = 800
	field, shown := Field{Label: "Command"}, make([]string, len(words))
	for i, word := range words {
		shown[i] = field.addValue(fmt.Sprint("argument ", i), word)
		if field.Language == "" && field.Rows != nil {
			field.Language = readerOf(words[:i])
		}
	}
	line := strings.Join(shown, " ")
	field.Lines = append([]Line{{line, Strong}}, cautions(field.Rows)...)
	*f = append(*f, field)
	if len(line) > screenful {
		f.Add("Length", Warning, fmt.Sprintf("%d bytes: read all of it, from %s", len(line), text.Clip(line, 60)))
	}
}

// readerOf guesses which program reads the argument after these: the last that is no option.
func readerOf(words []string) string {
	for _, word := range slices.Backward(words) {
		if !strings.HasPrefix(word, "-") {
			return word
		}
	}
	return ""
}

func (f *Fields) addParameters(values map[string]string) {
	field := Field{Label: "Parameters"}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field.Lines = append(field.Lines, Line{Text: name + "=" + field.addValue(name, values[name])})
	}
	if len(values) > 0 {
		field.Lines = append(field.Lines, cautions(field.Rows)...)
		*f = append(*f, field)
	}
}

// addValue returns a value as one word. One that has lines goes to the field's rows under
// a name, and that stands in its place.
func (f *Field) addValue(name, value string) string {
	if !strings.Contains(value, "\n") {
		return text.Word(value)
	}
	f.Rows, f.Bulky = append(f.Rows, remark(name, Plain)), true
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		f.Rows = slices.AppendSeq(f.Rows, sourceLine{i + 1, " ", line + "\n"}.rows())
	}
	return fmt.Sprintf("‹%s: %d lines, below›", name, len(lines))
}

// Headline says in one line what a subject asks for, to repeat beside a vote.
func Headline(subject statement.Subject) string {
	const most = 160
	line := subject.Brief().String()
	if subject.Request != nil && subject.Request.Command != nil {
		line = text.Glance(subject.Request.Command.Words())
	}
	if length := utf8.RuneCountInString(line); length > most {
		return fmt.Sprintf("%s (%d characters in all: see above)", text.Clip(line, most), length)
	}
	return line
}

// circumstances describes how and where a command would run, and with what.
func circumstances(c *statement.Command) (f Fields) {
	switch {
	case c.Reach == statement.ReachFiles:
		f.Add("Reach", Plain, "files: in the workspace, only its pinned files decide what it does")
	case c.Reach != "":
		f.Add("Reach", Plain, "workspace: any file there may decide what it does")
	}
	f.Add("Effects", Plain, text.Join(c.Effects))
	switch {
	case c.OwnShell && c.Confined:
		f.Add("Runs", Plain, "in the agent's own shell, which it says is in the sandbox, with variables, aliases and input that kgov cannot see")
	case c.OwnShell:
		f.Add("Runs", Warning, "in the agent's own shell, with variables, aliases and input that kgov cannot see")
	case c.Confined:
		f.Add("Runs", Plain, "in the sandbox: it sees no private file or key, and each host is a request of its own")
	case c.Entry.Run == statement.RunSandbox:
		f.Add("Runs", Warning, "in place and not confined: it asks for the sandbox, and there is none where it would run")
	case c.Entry.Run == statement.RunUnconfined && c.Bound != nil:
		f.Add("Runs", Warning, "in place and not confined, with the rights and keys of whoever starts it")
	default:
		f.Add("Runs", Plain, runMode(c.Entry.Run))
	}
	if c.Brokered {
		f.Add("Brokered", Warning, "kgov runs it for a requester who could not run it themselves")
	}
	if c.Bound != nil && c.Bound.Host != "" {
		f.Add("Host", Plain, text.Word(c.Bound.Host))
	}
	if c.Outside() {
		f.Add("Folder", Warning, text.Word(c.Dir)+"  OUTSIDE the workspace "+text.Word(c.Root))
	} else {
		f.Add("Folder", Plain, text.Word(path.Join(c.Root, c.Dir)))
	}
	if !c.OwnShell {
		f.Add("Program", Plain, text.Word(c.Path))
	}
	if declared := cmp.Or(c.Entry.Program, statement.DefaultProgram); declared != c.Program {
		f.Add("Declared as", Plain, text.Word(declared))
	}
	f.Add("Sets", Warning, assignments(c.Entry.Env)...)
	carried := assignments(c.Carried)
	if c.CarriesLocal {
		carried = append(carried, "(one leads into the workspace or a temporary folder)")
	}
	f.Add("Carries", Warning, carried...)
	f.Add("Passes on", Warning, passed(c)...)
	f = append(f, conditions(c.Entry)...)
	if c.Bound != nil {
		f = append(f, binding(c.Bound, c.OwnShell)...)
	}
	return f
}

func runMode(mode statement.RunMode) string {
	switch mode {
	case statement.RunSnapshot:
		return "snapshot: in a private copy of its bound files, from any checkout or host"
	case statement.RunSandbox:
		return "sandbox: in place and confined; where that cannot be done, only by a ticket"
	case statement.RunUnconfined:
		return "unconfined: in place, and with no ticket, on whatever code is there"
	}
	return "in place"
}

func passed(c *statement.Command) (lines []string) {
	for _, name := range c.Entry.PassEnv {
		switch {
		case c.Bound == nil:
			lines = append(lines, name)
		case c.Bound.Passed[name] == "":
			lines = append(lines, name+" (not set)")
		default:
			lines = append(lines, name+" (its value is bound, and not shown)")
		}
	}
	return lines
}

func binding(b *statement.Binding, ownShell bool) (f Fields) {
	if b.Whole {
		f.Add("Binds", Plain, fmt.Sprintf("the whole workspace (tree %.12s)", b.Tree))
	} else {
		f.Add("Binds", Plain, fmt.Sprintf("its pinned files (tree %.12s)", b.Tree))
	}
	f.AddLines("Left out", leftOut(b.LeftOut))
	var lines []Line
	var states []string
	if !ownShell && !slices.ContainsFunc(b.Inputs, func(in statement.Input) bool { return in.Name == statement.StandardInput }) {
		lines = append(lines, Line{Text: statement.StandardInput + ": none"})
	}
	for _, input := range b.Inputs {
		switch name := text.Line(input.Name); input.Kind {
		case statement.InputTerminal:
			lines = append(lines, Line{name + ": interactive, so it gets whatever the requester types", Warning})
		case statement.InputState:
			states = append(states, name)
		case statement.InputPrivate:
			lines = append(lines, Line{name + ": private, so it is bound but not shown", Warning})
		default:
			lines = append(lines, Line{Text: fmt.Sprintf("%s: sha256:%.12s", name, input.SHA256)})
		}
	}
	if len(states) > 0 {
		lines = append(lines, Line{Text: strings.Join(states, ", ")})
	}
	f.AddLines("Reads", lines)
	return f
}

// leftOut puts git's many patterns on a line of their own, where they hide no other.
func leftOut(patterns []string) (lines []Line) {
	var own, inGit []string
	for _, pattern := range patterns {
		if name, found := strings.CutPrefix(pattern, "**/.git/"); found {
			inGit = append(inGit, name)
		} else {
			own = append(own, pattern)
		}
	}
	if len(own) > 0 {
		lines = append(lines, Line{Text: text.Words(own)})
	}
	if len(inGit) > 0 {
		lines = append(lines, Line{Text: "in any .git: " + text.Words(inGit)})
	}
	return lines
}

// Entry describes all that a signature or an adoption of a pinned entry covers.
// EntryFiles has the text of its files.
func Entry(e statement.Entry) (f Fields) {
	f.Add("Entry", Plain, e.Name)
	f.addCommand(wordsOf(e))
	if e.Run == statement.RunUnconfined {
		f.Add("Runs", Warning, runMode(e.Run))
	} else {
		f.Add("Runs", Plain, runMode(e.Run))
	}
	f.Add("Folder", Plain, text.Word(cmp.Or(e.Dir, ".")))
	f.Add("Sets", Warning, assignments(e.Env)...)
	f.Add("Passes on", Warning, text.Join(e.PassEnv))
	f = append(f, conditions(e)...)
	f.AddLines("Pinned", pins(e.Pins, nil))
	if len(e.Pins) == 0 {
		f.Add("Pinned", Plain, "nothing")
	}
	return f
}

// CommandLine shows an entry's program and arguments.
func CommandLine(e statement.Entry) string { return text.Words(wordsOf(e)) }

func wordsOf(e statement.Entry) []string {
	return append([]string{cmp.Or(e.Program, statement.DefaultProgram)}, e.Argv...)
}

func conditions(e statement.Entry) (f Fields) {
	if e.Runner {
		f.Add("Runner", Warning, "the server runs it, with the secrets that it keeps for an entry of this name")
	}
	if len(e.Secrets) > 0 {
		f.Add("Secrets", Warning, text.Join(e.Secrets)+" (bound by name only)")
	}
	f.Add("Files", Plain, text.Words(e.Files))
	if len(e.Inputs) > 0 {
		f.Add("Inputs", Plain, text.Words(e.Inputs)+" (bound by each ticket, and by no signature)")
	}
	if len(e.Outputs) > 0 {
		f.Add("Outputs", Plain, text.Words(e.Outputs)+" (copied back from the snapshot)")
	}
	if e.Signature != "" {
		f.Add("Signature names", Plain, text.Word(string(e.SignedBy)))
	}
	if e.Approvals > 0 {
		f.Add("Asks for", Plain, text.Count(e.Approvals, "approval")+" each time")
	}
	f.Add("Timeout", Plain, text.Line(e.Timeout))
	return f
}

func assignments(values map[string]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, name+"="+text.Word(values[name]))
	}
	return lines
}

func pins(all []statement.Pin, changed []string) (lines []Line) {
	isChanged := map[string]bool{}
	for _, name := range changed {
		isChanged[name] = true
	}
	for _, pin := range all {
		line := Line{Text: text.Word(pin.Path)}
		if pin.Files > 0 {
			line.Text += fmt.Sprintf(" (%s)", text.Count(pin.Files, "file"))
		}
		if pin.Link != "" {
			line.Text += " -> " + text.Word(pin.Link)
		}
		switch {
		case pin.Keyed:
			line.Text += "  private: bound by a keyed digest"
		case pin.SHA256 != "":
			line.Text += "  sha256:" + string(pin.SHA256)
		case pin.Link != "":
			line.Text += "  the link only, not what it holds"
		case strings.HasSuffix(pin.Path, "/"):
			line.Text += "  a folder: a ticket binds all that it holds"
		default:
			line = Line{line.Text + "  MISSING, or not a plain file", Warning}
		}
		if tray.Escapes(pin) {
			line = Line{line.Text + "  OUTSIDE the workspace", Warning}
		}
		if isChanged[pin.Path] {
			line = Line{line.Text + "  CHANGED since", Warning}
		}
		lines = append(lines, line)
	}
	return lines
}
