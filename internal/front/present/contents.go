package present

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The roles of a ShownFile.
const (
	roleScript     = "script"
	roleInput      = "input"
	roleState      = "state"
	roleFile       = "file"
	roleAttachment = "attachment"
	roleNew        = "new"
	roleChanged    = "changed"
	roleRemoved    = "removed"
)

// A Base is what a ticket's changes are shown against. The store chooses it.
type Base struct {
	// Digest is the ticket's SinceDigest: that of Earlier, or with none, of the
	// workspace's first tree. If it is empty, there is no base.
	Digest  statement.Digest
	Earlier *statement.Subject
	// Ticket is Earlier's, if that is known.
	Ticket statement.TicketID
	// Replaced is set if that approval went stale for this very ticket, which then
	// shows only the difference.
	Replaced bool
}

// Read shows what a ticket's subject binds, from stored files alone. It takes the
// requester's word for nothing: what has changed follows from digests.
func Read(ticket statement.TicketID, subject statement.Subject, base Base, source filetree.Source) Contents {
	r := &reader{source: source, ticket: ticket}
	if subject.Proposal != nil {
		r.adopted(subject.Proposal)
		return r.Contents
	}
	if command := subject.Request.Command; command != nil && command.Bound != nil {
		newCommandReader(r, command, base).read()
	}
	for _, input := range subject.Request.Inputs {
		if f := inputFile(input, roleInput); input.Kind == statement.InputStream {
			r.bound.addFile("Input", r.whole(f))
		} else {
			r.bound.addFile("Input", r.named(f, Warning, "private: bound, and never shown"))
		}
	}
	if notes := subject.Request.Notes; notes != nil {
		for _, attachment := range notes.Attachments {
			f := file{ShownFile: ShownFile{Path: attachment.Name, Role: roleAttachment, SHA256: attachment.SHA256}, about: []string{"only the requester's word"}}
			r.attached.addFile("Attachment", r.whole(f))
		}
	}
	return r.Contents
}

// A commandReader reads the files and inputs of a bound command.
type commandReader struct {
	*reader
	command *statement.Command
	base    Base
	// earlier is the command of the base's ticket, if it has one.
	earlier *statement.Command
	// baseTree is the empty tree if there is no base.
	baseTree  statement.Digest
	baseWhole bool
	// pinned are the real paths of the files that have a pin of their own, in order.
	pinned []string
	// inFull and diffed hold the digest of each path that has been shown in that way.
	inFull, diffed map[string]statement.Digest
}

func newCommandReader(r *reader, command *statement.Command, base Base) *commandReader {
	c := &commandReader{reader: r, command: command, base: base, inFull: map[string]statement.Digest{}, diffed: map[string]statement.Digest{}}
	switch earlier := base.Earlier; {
	case earlier == nil:
		c.baseTree, c.baseWhole = base.Digest, true
	case earlier.Request != nil && earlier.Request.Command != nil && earlier.Request.Command.Bound != nil:
		c.earlier = earlier.Request.Command
		c.baseTree, c.baseWhole = c.earlier.Bound.Tree, c.earlier.Bound.Whole
	}
	c.baseTree = cmp.Or(c.baseTree, filetree.Empty)
	for _, pin := range command.AllPins() {
		if pin.SHA256 != "" && pin.Files == 0 {
			c.pinned = append(c.pinned, cmp.Or(pin.Link, pin.Path))
		}
	}
	slices.Sort(c.pinned)
	c.base.Replaced = base.Replaced && c.earlier != nil
	return c
}

