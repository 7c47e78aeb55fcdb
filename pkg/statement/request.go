package statement

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/remedy"
)

// ActionRun is the action of every command. Package tray builds its requests.
const ActionRun = "run"

// A Request is what an account asks to do.
type Request struct {
	// Action is the embedder's own word, such as "object.delete".
	Action string `json:"action"`
	// Resource is what it acts on; for a command, the entry's name.
	Resource string `json:"resource,omitempty"`
	// Params are whatever else the approval should cover. They are logged.
	Params map[string]string `json:"params,omitempty"`
	// For names the person on whose behalf a host asks, who then cannot approve.
	For AccountID `json:"for,omitempty"`
	// Command is set exactly when Action is ActionRun.
	Command *Command `json:"command,omitzero"`
	// Effects and Inputs are for a request that is not a command: what it may do, and
	// what it does that with, such as the text that a file is to get.
	Effects []Effect `json:"effects,omitempty"`
	Inputs  []Input  `json:"inputs,omitempty"`
	// Connection is set only if Action is ActionConnect.
	Connection *Connection `json:"connection,omitzero"`

	// Parts are decided one by one, as well as the whole.
	Parts []Part `json:"parts,omitempty"`
	// OnlyParts is set if they are all that it does, as in a plain shell line. The whole
	// then needs no permit of its own. PartsCut is set if there were too many to list.
	OnlyParts bool `json:"only_parts,omitzero"`
	PartsCut  bool `json:"parts_cut,omitzero"`

	// Reason is for the approvers. It plays no part in the decision.
	Reason string `json:"reason,omitempty"`
	Notes  *Notes `json:"notes,omitzero"`
	// NotSecret says that what looks like a credential here is none, and may be logged.
	NotSecret bool `json:"not_secret,omitzero"`
}

// A Command is an entry as it would run here and now. It carries the entry's
// signature and no claim of trust: the store works that out.
type Command struct {
	// Root is the workspace's real path.
	Root string `json:"root"`
	// Worktree is set if Root is a git worktree that is not linked. It is Root's path
	// from the root that holds it.
	Worktree string `json:"worktree,omitempty"`
	// Path is the program that would start.
	Path string `json:"path"`
	// Program is its first word to a policy: a bare name if PATH finds it, "./"
	// and a root-relative path inside the workspace, and otherwise Path.
	Program string `json:"program"`
	// Dir is the folder that the entry's own really is, from Root; "" for Root.
	// With OwnShell it is absolute if it lies outside.
	Dir   string `json:"dir,omitempty"`
	Entry Entry  `json:"entry"`
	// Args follow the entry's own. No signature covers them.
	Args []string `json:"args,omitempty"`
	// Pins are the workspace files that it names or loads, and the entry does not pin.
	Pins []Pin `json:"pins,omitempty"`

	// Reach, Effects and Scripts come from reading the command, so that the rules
	// never parse shell. Scripts are the paths of the pins that it runs as code, or
	// is known to load first.
	Reach   Reach    `json:"reach,omitempty"`
	Effects []Effect `json:"effects,omitempty"`
	Scripts []string `json:"scripts,omitempty"`

	// Carried are the variables of the setting carry_env that it takes from its caller.
	Carried map[string]string `json:"carried,omitempty"`
	// CarriesLocal is set if one of them leads into the workspace or a temporary folder.
	CarriesLocal bool `json:"carries_local,omitzero"`
	// Brokered is set if kgov runs it for a requester who could not run it themselves.
	Brokered bool `json:"brokered,omitzero"`
	// Confined is set if it is to run in the sandbox. Whoever starts it does so, or refuses.
	Confined bool `json:"confined,omitzero"`
	// OwnShell is set if kgov only decides, and the requester's own shell runs it, with
	// variables and input that kgov cannot see.
	OwnShell bool `json:"own_shell,omitzero"`
	// Bound is needed for a ticket. A command that needs none is spared the work.
	Bound *Binding `json:"bound,omitzero"`
}

// TakesWholeTree reports whether a ticket for the command must bind all of the
// workspace. A snapshot that lists its files holds nothing else.
func (c *Command) TakesWholeTree() bool {
	listsFiles := c.Entry.Run == RunSnapshot && len(c.Entry.Files)+len(c.Entry.Inputs) > 0
	return c.Reach != ReachFiles && !listsFiles
}

// Outside reports whether the command starts in a folder outside the workspace.
func (c *Command) Outside() bool {
	// A replay must not depend on the system that it runs on.
	return c.OwnShell && (path.IsAbs(c.Dir) || len(c.Dir) > 2 && c.Dir[1:3] == ":/")
}

// Argv returns every argument, without the program.
func (c *Command) Argv() []string { return slices.Concat(c.Entry.Argv, c.Args) }

