package tray

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/snapshot"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A copied is a command with the private copy that it is to run in.
type copied struct {
	*snapshot.Copy
	binder   bind.Binder
	resolved *bind.Resolved
}

// runSnapshot runs an allowed snapshot in its copy, and copies its outputs back.
func (a *attempt) runSnapshot(result *Result) error {
	if a.copy == nil {
		if err := a.bindAndCopy(); err != nil {
			return err
		}
	}
	c := a.copy
	ran := a.launch(c.binder.Workspace, c.resolved, nil, result)
	if !result.Started {
		return ran
	}
	return fault.Combine(ran, a.finishCopy(result))
}

// finishCopy copies back the outputs of a command that has run.
func (a *attempt) finishCopy(result *Result) error {
	c := a.copy
	a.copy = nil
	if a.takesTurns && len(a.request.Command.Entry.Outputs) > 0 {
		// Outputs that have been made are worth any wait.
		end, err := confine.TakeTurn(context.WithoutCancel(a.ctx), a.workspace, true)
		if err != nil {
			return fault.New(ErrIncomplete, "take them from "+text.Word(c.Root), "the outputs were not copied back: %v", err)
		}
		defer end()
	}
	report, err := c.Finish()
	if len(report.Copied) > 0 {
		root := workspace.Resolve(a.workspace.Root)
		a.cover(func(path string) bool {
			name, _ := filepath.Rel(root, path)
			_, copied := slices.BinarySearch(report.Copied, name)
			return copied
		})
	}
	result.Outputs, result.Kept, result.KeptIn = report.Copied, report.Kept, report.Folder
	result.HeldBack, result.Replaced, result.ReplacedIn = report.HeldBack, report.Replaced, report.ReplacedIn
	if err == nil && len(report.HeldBack) > 0 && a.hosting == nil { // the runner says so in its own words
		err = fault.New(ErrHeldBack, "take it from "+text.Word(report.Folder),
			"%s was not copied back, since the workspace's own has changed, or one of the two is not a plain file", text.Clip(text.Words(report.HeldBack), 500))
	}
	if err != nil {
		return fault.As(ErrIncomplete, "", err)
	}
	return nil
}

func (a *attempt) bindAndCopy() error {
	if a.bound == nil {
		if err := a.bindForTicket(); err != nil {
			return err
		}
	}
	return a.makeCopy(a.bound.Read, false)
}

func (a *attempt) discardCopy() {
	if a.copy != nil {
		a.copy.Discard()
		a.copy = nil
	}
}

func (t *Tray) storedFiles() filetree.Source {
	return func(digest statement.Digest) ([]byte, error) { return t.store.StoredFile(t.ctx, digest) }
}

// A KeptFolder holds what a snapshot's run left behind.
type KeptFolder snapshot.Kept

// Remove deletes the folder for good.
func (k KeptFolder) Remove() error { return snapshot.Kept(k).Remove() }

// KeptFolders lists this user's, on this machine. Those in use are left out.
func (t *Tray) KeptFolders(ctx context.Context) (folders []KeptFolder, err error) {
	kept, err := snapshot.ListKept(ctx, snapshot.Parent(t.workspace))
	for _, folder := range kept {
		folders = append(folders, KeptFolder(folder))
	}
	return folders, err
}

// copyForTicket makes a snapshot's copy before its ticket is opened or spent, so that
// neither is wasted. It does nothing for another command.
func (a *attempt) copyForTicket(source filetree.Source) error {
	if a.request.Command.Entry.Run != statement.RunSnapshot {
		return nil
	}
	err := a.makeCopy(source, true)
	if errors.Is(err, filetree.ErrMissing) {
		return fault.WithHint(err, "the ticket is not spent: make the same request again, from a checkout that has its files")
	}
	if err != nil {
		return err
	}
	return a.checkProgramShown()
}