func (c *commandReader) read() {
	scriptChanges := c.scripts()
	c.unreadableCode()
	c.privateCode()
	streamChanges := c.streams()
	if c.earlier == nil {
		c.pinnedFiles()
	}
	c.bound.AddLines("Compared with", c.comparedWith())
	changes := slices.Concat(scriptChanges, streamChanges, c.otherChanges(), c.treeChanges())
	c.bound = append(c.bound, changes...)
	stateChanged := slices.ContainsFunc(c.command.Bound.Inputs, func(in statement.Input) bool {
		return c.earlier != nil && in.Kind == statement.InputState && c.earlierInput(in) != in
	})
	usesGit := slices.ContainsFunc(c.command.Bound.Inputs, func(in statement.Input) bool { return strings.HasPrefix(in.Name, reach.GitRefs) })
	switch {
	case len(changes) > 0:
	case stateChanged:
		c.bound.Add("Changed", Warning, "no file, but a state below")
	case c.earlier == nil && usesGit && !c.command.Bound.Whole:
		c.bound.Add("Changed", Warning, "no file that it reads; what git has staged or committed is bound by its hashes, and its text is not shown")
	default:
		c.bound.Add("Changed", Plain, "no file")
	}
	c.states()
}

func (c *commandReader) comparedWith() []Line {
	name := "the last approved ticket for this command"
	if c.base.Ticket != "" {
		name = c.base.Ticket.Short() + ", " + name
	}
	var lines []Line
	switch {
	case c.base.Digest == "" && c.earlier == nil:
		return []Line{{"nothing: this command was never approved here, and no first tree was kept, so every file shows as new", Warning}}
	case c.earlier == nil:
		lines = []Line{{Text: "the workspace at `kgov init`, since this command was never approved here"}}
	case c.command.Bound.Whole && !c.baseWhole:
		lines = []Line{{Text: name}, {"that bound only its pinned files, so every other file shows as new", Warning}}
	default:
		lines = []Line{{Text: name}}
	}
	if _, err := c.get(c.baseTree); errors.Is(err, filetree.ErrMissing) && c.baseTree != c.command.Bound.Tree {
		return []Line{{"a base that is NOT STORED, so every file shows as new, and none as removed", Warning}}
	}
	return lines
}

// baseless reports whether there is no earlier tree that vouches for what is only named.
func (c *commandReader) baseless() bool {
	_, err := c.get(c.baseTree)
	return err != nil || c.base.Digest == "" && c.earlier == nil || c.command.Bound.Whole && !c.baseWhole
}

// find looks in a tree. What it cannot read there, the walk of that tree reports.
func (c *commandReader) find(tree statement.Digest, path string) filetree.Item {
	item, _, _ := filetree.Source(c.get).Find(tree, path)
	return item
}

func scriptPins(command *statement.Command) map[string]statement.Pin {
	byPath, scripts := map[string]statement.Pin{}, map[string]statement.Pin{}
	for _, pin := range command.AllPins() {
		byPath[pin.Path] = pin
	}
	for _, path := range command.Scripts {
		scripts[path] = byPath[path]
	}
	return scripts
}

// scripts shows each script, and returns the diffs of those that have changed.
func (c *commandReader) scripts() (changes Fields) {
	unshown, earlier := scriptPins(c.command), map[string]statement.Pin{}
	if c.earlier != nil {
		earlier = scriptPins(c.earlier)
	}
	for _, path := range c.command.Scripts {
		pin, first := unshown[path]
		if !first {
			continue
		}
		delete(unshown, path)
		pin.Path = path
		f, target := pinned(pin, roleScript), cmp.Or(pin.Link, path)
		if pin.SHA256 == "" || pin.Files > 0 {
			c.bound.addFile("Script", c.unread(f, errors.New("the request pins no such file")))
			continue
		}
		// A snapshot runs what its tree holds, so a pin that says otherwise must not stand in for it.
		item := c.find(c.command.Bound.Tree, target)
		if item.Name != "" && item.Digest != pin.SHA256 {
			c.bound.addFile("Script", c.unread(f, errors.New("its pin and the bound tree DISAGREE about what it holds")))
			continue
		}
		approved := earlier[path].SHA256
		switch onlyDifference := c.base.Replaced && approved != ""; {
		case onlyDifference && approved == pin.SHA256:
			c.bound.addFile("Script", c.named(f, Plain, "unchanged", "see "+c.commandFor(f)))
		case onlyDifference:
			c.bound.addFile("Script", Field{Lines: []Line{f.heading(Warning, "changed as below")}})
		default:
			c.bound.addFile("Script", c.whole(f))
			c.inFull[target] = pin.SHA256
		}
		old := c.find(c.baseTree, target)
		if approved == "" && old.Kind == filetree.Text {
			approved = old.Digest
		}
		if approved == "" || approved == pin.SHA256 {
			continue
		}
		f.Role, f.about = roleChanged, append(f.about, runBit(old, item)...)
		changes.addFile("Changed", c.difference(f, target, approved))
		c.diffed[target] = pin.SHA256
	}
	return changes
}

