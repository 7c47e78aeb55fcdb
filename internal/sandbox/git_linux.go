package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// The sandbox's settings for git, inside.
const (
	gitConfigFile     = ownFolder + "/gitconfig"
	gitIgnoreFile     = ownFolder + "/gitignore"
	gitAttributesFile = ownFolder + "/gitattributes"
)

// smallBytes is the most that is read of a file of settings.
const smallBytes = 1 << 20

// readRegular returns a plain file's content, unless it has more than limit bytes. It
// never waits on a pipe that was left in a file's place.
func readRegular(path string, limit int64) (content []byte, ok bool) {
	fd, err := unix.Open(path, forReading|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	return readAndClose(fd, limit)
}

const forReading = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY

// readReal is readRegular for a real path, which a live sandbox could turn into a link to any other.
func readReal(path string, limit int64) (content []byte, ok bool) {
	fd, err := openPlain(unix.AT_FDCWD, path, forReading)
	if err != nil {
		return nil, false
	}
	return readAndClose(fd, limit)
}

func readAndClose(fd int, limit int64) (content []byte, ok bool) {
	file := os.NewFile(uintptr(fd), "settings")
	defer closeAll(file)
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, false
	}
	content = make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err == nil
}

func readSmall(path string) string {
	content, _ := readRegular(path, smallBytes)
	return string(content)
}

// from returns a path that may be relative to a folder. It is not cleaned, since ".." may follow a link.
func from(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(folder, "/") + "/" + path
}

// folderOf is filepath.Dir for a path that must not be cleaned.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return folder
}

// gitFolder returns the folder in which git keeps a checkout's index, going by its .git.
func gitFolder(checkout string) string {
	target, isFile := strings.CutPrefix(readSmall(filepath.Join(checkout, ".git")), "gitdir: ")
	if isFile {
		return from(checkout, strings.TrimRight(target, "\r\n"))
	}
	return filepath.Join(checkout, ".git")
}

// writablePlaces returns a real root and, if it is a linked worktree or a submodule, its
// repository. The workspace can claim any repository, so that must point back at it.
func writablePlaces(root string) []string {
	route := workspace.Workspace{Root: root, Roots: []string{root}}.Follow(gitFolder(root))
	own := route.Real
	if route.Controlled || route.Unreliable || !exists(own+"/HEAD") {
		return []string{root}
	}
	back := strings.TrimSpace(readSmall(own + "/gitdir"))
	if back != "" && filepath.Base(filepath.Dir(own)) == "worktrees" && workspace.Resolve(from(own, back)) == root+"/.git" {
		repository := filepath.Dir(filepath.Dir(own))
		if exists(repository+"/objects") && !workspace.Within(repository, root) {
			return []string{root, repository}
		}
	}
	for _, s := range gitconfig.Parse(readSmall(own + "/config")) {
		if s.Key() == "core.worktree" && workspace.Resolve(from(own, s.Value)) == root && !workspace.Within(own, root) {
			return []string{root, own}
		}
	}
	return []string{root}
}

// Repository returns the folder in which a workspace and its linked worktrees have, or would have, their repository.
func Repository(root string) string { return repositoryOf(writablePlaces(workspace.Resolve(root))) }

func repositoryOf(places []string) string {
	if len(places) == 1 {
		return places[0] + "/.git"
	}
	return places[1]
}

