package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
)

// Settings are a client's file of hooks: {"hooks": {EVENT: [ITEM]}}. An item is a handler,
// or for some clients a group of them.
type Settings struct {
	client Client
	*document
	changed bool
}

type group struct {
	Matcher string `json:"matcher"`
	Hooks   []any  `json:"hooks"`
}

// Settings reads the user's own.
func (c Client) Settings() (*Settings, error) {
	path, err := c.SettingsFile()
	if err != nil {
		return nil, err
	}
	d, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	return &Settings{client: c, document: d}, nil
}

// Path returns the file's path.
func (s *Settings) Path() string { return s.path }

// Changed reports whether there is anything to save.
func (s *Settings) Changed() bool { return s.changed }

func (s *Settings) top() *hujson.Object { return s.root.Value.(*hujson.Object) }

// checkReadable refuses a file in which the client would not find the hook.
func (s *Settings) checkReadable() error {
	c, hasComma := s.client, false
	for v := range s.root.All() {
		switch composite := v.Value.(type) {
		case *hujson.Object:
			hasComma = hasComma || len(composite.Members) > 0 && composite.Members[len(composite.Members)-1].Value.AfterExtra != nil
		case *hujson.Array:
			hasComma = hasComma || len(composite.Elements) > 0 && composite.Elements[len(composite.Elements)-1].AfterExtra != nil
		}
	}
	var flaw string
	switch {
	case hasComma:
		flaw = "a comma before a closing bracket"
	case !c.takesComments && !s.root.IsStandard():
		flaw = "a comment"
	case !c.takesMark && s.mark != "":
		flaw = "a byte-order mark"
	default:
		return nil
	}
	return s.refuse("save it without that", fmt.Errorf("it has %s, so %s cannot be relied on to run its hooks", flaw, c.Title))
}

func (c Client) events() []string { return append([]string{c.before}, c.after...) }

func (c Client) item(command Command, event string) any {
	handler := c.handler(command.line(c.Name, event == c.before), event == c.before)
	if c.matcher == "" {
		return handler
	}
	return group{c.matcher, []any{handler}}
}

// Install puts the hook under each event, in place of any earlier one. It adds at the
// end, since Codex knows the hooks that its user trusts by their positions.
func (s *Settings) Install(command Command) error {
	if err := cmp.Or(s.checkReadable(), s.checkUnmixed()); err != nil {
		return err
	}
	before := s.content()
	if s.client.versioned {
		s.member(s.top(), "version", 1, 1)
	}
	hooks, isObject := s.member(s.top(), "hooks", struct{}{}, 1).Value.(*hujson.Object)
	if !isObject {
		return s.refuse("correct it", errors.New(`its "hooks" is not an object`))
	}
	for _, event := range s.client.events() {
		items, isArray := s.member(hooks, event, []any{}, 2).Value.(*hujson.Array)
		if !isArray {
			return s.refuse("correct it", fmt.Errorf("its %q is not an array", event))
		}
		wanted := s.client.item(command, event)
		i := slices.IndexFunc(items.Elements, s.isOwn)
		if i < 0 {
			i = len(items.Elements)
			s.appendTo(items, wanted, 3)
		}
		if built := s.build(wanted, 3); !bytes.Equal(value(standard(built)).readable(), value(standard(items.Elements[i])).readable()) {
			items.Elements[i].Value = built.Value
		}
		s.removeOwn(items, i)
	}
	s.changed = !bytes.Equal(before, s.content())
	return nil
}

// Uninstall takes the hook out, and whatever that leaves empty.
func (s *Settings) Uninstall() error {
	top := s.top()
	at := indexOf(top, "hooks")
	if err := s.checkUnmixed(); err != nil || at < 0 {
		return err
	}
	hooks, isObject := top.Members[at].Value.Value.(*hujson.Object)
	for i := 0; isObject && i < len(hooks.Members); i++ {
		items, isArray := hooks.Members[i].Value.Value.(*hujson.Array)
		if !isArray || !s.removeOwn(items, -1) {
			continue
		}
		s.changed = true
		if isBare(hooks.Members[i].Value) {
			removeMember(hooks, i)
			i--
		}
	}
	// A file that has a version must have hooks too.
	if s.changed && !s.client.versioned && isBare(top.Members[at].Value) {
		removeMember(top, at)
	}
	return nil
}