// checkProgramShown refuses a program in a temporary folder, unless the ticket showed
// it. Any other may lie elsewhere than it did, since any machine can spend a snapshot.
func (a *attempt) checkProgramShown() error {
	found := a.copy.resolved.Command.Path
	if a.elsewhere(a.request.Command) || workspace.Within(a.copy.Root, found) || !workspace.Temporary().Touches(found) {
		return nil
	}
	decision, err := a.store.Check(a.ctx, a.as, a.request)
	if err != nil || decision.Ticket == "" {
		return err
	}
	if shown := a.commandOf(decision.Ticket); shown != nil && shown.Path == found {
		return nil
	}
	return fault.New(kernel.ErrRefused, "take that folder off PATH; or withdraw the ticket, and ask again",
		"the command was not started: PATH finds %s, in a temporary folder, which is not the program that the ticket %s shows", text.Word(found), decision.Ticket.Short())
}

// makeCopy writes out the request's tree, and works its command out again in there.
// The request may be anyone's word, so the copy must be what it says.
func (a *attempt) makeCopy(source filetree.Source, ticketed bool) error {
	a.discardCopy()
	asked := a.request.Command
	folder, err := snapshot.Make(a.ctx, snapshot.Parent(a.workspace), source, asked.Bound.Tree)
	if err != nil {
		return fault.Wrap(err, "making the snapshot")
	}
	if err := a.setAttributes(folder, source); err != nil {
		folder.Discard()
		return err
	}
	binder := a.vouchingBinder() // checkCopy holds it to the entry that was asked for
	binder.Workspace.Root, binder.Workspace.Roots = folder.Root, append([]string{folder.Root}, a.workspace.Roots...)
	binder.Workspace.Outer = ""
	resolved, err := binder.Command(a.ctx, asked.Entry, asked.Args, asked.Carried)
	err = unpinned(err)
	if err == nil {
		err = cmp.Or(checkCopy(asked, resolved.Command, source), a.checkStartable(binder.Workspace, resolved.Command, ticketed),
			folder.Prepare(a.workspace, asked.Entry.Outputs, a.binder.Private), a.checkEnvironments(folder), a.checkWaysBack(folder))
	}
	if err != nil {
		folder.Discard()
		return err
	}
	a.copy = &copied{folder, binder, resolved}
	return nil
}

// checkEnvironments refuses a Python that is copied without its environment, and would use the system's packages.
func (a *attempt) checkEnvironments(folder *snapshot.Copy) error {
	has := func(root, name string) bool {
		_, err := os.Lstat(filepath.Join(root, name))
		return err == nil
	}
	if a.bound == nil {
		return nil // it was asked for elsewhere
	}
	for _, pin := range a.request.Command.AllPins() {
		environment := path.Dir(path.Dir(pin.Path))
		marker := environment + "/pyvenv.cfg"
		if strings.HasPrefix(path.Base(pin.Path), "python") && filepath.IsLocal(marker) && has(a.workspace.Root, marker) && !has(folder.Root, marker) {
			return fault.New(kernel.ErrMalformed, "add --pin "+text.Argument(environment)+"; or run the command in place",
				"the snapshot has %s without its environment, so it would use the system's packages", text.Word(pin.Path))
		}
	}
	return nil
}

// checkWaysBack refuses a command that is known to need such a file, and tells of any others.
func (a *attempt) checkWaysBack(folder *snapshot.Copy) error {
	const why = "the workspace's own path, and a snapshot must use only its copy"
	asked := a.request.Command
	ways, err := folder.FindWaysBack(slices.Concat(a.workspace.Roots, []string{a.workspace.Root, asked.Root}))
	var names []string
	for _, way := range ways {
		names = append(names, way.Path)
		if asked.Program == "./"+way.Path || way.Installed && slices.Contains(asked.Scripts, way.Path) {
			return fault.New(kernel.ErrMalformed, "start its interpreter yourself, as in `.venv/bin/python3 -m pytest`; or run the command in place", "%s spells out "+why, text.Word(way.Path))
		}
	}
	if len(names) > 0 {
		a.notice("it will not be able to start or load %s, which spell out "+why, text.Clip(text.Words(names), 300))
		a.noteDisabled(names)
	}
	return err
}

// noteDisabled tells the approvers, if the request is yet to be made.
func (a *attempt) noteDisabled(paths []string) {
	if a.bound == nil || a.request.Notes == nil {
		return
	}
	// A script that is skipped matters more than a package's tool, so it is named first.
	var own, installed []string
	for _, path := range paths {
		if filetree.Dependency(path) {
			installed = append(installed, text.Escape(path))
		} else {
			own = append(own, text.Escape(path))
		}
	}
	named := min(len(paths), statement.MaxDisabledNames)
	a.request.Notes.Disabled, a.request.Notes.MoreDisabled = slices.Concat(own, installed)[:named], len(paths)-named
}

