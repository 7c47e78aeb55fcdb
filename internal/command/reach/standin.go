package reach

import (
	"path"
	"slices"
	"strings"
)

// Much of what is only known at run time is of a known kind: $(git ls-files) names files of
// the workspace, and $(mktemp) a temporary one. Such a word has a stand-in, in word.like,
// which gives its effects. A stand-in is no proof, so it never keeps the reach narrow.
const (
	anyFiles       = "*"
	anyWithPrivate = "**" // from a list that takes in a private file
	someNumber     = "0"  // also for a date or a commit's id
	newTemporary   = "/tmp/tmp.0"
	ownJob         = "1" // the process id in $!
)

func standsForAny(name string) bool {
	return path.Base(name) == anyFiles || path.Base(name) == anyWithPrivate
}

// standIn returns a word's text, or else its stand-in, or else "".
func (w word) standIn() string {
	switch {
	case w.known():
		return w.text
	case w.like == "" && w.number:
		return someNumber
	}
	return w.like
}

// unsureOf is doubt because of a word. If its kind is known, so are the effects.
func (a *analysis) unsureOf(w word, format string, args ...any) {
	a.widen(format, args...)
	if w.standIn() == "" {
		a.does(unknown)
	}
}

// guess returns the place that stands in for a computed word.
func (a *analysis) guess(dir string, w word) (place, bool) {
	if w.known() || w.standIn() == "" {
		return place{}, false
	}
	a.widen("the path %.60s is only known at run time", w)
	return a.locate(dir, literal(w.standIn()))
}

// guessOrLocate returns the place of a word, or of its stand-in.
func (a *analysis) guessOrLocate(dir string, w word) (place, bool) {
	if p, found := a.guess(dir, w); found {
		return p, true
	}
	return a.locate(dir, w)
}

// quietly runs f for what it does to the reach, and drops its effects but for doubt.
func (a *analysis) quietly(f func()) {
	before := a.current.effects
	f()
	a.current.effects = before | a.current.effects&unknown
}

// filesIn returns the stand-in for files that a program finds in some places, with
// names that match a pattern.
func (c *call) filesIn(places []word, pattern string) string {
	if len(places) == 1 && places[0].standIn() != "" {
		return path.Join(places[0].standIn(), pattern)
	}
	if slices.ContainsFunc(places, func(w word) bool {
		return w.standIn() == "" || !c.disk.holds(path.Clean(join(c.scope.dir, w.standIn())))
	}) {
		return ""
	}
	return pattern
}

// printsNumber is the rule of a program whose output cannot be a path or an option.
func printsNumber(c *call) {
	if !slices.ContainsFunc(c.args, func(w word) bool {
		return w.standIn() == "" || strings.Contains(w.standIn(), "..") || among(w.standIn(), "+/* +-* -f* --format*")
	}) {
		c.lists = someNumber
	}
}

// passesLines is the rule of a program that prints some of the lines that it is given.
func passesLines(c *call) {
	if len(c.operands) == 0 {
		c.lists = c.piped
	}
}

func countsInput(c *call) {
	if len(c.operands) == 0 {
		c.lists = someNumber
	}
}

func makesTemporary(c *call) {
	c.lists = newTemporary
	if len(c.operands) > 0 {
		c.widen("mktemp makes up a name")
	}
	if len(c.operands) > 0 && !c.marks["-t"] {
		c.lists = c.operands[0].standIn()
		c.change(writing, c.scope.dir, c.operands[0])
	}
}

func listsNames(c *call) {
	hidden := c.marks["-a"] || c.marks["-A"] || c.marks["--all"] || c.marks["--almost-all"]
	switch {
	case len(c.operands) == 0 && hidden:
		c.lists = c.allFilesIn(nil)
	case len(c.operands) == 0 || c.name == "ls" && len(c.operands) == len(c.args):
		c.lists = c.filesIn(c.operands, anyFiles)
	}
}

