package reach

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file follows a shell from folder to folder. In `cd /tmp/work; rm -rf *`, the rm runs
// even if the cd fails. So until a cd is known to have worked, the scope keeps the folder that it left.

func (sh *shell) cd(s *scope, args []word) {
	for len(args) > 0 && args[0].in("-P -L --") {
		args = args[1:]
	}
	if len(args) == 0 {
		home, _ := s.lookUp("HOME")
		args = []word{home}
	}
	if len(args) > 1 || strings.HasPrefix(args[0].text, "-") {
		args[0] = word{computed: true, written: args[0].String()}
	}
	sh.move(s, args[0])
}

// enter returns the folder that a process moves to. After a cd that fails a script
// goes on where it was, so only a move that is sure to work keeps the reach.
func (a *analysis) enter(dir string, to word) (folder string, sure bool) {
	p, found := a.guessOrLocate(dir, to)
	if !found {
		a.widen("the folder %.60q is not known", to)
		return "", false
	}
	a.touch(passes, p.real)
	sure = len(p.links) == 0 && a.disk.canEnter(p.real)
	parts := strings.Split(join(dir, to.text), "/")
	for i, part := range parts {
		sure = sure && (part != ".." || a.disk.canEnter(path.Clean(strings.Join(parts[:i], "/"))))
	}
	if !sure {
		a.widen("%.60s is not a plain folder of the workspace", to)
	}
	return p.real, sure
}

// move takes the shell to a folder, or leaves it where it was.
func (sh *shell) move(s *scope, to word) {
	from := s.dir
	folder, sure := sh.enter(from, to)
	if instead := path.Join(s.fallbackDir, to.text); s.fallbackDir != "" && !path.IsAbs(to.standIn()) && sh.disk.canEnter(instead) && !sh.mayBeCleanedAway(instead) {
		s.fallbackDir = instead // this cd would work from there
	}
	sh.fallbackAfterCd = s.fallbackDir
	if path.IsAbs(to.standIn()) {
		sh.fallbackAfterCd = ""
	}
	s.dir = folder
	switch {
	case sure && !sh.mayBeCleanedAway(folder), among(folder, "/tmp /var/tmp"), to.like == newTemporary, sh.hasMade(folder):
		s.fallbackDir = sh.fallbackAfterCd
	case s.fallbackDir == "":
		s.fallbackDir = from
	}
}

// mayBeCleanedAway reports whether a folder is a build's, and an earlier command may have removed it.
// In a loop, a later one comes earlier too.
func (a *analysis) mayBeCleanedAway(folder string) bool {
	return a.isDisposable(folder) && (a.repeating > 0 || a.anyCommandDoes(writes|builds|runsCode))
}

// hasMade reports whether an earlier mkdir has left a folder there.
func (a *analysis) hasMade(folder string) bool {
	switch {
	case folder == "" || a.touched[touch{how: removing, path: folder}]:
		return false
	case a.disk.holds(folder):
		return a.touched[touch{how: making, path: folder}] && !a.anyCommandDoes(builds|runsCode)
	}
	a.steps += len(a.touches) / 64
	return slices.ContainsFunc(a.touches, func(t touch) bool { return t.how == making && within(t.path, folder) })
}

func (a *analysis) anyCommandDoes(some effects) bool {
	a.steps += len(a.records) / 64
	return slices.ContainsFunc(a.records, func(r *record) bool { return r.effects&some != 0 })
}

// succeeded notes that the statement which was just followed did not fail.
func (sh *shell) succeeded(s *scope, st *syntax.Stmt) {
	if among(commandOf(st), "cd pushd") {
		s.fallbackDir = sh.fallbackAfterCd
	}
}

// tested follows a statement whose status is looked at, so that set -e does not apply in it.
func (sh *shell) tested(s *scope, follow func()) {
	exits := s.exitsOnFailure
	s.exitsOnFailure = false
	follow()
	s.exitsOnFailure = exits
}

// leaves reports whether what comes after a statement is skipped.
func (sh *shell) leaves(st *syntax.Stmt) bool {
	command := commandOf(st)
	return command == "exit" || command == "return" && sh.returns != nil || among(command, "break continue") && len(sh.loops) > 0
}

// fallback returns where a path leads instead if a cd has failed.
func (a *analysis) fallback(w word) (p place, differs bool) {
	name := path.Clean(join(a.fallbackDir, w.standIn()))
	return place{spelled: name, real: name}, a.fallbackDir != "" && w.standIn() != "" && !path.IsAbs(w.standIn())
}

// changeInFallback notes what a change does if a cd has failed. That is too unlikely to be denied for.
func (a *analysis) changeInFallback(how access, w word) {
	instead, differs := a.fallback(w)
	if !differs {
		return
	}
	before := a.current.effects
	a.visit(how, instead)
	if a.current.effects&^before&governance != 0 {
		a.current.effects = a.current.effects&^governance | unknown
	}
	if how == writing || how == planting {
		a.overwrite(instead)
	}
}

// discardInFallback notes what a removal loses if a cd has failed.
func (a *analysis) discardInFallback(w word) {
	instead, differs := a.fallback(w)
	if !differs {
		return
	}
	isPattern := !w.known() || w.matches > 0 || w.globbed || strings.ContainsAny(w.text, "*?[")
	mayBeThere := isPattern || !a.disk.holds(instead.real) || a.disk.exists(instead.real)
	if mayBeThere && !a.isDisposable(instead.real) {
		a.does(discardsWork)
	}
}

// commandOf returns the name of the command that gives a statement its status, or "".
func commandOf(st *syntax.Stmt) string {
	if st.Negated || st.Background {
		return ""
	}
	switch c := st.Cmd.(type) {
	case *syntax.CallExpr:
		if len(c.Args) > 0 {
			return c.Args[0].Lit()
		}
	case *syntax.Block:
		if len(c.Stmts) > 0 {
			return commandOf(c.Stmts[len(c.Stmts)-1])
		}
	}
	return ""
}
