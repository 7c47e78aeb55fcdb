package bind

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file is what a typed command takes from its caller's shell.

// AsTyped returns an entry whose program is the one that the caller's shell would
// start. That differs from an entry's where PATH leads into the workspace, as it does
// while a virtual environment is active. The program is then named by its path, so
// that no permit for the system's program covers it.
func AsTyped(w workspace.Workspace, entry statement.Entry) statement.Entry {
	dir := workspace.Resolve(filepath.Join(w.Root, entry.Dir))
	if found := shadowing(w, entry); found != "" {
		entry.Program = found
		if relative, err := filepath.Rel(dir, found); err == nil && workspace.Within(w.Root, found) {
			entry.Program = "./" + filepath.ToSlash(relative)
		}
	}
	return entry
}

// shadowing returns the workspace's program that PATH finds first for an entry, or "".
func shadowing(w workspace.Workspace, entry statement.Entry) string {
	program := cmp.Or(entry.Program, statement.DefaultProgram)
	if strings.ContainsAny(program, "/"+string(filepath.Separator)) {
		return ""
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(w.Root, entry.Dir, dir)
		}
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			if w.Touches(dir) {
				return filepath.Join(workspace.Resolve(dir), filepath.Base(path))
			}
			break
		}
	}
	return ""
}

// Carried returns those of the named variables that are set, and that the entry does
// not give a value of its own.
func Carried(entry statement.Entry, names []string) (carried map[string]string) {
	for _, name := range names {
		_, declared := entry.Env[name]
		if value := os.Getenv(name); value != "" && !declared && !slices.Contains(entry.Passed(), name) {
			if carried == nil {
				carried = map[string]string{}
			}
			carried[name] = value
		}
	}
	return carried
}

// carriesLocal reports whether a carried value leads to where the requester can
// write. A kubeconfig there could name a program to run.
func (r *resolver) carriesLocal() bool {
	temporary := workspace.Temporary()
	for _, value := range r.command.Carried {
		if scheme, rest, isURL := strings.Cut(value, "://"); isURL && scheme != "unix" && scheme != "file" {
			continue
		} else if isURL {
			value = rest
		}
		for _, name := range filepath.SplitList(value) {
			relative := !filepath.IsAbs(name)
			path := name
			if relative {
				path = r.dir + string(filepath.Separator) + name
			}
			// A word such as prod is a path only if something has that name.
			if _, err := os.Lstat(path); relative && err != nil && !strings.ContainsAny(name, `/\`) {
				continue
			}
			if r.Touches(path) || temporary.Touches(path) {
				return true
			}
		}
	}
	return false
}

// CommandPath returns the folders of a command's PATH. A typed program of the
// workspace keeps its own, if the caller had that: it finds its companions there.
func CommandPath(w workspace.Workspace, command *statement.Command) []string {
	dirs, own := searchPath(w), filepath.Dir(command.Path)
	if command.Entry.Name == "" && strings.HasPrefix(command.Program, "./") &&
		slices.ContainsFunc(absolutePathDirs(), func(dir string) bool { return workspace.Resolve(dir) == own }) {
		return append([]string{own}, dirs...)
	}
	return dirs
}

// TicketPath is CommandPath for a command that has a ticket. A program planted in a
// temporary folder would run in place of the one that the approvers had in mind, so
// such folders are dropped, but for that of the program which the ticket shows.
func TicketPath(w workspace.Workspace, command *statement.Command) (dirs, dropped []string) {
	temporary := workspace.Temporary()
	for _, dir := range CommandPath(w, command) {
		if dir != filepath.Dir(command.Path) && temporary.Touches(dir) {
			dropped = append(dropped, dir)
		} else {
			dirs = append(dirs, dir)
		}
	}
	return orSystemPath(dirs), dropped
}

// Differences says where a command will not get what the caller's shell would give it.
func Differences(w workspace.Workspace, command *statement.Command, carry []string) (notes []string) {
	if found := shadowing(w, command.Entry); found != "" {
		notes = append(notes, fmt.Sprintf("it runs %s, and not %s as your shell would: PATH loses its workspace parts", text.Word(command.Path), text.Word(found)))
	} else if command.Reach != statement.ReachFiles {
		kept := CommandPath(w, command)
		for _, dir := range absolutePathDirs() {
			if w.Touches(dir) && !slices.Contains(kept, workspace.Resolve(dir)) {
				notes = append(notes, "the programs in "+text.Word(dir)+" are not on its PATH, which loses its workspace parts")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(Carried(command.Entry, carry))) {
		if _, carried := command.Carried[name]; !carried {
			notes = append(notes, name+" is set here, and the entry does not get it unless it is under env or pass_env")
		}
	}
	return notes
}