// gitSettings returns the steps that give git the user's name, address, attributes and ignored files.
// They go in as the system's, so that the private home's own settings come first.
func (c *covers) gitSettings() []message {
	const carried = "user.name user.email author.name author.email committer.name committer.email init.defaultbranch core.autocrlf core.eol pull.rebase pull.ff " +
		"lfs.fetchinclude lfs.fetchexclude lfs.skipdownloaderrors"
	l := c.layout
	settings, files := c.driverSettings()
	settings = append(settings, gitconfig.Setting{Section: "core", Name: "excludesfile", Value: gitIgnoreFile})
	ignoreFile, attributesFile := filepath.Join(l.configFolder(), "git", "ignore"), filepath.Join(l.configFolder(), "git", "attributes")
	for _, s := range l.userGitSettings() {
		switch {
		case s.Key() == "core.excludesfile":
			ignoreFile = l.gitPath(l.home, s.Value)
		case s.Key() == "core.attributesfile":
			attributesFile = l.gitPath(l.home, s.Value)
		case slices.Contains(strings.Fields(carried), s.Key()):
			settings = append(settings, s)
		}
	}
	if attributes := l.readUsers(attributesFile); attributes != "" {
		settings = append(settings, gitconfig.Setting{Section: "core", Name: "attributesfile", Value: gitAttributesFile})
		files = append(files, writeStep(gitAttributesFile, attributes, 0o444))
	}
	for _, role := range []string{"author", "committer"} {
		for _, name := range []string{"name", "email"} {
			value := os.Getenv(strings.ToUpper("git_" + role + "_" + name))
			if value != "" {
				settings = append(settings, gitconfig.Setting{Section: role, Name: name, Value: value})
			}
		}
	}
	// Covers are ignored, so that `git add -A` does not commit an empty file in a secret's name.
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "!", `\!`, "#", `\#`, " ", `\ `, "\n", "?")
	var ignored string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.ignoredNames))) {
		ignored += escape.Replace(name) + "\n!" + escape.Replace(name) + "/\n" // but no folder of that name
	}
	ignored += l.readUsers(ignoreFile) + "\n"
	for _, path := range c.ignored {
		ignored += "/" + escape.Replace(path) + "\n"
	}
	return append(files, writeStep(gitConfigFile, gitconfig.Format(settings), 0o444), writeStep(gitIgnoreFile, ignored, 0o444))
}

// readUsers reads a file of the user's, unless a sandbox could have written it, or made it a link to any other.
func (l *layout) readUsers(path string) string {
	if !exists(path) || l.follow(path).Controlled {
		return ""
	}
	return readSmall(path)
}

// gitPath returns a setting's path as the newest git reads it.
func (l *layout) gitPath(folder, value string) string { return l.gitPaths(folder, value)[0] }

// gitPaths returns it as any version may, for guarding.
func (l *layout) gitPaths(folder, value string) (paths []string) {
	for _, path := range gitconfig.Readings(l.home, value) {
		paths = append(paths, from(folder, path))
	}
	return paths
}

// userGitFiles returns the files of the user's own settings, in the order that git reads them.
func (l *layout) userGitFiles() []string {
	if file := os.Getenv("GIT_CONFIG_GLOBAL"); file != "" {
		return []string{file}
	}
	return []string{filepath.Join(l.configFolder(), "git", "config"), filepath.Join(l.home, ".gitconfig")}
}

// userGitSettings returns the user's own, as they hold for this workspace.
func (l *layout) userGitSettings() (settings []gitconfig.Setting) {
	for _, file := range l.userGitFiles() {
		settings = append(settings, l.userGitConfig(file, 0)...)
	}
	return settings
}

// userGitConfig returns a file's settings, with those that it includes for this workspace.
// One that a sandbox could write, as among dotfiles, cannot name a file to be shown.
func (l *layout) userGitConfig(file string, depth int) (settings []gitconfig.Setting) {
	for _, s := range gitconfig.Parse(readSmall(file)) {
		included := s.Key() == "include.path" || s.Section == "includeif" && s.Name == "path" && l.meets(s.Subsection, filepath.Dir(file))
		if included && depth < gitconfig.MaxIncludes {
			settings = append(settings, l.userGitConfig(l.gitPath(folderOf(file), s.Value), depth+1)...)
		}
		settings = append(settings, s)
	}
	if len(settings) > 0 && l.follow(file).Controlled {
		return slices.DeleteFunc(settings, func(s gitconfig.Setting) bool {
			return s.Key() == "core.excludesfile" || s.Key() == "core.attributesfile"
		})
	}
	return settings
}

// meets tests the condition of an includeIf: on the repository's folder, or on its remotes.
func (l *layout) meets(condition, folder string) bool {
	kind, glob, _ := strings.Cut(condition, ":")
	if kind == "hasconfig" {
		return slices.ContainsFunc(gitconfig.Parse(readSmall(repositoryOf(l.places)+"/config")), func(s gitconfig.Setting) bool {
			return s.Section == "remote" && s.Name == "url" && doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "remote.*.url:"), s.Value)
		})
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	if strings.HasPrefix(glob, "~/") || strings.HasPrefix(glob, "./") {
		glob = filepath.Clean(l.gitPath(folder, glob))
	} else if !filepath.IsAbs(glob) {
		glob = "/**/" + glob
	}
	own := filepath.Clean(gitFolder(l.root))
	return kind == "gitdir" && doublestar.MatchUnvalidated(glob, own) ||
		kind == "gitdir/i" && doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(own))
}
