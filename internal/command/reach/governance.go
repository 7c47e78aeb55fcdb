package reach

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Guard is a file or folder on which kgov's own say depends. To change it, or to remove
// or replace a folder above it, has the effect governance.
type Guard struct {
	// Path is absolute, or else stands for that path from any folder of the workspace.
	// Its last name may hold one *.
	Path string
	// Secret means that reading it has the effect too.
	Secret bool
}

// foldGuards spells guards as a disk does, in lower case: some file systems ignore case.
func foldGuards(guards []Guard) []Guard {
	folded := slices.Clone(guards)
	for i, g := range folded {
		if filepath.IsAbs(g.Path) {
			g.Path = slashed(g.Path)
		}
		folded[i].Path = strings.ToLower(g.Path)
	}
	return folded
}

// covers reports whether a path in lower case is the guarded one, or is in it.
func (g Guard) covers(name string) bool {
	folder, last := path.Split(g.Path)
	rest, found := strings.CutPrefix(name, folder)
	if !path.IsAbs(folder) {
		_, rest, found = strings.Cut(name, "/"+folder)
	}
	first, _, _ := strings.Cut(rest, "/")
	before, after, wild := strings.Cut(last, "*")
	return found && (first == last || wild && strings.HasPrefix(first, before) && strings.HasSuffix(first[len(before):], after))
}

// guard notes whether a place is a guarded one.
func (a *analysis) guard(how access, p place) {
	for _, name := range p.names() {
		own := a.disk.holds(name)
		inside := own || a.inAnotherRoot(name)
		name = strings.ToLower(name)
		for _, g := range a.guards {
			if !g.Secret && how < writing {
				continue
			}
			// A snapshot's copy is kept beside the store, and its own files are not the store's.
			covered := (inside || path.IsAbs(g.Path)) && g.covers(name) && (!own || !g.covers(strings.ToLower(a.disk.top)))
			if covered || !inside && g.matchedBy(name, how == removing) {
				a.does(governance)
			}
		}
	}
}

// matchedBy is covers for a pattern outside the workspace, where folders are not listed.
// With above, a match of a folder that holds the guarded path counts too.
func (g Guard) matchedBy(pattern string, above bool) bool {
	if !strings.ContainsAny(pattern, "*?[") || !path.IsAbs(g.Path) {
		return false
	}
	patterns, names := strings.Split(pattern, "/"), strings.Split(strings.ReplaceAll(g.Path, "*", ""), "/")
	for i := range min(len(patterns), len(names)) {
		if !matches(patterns[i], names[i]) || strings.HasPrefix(names[i], ".") && !strings.HasPrefix(patterns[i], ".") {
			return false
		}
	}
	return above || len(patterns) >= len(names)
}

// guardAbove is for a folder that is removed, replaced or changed with all that is in it.
func (a *analysis) guardAbove(how access, p place) {
	name := strings.ToLower(p.real)
	for _, g := range a.guards {
		folder, last := path.Split(g.Path)
		switch {
		case path.IsAbs(g.Path):
			if within(g.Path, name) {
				a.does(governance)
			}
		case !a.disk.holds(p.real):
		case strings.HasSuffix(name+"/", "/"+folder):
			if how != removing || a.holdsMatch(p.real, last) {
				a.does(governance)
			}
		case a.holdsMatch(p.real+"/"+folder, last), path.Base(name) == path.Dir(path.Clean(folder)) && a.holdsMatch(p.real+"/"+path.Base(folder), last):
			a.does(governance)
		}
	}
}

// holdsMatch reports whether a folder has an entry that matches a pattern.
func (a *analysis) holdsMatch(folder, pattern string) bool {
	entries, _ := a.disk.list(path.Clean(folder))
	a.steps += 1 + len(entries)/8
	for _, entry := range entries {
		if matches(pattern, strings.ToLower(entry.Name())) {
			return true
		}
	}
	return false
}

// isGuardedProgram reports whether a path is that of kgov itself.
func (a *analysis) isGuardedProgram(name string) bool {
	return slices.Contains(a.guards, Guard{Path: strings.ToLower(name)}) && among(path.Base(name), "kgov kgovd")
}

// asksKgov are the commands by which an agent asks, and reads, as itself. kgov decides them.
const asksKgov = "exec check request finish status watch version help completion graph dump tray.run tray.list tray.show tray.explain tray.verify " +
	"ticket.show ticket.list ticket.wait ticket.withdraw ticket.files ticket.run policy.list policy.show policy.schema policy.starter policy.test policy.replay " +
	"account.list account.show key.list config.list intent.list intent.show audit.log audit.show audit.verify hook.status vqx.*"

// kgov follows kgov's own command line.
func kgov(c *call) {
	var names []string
	asks := func() bool {
		return len(names) > 0 && among(names[0], asksKgov) || len(names) > 1 && among(names[0]+"."+names[1], asksKgov)
	}
	help := false
	for i := 0; i < len(c.args) && !c.args[i].is("--"); i++ {
		arg := c.args[i]
		switch {
		case among(arg.text, "--key --key=* --db --db=*"):
			c.does(governance)
		case !arg.known() && arg.like == "" && (arg.many || arg.text == "" || arg.text[0] == '-' && !strings.Contains(arg.text, "=")):
			c.does(unknown)
		case arg.in("-C --directory -f --format --reason"):
			i++
		case arg.in("-h --help --version"):
			help = i == len(names) && i == len(c.args)-1
		case !strings.HasPrefix(arg.text, "-"):
			names = append(names, arg.String())
			c.mention(arg)
		case !asks() && !arg.in("-y --yes") && !strings.Contains(arg.text, "="):
			c.does(governance) // its value could pose as a command that only asks
		}
	}
	for name := range c.scope.variables {
		if among(name, "KGOV_* XDG_STATE_HOME") {
			c.does(governance)
		}
	}
	if !help && len(names) > 0 && !asks() || c.name == "kgovd" {
		c.does(governance)
	}
}

// codingAgent follows the start of another agent, which may have no hook.
func codingAgent(c *call) {
	for _, arg := range c.args {
		if strings.Contains(arg.text, "disableAllHooks") {
			c.does(governance)
		}
	}
}
