// Package bind turns an entry into the command that it is on this machine: its
// folder, its program, its reach, and the digests of the workspace files that it
// names or loads. Those digests are its pins. For a ticket it also binds the tree,
// the input and the variables.
//
// Start at [Binder.Command], then [Binder.ForTicket]. The package reads files, and
// runs and decides nothing.
package bind

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Binder binds the commands of one workspace. It keeps nothing between calls.
type Binder struct {
	// Workspace must have a Root.
	Workspace workspace.Workspace
	// Manifests are the files that hold the entries' signatures, from the root.
	// A signature cannot cover itself, so folders, globs and Cover leave them out.
	Manifests []string
	// ConfineEntry refuses, with ErrOutside, an entry whose own paths lead out of
	// the workspace.
	ConfineEntry bool
	// ConfineArgs does the same for whatever else a Command's words name.
	ConfineArgs bool
	// Held says that nothing confined can write to the workspace meanwhile. Only what was
	// hashed like that is then taken from a cache: a write through a mapping leaves no stamp.
	Held bool
	// ForSandbox says that the caller is in a sandbox, and so has temporary folders of its own.
	ForSandbox bool
	// Volatile and Private are the store's settings, as WithSettings has them hold here.
	Volatile, Private filetree.Patterns
	// These are the same for the checkout around a worktree.
	outerVolatile, outerPrivate filetree.Patterns
	// Guarded are the places that have the effect governance, as Guarded lists them.
	Guarded []reach.Guard
	// ShellIn is set for commands that the requester's own shell runs. It is that
	// shell's real folder, which may lie outside, and takes the place of the entry's.
	ShellIn string
	// Progress, if set, is told how a walk of the tree gets on.
	Progress func(files, bytes int64)
}

// A Resolved is what running an entry means here and now.
type Resolved struct {
	Command  *statement.Command
	Analysis reach.Result
	resolver *resolver
}

// Command resolves an entry with extra arguments and carried variables.
func (b Binder) Command(ctx context.Context, entry statement.Entry, args []string, carried map[string]string) (*Resolved, error) {
	r, err := b.resolveEntry(ctx, entry)
	if err != nil {
		return nil, err
	}
	r.confined = b.ConfineArgs
	r.command.Args, r.command.Carried = args, carried
	r.command.CarriesLocal = r.carriesLocal()
	if err := r.pinLoaded(); err != nil {
		return nil, err
	}
	r.command.Pins = sortPins(r.command.Pins)
	if err := cmp.Or(r.checkSnapshot(), r.recheck()); err != nil {
		return nil, err
	}
	return &Resolved{&r.command, r.analysis, r}, nil
}

// UsesFiles reports whether a change to the workspace could change what the command does,
// if only by putting a link where it reads or writes.
func (resolved *Resolved) UsesFiles() bool {
	c, found := resolved.Command, resolved.Analysis
	return c.Reach != statement.ReachFiles || c.Dir+c.Worktree != "" || len(c.AllPins())+len(found.Reads)+len(found.Writes) > 0 ||
		found.MeetsWorkspace || !found.Git.IsZero() || resolved.resolver.runsZQK()
}

// MayWrite reports whether the command could change the workspace.
func (resolved *Resolved) MayWrite() bool {
	c, found := resolved.Command, resolved.Analysis
	return c.Reach != statement.ReachFiles || len(found.Writes) > 0 || slices.Contains(c.Effects, statement.EffectWrites) ||
		!found.Git.IsZero() || resolved.resolver.runsZQK()
}

// checkSnapshot refuses a snapshot that names the workspace by its path, and so would
// use the files that are there and not its copies.
func (r *resolver) checkSnapshot() error {
	if r.command.Entry.Run != statement.RunSnapshot {
		return nil
	}
	words := slices.Concat([]string{r.command.Entry.Program}, slices.Collect(maps.Values(r.command.Carried)), entryWords(r.command.Entry), r.command.Args)
	// In a script, a path into this root may come from $PWD, which will be the copy's.
	// One that is written out is found when the copy is resolved, as a path into another.
	others := workspace.Workspace{Roots: slices.DeleteFunc(slices.Clone(r.Roots), func(root string) bool { return root == r.Root })}
	err := refusePathsInto(r.Workspace, r.Root, words)
	for _, simple := range r.analysis.Commands {
		err = cmp.Or(err, refusePathsInto(others, r.Root, simple.Words))
	}
	return err
}

