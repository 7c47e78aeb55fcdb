package bind

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file keeps private files from being stored, guessed at, or run unread.

// isPrivate knows a key by its content only once it is pinned.
func (r *resolver) isPrivate(p pathInfo) bool {
	return r.keys[p.name] || r.private.MatchSpelled(r.Root, p.name) || p.link != "" && r.private.MatchSpelled(r.Root, p.link)
}

// conceal keys a private file's pin, since the log's readers could test guesses against it. It goes
// by the real path: anyone can make a link to the file, and then put guesses in that link's place.
func (r *resolver) conceal(pin *statement.Pin) (err error) {
	if r.key == nil {
		r.key, err = hostKey(r.Workspace)
	}
	pin.SHA256, pin.Keyed = tree.Blind(r.key, cmp.Or(pin.Link, pin.Path), pin.SHA256), true
	return err
}

// needsTicketUnlessSigned reports whether a file that no signature covers keeps its
// entry from running unasked.
func (r *resolver) needsTicketUnlessSigned(name string) bool {
	return r.command.Entry.Run != statement.RunUnconfined &&
		slices.ContainsFunc(r.command.Pins, func(pin statement.Pin) bool { return pin.Path == name && pin.Decides })
}

// refusePrivateCode refuses a private file that any part of the command may run.
func (r *resolver) refusePrivateCode() error {
	var paths []string
	for _, name := range slices.Concat(r.firstScripts()[:1], r.analysis.Scripts) {
		if r.pinned[name] {
			paths = append(paths, filepath.Join(r.Root, name))
		}
	}
	for _, simple := range r.analysis.Commands {
		for _, word := range mayRun(simple.Words) {
			paths = append(paths, from(from(r.Root, simple.Dir), word))
		}
	}
	for _, path := range paths {
		if p := r.inspect(path); p.controlled && p.hasContent() && r.isPrivate(p) {
			cause := fault.New(reach.ErrPrivateScript, "", "%s is a private file, which no approver is shown, so it cannot be the script to run", text.Word(p.name))
			return fault.As(statement.ErrMalformed, "put the code in a file that the setting private does not match; if it is data, name it after the script and its first argument", cause)
		}
	}
	return nil
}

// IsPrivatePath reports whether a path, or what it leads to, matches the setting private.
func (b Binder) IsPrivatePath(name string) bool {
	spelled, err := filepath.Abs(name)
	return err != nil || slices.ContainsFunc([]string{spelled, workspace.Resolve(spelled)}, func(path string) bool {
		for _, root := range append([]string{b.Workspace.Root}, b.Workspace.Roots...) {
			name, _ := filepath.Rel(root, path)
			if workspace.Within(root, path) && b.Private.MatchSpelled(root, filepath.ToSlash(name)) {
				return true
			}
		}
		// Outside every root a folder's name says nothing: a home could be called credentials.
		return b.Private.MatchItself(filepath.ToSlash(path)) || b.Private.MatchSpelled(filepath.Dir(path), filepath.Base(path))
	})
}

// IsPrivateFile is IsPrivatePath for a stream that is a file which someone else opened.
func (b Binder) IsPrivateFile(stream io.Reader) (private bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return false
	}
	opened, err := file.Stat()
	if err != nil || !opened.Mode().IsRegular() {
		return false
	}
	if name, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd()))); err == nil {
		return b.IsPrivatePath(name)
	}
	// Other systems do not tell its name.
	_ = filepath.WalkDir(b.Workspace.Root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be listed cannot be searched
		}
		// Not every file system lists what tells one file from another.
		if info, err := os.Lstat(path); err == nil && os.SameFile(info, opened) && b.IsPrivatePath(path) {
			private = true
			return fs.SkipAll
		}
		return nil
	})
	return private
}
