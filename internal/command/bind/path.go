package bind

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// maxPathBytes is longer than any path that a system accepts.
const maxPathBytes = 4096

// A pathInfo is what a command would find at a path.
type pathInfo struct {
	// path is absolute and clean; real also has its links followed.
	path, real string
	// info describes what is there, and is nil if nothing is.
	info fs.FileInfo
	// controlled is set if writing the workspace's files can change what is found.
	controlled bool
	// name and link are a Pin's Path and Link, and escapes is set if the link
	// leads out of the workspace. They mean something only if controlled is set.
	name, link string
	escapes    bool
	// fromOutside is set if path lies outside the root, wherever it leads.
	fromOutside bool
	// unreliable is set if the command would not find what kgov finds.
	unreliable bool
	// leavesRoot is set if a link in the workspace leads through somewhere
	// outside, even to come back.
	leavesRoot bool
}

func (p pathInfo) isDir() bool { return p.info != nil && p.info.IsDir() }

// hasContent reports whether there is something to hash. A pipe or a device
// counts, so that hashing refuses it and it is not passed over in silence.
func (p pathInfo) hasContent() bool {
	return p.info != nil && p.info.Mode()&(fs.ModeDir|fs.ModeSocket) == 0
}

func (p pathInfo) checkReliable() error {
	if !p.unreliable {
		return nil
	}
	return fault.New(statement.ErrMalformed, "name the file itself", "%q is a loop of links, or leads into /proc or /dev/fd, so what the command would find cannot be pinned", p.name)
}

// locate looks up a path as a command wrote it, starting from a real folder. It
// refuses one that breaks the confinement, or does not lead where it seems to.
func (r *resolver) locate(dir, written string) (pathInfo, error) {
	if err := checkLength(written); err != nil {
		return pathInfo{}, err
	}
	raw := from(dir, filepath.FromSlash(written))
	p := r.inspectAndRecord(filepath.Clean(raw))
	if err := cmp.Or(r.checkDotDot(raw), r.checkInside(p)); err != nil {
		return pathInfo{}, err
	}
	if !strings.Contains(written, "..") {
		return p, nil
	}
	// "link/.." is the parent of the link's target, and not the link's own folder.
	if route := r.Follow(raw); route.Real != p.real && (route.Controlled || p.controlled) {
		return p, fault.New(statement.ErrMalformed, "spell the path without ..",
			"%q goes through a link and then back up, so it does not lead where it seems to", written)
	}
	return p, nil
}

// from returns what a name means in a folder. Join would drop the ".." after a link.
func from(dir, name string) string {
	switch {
	case filepath.IsAbs(name):
		return name
	case isRooted(name):
		return filepath.VolumeName(dir) + name
	}
	return dir + string(filepath.Separator) + name
}

// isRooted is also true of a Windows path that has no drive, and so is not absolute.
func isRooted(name string) bool {
	return filepath.IsAbs(name) || name != "" && os.IsPathSeparator(name[0])
}

func checkLength(path string) error {
	if len(path) <= maxPathBytes {
		return nil
	}
	return fault.New(statement.ErrMalformed, "correct the path", "the path %q is longer than %d bytes", text.Clip(path, 60), maxPathBytes)
}

// inspectAndRecord is inspect that keeps what it saw for recheck. So it need follow a path only once.
func (r *resolver) inspectAndRecord(path string) pathInfo {
	earlier, seen := r.routes[path]
	if !seen {
		earlier.Route = r.Follow(path)
	}
	p := r.describe(path, earlier.Route)
	if p.controlled && lookupOf(p) != earlier.lookup {
		r.lookups = append(r.lookups, lookupOf(p))
	}
	r.routes[path] = followed{earlier.Route, lookupOf(p)}
	return p
}

// followed is a path's route, with what was last recorded at its end.
type followed struct {
	workspace.Route
	lookup lookup
}

// inspect follows a clean, absolute path, and describes what is there.
func (r *resolver) inspect(path string) pathInfo { return r.describe(path, r.Follow(path)) }

func (r *resolver) describe(path string, route workspace.Route) pathInfo {
	p := pathInfo{
		path:        path,
		real:        route.Real,
		controlled:  route.Controlled,
		name:        r.pinName(path),
		link:        r.pinName(route.Real),
		fromOutside: !workspace.Within(r.Root, path),
		unreliable:  route.Unreliable,
		leavesRoot:  route.LeavesRoot,
	}
	if info, err := os.Stat(p.real); err == nil && !p.unreliable {
		p.info = info
	}
	endsInside := workspace.Within(r.Root, p.real)
	p.escapes = !endsInside && p.link != p.name
	if p.fromOutside && endsInside {
		p.name = p.link // a way in from outside is pinned as the file that it reaches
	}
	if p.link == p.name {
		p.link = ""
	}
	return p
}

// pinName writes a path from the root if it is inside, so that a pin reads the
// same in every checkout.
func (r *resolver) pinName(path string) string {
	if relative, err := filepath.Rel(r.Root, path); err == nil && workspace.Within(r.Root, path) {
		return filepath.ToSlash(relative)
	}
	return path
}