func refusePathsInto(w workspace.Workspace, root string, words []string) error {
	for _, word := range words {
		if slices.ContainsFunc(candidatePaths(word), func(path string) bool { return isRooted(path) && w.Follow(from(root, path)).Controlled }) {
			return fault.New(statement.ErrMalformed, "write it relative to the command's folder", "%s leads into the workspace, and a snapshot must use only its own copy", text.Word(text.Clip(word, 200)))
		}
	}
	return nil
}

// Read returns a pinned file that may be shown. It is a filetree.Source.
func (resolved *Resolved) Read(digest statement.Digest) ([]byte, error) {
	r := resolved.resolver
	for name, pinned := range r.digests {
		if pinned != digest {
			continue
		}
		p := r.inspect(filepath.Join(r.Root, name))
		if !fs.ValidPath(name) || p.escapes || r.keys[name] || r.isPrivate(p) || p.info == nil || p.info.Size() > filetree.MaxShownBytes {
			continue
		}
		file, err := OpenInside(r.Root, p.real)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.LimitReader(file, filetree.MaxShownBytes))
		if err := fault.Combine(err, file.Close()); err != nil || statement.DigestOf(content) != digest {
			return nil, cmp.Or(err, r.changingError(p.path))
		}
		return content, nil
	}
	return nil, filetree.ErrMissing
}

// Pin returns the entry with the pins that its signature covers, as they are now.
// After an error it returns the entry as it was given.
func (b Binder) Pin(ctx context.Context, entry statement.Entry) (statement.Entry, error) {
	r, err := b.resolveEntry(ctx, entry)
	if err != nil {
		return entry, err
	}
	return r.command.Entry, nil
}

// Cover is Pin, after adding to the entry's Files the workspace files that its
// arguments name, and its scripts.
func (b Binder) Cover(ctx context.Context, entry statement.Entry) (statement.Entry, error) {
	resolved, err := b.Command(ctx, entry, nil, nil)
	if err != nil {
		return entry, err
	}
	entry.Files = slices.Clone(entry.Files)
	r := resolved.resolver
	for _, name := range r.coverable {
		// The signer cannot read it, and its pin would tie the signature to this machine.
		if r.isPrivate(r.inspect(filepath.Join(r.Root, name))) && r.needsTicketUnlessSigned(name) {
			continue
		}
		if fs.ValidPath(name) && !slices.Contains(b.Manifests, name) {
			entry.Files = append(entry.Files, filetree.Literal(name))
		}
	}
	return b.Pin(ctx, entry)
}

// A resolver holds the state of binding one command.
type resolver struct {
	workspace.Workspace
	ctx        context.Context
	manifests  []string
	guarded    []reach.Guard
	forSandbox bool
	offPath    workspace.Workspace
	// confined is set while paths must stay inside the workspace.
	confined bool

	// command is the result so far, and dir is the real path of its folder.
	command statement.Command
	dir     string
	// pinned holds the names of the files that have a pin already.
	pinned map[string]bool
	// digests has those of them that have content.
	digests map[string]statement.Digest
	// keys are those that are wholly a private key.
	keys    map[string]bool
	private filetree.Patterns
	// key is that of private files' pins. It is read when first needed.
	key []byte
	// folders are read whole, and are bound only for a ticket.
	folders []string
	// coverable are the pins that signing adds to the entry's files.
	coverable []string
	analysis  reach.Result
	// agentsPrograms has what agentsProgram has answered.
	agentsPrograms map[string]string

	// stamps are of every file that was read, lookups of every path that was looked
	// up, and walks of every folder and glob. All are in order, and are kept for recheck.
	walks   []*walk
	stamps  []stamp
	lookups []lookup
	routes  map[string]followed

	// files, visits and bytes count against the limits on pinning.
	files, visits int
	bytes         int64
}

