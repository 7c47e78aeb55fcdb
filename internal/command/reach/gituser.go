package reach

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/gitconfig"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Git's settings outside the workspace are trusted, but not what they name inside it.

// gitPathKeys name a file or a folder that git uses. A relative one starts in the working tree.
const gitPathKeys = "core.hookspath core.attributesfile core.excludesfile commit.template"

// gitCommandNames are those of the settings, in any section, that hold a command.
const gitCommandNames = "*command *cmd *program *helper *editor *pager fsmonitor askpass gitproxy external textconv driver clean smudge process uploadpack receivepack"

// checkUserSettings widens if the user's settings for git, or the system's, lead into the workspace.
func (c *call) checkUserSettings(repo repository) {
	files := []string{"/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"}
	home := c.variable("HOME")
	if home != "" {
		files = append(files, home+"/.gitconfig", home+"/.config/git/config")
	}
	if folder := c.variable("XDG_CONFIG_HOME"); folder != "" {
		files = append(files, folder+"/git/config")
	}
	for _, file := range append(files, c.variable("GIT_CONFIG_GLOBAL"), c.variable("GIT_CONFIG_SYSTEM")) {
		if file != "" {
			c.checkUserFile(repo, slashed(home), slashed(file), 0)
		}
	}
}

// variable returns a value if it is known. A shell that kgov cannot see into most likely has kgov's own.
func (c *call) variable(name string) string {
	v, isSet := c.scope.variables[name]
	if !isSet && c.scope.inherits {
		return os.Getenv(name)
	}
	return v.text
}

// checkUserFile follows every include, whatever its condition.
func (c *call) checkUserFile(repo repository, home, file string, depth int) {
	if c.agentsWrite(file) {
		c.widen("git's settings outside take in a file that an agent can write")
		return
	}
	content, _ := repo.disk.read(slashed(workspace.Resolve(native(file))), filetree.MaxShownBytes) // what cannot be read, git cannot obey
	for _, s := range gitconfig.Parse(string(content)) {
		switch {
		case s.Includes():
			folder, _ := path.Split(file)
			for _, included := range gitconfig.Readings(home, s.Value) {
				if depth < gitconfig.MaxIncludes && c.spend(100) {
					c.checkUserFile(repo, home, join(folder, included), depth+1)
				}
			}
		case c.leadsIn(repo, home, s):
			c.widen("git's settings outside lead to where an agent can write, by %.40s.%.40s", s.Section, s.Name)
			if s.Key() == "core.hookspath" {
				c.loadHooks(repo, s.Value)
			}
		}
	}
}

// leadsIn reports whether a setting names something that an agent has a say in.
func (c *call) leadsIn(repo repository, home string, s gitconfig.Setting) bool {
	switch {
	case s.Value == "":
		return false
	case among(s.Key(), gitPathKeys):
		return slices.ContainsFunc(gitconfig.Readings(home, s.Value), func(name string) bool { return c.agentsWriteIn(join(repo.top, name)) })
	case !among(s.Name, gitCommandNames) && s.Section != "pager":
		return false
	}
	command := strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/").Replace(s.Value)
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n!=;&|<>\"'", r) })
	for i, w := range words {
		if len(w) > 2 && w[0] == '-' && w[1] != '-' {
			w = w[2:] // a value that is joined to its option
		}
		switch {
		case strings.Contains(w, ":"):
		case loadsFromItsFolder(words[i:]):
			return true // the command starts in the working tree
		case strings.Contains(w, "/"):
			// A variable makes the path seem relative, so it counts: it may lead anywhere.
			if c.agentsWrite(join(repo.top, gitconfig.InHome(home, w))) {
				return true
			}
		case i > 0 && c.disk.exists(repo.top+"/"+w):
			return true
		}
	}
	return false
}

// agentsWriteIn is agentsWrite, and for a folder of hooks, also of each that may be a link.
func (c *call) agentsWriteIn(name string) bool {
	if c.agentsWrite(name) {
		return true
	}
	if info, err := os.Stat(native(name)); err != nil || !info.IsDir() {
		return false
	}
	entries, _ := os.ReadDir(native(name))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !entry.Type().IsRegular() && c.agentsWrite(name+"/"+entry.Name()) })
}

// loadsFromItsFolder reports whether words start with a program such as make or npx, which finds
// code in the folder that it is run in. An interpreter does not if it is given a script's whole path.
func loadsFromItsFolder(words []string) bool {
	name := path.Base(words[0])
	if name == "gh" || strings.HasPrefix(name, "-") { // gh is the usual credential helper, and runs no project's code
		return false
	}
	if among(name, "python* node perl ruby") && len(words) > 1 && among(words[1], "/* ~/*") {
		return false
	}
	r, known := findRow(name)
	return among(name, "python*") || known && r.loads != "" && !r.has(tame)
}