// Words returns the command line as policies see it.
func (c *Command) Words() []string { return slices.Concat([]string{c.Program}, c.Entry.Argv, c.Args) }

// AllPins returns everything that an approval of the command pins.
func (c *Command) AllPins() []Pin { return slices.Concat(c.Entry.Pins, c.Pins) }

// ForRunner reports whether a request, which may be nil, is for an entry that only the runner runs.
func (r *Request) ForRunner() bool { return r != nil && r.Command != nil && r.Command.Entry.Runner }

// Check reports the first thing wrong with the request's shape.
func (r *Request) Check() error {
	err := firstError(CheckAction(r.Action), checkText("the resource", r.Resource, MaxNameBytes),
		CheckReason(r.Reason), r.checkParts())
	if err == nil && r.For != "" {
		err = r.For.Check()
	}
	if err == nil && r.Notes != nil {
		err = r.Notes.check()
	}
	if err != nil {
		return err
	}
	if len(r.Params) > MaxParams {
		return malformed("", "the request has %d parameters; the limit is %d", len(r.Params), MaxParams)
	}
	for name, value := range r.Params {
		if err := firstError(checkName("a parameter", name), checkTexts("a parameter", value)); err != nil {
			return err
		}
	}
	c := r.Command
	switch {
	case (c != nil) != (r.Action == ActionRun):
		return remedy.To(remedy.AskThroughTray).Errorf(ErrMalformed, "the action %q goes with a command, and no other action does", ActionRun)
	case r.Connection != nil && r.Action != ActionConnect:
		return malformed("", "only the action %q has a connection", ActionConnect)
	case c == nil && r.Resource == "":
		return malformed("name what the action is done to", "the request has no resource")
	case c == nil:
		return nil
	case r.Resource != c.Entry.Name:
		return malformed("", "the resource %q is not the name of the entry, %q", r.Resource, c.Entry.Name)
	case c.Root == "" || c.Path == "" || c.Program == "":
		return malformed("", "the command lacks its root, path or program")
	case c.Confined && c.Entry.Run == RunSnapshot:
		return malformed("", "a snapshot cannot run in the sandbox")
	case c.Entry.Runner && (!c.Brokered || len(c.Carried) > 0):
		return malformed("build the request with package tray", "a command for the runner is brokered, and carries no variables")
	case c.OwnShell && (c.Entry.Name != "" || c.Entry.Run != "" || c.Brokered):
		return malformed("", "what the requester's own shell runs has no entry or run mode, and is not brokered")
	case !c.runsItsEntry():
		return malformed("build the request with package tray", "the program %q at %q is not the one that the entry names", c.Program, c.Path)
	}
	return firstError(c.Entry.Check(), c.checkDir(), checkLocal("worktree", c.Worktree), checkTexts("a path", c.Root, c.Path, c.Program), checkTexts("an argument", c.Args...),
		checkPins(c.Pins), c.checkFindings())
}

func (c *Command) checkDir() error {
	if c.Outside() {
		return checkTexts("dir", c.Dir)
	}
	return checkLocal("dir", c.Dir)
}

// checkFindings checks what reading and binding the command added to it.
func (c *Command) checkFindings() error {
	if c.Reach != "" && c.Reach != ReachFiles && c.Reach != ReachWorkspace {
		return malformed("", "%.200q is not a reach", string(c.Reach))
	}
	err := firstError(checkTexts("a script's path", c.Scripts...), checkEffects(c.Effects))
	for name, value := range c.Carried {
		err = firstError(err, CheckVariable(name), checkTexts("the value of "+name, value))
	}
	if c.Bound != nil {
		err = firstError(err, c.Bound.check())
	}
	return err
}

// runsItsEntry keeps a signed entry from being logged as another program. Only
// a pin, which the signature covers, can make it go by another name or folder.
func (c *Command) runsItsEntry() bool {
	base := func(p string) string { return p[strings.LastIndexAny(p, `/\`)+1:] }
	declared, found := cmp.Or(c.Entry.Program, DefaultProgram), base(c.Path)
	name := base(declared)
	// Since commands have had a reach, one that can be spelled in several ways goes by its plain name.
	respelled := c.Reach != "" && PlainProgram(found) == PlainProgram(name)
	if found != name && strings.TrimSuffix(found, path.Ext(found)) != name && !respelled { // Windows adds .exe
		return false
	}
	return len(c.Entry.Pins) > 0 || (c.OwnShell || path.Clean(c.Dir) == path.Clean(c.Entry.Dir)) &&
		(c.Program == name || c.Program == found || declared != name && c.Program == c.Path ||
			respelled && (c.Program == PlainProgram(found) || c.Program == strings.ToLower(found)))
}

// PlainProgram returns a program's name in lower case, and without an ending that Windows would add.
func PlainProgram(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".exe"), ".com")
}
