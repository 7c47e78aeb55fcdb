package tray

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
	// indirect is set if it is reached from outside this root.
	indirect bool
	// unsure is set if the command would not find what kgov finds.
	unsure bool
	// strays is set if a link in the workspace leads through somewhere outside.
	strays bool
}

// locate looks a path up from a real folder.
func (r *resolver) locate(from, spelled string) (place, error) {
	if err := checkLength(spelled); err != nil {
		return place{}, err
	}
	raw := filepath.FromSlash(spelled)
	if !filepath.IsAbs(raw) {
		raw = from + string(filepath.Separator) + raw // Join would drop the ".." after a link
	}
	p := r.placeAt(filepath.Clean(raw))
	if err := cmp.Or(r.checkClimb(raw), r.checkInside(p)); err != nil {
		return place{}, err
	}
	if !strings.Contains(spelled, "..") {
		return p, nil
	}
	// After a link, ".." is not the folder that the spelling suggests.
	if route := r.Follow(raw); route.Real != p.real && (route.Ours || p.ours) {
		return p, fault.New(statement.ErrMalformed, "spell the path without ..",
			"%q goes through a link and then back up, so it does not lead where it seems to", spelled)
	}
	return p, nil
}

func checkLength(path string) error {
	if len(path) <= maxPathBytes {
		return nil
	}
	return fault.New(statement.ErrMalformed, "correct the path", "the path %q is longer than %d bytes", text.Clip(path, 60), maxPathBytes)
}

// placeAt looks a clean path up, and keeps what it saw for checkStill.
func (r *resolver) placeAt(path string) place {
	p := r.lookAt(path)
	if p.ours {
		r.sightings = append(r.sightings, p.sighting())
	}
	return p
}

func (r *resolver) lookAt(path string) place {
	route := r.Follow(path)
	p := place{path: path, real: route.Real, ours: route.Ours, unsure: route.Unsure, strays: route.Strays}
	if info, err := os.Stat(p.real); err == nil && !p.unsure {
		p.info = info
	}
	p.name, p.link = r.nameOf(path), r.nameOf(p.real)
	p.escapes = !workspace.Within(r.Root, p.real) && p.link != p.name
	if p.indirect = !workspace.Within(r.Root, path); p.indirect && workspace.Within(r.Root, p.real) {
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

func (p place) checkSure() error {
	if !p.unsure {
		return nil
	}
	return fault.New(statement.ErrMalformed, "name the file itself", "%q is a loop of links, or leads into /proc or /dev/fd, so what the command would find cannot be pinned", p.name)
}
