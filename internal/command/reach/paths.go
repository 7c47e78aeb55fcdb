package reach

import (
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"
)

// A place is where a word leads, as a path.
type place struct {
	spelled, real string
	links         []string
}

// locate returns where a word leads from dir, and widens if that is not known.
func (a *analysis) locate(dir string, w word) (place, bool) {
	switch {
	case !w.known():
		a.doubt("the path %.60s is only known at run time", w)
		return place{}, false
	case w.text == "":
		return place{}, false
	case dir == "" && !path.IsAbs(w.text):
		a.doubt("the folder that holds %.60s is only known at run time", w)
		return place{}, false
	case len(dir)+len(w.text) > maxPathBytes || !utf8.ValidString(w.text) || strings.Contains(w.text, "\x00"):
		a.doubt("the path %.60q is not understood", w)
		return place{}, false
	case runtime.GOOS == "windows" && !a.disk.holds(w.text) && !isDevice(w.text) && (path.IsAbs(w.text) || strings.ContainsAny(w.text, `\:~*?`)):
		// One with no drive is on the current one, or to Git's shell /c/ is a drive.
		a.doubt("the path %.60q is not understood", w)
		if likely := path.Clean(join(dir, filepath.ToSlash(w.text))); a.isPrivate(place{spelled: likely, real: likely}) {
			a.does(private)
		}
		return place{}, false
	}
	whole := join(dir, w.text)
	p := place{spelled: path.Clean(whole)}
	p.real, p.links = a.disk.resolve(whole)
	if !a.spend(1 + len(p.links)*maxLinks + strings.Count(whole, "/")/4) {
		return place{}, false
	}

	// Where "a/.." leads depends on what a is, and a clean path has lost that.
	parts := strings.Split(whole, "/")
	for i, part := range parts {
		if part == ".." {
			a.touch(passes, path.Clean("/"+strings.Join(parts[:i], "/")))
		}
	}
	if len(p.links) > maxLinks || len(p.links) > 0 && slices.Contains(parts, "..") {
		a.widen("the links in %.60s are not followed", w)
		if cleaned, _ := a.disk.resolve(p.spelled); cleaned != p.real {
			p.spelled = p.real
		}
	}
	route := whole // in which a link outside can change what ".." means
	if len(p.links) > 0 {
		route = p.real
	}
	if !a.disk.holds(p.real) && (a.leadsBack(p.real) || !isDevice(p.real) && a.controls(route)) {
		a.widen("%.60s may lead into the workspace", w)
	}
	return p, true
}

func isDevice(name string) bool {
	return among(name, "/dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/stdin /dev/stdout /dev/stderr /dev/fd/0 /dev/fd/1 /dev/fd/2")
}

// read notes that a file, or all of a folder, is read.
func (a *analysis) read(dir string, w word) {
	if w.is("-") {
		a.readInput()
		// Not every program takes "-" for its input.
		if file := path.Join(dir, "-"); !a.disk.exists(file) {
			a.touch(passes, file)
			return
		}
	}
	if w.pipe {
		return
	}
	p, found := a.guess(dir, w)
	if found {
		a.does(reads)
		a.visit(reading, p)
		return
	}
	p, found = a.locate(dir, w)
	if found && isDevice(p.spelled) {
		a.openDevice(reading, p.spelled)
		return
	}
	a.does(reads)
	if found {
		a.visit(reading, p)
		a.bind(p)
	}
}

// bind makes a place one of the things that decide what the command does.
func (a *analysis) bind(p place) {
	a.touchAll(reading, p)
	if a.disk.holds(p.spelled) {
		a.reads[a.disk.name(p.spelled)] = true
	}
}

func (a *analysis) readInput() {
	if a.scriptOnInput {
		a.doubt("a command reads the input that holds its shell's script")
	}
}

// awaitInput is for a program that does harm, or nothing, without its input. In a shell's line, that may be another's output.
func (a *analysis) awaitInput() {
	mayFeed := func(r *record) bool {
		return r != a.current && !among(path.Base(r.Words[0]), "env sudo timeout nice stdbuf time nohup")
	}
	a.awaitsInput = a.awaitsInput || !mayFeed(a.records[0]) && !slices.ContainsFunc(a.starters, mayFeed)
}

// change notes that a path is written, in the given way.
func (a *analysis) change(how access, dir string, w word) {
	if w.pipe {
		return
	}
	a.changeInFallback(how, w)
	p, found := a.guess(dir, w)
	if found {
		a.does(writes)
		a.visit(how, p)
		// Any file of a folder may be the guarded one. In the root, that would stop every rename.
		folder := path.Dir(p.real)
		if standsForAny(p.real) && folder != a.disk.top && how != making {
			a.guardAbove(removing, place{spelled: folder, real: folder})
		}
		return
	}
	p, found = a.locate(dir, w)
	if found && isDevice(p.spelled) && how == writing {
		a.openDevice(writing, p.spelled)
		return
	}
	a.does(writes)
	if !found {
		return
	}
	if how == removing && slices.Equal(p.links, []string{p.spelled}) && path.Base(p.spelled) == w.text[strings.LastIndex(w.text, "/")+1:] {
		p = place{spelled: p.spelled, real: p.spelled} // the link itself goes
	}
	if how == writing || how == planting {
		a.overwrite(p)
	}
	a.visit(how, p)
	a.touchAll(how, p)
	if len(p.links) > 0 {
		a.widen("%.60s is written through a link", w)
	}
	if a.disk.holds(p.spelled) {
		a.writes[a.disk.name(p.spelled)] = true
		if slices.Contains(strings.Split(strings.ToLower(a.disk.name(p.spelled)), "/"), ".git") {
			a.doubt("it writes git's own files")
		}
	}
}

// checkNoLinks widens if a copy to a path could be led elsewhere by a link there.
func (a *analysis) checkNoLinks(name string, deep bool) {
	info, err := a.disk.lstat(name)
	if err != nil || !a.spend(1) {
		return
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		a.widen("%.60s is written through a link", a.disk.name(name))
	}
	if info.Mode().IsRegular() {
		a.checkNotScript(name)
	}
	if !deep || !info.IsDir() {
		return
	}
	entries, err := a.disk.list(name)
	if err != nil {
		a.widen("%.60s cannot be listed", a.disk.name(name))
	}
	for _, entry := range entries {
		if a.why == "" {
			a.checkNoLinks(name+"/"+entry.Name(), deep)
		}
	}
}
