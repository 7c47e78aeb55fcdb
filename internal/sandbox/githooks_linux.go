package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file finds the hooks that core.hooksPath names.

// hookNames are those of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit`

// freezeHookPaths freezes each core.hooksPath, be it a repository's, the user's or the system's.
// A relative one starts where git runs the hook: in each checkout, or for a push that comes in, in the repository.
func (c *covers) freezeHookPaths() {
	l := c.layout
	users := c.freezeSettings(append(l.userGitFiles(), "/etc/gitconfig"))
	freezeFrom := func(folder, repository string) {
		for _, path := range slices.Concat(users, c.freezeSettings(configsOf(repository))) {
			c.freezeHooks(folder, path)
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
		freezeFrom(checkout, workspace.Resolve(gitFolder(checkout)))
	}
}

// configsOf returns a repository's files of settings. A linked worktree shares those of its main one.
func configsOf(repository string) []string {
	files := []string{repository + "/config", repository + "/config.worktree"}
	if above := filepath.Dir(repository); filepath.Base(above) == "worktrees" {
		files = append(files, filepath.Dir(above)+"/config", filepath.Dir(above)+"/config.worktree")
	}
	return files
}

// freezeSettings freezes some files of settings and those that they include, and returns every core.hooksPath in them.
// No includeIf's condition is tested: it differs by repository, and the program can change a branch or move a folder.
func (c *covers) freezeSettings(files []string) (paths []string) {
	seen := map[string]bool{}
	for ; len(files) > 0; files = files[1:] {
		c.freezeNamed(files[0])
		info, err := os.Stat(files[0])
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		// A file that is a link keeps its own folder, since its includes start there.
		folder := workspace.Resolve(filepath.Dir(files[0]))
		file := filepath.Join(folder, filepath.Base(files[0]))
		if seen[file] {
			continue
		}
		seen[file] = true
		for _, setting := range gitconfig.Parse(readSmall(file)) {
			switch {
			case setting.Key() == "core.hookspath" && setting.Value != "":
				paths = append(paths, setting.Value)
			case setting.Includes():
				files = append(files, c.layout.gitPath(folder, setting.Value))
			}
		}
	}
	return paths
}

// freezeHooks freezes the folder that a core.hooksPath names. Where that would freeze all
// of the work, it freezes the hooks alone, and watches for new ones.
func (c *covers) freezeHooks(start, path string) {
	folder := c.follow(c.layout.gitPath(start, path))
	if folder != start && !slices.Contains(c.layout.places, folder) {
		c.freezeNamed(folder)
		return
	}
	for name := range strings.FieldsSeq(hookNames) {
		hook := filepath.Join(folder, name)
		c.looseHooks = append(c.looseHooks, hook)
		if isFile(hook) {
			c.freeze(hook)
		}
	}
}