// checkUnmixed refuses a line that runs the hook and something else, which an edit would lose.
func (s *Settings) checkUnmixed() error {
	hooks := s.root.Find("/hooks")
	if hooks == nil {
		return nil
	}
	for _, line := range s.client.linesIn(*hooks) {
		if runsMore(line) {
			return s.refuse("give your own command a handler of its own", fmt.Errorf("its line %.80q runs more than kgov's hook", line))
		}
	}
	return nil
}

// removeOwn removes kgov's handlers from all items but one, and reports whether there were any.
func (s *Settings) removeOwn(items *hujson.Array, spared int) (found bool) {
	for i := len(items.Elements) - 1; i >= 0; i-- {
		switch handlers := handlersOf(items.Elements[i]); {
		case i == spared:
		case s.isOwn(items.Elements[i]):
			removeElement(items, i)
			found = true
		case handlers != nil: // a group that the user has added to
			found = s.removeOwn(handlers, -1) || found
		}
	}
	return found
}

// handlersOf returns nil unless an item is a group.
func handlersOf(item hujson.Value) *hujson.Array {
	found := item.Find("/hooks")
	if found == nil {
		return nil
	}
	handlers, _ := found.Value.(*hujson.Array)
	return handlers
}

// isOwn reports whether an item runs kgov's hook, and nothing else.
func (s *Settings) isOwn(item hujson.Value) bool {
	handlers := handlersOf(item)
	if handlers == nil {
		return s.client.lineOf(item) != ""
	}
	return len(handlers.Elements) > 0 && !slices.ContainsFunc(handlers.Elements, func(handler hujson.Value) bool { return !s.isOwn(handler) })
}

// lineOf returns the line with which an item runs kgov's hook, or "".
func (c Client) lineOf(item hujson.Value) string { return cmp.Or(c.linesIn(item)...) }

// linesIn returns every line in a value that runs kgov's hook.
func (c Client) linesIn(item hujson.Value) (lines []string) {
	for v := range item.All() {
		literal, isLiteral := v.Value.(hujson.Literal)
		if isLiteral && literal.Kind() == '"' && c.isLine(literal.String()) {
			lines = append(lines, literal.String())
		}
	}
	return lines
}

// isLine keeps another tool's `hook run claude` from being taken for kgov's.
func (c Client) isLine(line string) bool {
	program, rest, found := strings.Cut(line, marker(c.Name))
	return found && (strings.Contains(program[strings.LastIndexByte(program, '/')+1:], "kgov") || strings.HasPrefix(rest, " --state-home "))
}

// line returns the line that the client runs before each call, or "". A handler whose
// group matches only some tools does not count.
func (s *Settings) line() string {
	found := s.root.Find("/hooks/" + s.client.before)
	if found == nil {
		return ""
	}
	items, _ := found.Value.(*hujson.Array)
	for i := 0; items != nil && i < len(items.Elements); i++ {
		matcher := value(standard(items.Elements[i])).member("matcher").text()
		if line := s.client.lineOf(items.Elements[i]); line != "" && (matcher == "" || matcher == s.client.matcher) {
			return line
		}
	}
	return ""
}

// checkWaits refuses a handler for whose answer the client would not wait.
func (s *Settings) checkWaits() error {
	wanted := value(standard(s.build(s.client.handler("", true), 0))).members()
	for v := range s.root.Find("/hooks/" + s.client.before).All() {
		if _, isObject := v.Value.(*hujson.Object); !isObject || handlersOf(*v) != nil || s.client.lineOf(*v) == "" {
			continue
		}
		has := value(standard(*v)).members()
		tooShort := func(key string) bool { return has[key].number() < wanted[key].number() }
		if string(has["async"]) == "true" || tooShort("timeout") || tooShort("timeoutSec") {
			return fault.WithHint(fmt.Errorf("in %s, the hook runs in the background or has too short a time-out, so a call could go ahead undecided", text.Word(s.path)),
				"run `kgov hook install "+s.client.Name+"`")
		}
	}
	return nil
}

// Save writes the file if it has changed. One that is left with nothing is removed,
// unless it is a link.
func (s *Settings) Save() error {
	if !s.changed {
		return nil
	}
	left := strings.Join(strings.Fields(string(s.root.Pack())), "")
	if info, err := os.Lstat(s.path); err == nil && info.Mode()&fs.ModeSymlink == 0 && (left == "{}" || left == `{"version":1,"hooks":{}}`) {
		return os.Remove(s.path)
	}
	return s.save()
}
