package tray

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A difference is what has changed in a command since it was asked for.
type difference struct {
	// paths are files. Others are such things as its input.
	paths, others []string
	// more is set if there are too many paths to list.
	more bool
}

const (
	mostCompared = 1000
	mostNamed    = 8
)

func (d difference) String() string {
	names := slices.Clone(d.others)
	for _, name := range d.paths[:min(len(d.paths), mostNamed)] {
		names = append(names, text.Word(name))
	}
	list := strings.Join(names, ", ")
	if d.more {
		return list + " and many more"
	} else if len(d.paths) > mostNamed {
		return fmt.Sprintf("%s and %d more", list, len(d.paths)-mostNamed)
	}
	return list
}

// differences compares an earlier command with the attempt's own.
func (a *attempt) differences(earlier *statement.Command) (d difference) {
	now := a.request.Command
	d.paths = bind.ChangedPaths(earlier.AllPins(), now.AllPins())
	if earlier.Bound == nil || a.bound == nil {
		return d
	}
	d.others = changedBeside(earlier.Bound, now.Bound)
	if earlier.Bound.Host != now.Bound.Host {
		d.others = append(d.others, "the machine")
	}
	if earlier.Bound.Whole != now.Bound.Whole {
		d.others = append(d.others, "its reach")
		return d
	}
	source := func(digest statement.Digest) ([]byte, error) {
		if listing, err := a.bound.Read(digest); err == nil {
			return listing, nil
		}
		return a.store.StoredFile(a.ctx, digest)
	}
	var inGit []string
	// Where the comparison fails, what it has found so far is still worth saying.
	_ = filetree.Diff(source, earlier.Bound.Tree, now.Bound.Tree, func(change filetree.Change) error {
		isFolder := change.Old.Kind == filetree.Folder || change.New.Kind == filetree.Folder
		switch {
		case len(d.paths) >= mostCompared:
			d.more = true
			return fs.SkipAll
		case isFolder && (change.Old.Kind == change.New.Kind || change.Old.Size+change.New.Size > 0) || slices.Contains(d.paths, change.Path):
		case strings.HasPrefix(change.Path, ".git/"):
			inGit = append(inGit, change.Path)
		default:
			d.paths = append(d.paths, change.Path)
		}
		return nil
	})
	d.paths = append(d.paths, inGit...)
	return d
}

// changedBeside names the inputs and variables in which two bindings differ.
func changedBeside(a, b *statement.Binding) (names []string) {
	for _, input := range slices.Concat(a.Inputs, b.Inputs) {
		if !slices.Contains(a.Inputs, input) || !slices.Contains(b.Inputs, input) {
			names = append(names, text.Line(input.Name))
		}
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(a.Passed)), maps.Keys(b.Passed)) {
		if a.Passed[name] != b.Passed[name] {
			names = append(names, "the value of "+name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ErrElsewhere means that a command's files are on another machine, or in a folder that is not the store's.
var ErrElsewhere = errors.New("the command's files are elsewhere")

// ChangedFiles returns the paths that are no longer as a command bound them, and such
// things as "git refs". It looks only in the store's own roots: a request can claim any.
// A snapshot has none, since it runs from its stored files. Nor has a line of a sandbox's own
// shell, whose files look different from outside.
func (t *Tray) ChangedFiles(command *statement.Command) ([]string, error) {
	if command.Entry.Run == statement.RunSnapshot || command.OwnShell && command.Confined {
		return nil, nil
	}
	// Two machines can have the same path, as containers often do.
	if host, _ := os.Hostname(); command.Bound != nil && command.Bound.Host != "" && command.Bound.Host != host {
		return nil, fault.New(ErrElsewhere, "", "it was asked for on %s", text.Word(command.Bound.Host))
	}
	checkout, held := t.workspace.Checkout(command.Root)
	if _, err := os.Lstat(command.Root); held && errors.Is(err, fs.ErrNotExist) {
		return nil, bind.GoneError(command.Root)
	}
	if !held || checkout.Root != command.Root {
		return nil, fault.New(ErrElsewhere, "", "%s is not one of this store's folders on this machine", text.Word(command.Root))
	}
	there := *t
	there.workspace = checkout
	a, err := there.newAttempt("", RunOptions{})
	if err != nil {
		return nil, err
	}
	a.request = kernel.Request{Action: statement.ActionRun, Resource: command.Entry.Name}
	a.binder.ShellIn = bind.ShellFolder(command)
	if err := a.resolve(command.Entry, command.Args, command.Carried); err != nil {
		return nil, err
	}
	if command.Bound == nil {
		return a.differences(command).paths, nil
	}
	if err := a.bindForTicket(); err != nil {
		return nil, err
	}
	// Input and variables are the requester's own, and cannot be seen from here.
	earlier, bound := *command, *command.Bound
	bound.Inputs = slices.DeleteFunc(slices.Clone(bound.Inputs), func(in statement.Input) bool { return in.Kind != statement.InputState })
	bound.Passed, earlier.Bound = a.bound.Passed, &bound
	d := a.differences(&earlier)
	return slices.Concat(d.paths, d.others), nil
}
