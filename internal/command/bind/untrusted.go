package bind

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file is about the places outside the workspace where an agent decides what is in a file.

// untrusted returns what sandboxes have been able to write, and kgov's own folders, which
// hold what snapshots have written and much else that agents have sent.
func (r *resolver) untrusted() []string {
	places := sandbox.Written()
	if state, err := workspace.StateDir(); err == nil {
		places = append(places, workspace.Resolve(state))
	}
	if filepath.IsAbs(r.DB) {
		places = append(places, workspace.Resolve(r.DB), workspace.Resolve(HostFolder(r.Workspace)))
	}
	return places
}

// OffPath returns a workspace whose roots are the folders that must not supply a command's programs.
// For a sandbox's command, those are also what any other sandbox has been able to write.
func (b Binder) OffPath(w workspace.Workspace) workspace.Workspace {
	if b.ForSandbox {
		w.Roots = slices.Concat(w.Roots, sandbox.Written())
	}
	return w
}

// refuseSandboxFiles refuses a sandbox's command that names, by their paths outside, its home, its caches or a
// linked worktree's repository. No ticket binds those, so it could swap a file there after an approval.
func (r *resolver) refuseSandboxFiles() error {
	if !r.forSandbox {
		return nil
	}
	own := workspace.Workspace{Roots: []string{sandbox.Own()}}
	repository := sandbox.Repository(r.Root)
	if !workspace.Within(r.Root, repository) {
		own.Roots = append(own.Roots, repository)
	}
	all := slices.Concat(r.analysis.Outside, entryWords(r.command.Entry), r.command.Args)
	for _, simple := range r.analysis.Commands {
		all = append(append(all, simple.Words...), simple.Dir)
	}
	// Only where every command's folder is known can a word of one not lead another there.
	if slices.ContainsFunc(r.analysis.Commands, func(c reach.Simple) bool { return c.Dir == "" }) {
		return r.refuseRoutesInto(own, r.dir, all, true)
	}
	err := r.refuseRoutesInto(own, r.dir, all, false)
	for _, simple := range r.analysis.Commands {
		// A shell's line is among the commands itself.
		isShell := len(simple.Words) > 0 && slices.Contains([]string{"sh", "dash", "bash"}, filepath.Base(simple.Words[0]))
		err = cmp.Or(err, r.refuseRoutesInto(own, filepath.Clean(from(r.Root, simple.Dir)), simple.Words, !isShell))
	}
	return err
}

// refuseRoutesInto follows some words from a folder. If their command may enter a folder that it is given, as git does
// after -C, each that is above those places is a start too.
func (r *resolver) refuseRoutesInto(own workspace.Workspace, dir string, words []string, mayEnter bool) error {
	words = slices.Compact(slices.Sorted(slices.Values(words)))
	starts := []string{dir}
	for i := 0; i < len(starts) && r.ctx.Err() == nil; i++ {
		inside := workspace.Within(r.Root, starts[i])
		for _, word := range words {
			for _, path := range candidatePaths(word) {
				if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
					path = os.Getenv("HOME") + "/" + rest
				}
				if inside && !filepath.IsAbs(path) && !strings.Contains(path, "..") || i > 0 && filepath.IsAbs(path) {
					continue
				}
				route := own.Follow(from(starts[i], path))
				if route.Controlled {
					return fault.New(ErrOutside, "put the file in the workspace", "%s is one of a sandbox's own files, which no approval can cover", text.Word(text.Clip(route.Real, 200)))
				}
				if mayEnter && !slices.Contains(starts, route.Real) && slices.ContainsFunc(own.Roots, func(root string) bool { return workspace.Within(route.Real, root) }) {
					starts = append(starts, route.Real)
				}
			}
		}
	}
	return r.ctx.Err()
}
