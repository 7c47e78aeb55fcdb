package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file keeps git's config and hooks as they are.

// guardGit keeps a repository in its place, and its config and hooks as they are.
func (c *covers) guardGit(s *search, path string, stat *unix.Stat_t, private bool) {
	folder, name := filepath.Dir(path), filepath.Base(path)
	if name == ".git" {
		c.checkouts = append(c.checkouts, folder)
	}
	if name == ".git" && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		c.guard(doPin, path)
		return
	}
	for above := folder; above != s.top && strings.Contains(s.as+above[len(s.top):], ".git/"); above = filepath.Dir(above) {
		c.guard(doPin, above)
	}
	c.freeze(path)
	if name == "gitdir" {
		c.keepWorktree(path, stat)
	}
	if !strings.HasPrefix(name, "config") {
		return
	}
	if name == "config" && os.Mkdir(folder+"/hooks", 0o755) == nil { // or the program could make it
		c.freeze(folder + "/hooks")
	}
	c.repositories = append(c.repositories, folder)
	c.guardConfig(s, path, *stat, private)
}

// keepWorktree points git at a file that exists, in place of a worktree that is out of its sight.
// It would take that for gone, and prune what it keeps for it.
func (c *covers) keepWorktree(pointer string, stat *unix.Stat_t) {
	target := c.layout.gitPath(filepath.Dir(pointer), strings.TrimSpace(readSmall(pointer)))
	if stat.Mode&unix.S_IFMT == unix.S_IFREG && exists(target) && !c.layout.inPlace(workspace.Resolve(target)) {
		c.guardAs(doCover, pointer, stat, c.addCopy(gitConfigFile+"\n"))
	}
}

// isBareConfig goes by the folder's name too, since the program can make any folder look like a repository.
func isBareConfig(path string, stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && (strings.HasSuffix(path, ".git/config") || strings.HasSuffix(path, "/.bare/config"))
}

// A configFile is one of git's, as it was read.
type configFile struct {
	text     []byte
	settings []gitconfig.Setting
	readable bool
}

func readConfigFile(path string) configFile {
	text, readable := readReal(path, smallBytes)
	return configFile{text, gitconfig.Parse(string(text)), readable}
}

// withoutSecrets returns the config as a sandbox may see it, and whether that leaves out anything that may be a credential.
func (f configFile) withoutSecrets() (plain string, secret bool) {
	kept := withoutCredentials(f.settings)
	return gitconfig.Format(kept), !f.readable || !slices.Equal(kept, f.settings) || commentsIn(f.text) != ""
}

// guardConfig takes the credentials out of a repository's config and those that it includes.
func (c *covers) guardConfig(s *search, path string, stat unix.Stat_t, private bool) {
	real := workspace.Resolve(path)
	if !c.layout.inPlace(real) || c.configs[real] {
		return
	}
	c.configs[real] = true
	config := readConfigFile(real)
	plain, secret := config.withoutSecrets()
	if real != path && unix.Lstat(real, &stat) != nil {
		return
	}
	name := filepath.Base(real)
	switch {
	case name != "config" && name != "config.worktree" || !strings.Contains(s.as+strings.TrimPrefix(real, s.top), ".git/"):
		// The program can have a config name any private file, so no part of another is copied.
		if private && config.mayHaveCredential() && !c.gitHas(real) {
			c.coverUnmatched(s, real, &stat)
		}
	case private && secret || slices.Contains(c.expected, identityOf(name, &stat)):
		c.coverWith(c.addCopy(plain), real, &stat)
	}
	for _, included := range c.layout.includedBy(path, config) {
		if unix.Stat(workspace.Resolve(included), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			c.guardConfig(s, included, stat, private)
		}
	}
}

// includedBy returns the paths that the config at a path includes, with their links not followed.
func (l *layout) includedBy(path string, config configFile) (paths []string) {
	for _, setting := range config.settings {
		if setting.Includes() {
			paths = append(paths, l.gitPaths(folderOf(path), setting.Value)...)
		}
	}
	return paths
}

// freeze makes a name read-only and, if it is a link, what it leads to.
func (c *covers) freeze(path string) {
	c.guard(doFreeze, path)
	real, ok := c.target(path)
	if ok && filepath.Base(path) != ".git" {
		c.guard(doFreeze, real)
		c.named = append(c.named, real)
	}
}

// freezeFile freezes a file that git's settings name, or watches for it if there is none.
func (c *covers) freezeFile(path string) {
	if real := c.watchFile(path); c.layout.inPlace(real) && isFile(real) {
		c.guard(doFreeze, real)
	}
}

// watchFile has a change to the file at a path listed, and returns its real path.
func (c *covers) watchFile(path string) string {
	real := c.follow(path)
	if c.layout.inPlace(real) {
		c.namedFiles = append(c.namedFiles, real)
	}
	return real
}

// follow returns where a path in git's settings leads, and sees to it that it still does at the end, or is listed.
func (c *covers) follow(path string) string {
	real := workspace.Resolve(path)
	c.leadsTo[path] = arrival(path, real)
	if real == path {
		return real
	}
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	folder = workspace.Resolve(folder)
	// A link in a frozen folder needs no guard of its own, which would be lost if the user replaced it.
	if link := filepath.Join(folder, name); link != real && c.layout.inPlace(link) && c.guards[folder].verb != doFreeze {
		c.guard(doFreeze, link)
	}
	return real
}

// arrival returns a path's real one, or "" if that is there and the way to it is broken.
func arrival(path, real string) string {
	if path != real && exists(real) && !exists(path) {
		return ""
	}
	return real
}
