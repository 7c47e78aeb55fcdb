package tray

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Request returns the request to run an entry here and now, with extra
// arguments. For a command that has no entry, pass one without a Name.
func (t *Tray) Request(entry statement.Entry, args []string, reason string) (kernel.Request, error) {
	command, err := t.resolve(entry, args)
	if err != nil {
		return kernel.Request{}, err
	}
	request := kernel.Request{Action: statement.ActionRun, Resource: entry.Name, Command: command, Reason: reason}
	return request, request.Check()
}

// Pin returns the entry with the digests of what it pins, as they are now.
func (t *Tray) Pin(entry statement.Entry) (statement.Entry, error) {
	r, err := t.newResolver(entry)
	if err != nil {
		return entry, err
	}
	return r.command.Entry, nil
}

func (t *Tray) resolve(entry statement.Entry, args []string) (*statement.Command, error) {
	r, err := t.newResolver(entry)
	if err != nil {
		return nil, err
	}
	r.confined = t.confinement != Unconfined
	return r.finish(args)
}

// finish adds the extra arguments, and pins what the entry's own pins leave out.
func (r *resolver) finish(args []string) (*statement.Command, error) {
	named, err := r.named(append(ownWords(r.command.Entry), args...))
	if err != nil {
		return nil, err
	}
	r.command.Args = args
	if r.command.Pins, err = r.pins(slices.DeleteFunc(named, func(p place) bool { return r.covered[p.name] })); err != nil {
		return nil, err
	}
	return &r.command, r.checkStill()
}

// A resolver turns an entry into the command that it is on this machine.
type resolver struct {
	workspace.Workspace
	ctx context.Context
	// dir is the real path of the command's folder.
	dir     string
	command statement.Command
	// covered holds the names of the files that the entry pins.
	covered map[string]bool
	// unlisted are the interpreter's scripts that the entry's files leave out.
	unlisted []statement.Pin
	// stamps are of everything that was read, in order.
	stamps []stamp
	// sightings are of every path that was looked up, in order.
	sightings []sighting
	// confined is set while paths must stay inside the workspace.
	confined bool
	// files, bytes and visits count against the limits on pinning.
	files, visits int
	bytes         int64
}

func (t *Tray) newResolver(entry statement.Entry) (*resolver, error) {
	entry.Pins = nil
	if err := cmp.Or(t.checkRoot(), entry.Check()); err != nil {
		return nil, err
	}
	r := &resolver{Workspace: t.workspace, ctx: t.ctx, covered: map[string]bool{}, confined: t.confinement == ConfineAll}
	r.command.Root, r.command.Entry = r.Root, entry
	places, err := r.enterDir(entry.Dir)
	if err != nil {
		return nil, err
	}
	program, err := r.findProgram(cmp.Or(entry.Program, statement.DefaultProgram))
	if err != nil {
		return nil, err
	}
	// Some of what arguments name is pinned whatever files says, so that a
	// signature cannot be had while it is absent: the script that an interpreter
	// runs, a link out of the workspace, and a way in from outside.
	named, err := r.named(ownWords(entry))
	if err != nil {
		return nil, err
	}
	scripts := map[string]bool{}
	for _, word := range scriptsOf(r.command.Program, entry.Argv) {
		if script, err := r.locate(r.dir, word); err == nil {
			scripts[script.name] = true
		}
	}
	places = slices.Concat(places, program, slices.DeleteFunc(named, func(p place) bool { return !p.escapes && !p.indirect && !scripts[p.name] }))
	var listed []statement.Pin
	for _, pattern := range entry.Files {
		more, err := r.pinPattern(pattern)
		if err != nil {
			return nil, err
		}
		listed = append(listed, more...)
	}
	pins, err := r.pins(slices.DeleteFunc(places, func(p place) bool { return r.covered[p.name] }))
	r.unlisted = slices.DeleteFunc(slices.Clone(pins), func(pin statement.Pin) bool { return !scripts[pin.Path] })
	r.command.Entry.Pins = sortPins(append(listed, pins...))
	return r, err
}

// ownWords are the entry's texts that could name a file.
func ownWords(entry statement.Entry) []string {
	return slices.Concat(slices.Sorted(maps.Values(entry.Env)), entry.Argv)
}

// enterDir finds the command's folder, and returns it if a link leads there.
func (r *resolver) enterDir(dir string) ([]place, error) {
	p, err := r.locate(r.Root, dir)
	switch {
	case err != nil:
		return nil, err
	case p.info == nil || !p.info.IsDir():
		return nil, fault.New(statement.ErrMalformed, "make the folder, or correct dir", "dir: %q is not a folder", dir)
	case !workspace.Within(r.Root, p.real):
		return nil, fault.New(statement.ErrMalformed, "use a folder inside the workspace", "dir: %q leads out of the workspace, to %s", dir, p.real)
	}
	if r.dir = p.real; r.dir != r.Root {
		r.command.Dir = r.nameOf(r.dir)
	}
	if p.link != "" {
		return []place{p}, nil
	}
	return nil, nil
}

// findProgram sets the command's path and first word, and returns the program if
// it is the workspace's own. A program that is not installed keeps its bare name.
func (r *resolver) findProgram(program string) ([]place, error) {
	path := program
	if bare := !strings.ContainsAny(program, "/"+string(filepath.Separator)); bare {
		if path = lookPath(r.Workspace, program); path == "" {
			r.command.Path, r.command.Program = program, program
			return nil, nil
		}
	}
	p, err := r.locate(r.dir, path)
	if err != nil {
		return nil, err
	}
	if err := p.checkSure(); err != nil {
		return nil, err
	}
	r.command.Path, r.command.Program = p.path, p.path
	if !p.ours {
		// /usr/bin/git is git to a policy, however it is spelled.
		if name := filepath.Base(p.path); path != program {
			r.command.Program = program
		} else if found := lookPath(r.Workspace, name); found != "" && workspace.Resolve(found) == p.real {
			r.command.Program = name
		}
		return nil, nil
	}
	if (p.info != nil || r.command.Entry.Signature == "") && (p.info == nil || !p.info.Mode().IsRegular()) {
		return nil, fault.New(statement.ErrMalformed, "a program with a slash is found from the command's folder", "the program %q is not a file", program)
	}
	if !filepath.IsAbs(p.name) {
		r.command.Program = "./" + p.name
	}
	return []place{p}, nil
}

// searchPath returns PATH without the parts that the workspace has a say in.
func searchPath(w workspace.Workspace) []string {
	dirs := slices.DeleteFunc(pathParts(), w.Touches)
	if len(dirs) == 0 {
		return defaultPath // to a shell, an empty PATH is the current folder
	}
	return dirs
}

// pathParts returns the absolute parts of PATH.
func pathParts() (dirs []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// lookPath finds a program on searchPath. Most are found on PATH as it is, which
// saves following the links of the parts that do not have them.
func lookPath(w workspace.Workspace, name string) string {
	if path := lookIn(w, pathParts(), name); path != "" {
		return path
	}
	return lookIn(w, searchPath(w), name)
}

func lookIn(w workspace.Workspace, dirs []string, name string) string {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !w.Touches(dir) {
			return path
		}
	}
	return ""
}
