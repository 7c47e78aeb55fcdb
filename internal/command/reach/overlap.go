package reach

import (
	"os"
	"path"
	"strings"
)

// An access is a way in which a command meets a path.
type access uint8

const (
	reading access = iota
	// relying is for a path whose content, or absence, the analysis went by.
	relying
	// passes is for a folder that the analysis took to stay a folder, or a name that it took to stay free.
	passes
	// listing is for a glob, whose path is a pattern.
	listing
	writing
	permitting // changing a mode or an owner
	making     // a folder
	removing
	// planting is writing that may leave links, which lead later commands anywhere.
	planting
)

type touch struct {
	how  access
	path string
	by   *record // for planting, since two commands that plant in one place overlap
	// isRepository is set where git finds its repository by itself, which a ticket binds wherever that is.
	isRepository bool
}

func (a *analysis) touch(how access, name string) {
	t := touch{how: how, path: name}
	if how == planting {
		t.by = a.current
	}
	a.note(t)
}

func (a *analysis) note(t touch) {
	if len(a.touches) >= maxTouches {
		a.doubt("it names too many files to follow")
	} else if !a.touched[t] {
		a.touched[t] = true
		a.touches = append(a.touches, t)
	}
}

func (a *analysis) touchAll(how access, p place) {
	a.touch(how, p.real)
	for _, link := range p.links {
		a.touch(relying, link)
	}
}

// checkOverlaps widens if a command changes something that the analysis went by.
// It ignores order, which loops, pipes and traps would make a guess.
func (a *analysis) checkOverlaps() {
	// Some file systems ignore case.
	folded := make([]string, len(a.touches))
	for i, t := range a.touches {
		folded[i] = strings.ToLower(t.path)
	}
	for i, change := range a.touches {
		if change.how < writing || a.ctx.Err() != nil {
			continue
		}
		// The effects are in doubt only if what was read may have another content.
		replaces := change.how == writing || change.how == planting
		for j, other := range a.touches {
			matters := replaces && other.how == relying
			if i == j || a.why != "" && !matters || !upsets(change.how, folded[i], other.how, folded[j]) {
				continue
			}
			a.widen("it changes %.60s, which it also uses", path.Base(change.path))
			if matters {
				a.does(unknown)
			}
		}
		if change.how == writing && len(a.contents) > 0 && a.disk.isFile(change.path) {
			a.checkNotScript(change.path)
		}
		if change.how != making && change.how != removing && a.programs > 1 && a.isSetting(change.path) {
			a.widen("it changes %.60s, which another of its programs may load", change.path)
		}
	}
}

func upsets(how access, changed string, use access, used string) bool {
	above, below := within(used, changed), within(changed, used)
	switch use {
	case relying:
		return above || below
	case passes:
		return above && how != making
	case listing:
		return how != removing && mayMatch(used, changed)
	case making, removing:
		return how == planting && above && !below
	}
	return how == planting && (above || below)
}

// checkNotScript widens if a file that is written is a script under another name.
func (a *analysis) checkNotScript(name string) {
	written, err := a.disk.lstat(name)
	if err != nil {
		return
	}
	for real := range a.contents {
		script, err := a.disk.lstat(real)
		if err == nil && os.SameFile(written, script) {
			a.doubt("it changes %.60s, which it also uses", path.Base(name))
		}
	}
}

// isSetting reports whether a path outside is where programs or their settings are kept.
func (a *analysis) isSetting(name string) bool {
	if a.disk.holds(name) {
		return false
	}
	return name == a.home || strings.Contains(name, "/.") || strings.Contains(name+"/", "bin/") || strings.Contains(name+"/", "/shims/") ||
		among(name+"/", "/etc/* /lib* /usr/lib* /usr/local/lib* /usr/local/etc/* /opt/homebrew/*")
}