// unreadableCode is loud about files that decide what the command does and are not
// text. Odd bytes in a comment can make a script count as binary.
func (c *commandReader) unreadableCode() {
	for _, pin := range c.command.Pins {
		if !pin.Decides || pin.Files > 0 || slices.Contains(c.command.Scripts, pin.Path) {
			continue
		}
		item := c.find(c.command.Bound.Tree, cmp.Or(pin.Link, pin.Path))
		if item.Kind == filetree.Binary || item.Kind == filetree.Text && item.Size > filetree.MaxShownBytes {
			c.bound.addFile("Code", c.unread(pinned(pin, roleFile), errors.New("it decides what the command does, and is binary or too long to read")))
		}
	}
}

// privateCode lists what is private and is given to a command that is not understood, such as `sh < .env`.
func (c *commandReader) privateCode() {
	if !slices.Contains(c.command.Effects, statement.EffectUnknown) {
		return
	}
	for _, pin := range c.command.Pins {
		if pin.Keyed && pin.Decides {
			c.noteUnread(pinned(pin, roleFile).name())
		}
	}
	for _, input := range c.command.Bound.Inputs {
		if input.Kind == statement.InputPrivate {
			c.noteUnread(inputFile(input, roleInput).name())
		}
	}
}

// difference is compared, but does not show a file in full for a second time.
func (c *commandReader) difference(f file, path string, earlier statement.Digest) Field {
	if c.inFull[path] == f.SHA256 {
		if _, err := c.get(earlier); err != nil {
			return c.named(f, Warning, "in full above", "its earlier text is not stored")
		}
	}
	return c.compared(f, earlier)
}

func (c *commandReader) earlierInput(input statement.Input) (earlier statement.Input) {
	if c.earlier != nil {
		inputs := c.earlier.Bound.Inputs
		if i := slices.IndexFunc(inputs, func(in statement.Input) bool { return in.Name == input.Name && in.Kind == input.Kind }); i >= 0 {
			return inputs[i]
		}
	}
	return earlier
}

func inputFile(input statement.Input, role string) file {
	return file{ShownFile: ShownFile{Path: input.Name, Role: role, SHA256: input.SHA256}}
}

// streams is scripts for standard input and each <(…).
func (c *commandReader) streams() (changes Fields) {
	for _, input := range c.command.Bound.Inputs {
		if input.Kind != statement.InputStream {
			continue
		}
		f, approved := inputFile(input, roleInput), c.earlierInput(input).SHA256
		f.language = c.command.Program
		switch onlyDifference := c.base.Replaced && approved != ""; {
		case onlyDifference && approved == input.SHA256:
			c.bound.addFile("Input", c.named(f, Plain, "unchanged", "see "+c.commandFor(f)))
		case onlyDifference:
			c.bound.addFile("Input", Field{Lines: []Line{f.heading(Warning, "changed as below")}})
			changes.addFile("Changed", c.compared(f, approved))
		default:
			c.bound.addFile("Input", c.whole(f))
			if c.earlier != nil && approved != input.SHA256 {
				changes.addFile("Changed", Field{Lines: []Line{f.heading(Warning, "see above")}})
			}
		}
	}
	return changes
}

