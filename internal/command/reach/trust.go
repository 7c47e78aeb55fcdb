package reach

import (
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

// What lies outside the workspace is trusted. This file has the exceptions: places that
// lead back into it, and others that whoever writes the workspace may be able to write.

// leadsBack reports whether a path outside the workspace is a known way into it:
// a folder above it, a process's own folder, the root in another spelling, or
// another checkout of the store, such as the one around a worktree.
func (a *analysis) leadsBack(name string) bool {
	if slices.ContainsFunc(a.roots, func(root string) bool { return within(name, slashed(root)) }) {
		return true
	}
	name, top := strings.ToLower(name), strings.ToLower(a.disk.top)
	for _, alias := range []string{name, "/private" + name, strings.TrimPrefix(name, "/system/volumes/data")} {
		if within(alias, top) || within(top, alias) {
			return true
		}
	}
	return among(name, "/proc /proc/* /dev /dev/fd /dev/fd/* /dev/stdin/* /dev/stdout/* /dev/stderr/*") && !isDevice(name)
}

// controls reports whether the workspace has a say in where a path leads, by any link outside it too.
func (a *analysis) controls(name string) bool {
	return workspace.Workspace{Roots: append([]string{native(a.disk.top)}, a.roots...)}.Follow(native(name)).Controlled
}

// agentsWrite reports whether an agent may have a say in what is at an absolute path: by the
// workspace, a temporary folder, or another place that is written by it or for it.
func (a *analysis) agentsWrite(name string) bool {
	if isDevice(name) {
		return false
	}
	places := workspace.Workspace{Roots: slices.Concat([]string{native(a.disk.top)}, a.roots, a.untrusted())}
	route := places.Follow(native(name))
	return route.Controlled || route.Unreliable || a.isTemporary(path.Clean(name)) || a.isTemporary(slashed(route.Real))
}

// isDirect reports whether a word is an absolute path whose text can be gone by, as it cannot after a link and "..".
func isDirect(w word) bool {
	return w.known() && path.IsAbs(w.text) && !slices.Contains(strings.Split(w.text, "/"), "..")
}

// trusted reports whether a word names a setting that no agent has a say in.
// That holds only while the command does not write there itself.
func (a *analysis) trusted(w word) bool {
	name := path.Clean(w.text)
	a.touch(relying, name)
	return isDirect(w) && !a.leadsBack(name) && !among(name, "/dev/std* /dev/fd/*") && !a.agentsWrite(name)
}

// trustedHome is trusted for HOME, which may well be above the workspace.
func (a *analysis) trustedHome(w word) bool {
	if !isDirect(w) || a.disk.holds(path.Clean(w.text)) {
		// With none, programs look in their current folder, but for Windows, which has other variables for it.
		return w.is("") && runtime.GOOS == "windows"
	}
	return slashed(w.text) == a.usersHome || !a.agentsWrite(w.text) && !a.isTemporary(w.text+"/x")
}

// isPlainTemporary reports whether a word names a temporary folder, and no way into the workspace.
func (a *analysis) isPlainTemporary(w word) bool {
	return isDirect(w) && a.isTemporary(path.Clean(w.text)+"/x") && !a.controls(w.text)
}

// ownSettings returns the files in a home from which a program takes commands to run, or options.
func ownSettings(program string) string {
	switch program {
	case "kubectl":
		return ".kube/config .kube/kuberc"
	case "ssh", "scp", "rsync", "git":
		return ".ssh/config"
	case "curl":
		return ".curlrc .config/curlrc"
	}
	return ""
}

// checkOwnSettings widens if one of those is a link to where an agent can write, as into a repository of dotfiles.
func (c *call) checkOwnSettings() {
	for name := range strings.FieldsSeq(ownSettings(c.name)) {
		if home := c.variable("HOME"); home != "" && c.spend(2) && c.agentsWrite(slashed(home)+"/"+name) {
			c.widen("~/%s is a file that an agent can write", name)
		}
	}
}

// checkProgramFile doubts a program or script outside that leads to where an agent can write. It is given a name on PATH, or an absolute path.
func (a *analysis) checkProgramFile(program string) {
	if a.agentsProgram == nil || a.disk.holds(program) || !a.spend(4) {
		return
	}
	found := a.agentsProgram(program)
	if found == "" {
		return
	}
	a.doubt("%.60s leads to a file that an agent can write", program)
	if p, ok := a.locate("", literal(slashed(workspace.Resolve(found)))); ok && a.disk.holds(p.spelled) && a.disk.isFile(p.real) {
		a.visit(reading, p)
		a.bind(p)
	}
}
