package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Some of git's files can need a cover after the start: a config that has gained a credential,
// and the pointer to a new worktree that is out of sight. These covers show a copy, which is kept up to date.

func isLateGit(f find) bool {
	return f.marks&steersGit != 0 && isGitFile(filepath.Base(f.path))
}

func isGitFile(name string) bool {
	return name == "config" || name == "config.worktree" || name == "gitdir"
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
		if file.mayHaveCredential() && !c.gitHas(path) {
			source := c.addCopy(gitconfig.Format(standIns(file.settings, nil)))
			if mayTrack(c.indexOf(path)) {
				source = unreadableFile // git would commit an empty one
			}
			c.coverWith(source, path, &stat)
		}
		return // it may be any file, so none of it is copied
	case secret:
		c.coverWith(c.addCopy(plain), path, &stat)
	}
	if c.guards[path].verb == "" {
		c.guards[path] = say(doCover, path, ifCovered, c.addCopy(string(file.text)))
	}
}

// These stand for the inode in a step that makes no new guard.
const (
	// ifCovered only renews the copy that a cover shows.
	ifCovered = "covered"
	// ifGuarded also covers a file that has been read-only since the start, and so is not the program's own.
	ifGuarded = "guarded"
)

// ownRepositories are the folders in which the workspace's own repository may be.
func (l *layout) ownRepositories() []string {
	return append([]string{l.root + "/.git"}, l.places[1:]...)
}

// topGitFiles returns the configs and pointers of those repositories, without their submodules', which take longer to find.
func topGitFiles(l *layout) (paths []string) {
	for _, repository := range l.ownRepositories() {
		for pattern := range strings.FieldsSeq("config config.worktree worktrees/*/config.worktree worktrees/*/gitdir") {
			names, _ := fs.Glob(os.DirFS(repository), pattern)
			for _, name := range names {
				paths = append(paths, filepath.Join(repository, name))
			}
		}
	}
	return paths
}

// allGitFiles is topGitFiles with the submodules'.
func allGitFiles(l *layout) (paths []string) {
	for _, repository := range l.ownRepositories() {
		_ = filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !exists(filepath.Dir(path)+"/HEAD"):
			case entry.IsDir() && path != repository && entry.Name() != "modules" && entry.Name() != "worktrees":
				return fs.SkipDir
			case isGitFile(entry.Name()):
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

// planOwnGit plans for those of a repository's files, and of what they include, that are not among the seen, and
// adds them. It does not ask who made one: the program has no worktree outside, and a config that may be its own
// is covered only for a sure credential.
func planOwnGit(l *layout, paths []string, private filetree.Patterns, seen versions) *covers {
	c := newLateCovers(l)
	for i := 0; i < len(paths) && i < maxGuards; i++ { // includes add to it
		path := paths[i]
		if workspace.Resolve(path) != path || !l.inPlace(path) {
			continue
		}
		for _, included := range l.includedBy(path, readConfigFile(path)) {
			if real := workspace.Resolve(included); !slices.Contains(paths, real) {
				paths = append(paths, real)
			}
		}
		version := versionOf(path)
		if seen[version] {
			continue
		}
		c.considerLateGit(path, private.Match(".git/config"))
		step := c.guards[path]
		covers := step.verb == doCover && step.arg(1) != ifCovered
		if filepath.Base(path) == "gitdir" { // which git writes before what it points to
			seen[version] = covers || exists(strings.TrimSpace(readSmall(path)))
			continue
		}
		seen[version] = true
		if covers && isGitFile(filepath.Base(path)) && !readConfigFile(path).surelyHasCredential() {
			step.args[1] = ifGuarded
		}
	}
	return c
}