// states shows what has changed in inputs such as git's refs.
func (c *commandReader) states() {
	// With nothing to compare it to, refs and staged entries are only lists of hashes.
	const worthReading = 30
	for _, input := range c.command.Bound.Inputs {
		if input.Kind != statement.InputState {
			continue
		}
		f, approved := inputFile(input, roleState), c.earlierInput(input).SHA256
		if input.Partial {
			c.noteUnread("part of " + f.name())
			f.about = []string{"in part NOT SHOWN"}
		}
		staged := strings.HasPrefix(input.Name, reach.GitStaged)
		hashes := staged || strings.HasPrefix(input.Name, reach.GitRefs)
		if approved == input.SHA256 {
			c.bound.addFile("State", c.named(f, Plain, "unchanged"))
			continue
		}
		if approved != "" {
			c.bound.addFile("State", c.compared(f, approved))
			continue
		}
		content, err := c.getText(input.SHA256)
		switch lines := newDocument(content).length(); {
		case err != nil:
			c.bound.addFile("State", c.unread(f, err))
		case hashes && lines > worthReading || staged && c.command.Reach != statement.ReachFiles && lines > 0:
			c.bound.addFile("State", c.named(f, Plain, text.Count(lines, "line"), "with nothing to compare them to", "see "+c.commandFor(f)))
		default:
			c.bound.addFile("State", c.wholeContent(f, content))
		}
	}
}

// otherChanges names what differs from the earlier ticket and has no text to show.
func (c *commandReader) otherChanges() (f Fields) {
	if c.earlier == nil {
		return nil
	}
	was, now := c.earlier, c.command
	var lines []string
	for _, name := range now.Entry.PassEnv {
		if was.Bound.Passed[name] != now.Bound.Passed[name] {
			lines = append(lines, "the value of "+name)
		}
	}
	for _, input := range now.Bound.Inputs {
		if (input.Kind == statement.InputPrivate || input.Kind == statement.InputTerminal) && c.earlierInput(input) != input {
			lines = append(lines, text.Line(input.Name)+"  ("+string(input.Kind)+")")
		}
	}
	for _, input := range was.Bound.Inputs {
		if !slices.ContainsFunc(now.Bound.Inputs, func(in statement.Input) bool { return in.Name == input.Name }) {
			lines = append(lines, text.Line(input.Name)+"  (no longer read)")
		}
	}
	for _, fact := range [][3]string{
		{"the host", was.Bound.Host, now.Bound.Host},
		{"the program", was.Path, now.Path},
		{"the reach", string(was.Reach), string(now.Reach)},
		{"the list of effects", text.Join(was.Effects), text.Join(now.Effects)},
	} {
		if fact[1] != fact[2] {
			lines = append(lines, fact[0]+", which was "+text.Word(fact[1]))
		}
	}
	if was.Bound.Whole && now.Bound.Whole && !slices.Equal(was.Bound.LeftOut, now.Bound.LeftOut) {
		lines = append(lines, "what is left out of the tree")
	}
	f.Add("Changed", Warning, append(lines, c.pinsBeyondTree()...)...)
	return f
}

// pinsBeyondTree names the changed pins that no tree holds, such as those outside the workspace.
func (c *commandReader) pinsBeyondTree() (lines []string) {
	was, changed := map[string]statement.Pin{}, map[string]statement.Pin{}
	for _, pin := range c.earlier.AllPins() {
		was[pin.Path] = pin
	}
	for _, pin := range c.command.AllPins() {
		if old, known := was[pin.Path]; known && old.SHA256 != pin.SHA256 && pin.SHA256 != "" && pin.Files == 0 {
			changed[pin.Path] = pin
		}
	}
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		target := cmp.Or(changed[path].Link, path)
		if c.diffed[target] == "" && c.find(c.command.Bound.Tree, target).Name == "" {
			lines = append(lines, text.Word(path)+"  (pinned, and not in the tree)")
		}
	}
	return lines
}
