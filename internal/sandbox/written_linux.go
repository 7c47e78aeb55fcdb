package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

// noteWritten adds places to the list of those that any sandbox has been able to write, and
// returns it. What was planted there stays, so it must have no say in a later sandbox either.
func noteWritten(places []string) (all []string, err error) {
	folder, err := sandboxState("")
	if err != nil {
		return nil, err
	}
	all, err = readWritten(folder)
	if err != nil {
		return nil, err
	}
	var added string
	for _, place := range places {
		if !slices.Contains(all, place) {
			// The first zero ends what a crash has cut short.
			all, added = append(all, place), added+"\x00"+place+"\x00"
		}
	}
	if added == "" {
		return all, nil
	}
	file, err := os.OpenFile(filepath.Join(folder, writtenName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(added)
	return all, errors.Join(err, file.Close())
}

const writtenName = "written"

func readWritten(folder string) ([]string, error) {
	content, err := os.ReadFile(filepath.Join(folder, writtenName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 }), nil
}

// Own returns the real path of the folder that holds the sandboxes' homes and caches, or "" if there can be none.
func Own() string {
	state, err := workspace.StateDir()
	if err != nil {
		return ""
	}
	return workspace.Resolve(filepath.Join(state, "sandbox"))
}

// Written returns all that any sandbox has been able to write. If that is not known, it is everything.
func Written() []string {
	own := Own()
	if own == "" {
		return nil
	}
	places, err := readWritten(own)
	if err != nil {
		return []string{"/"}
	}
	return append(places, own)
}

// follow resolves a path. The route is controlled if any sandbox has had a say in it.
func (l *layout) follow(path string) workspace.Route {
	route := workspace.Workspace{Root: l.root, Roots: l.places}.Follow(path)
	if route.Real != path && !route.Controlled {
		return workspace.Workspace{Root: l.root, Roots: l.written}.Follow(path)
	}
	route.Controlled = route.Controlled || withinAny(l.written, route.Real)
	return route
}
