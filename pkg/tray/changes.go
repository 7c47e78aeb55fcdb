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
	"github.com/zqk-governance/kgov/internal/command/reach"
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
	// personal are those of the paths that can differ by who looks: a private file's digest
	// has that user's key in it, and not everyone can read every file.
	personal []string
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
	if earlier.Path != now.Path && earlier.Root == now.Root {
		d.others = append(d.others, "the program that PATH finds")
	}
	if earlier.Bound.Whole != now.Bound.Whole {
		d.others = append(d.others, "its reach")
		return d
	}
	var inGit []string
	// Where the comparison fails, what it has found so far is still worth saying.
	_ = filetree.Diff(a.boundOrStored, earlier.Bound.Tree, now.Bound.Tree, func(change filetree.Change) error {
		isFolder := change.Old.Kind == filetree.Folder || change.New.Kind == filetree.Folder
		was, is := change.Old.Kind, change.New.Kind
		if was == filetree.Private && is == filetree.Private || was == filetree.Special || is == filetree.Special {
			d.personal = append(d.personal, change.Path)
		}
		switch {
		case len(d.paths) >= mostCompared:
			d.more = true
			return fs.SkipAll
		case isFolder && (change.Old.Kind == change.New.Kind || change.Old.Size+change.New.Size > 0) || slices.Contains(d.paths, change.Path) ||
			slices.Contains(d.paths, change.Path+"/"):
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

// boundOrStored is a filetree.Source of the attempt's own tree and of earlier ones.
func (a *attempt) boundOrStored(digest statement.Digest) ([]byte, error) {
	if listing, err := a.bound.Read(digest); err == nil {
		return listing, nil
	}
	return a.store.StoredFile(a.ctx, digest)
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
// shell, whose files look different from outside. People are told on its word that a ticket
// is stale, so it leaves out whatever may only look different to them.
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
	// Input, variables and PATH are the requester's own, and cannot be seen from here.
	earlier, bound := *command, *command.Bound
	bound.Inputs = slices.DeleteFunc(slices.Clone(bound.Inputs), func(in statement.Input) bool { return in.Kind != statement.InputState })
	bound.Passed, earlier.Bound, earlier.Path = a.bound.Passed, &bound, a.request.Command.Path
	d := a.differences(&earlier)
	if !a.sharesKeyWith(command) {
		d.dropPersonal(command)
	}
	return slices.Concat(d.paths, d.others), nil
}

// sharesKeyWith reports whether some keyed digest proves that this user bound a command.
func (a *attempt) sharesKeyWith(earlier *statement.Command) bool {
	const everyRepositoryHas = ".git/config"
	now := a.request.Command
	pins := now.AllPins()
	was, _, _ := filetree.Source(a.boundOrStored).Find(earlier.Bound.Tree, everyRepositoryHas)
	is, _, _ := filetree.Source(a.boundOrStored).Find(now.Bound.Tree, everyRepositoryHas)
	return was.Kind == filetree.Private && was == is ||
		slices.ContainsFunc(earlier.AllPins(), func(pin statement.Pin) bool { return pin.Keyed && slices.Contains(pins, pin) })
}

// dropPersonal keeps only what any user would see as changed.
func (d *difference) dropPersonal(earlier *statement.Command) {
	for _, pin := range earlier.AllPins() {
		if pin.Keyed {
			d.personal = append(d.personal, pin.Path)
		}
	}
	d.paths = slices.DeleteFunc(d.paths, func(path string) bool {
		return slices.ContainsFunc(d.personal, func(personal string) bool { return strings.HasPrefix(path+"/", personal+"/") })
	})
	// Of the states, only these are sure to hold no keyed digest.
	d.others = slices.DeleteFunc(d.others, func(name string) bool {
		return !strings.HasPrefix(name, reach.GitRefs) && !strings.HasPrefix(name, reach.GitStaged)
	})
}
