package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Some of git's files can need a cover after the start: a config that has gained a credential,
// and the pointer to a new worktree that is out of sight. These covers show a copy, which is kept up to date.

func isLateGit(f find) bool {
	return f.marks&steersGit != 0 && slices.Contains([]string{"config", "config.worktree", "gitdir"}, filepath.Base(f.path))
}

func newLateCovers(l *layout) *covers {
	return &covers{layout: l, guards: map[string]message{}, indexes: map[string][]byte{}}
}

// considerLateGit plans for a pointer or a config. Private says whether git's config is.
func (c *covers) considerLateGit(path string, private bool) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || c.isCovered(path) {
		return
	}
	file, name := readConfigFile(path), filepath.Base(path)
	plain, secret := file.withoutSecrets()
	switch {
	case name == "gitdir":
		c.keepWorktree(path, &stat)
	case !private:
	case name != "config" && name != "config.worktree" || !strings.Contains(path, ".git/") && !withinAny(c.layout.places[1:], path):
		if holdsCredential(string(file.text)) && !c.gitHas(path) {
			c.coverWith(c.addCopy(""), path, &stat)
		}
		return // it may be any file, so none of it is copied
	case secret:
		c.coverWith(c.addCopy(plain), path, &stat)
	}
	if c.guards[path].verb == "" {
		c.guards[path] = say(doCover, path, ifCovered, c.addCopy(string(file.text)))
	}
}

// ifCovered stands for the inode in a step that only renews the copy of a cover that is there.
const ifCovered = "none"

// planOwnGit plans for those files of the workspace's own repository that are not among the seen, and adds them.
// It need not wait for quiet: the program cannot write that config, and has no worktree outside.
func planOwnGit(l *layout, private filetree.Patterns, seen versions) *covers {
	var paths []string
	for _, repository := range slices.Concat([]string{l.root + "/.git"}, l.places[1:]) {
		for pattern := range strings.FieldsSeq("config config.worktree worktrees/*/config.worktree worktrees/*/gitdir") {
			names, _ := fs.Glob(os.DirFS(repository), pattern)
			for _, name := range names {
				paths = append(paths, filepath.Join(repository, name))
			}
		}
	}
	c := newLateCovers(l)
	for i := 0; i < len(paths) && i < maxGuards; i++ { // includes add to it
		path := paths[i]
		if workspace.Resolve(path) != path || !l.inPlace(path) {
			continue
		}
		for _, included := range c.includedBy(path) {
			if !slices.Contains(paths, included) {
				paths = append(paths, included)
			}
		}
		if version := versionOf(path); !seen[version] {
			c.considerLateGit(path, private.Match(".git/config"))
			// Git writes a pointer before what it points to.
			seen[version] = filepath.Base(path) != "gitdir" || exists(strings.TrimSpace(readSmall(path))) || c.guards[path].arg(1) != ifCovered
		}
	}
	return c
}

func (c *covers) includedBy(config string) (paths []string) {
	for _, setting := range readConfigFile(config).settings {
		if setting.Includes() {
			for _, path := range c.layout.gitPaths(folderOf(config), setting.Value) {
				paths = append(paths, workspace.Resolve(path))
			}
		}
	}
	return paths
}

// copyMark begins a late cover's source that is a text to show, and not a path.
const copyMark = "="

// showCopy is the first process's part. A guard that the name has already gets the copy, since
// two would each take the other's mount for its own loss.
func (w *guarded) showCopy(step message) error {
	g := w.guardAt(step.arg(0))
	covered := g != nil && g.step.verb == doCover
	// No copy takes the place of a cover that shows nothing.
	if !covered && !hasInode(step) || covered && (g.text == "" || g.text == step.arg(2)) {
		return nil
	}
	if err := w.needPins(); err != nil {
		return err
	}
	w.copies++
	text, name := step.arg(2), "/copy-"+strconv.Itoa(w.copies)
	if err := w.pins.write(name, strings.TrimPrefix(text, copyMark), 0o444); err != nil {
		return err
	}
	step.args[2] = pinsFolder + name
	if !covered {
		if g != nil {
			w.forget(g)
		}
		var err error
		if g, err = w.addLate(step); err != nil {
			return err
		}
	}
	g.step, g.text = step, text
	return w.renew(g)
}

// guardAt returns the guard on what is at a path now, or nil.
func (w *guarded) guardAt(path string) *guard {
	folder, err := openPlain(unix.AT_FDCWD, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer closeFd(folder)
	wanted, _ := idOf(folder)
	for _, g := range w.guards[filepath.Base(path)] {
		if id, err := idOf(g.folder); err == nil && id == wanted {
			return g
		}
	}
	return nil
}