// copyForOutputs makes the copy through which a runner's outputs reach the workspace. If the run's own
// files have been purged, an empty one does: whatever an output then replaces is saved.
func (a *attempt) copyForOutputs() error {
	if err := a.makeCopy(a.storedFiles(), true); !errors.Is(err, filetree.ErrMissing) {
		return err
	}
	folder, err := snapshot.Make(a.ctx, snapshot.Parent(a.workspace), nil, filetree.Empty)
	if err != nil {
		return err
	}
	if err := folder.Prepare(a.workspace, a.request.Command.Entry.Outputs, a.binder.Private); err != nil {
		folder.Discard()
		return err
	}
	a.copy = &copied{Copy: folder}
	return nil
}

// setAttributes takes the modes and times from where the files came from: the workspace, or else the request.
func (a *attempt) setAttributes(folder *snapshot.Copy, source filetree.Source) error {
	var digest statement.Digest
	if a.bound != nil {
		digest = a.bound.Attributes
	} else if a.request.Notes != nil {
		digest = a.request.Notes.Attributes
	}
	if digest == "" {
		return nil
	}
	list, err := source(digest)
	if err != nil {
		return fault.Wrap(err, "reading the modes and times of the snapshot's files")
	}
	byPath, err := filetree.ParseAttributes(list, source, a.request.Command.Bound.Tree)
	if err != nil {
		return err
	}
	return folder.SetAttributes(byPath)
}

// checkCopy refuses a copy that does more, or holds other files, than its request told
// the policies and the approvers. It may do less, since it lacks such things as .git.
func checkCopy(asked, found *statement.Command, source filetree.Source) error {
	var what string
	switch {
	case found.Entry.Digest() != asked.Entry.Digest() || found.Program != asked.Program || found.Dir != asked.Dir || !allIn(found.Scripts, asked.Scripts):
		what = "program and scripts"
	case found.Reach != statement.ReachFiles && asked.Reach == statement.ReachFiles:
		what = "reach"
	case slices.Contains(found.Effects, statement.EffectGovernance) && !slices.Contains(asked.Effects, statement.EffectGovernance):
		// Each machine knows only its own such places, so to ask again would change nothing.
		return fault.New(kernel.ErrRefused, "take that path out of the command and its scripts",
			"the command was not started: it names kgov's own store, keys or hooks on the machine that is to run it")
	case !allIn(found.Effects, asked.Effects):
		what = "effects (" + text.Join(found.Effects) + ")"
	case found.CarriesLocal && !asked.CarriesLocal:
		what = "carried variables"
	case !pinsHold(asked, found, source):
		what = "files"
	default:
		return nil
	}
	return fault.New(kernel.ErrRefused, "ask again; if the command needs what a snapshot lacks, such as .git, run it in place",
		"the command was not started: its snapshot differs from its request in the %s", what)
}

func allIn[T comparable](some, all []T) bool {
	known := make(map[T]bool, len(all))
	for _, item := range all {
		known[item] = true
	}
	return !slices.ContainsFunc(some, func(item T) bool { return !known[item] })
}

// pinsHold reports whether a request has every pin that its copy gives, and claims no
// other file than its tree holds.
func pinsHold(asked, found *statement.Command, source filetree.Source) bool {
	inCopy := map[string]statement.Pin{}
	for _, pin := range found.Pins {
		inCopy[pin.Path] = pin
	}
	unclaimed := maps.Clone(inCopy)
	for _, claim := range asked.Pins {
		delete(unclaimed, claim.Path)
		if pin, isFound := inCopy[claim.Path]; isFound {
			pin.Decides = pin.Decides || claim.Decides
			if pin != claim {
				return false
			}
		} else if claim.SHA256 != "" {
			item, _, err := source.Find(asked.Bound.Tree, cmp.Or(claim.Link, claim.Path))
			if err != nil || item.Digest != claim.SHA256 {
				return false
			}
		}
	}
	return len(unclaimed) == 0
}
