package workspace

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
)

// maxLinks is how many links in a row a path may follow, as on Linux.
const maxLinks = 40

// Within reports whether path is root or lies under it, by their spelling.
func Within(root, path string) bool {
	if runtime.GOOS == "darwin" { // its file systems ignore case, and Rel does not
		root, path = strings.ToLower(root), strings.ToLower(path)
	}
	relative, err := filepath.Rel(root, path)
	return err == nil && relative != ".." && !strings.HasPrefix(relative, ".."+string(filepath.Separator))
}

// Resolve follows the links in as much of an absolute path as exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// Touches reports whether someone who writes the workspace's files, in any of
// its roots, has a say in what an absolute path leads to: it lies inside, or a
// link on its way does.
func (w Workspace) Touches(path string) bool {
	links := maxLinks
	return w.touches(filepath.Clean(path), &links)
}

func (w Workspace) touches(path string, links *int) bool {
	if slices.ContainsFunc(w.Roots, func(root string) bool { return Within(root, path) }) {
		return true
	}
	for link := path; link != filepath.Dir(link); link = filepath.Dir(link) {
		target, err := os.Readlink(link)
		if err != nil {
			continue
		}
		if *links--; *links < 0 {
			return true // a loop leads nowhere that can be trusted
		}
		parent := filepath.Dir(link)
		if !filepath.IsAbs(target) {
			target = filepath.Join(Resolve(parent), target)
		}
		return w.touches(parent, links) || w.touches(filepath.Join(target, path[len(link):]), links)
	}
	return false
}

func realDir(dir string) (string, error) {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return "", errors.WithHint(err, "name a folder that exists")
	}
	return resolved, nil
}
