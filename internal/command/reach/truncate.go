package reach

import (
	"path"
	"slices"
	"strings"
)

// This file finds `sort f > f`: the shell empties the file first, so its content is lost unread.

// truncating is what an analysis keeps for that.
type truncating struct {
	// readCount counts the reads of files, and lastRead has its value after each file's last.
	readCount int
	lastRead  map[string]int
	// feeding is the reads of a pipeline's earlier commands, which start together with this one.
	feeding span
	// truncations are those of the statements that are being followed.
	truncations []truncation
	// truncated has the known paths of them all.
	truncated set
}

// A span is the reads after one value of readCount, up to another.
type span struct{ after, last int }

// A truncation is a file that is emptied to take a statement's output.
type truncation struct {
	dir    string
	target word
	by     *record
	// began is readCount as the statement's redirections began.
	began int
}

func (a *analysis) noteRead(p place) {
	a.readCount++
	a.lastRead[p.real] = a.readCount
}

func (a *analysis) noteTruncation(dir string, target word, began int) {
	t := truncation{dir, target, a.current, began}
	if target.known() {
		a.truncated[path.Clean(join(dir, target.text))] = true
	}
	a.checkTruncation(t, a.feeding)
	a.truncations = append(a.truncations, t)
}

// endTruncations is for a statement's end, given how many there were at its start.
func (a *analysis) endTruncations(earlier int) {
	for _, t := range a.truncations[earlier:] {
		a.checkTruncation(t, span{t.began, a.readCount})
	}
	a.truncations = a.truncations[:earlier]
}

// checkTruncation notes a loss if the file's last read is among some.
func (a *analysis) checkTruncation(t truncation, reads span) {
	if reads.after == reads.last {
		return
	}
	outer := a.current
	a.current = t.by
	p, found := a.guessOrLocate(t.dir, t.target)
	if last := a.lastRead[p.real]; found && reads.after < last && last <= reads.last {
		a.empty(t.dir, t.target)
	}
	a.current = outer
}

// tee is the rule of the program.
func tee(c *call) {
	if len(c.operands) > 0 && !c.unsure {
		c.awaitInput()
	}
	if c.marks["-a"] || c.marks["--append"] {
		return
	}
	for _, target := range c.operands {
		c.noteTruncation(c.scope.dir, target, c.readCount)
	}
}

// printsNoWork reports whether a command's output keeps nothing of the file that it replaces: it
// is empty, or comes from git's history.
func printsNoWork(words []word) bool {
	name, args := words[0], words[1:]
	isBlank := func(w word) bool { return w.in("/dev/null -n") || w.is("") }
	switch {
	case name.in(": true"), name.in("echo exec") && len(args) == 0:
		return true
	case name.in("grep egrep rg"): // in `grep -n > f`, the > was meant as the pattern
		return !slices.ContainsFunc(args, func(w word) bool { return !w.in("-*") || w.in("--* -e* -f*") })
	case name.in("cat echo printf"):
		return len(args) > 0 && !slices.ContainsFunc(args, func(w word) bool { return !isBlank(w) })
	}
	last := words[len(words)-1].text
	return name.is("git") && slices.ContainsFunc(args, func(w word) bool { return w.in("show cat-file") }) && strings.Contains(last, ":") && last[0] != '-'
}
