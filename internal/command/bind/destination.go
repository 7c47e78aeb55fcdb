package bind

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A destination is where a path leads.
type destination struct {
	real string
	// isLink is about the path's last name. If missing is set, nothing is there.
	isLink, missing bool
}

// enter goes on by one name.
func (d destination) enter(name string) destination {
	path := filepath.Join(d.real, name)
	if d.missing {
		return destination{real: path, missing: true}
	}
	if _, err := os.Readlink(path); err != nil {
		return destination{real: path, missing: errors.Is(err, fs.ErrNotExist)}
	}
	return destination{real: workspace.Resolve(path), isLink: true}
}

// destinations resolves many absolute paths, and looks once at each folder that they share.
type destinations map[string]destination

func (known destinations) follow(path string) destination {
	found, seen := known[path]
	if seen {
		return found
	}
	if folder := filepath.Dir(path); folder == path || filepath.Clean(path) != path {
		found = destination{real: workspace.Resolve(path)}
	} else {
		found = known.follow(folder).enter(filepath.Base(path))
	}
	known[path] = found
	return found
}
