package tray

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A place is a path as a command would find it.
type place struct {
	// path is absolute and as spelled; real has its links followed.
	path, real string
	// info describes what is there, if anything is.
	info fs.FileInfo
	// ours is set if writing the workspace's files can change what it is.
	ours bool
	// name and link are a Pin's Path and Link, and escapes is set if the link
	// leads out of the workspace. They mean something only if ours is set.
	name, link string
	escapes    bool
}

// locate looks a path up from a real folder.
func (r *resolver) locate(from, spelled string) (place, error) {
	raw := filepath.FromSlash(spelled)
	if !filepath.IsAbs(raw) {
		raw = from + string(filepath.Separator) + raw // Join would drop the ".." after a link
	}
	p := r.placeAt(filepath.Clean(raw))
	if !strings.Contains(spelled, "..") {
		return p, nil
	}
	// After a link, ".." is not the folder that the spelling suggests.
	for i := len(raw); i > 0; i = strings.LastIndexByte(raw[:i], filepath.Separator) {
		real, err := filepath.EvalSymlinks(raw[:i])
		if err != nil {
			continue
		}
		if real != workspace.Resolve(filepath.Clean(raw[:i])) {
			return p, fault.New(statement.ErrMalformed, "spell the path without ..",
				"%q goes through a link and then back up, to %s, which is not where it seems to lead", spelled, real)
		}
		break
	}
	return p, nil
}

func (r *resolver) placeAt(path string) place {
	p := place{path: path, real: workspace.Resolve(path), ours: r.Touches(path)}
	if info, err := os.Stat(p.real); err == nil {
		p.info = info
	} else if target, err := os.Readlink(p.real); err == nil {
		// A link to nothing: a command may yet create what it points to.
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(p.real), target)
		}
		p.real = workspace.Resolve(target)
	}
	p.name, p.link = r.nameOf(path), r.nameOf(p.real)
	p.escapes = !workspace.Within(r.Root, p.real) && p.link != p.name
	if !workspace.Within(r.Root, path) && workspace.Within(r.Root, p.real) {
		p.name = p.link
	}
	if p.link == p.name {
		p.link = ""
	}
	return p
}

// nameOf spells a path from the root if it is inside, so that a pin reads the
// same in every checkout.
func (r *resolver) nameOf(path string) string {
	if relative, err := filepath.Rel(r.Root, path); err == nil && workspace.Within(r.Root, path) {
		return filepath.ToSlash(relative)
	}
	return path
}
