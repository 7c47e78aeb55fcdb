package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Two of git's files can need a cover after the start: a config that has gained a credential,
// and the pointer to a new worktree that is out of sight. Both covers show a copy.

func isLateGit(f find) bool {
	return f.marks&steersGit != 0 && slices.Contains([]string{"config", "config.worktree", "gitdir"}, filepath.Base(f.path))
}

func (c *covers) considerLateGit(s *search, f find) {
	path := filepath.Join(s.top, f.path)
	var stat unix.Stat_t
	switch {
	case unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || c.isCovered(path):
	case filepath.Base(path) == "gitdir":
		c.keepWorktree(path, &stat)
	case f.marks&isPrivate != 0 || s.private.Match(".git/", "config"):
		if plain, secret := readConfigFile(path).withoutSecrets(); secret {
			c.coverWith(c.addCopy(plain), path, &stat)
		}
	}
}

// keepNewWorktrees does not wait for quiet, since the program has no worktree outside.
func (o *lookout) keepNewWorktrees() {
	c := &covers{layout: o.layout, guards: map[string]message{}}
	for _, repository := range slices.Concat([]string{o.layout.root + "/.git"}, o.layout.places[1:]) {
		names, _ := fs.Glob(os.DirFS(repository), "worktrees/*/gitdir")
		for _, name := range names {
			pointer := filepath.Join(repository, name)
			var stat unix.Stat_t
			if !o.worktrees.lacks(pointer) || unix.Lstat(pointer, &stat) != nil {
				continue
			}
			c.keepWorktree(pointer, &stat)
			if c.guards[pointer].verb == doCover {
				o.worktrees[versionOf(pointer)] = true
			}
		}
	}
	o.cover(c)
}

// copyMark begins a late cover's source that is a text to show, and not a path.
const copyMark = "="

// writeCopy returns the path of a new file that has a late cover's text.
func (w *guarded) writeCopy(source string) (path string, err error) {
	if err := w.needPins(); err != nil {
		return "", err
	}
	w.copies++
	name := "/copy-" + strconv.Itoa(w.copies)
	return pinsFolder + name, w.pins.write(name, strings.TrimPrefix(source, copyMark), 0o444)
}
