package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file finds the settings and hooks that git would obey, wherever they lie.

// hookNames are those of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit`

// freezeHookPaths freezes each repository's hooks, and each core.hooksPath, be it a repository's, the user's or the system's.
// A relative one starts where git runs the hook: in each checkout, or for a push that comes in, in the repository.
func (c *covers) freezeHookPaths() {
	l := c.layout
	c.repositoriesGit = map[string][]gitconfig.Setting{}
	c.systemsGit, c.usersGit = c.freezeSettings("/etc/gitconfig"), c.freezeSettings(l.userGitFiles()...)
	users := hookPathsIn(slices.Concat(c.usersGit, c.systemsGit))
	freezeFrom := func(start, repository string) {
		folders := []string{repository}
		// A linked worktree shares the settings and hooks of its main one.
		if common := strings.TrimRight(readSmall(repository+"/commondir"), "\r\n"); common != "" {
			folders = append(folders, c.follow(from(repository, common)))
		}
		values := slices.Clone(users)
		for _, folder := range folders {
			settings := c.freezeSettings(folder+"/config", folder+"/config.worktree")
			c.repositoriesGit[workspace.Resolve(folder)] = settings
			values = append(append(values, hookPathsIn(settings)...), folder+"/hooks")
		}
		for _, value := range values {
			for _, path := range l.gitPaths(start, value) {
				c.freezeHooks(start, path)
			}
		}
	}
	for _, repository := range c.repositories {
		freezeFrom(repository, repository)
	}
	checkouts := c.checkouts
	if !slices.Contains(checkouts, l.root) {
		checkouts = append(checkouts, l.root) // it may become one
	}
	for _, checkout := range checkouts {
		freezeFrom(checkout, c.follow(gitFolder(checkout)))
	}
}

// freezeSettings freezes some files of settings and those that they include, and returns the hook paths and drivers in them.
// No includeIf's condition is tested: it differs by repository, and the program can change a branch or move a folder.
func (c *covers) freezeSettings(files ...string) (found []gitconfig.Setting) {
	seen := map[string]bool{}
	for ; len(files) > 0; files = files[1:] {
		c.freezeFile(files[0])
		text := readSmall(files[0])
		if text == "" {
			continue
		}
		// A file that is a link keeps its own folder, since its includes start there.
		folder := workspace.Resolve(folderOf(files[0]))
		file := filepath.Join(folder, filepath.Base(files[0]))
		if seen[file] {
			continue
		}
		seen[file] = true
		for _, setting := range gitconfig.Parse(text) {
			switch {
			case setting.Key() == "core.hookspath" || bearsOnDrivers(setting):
				found = append(found, setting)
			case setting.Includes():
				files = append(files, c.layout.gitPaths(folder, setting.Value)...)
			}
		}
	}
	return found
}

func hookPathsIn(settings []gitconfig.Setting) (paths []string) {
	for _, s := range settings {
		if s.Key() == "core.hookspath" && s.Value != "" {
			paths = append(paths, s.Value)
		}
	}
	return paths
}

// freezeHooks freezes a folder of hooks. Where that would freeze all of the work, it freezes
// the hooks alone, and watches for new ones.
func (c *covers) freezeHooks(start, path string) {
	folder := c.follow(path)
	hooks := strings.Fields(hookNames)
	if folder == start || slices.Contains(c.checkouts, folder) || slices.Contains(c.layout.places, folder) {
		for _, name := range hooks {
			c.freezeFile(filepath.Join(folder, name))
		}
		return
	}
	if c.layout.inPlace(folder) {
		c.guard(doFreeze, folder)
		c.named = append(c.named, folder)
	}
	// What a hook links to is among the work, where a checkout or a package manager must be able to replace it.
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink && slices.Contains(hooks, entry.Name()) {
			c.watchFile(filepath.Join(folder, entry.Name()))
		}
	}
}