// allFilesIn is filesIn for a list that takes in hidden files.
func (c *call) allFilesIn(places []word) string {
	if c.holdsPrivate(places) {
		return c.filesIn(places, anyWithPrivate)
	}
	return c.filesIn(places, anyFiles)
}

// printsListed notes a program that shows the content of each file in a list.
func (c *call) printsListed(w word) {
	prints := among(c.name, "cat tac head tail nl base64 strings xxd od hexdump bat cut awk gawk sort sed") && !c.marks["edits"]
	if prints && !w.known() && path.Base(w.like) == anyWithPrivate {
		c.does(private)
	}
}

// search follows grep and rg. To read a folder is everyday work, though private files
// may be in it. It is private if it picks them out, or looks for secrets beside one.
func search(c *call) {
	places, patterns := c.operands, []word(nil)
	if !c.marks["first"] && len(places) > 0 {
		places, patterns = places[1:], places[:1:1]
	}
	picked := ""
	for _, v := range c.values {
		switch {
		case among(v.option, "-e --regexp"):
			patterns = append(patterns, v.word)
		case among(v.option, "--include -g --glob --iglob") && !strings.HasPrefix(v.text, "!") && !c.picksPrivate(picked):
			picked = v.text
		}
	}
	recursive := c.marks["here"] && c.name != "rg" || c.marks["hidden"]
	// Unlike grep, rg reads hidden files that git ignores only when it is asked to.
	seeksHidden := c.name == "rg" && (c.marks["-u"] || c.marks["hidden"] && c.marks["--no-ignore"])
	switch {
	case c.marks["names"]:
		c.lists = c.filesIn(places, anyFiles)
		if recursive && picked == "" && slices.ContainsFunc(patterns, seeksSecret) {
			c.lists = c.allFilesIn(places)
		}
	case c.picksPrivate(picked), recursive && picked == "" && (seeksHidden || slices.ContainsFunc(patterns, seeksSecret)) && c.holdsPrivate(places):
		c.does(private)
	case len(places) == 0 && !c.marks["here"] && !c.marks["-o"] && !c.unsure && (c.marks["-v"] || !slices.ContainsFunc(patterns, c.filtersForPrivate)):
		c.lists = c.piped
		if !c.marks["-v"] { // it picks other names
			c.lists = strings.ReplaceAll(c.lists, anyWithPrivate, anyFiles)
		}
	}
}

// picksPrivate reports whether a pattern for names asks for private files.
func (a *analysis) picksPrivate(pattern string) bool {
	name := strings.ReplaceAll(path.Base(pattern), "*", "")
	return pattern != "" && name != "" && a.private.Match(name)
}

// filtersForPrivate reports whether a pattern would pick private files from a list of names.
func (a *analysis) filtersForPrivate(w word) bool {
	return !w.known() || slices.ContainsFunc(wordsOf(w.text, "_"), func(name string) bool { return a.private.Match(name) || a.private.Match("."+name) })
}

// holdsPrivate reports whether one of some folders has a private file at its top.
func (c *call) holdsPrivate(folders []word) bool {
	if len(folders) == 0 {
		folders = []word{literal(".")}
	}
	for _, folder := range folders {
		dir := path.Clean(join(c.scope.dir, folder.text))
		entries, _ := c.disk.list(dir)
		c.steps += len(entries)
		for _, entry := range entries {
			if !isSample(entry.Name()) && c.private.MatchItself(c.disk.name(dir+"/"+entry.Name())) {
				return true
			}
		}
	}
	return false
}

func namesSecret(w word) bool {
	return containsAny(strings.ToLower(w.text), "secret password passwd api_key apikey api-key private_key access_key credential _token database_url") || strings.Contains(w.text, "TOKEN")
}

func seeksSecret(pattern word) bool {
	return isSecretVariable(pattern.text) && !among(pattern.text, "PRIMARY_KEY FOREIGN_KEY CACHE_KEY SORT_KEY PARTITION_KEY")
}

func isSecretVariable(name string) bool {
	return namesSecret(literal(name)) || among(name, "*_KEY *_PASS *_DSN")
}
