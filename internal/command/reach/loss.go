package reach

import (
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
)

// This file says which removals lose work. To remove or overwrite a file by its name is how
// code is edited, and does not. To remove a folder or a set of files does, unless a build
// could make them again.
const (
	// outputs are made by builds, if they lie beside a project's manifest.
	outputs   = "build dist out target tmp coverage htmlcov .cache"
	manifests = "package.json Cargo.toml pyproject.toml go.mod"
	caches    = ".pytest_cache .mypy_cache .ruff_cache .turbo .parcel-cache .nuxt .svelte-kit .nyc_output *.egg-info"
	leftovers = "*.o *.pyc *.log *.out *.test *.prof *.tmp *.bak *.orig *.rej *.class *.tsbuildinfo .coverage .DS_Store"
)

// isDatabase reports whether a file is named like one, which holds what no repository does.
func isDatabase(name string) bool {
	return among(strings.TrimSuffix(strings.ToLower(name), "-wal"), "*.db *.sqlite *.sqlite3")
}

// overwrite notes the loss of a database that is written as any file would be.
func (a *analysis) overwrite(p place) {
	if isDatabase(p.real) && a.disk.isFile(p.real) && !a.isDisposable(p.real) {
		a.does(discardsWork)
	}
}

// isDisposable reports whether nothing is lost with a path. It may be a pattern.
func (a *analysis) isDisposable(name string) bool {
	if !a.disk.holds(name) {
		everything := standsForAny(name) && !a.isTemporary(path.Dir(name))
		return a.isScratch(name) && !a.leadsBack(name) && !mayMatch(name, a.disk.top) && !everything
	}
	parts := strings.Split(a.disk.name(name), "/")
	if filetree.Dependency(a.disk.name(name)) || among(path.Base(name), leftovers) && !a.disk.isFolder(name) {
		return true
	}
	for i, part := range parts {
		folder := path.Join(a.disk.top, path.Join(parts[:i]...))
		isProject := func(manifest string) bool { return a.disk.isFile(folder + "/" + manifest) }
		if among(part, caches) || among(part, outputs) && (i == 0 || !a.disk.exists(folder+"/"+part) || slices.ContainsFunc(strings.Fields(manifests), isProject)) {
			return true
		}
	}
	return false
}

// discard notes that what is at a path is lost.
func (a *analysis) discard(dir string, w word) {
	p, found := a.guessOrLocate(dir, w)
	if !found || !a.isDisposable(p.real) {
		a.does(discardsWork)
	}
	a.discardInFallback(w)
}

// isPlainFile reports whether a word names a file that is still there, so that rm -r is only rm.
func (a *analysis) isPlainFile(dir string, w word) bool {
	name := path.Clean(join(dir, w.text))
	if !w.known() || dir == "" || a.fallbackDir != "" || strings.Contains(w.text, "..") || a.touched[touch{how: removing, path: name}] {
		return false
	}
	info, err := a.disk.lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// removeTree is change for rm -r.
func (a *analysis) removeTree(dir string, w word) {
	a.change(removing, dir, w)
	a.discard(dir, w)
}

// removeFile is change for a plain rm.
func (a *analysis) removeFile(dir string, w word) {
	a.change(removing, dir, w)
	if w.matches > 0 || w.globbed || strings.Contains(w.standIn(), anyFiles) || isDatabase(w.text) {
		a.discard(dir, w)
	}
}

// empty notes that a file is cut to nothing.
func (a *analysis) empty(dir string, w word) {
	hasContent := func(name string) bool {
		info, err := a.disk.lstat(name)
		return err == nil && info.Size() > 0
	}
	instead, differs := a.fallback(w)
	if !w.known() || hasContent(path.Clean(join(dir, w.text))) || differs && hasContent(instead.real) {
		a.discard(dir, w)
	}
}

// moveAway notes a folder or a database that is moved to where it would be removed unasked.
func (a *analysis) moveAway(dir string, from, to word) {
	source, target := path.Clean(join(dir, from.standIn())), path.Clean(join(dir, to.standIn()))
	instead, differs := a.fallback(from)
	isFolder := a.disk.isFolder(source) || differs && a.disk.isFolder(instead.real)
	if (isFolder || isDatabase(source) || from.matches > 1 || from.globbed || strings.Contains(from.text, anyFiles) || !from.known()) && (target == "/tmp" || a.isDisposable(target)) {
		a.discard(dir, from)
	}
}

// moveOnto notes files that take one name in turn, and a glob's last match that is taken for the target.
func (a *analysis) moveOnto(dir string, from, to word) {
	target := path.Clean(join(dir, to.text))
	if !to.known() || strings.HasSuffix(to.text, "/") || !a.disk.holds(target) || a.disk.isFolder(target) || a.touched[touch{how: making, path: target}] {
		return
	}
	earlier, replaced := a.movedOnto[target]
	a.movedOnto[target] = from.String()
	if from.globbed && replaced && earlier != from.text || !from.known() && strings.Contains(from.like, anyFiles) || from.matches > 1 {
		a.does(discardsWork)
	}
}

// kill may end any process of the user's, unless it names a job of its own shell.
func kill(c *call) {
	for i, arg := range c.args {
		switch {
		case i == 0 && arg.in("-0 -l"):
			return
		case i == 0 && arg.in("-*"), i == 1 && c.args[0].in("-s -n"), arg.in("%*"), arg.like == ownJob:
		default:
			c.does(outside)
		}
	}
}
