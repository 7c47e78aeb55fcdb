package bind

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// ErrOutside means that a confined Binder refused a path. It refuses at the link
// that leads out, whatever is at the other end, so that the caller learns nothing
// about what lies outside the workspace.
var ErrOutside = errors.New("leads out of the workspace")

// checkInside refuses a path that a link, or another root, puts outside. A path
// that is pinned already passes: that is how a trusted entry keeps its own links
// when only its arguments are confined.
func (r *resolver) checkInside(p pathInfo) error {
	if !r.confined || r.pinned[p.name] {
		return nil
	}
	if p.leavesRoot || p.controlled && !workspace.Within(r.Root, p.real) {
		return fault.New(ErrOutside, "use the workspace's own files; only a signed or adopted entry may lead further",
			"%q leads out of the workspace", r.pinName(p.path))
	}
	return nil
}

// checkDotDot lets ".." leave only a folder of the workspace, or one above it:
// where else it leads depends on what is out there.
func (r *resolver) checkDotDot(raw string) error {
	if !r.confined {
		return nil
	}
	const separator = string(filepath.Separator)
	parts := strings.Split(raw, separator)
	for i, part := range parts {
		if part != ".." {
			continue
		}
		from := filepath.Clean(strings.Join(parts[:i], separator) + separator)
		if r.OutsideRoot(from) {
			return fault.New(ErrOutside, "spell the path without ..", "a path goes into a folder outside the workspace, and back up")
		}
		if err := cmp.Or(r.ctx.Err(), r.checkInside(r.inspect(from))); err != nil {
			return err
		}
	}
	return nil
}