// locateEntry finds an entry's folder and program. It also returns those of the two
// that the workspace has a say in.
func (b Binder) locateEntry(ctx context.Context, entry statement.Entry) (*resolver, []pathInfo, error) {
	entry.Pins = nil
	if err := entry.Check(); err != nil {
		return nil, nil, err
	}
	r := &resolver{
		Workspace:  b.Workspace,
		ctx:        ctx,
		manifests:  b.Manifests,
		guarded:    b.Guarded,
		forSandbox: b.ForSandbox,
		offPath:    b.OffPath(b.Workspace),
		confined:   b.ConfineEntry,
		command:    statement.Command{Root: b.Workspace.Root, Worktree: b.Workspace.Worktree(), Entry: entry},
		private:    b.Private,
		keys:       map[string]bool{},
		pinned:     map[string]bool{},
		routes:     map[string]followed{},
		digests:    map[string]statement.Digest{},

		agentsPrograms: map[string]string{},
	}
	dirLink, err := r.resolveDir(entry.Dir)
	if err != nil {
		return nil, nil, err
	}
	if b.ShellIn != "" {
		r.standIn(b.ShellIn)
	}
	program, err := r.resolveProgram(cmp.Or(entry.Program, statement.DefaultProgram))
	return r, slices.Concat(dirLink, program), err
}

// resolveEntry finds an entry's folder and program, and sets the entry's own pins.
func (b Binder) resolveEntry(ctx context.Context, entry statement.Entry) (*resolver, error) {
	r, alwaysPinned, err := b.locateEntry(ctx, entry)
	if err != nil {
		return nil, err
	}

	// Some of what arguments name is pinned whatever files says, so that a
	// signature cannot be had while it is absent: the script that an interpreter
	// runs, a link out of the workspace, and a way in from outside.
	named, err := r.namedFiles(append(entryWords(entry), batchFiles(r.command.Program, entry.Argv)...))
	if err != nil {
		return nil, err
	}
	scripts := r.scriptNames(entry.Argv)
	for _, p := range named {
		if scripts[p.name] || p.escapes || p.fromOutside {
			alwaysPinned = append(alwaysPinned, p)
		}
	}

	var listed []statement.Pin
	for _, pattern := range entry.Files {
		pins, err := r.pinPattern(pattern, mustMatch)
		if err != nil {
			return nil, err
		}
		listed = append(listed, pins...)
	}
	unlisted, err := r.pinPaths(r.withoutPinned(alwaysPinned))
	if err != nil {
		return nil, err
	}
	for _, pin := range unlisted {
		if scripts[pin.Path] && pin.SHA256 != "" {
			r.coverable = append(r.coverable, pin.Path)
		}
	}
	r.command.Entry.Pins = sortPins(append(listed, unlisted...))
	return r, nil
}

func (r *resolver) withoutPinned(paths []pathInfo) []pathInfo {
	return slices.DeleteFunc(paths, func(p pathInfo) bool { return r.pinned[p.name] })
}

// entryWords returns the entry's texts that could name a file.
func entryWords(entry statement.Entry) []string {
	return slices.Concat(slices.Sorted(maps.Values(entry.Env)), entry.Argv)
}

// GoneError says that a command's root is no longer there.
func GoneError(root string) error {
	return fault.New(statement.ErrMalformed, "ask again from a checkout that exists", "the folder %s is gone", text.Word(root))
}

// resolveDir sets the command's folder. If a link leads there, it returns that
// link to be pinned.
func (r *resolver) resolveDir(dir string) ([]pathInfo, error) {
	p, err := r.locate(r.Root, dir)
	switch {
	case err != nil:
		return nil, err
	case !p.isDir() && !r.inspect(r.Root).isDir():
		return nil, GoneError(r.Root)
	case !p.isDir():
		return nil, fault.New(statement.ErrMalformed, "make the folder, or correct dir", "dir: %q is not a folder", dir)
	case !workspace.Within(r.Root, p.real):
		return nil, fault.New(statement.ErrMalformed, "use a folder inside the workspace", "dir: %q leads out of the workspace, to %s", dir, p.real)
	}
	r.dir = p.real
	if r.dir != r.Root {
		r.command.Dir = r.pinName(r.dir)
	}
	if p.link != "" {
		return []pathInfo{p}, nil
	}
	return nil, nil
}
