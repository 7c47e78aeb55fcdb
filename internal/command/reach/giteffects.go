package reach

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// gitEffects notes what depends on a subcommand's operands.
func (c *call) gitEffects(sub string) {
	has := func(list string) bool {
		return slices.ContainsFunc(c.operands, func(w word) bool { return w.in(list) })
	}
	if c.marks["writes"] || sub == "branch" && (c.marks["discards"] || len(c.operands) > 0 && len(c.operands) == len(c.args)) {
		c.does(writes)
	}
	checksOutFiles := sub == "checkout" && (c.marks["--"] || len(c.operands) > 1 || len(c.operands) == 1 && !c.marks["-b"] && c.mayBeFile(c.operands[0]))
	if checksOutFiles || sub == "push" && has("+* :*") || sub == "stash" && has("drop clear") || sub == "reflog" && has("expire delete drop") ||
		among(sub, "restore clean") && !c.marks["index"] {
		c.does(discardsWork)
	}
	switch {
	case sub == "config":
		c.gitConfigEffects()
	case sub == "bisect run":
		c.start(c.scope, c.operands, nil)
	case sub == "apply":
		applyPatch(c)
	case among(sub, "rm mv") && !c.marks["--cached"], checksOutFiles, sub == "restore" && !c.marks["index"]:
		for _, operand := range c.operands {
			c.gitChanges(sub, operand)
		}
	case among(sub, "show log blame grep cat-file archive"):
		// A private file is as private in an old commit.
		for i, operand := range c.operands {
			isPattern := i == 0 && sub == "grep" && !c.marks["-e"]
			name := operand.text[strings.LastIndex(operand.text, ":")+1:]
			if !isPattern && !isSample(name) && c.picksPrivate(name) {
				c.does(private)
			}
		}
	}
	c.gitLists(sub)
}

// mayBeFile reports whether the one operand of checkout may be a path, and not a branch.
func (c *call) mayBeFile(w word) bool {
	if !w.known() {
		return w.like != someNumber
	}
	extension := strings.TrimPrefix(path.Ext(w.text), ".")
	return strings.ContainsAny(w.text, "*?:") || strings.HasSuffix(w.text, "/") || len(extension) > 1 && unicode.IsLetter(rune(extension[0])) ||
		c.disk.exists(path.Clean(join(c.scope.dir, w.text)))
}

// gitChanges notes the effects of a path that git rewrites or removes.
func (c *call) gitChanges(sub string, w word) {
	p, found := c.locate(c.scope.dir, literal(w.standIn()))
	switch {
	case !found:
	case !among(sub, "rm mv"):
		c.visit(writing, p)
	case p.real == c.disk.top:
		c.does(discardsWork)
	default:
		c.visit(removing, p)
	}
}

func (c *call) gitConfigEffects() {
	operands := c.operands
	if len(operands) > 0 && operands[0].in("get list") || c.marks["idle"] || len(operands) == 1 && !c.unsure && !operands[0].is("edit") {
		return
	}
	c.does(writes)
	if c.marks["--global"] || c.marks["--system"] {
		c.does(outside)
	}
	if len(operands) != 2 || !among(strings.ToLower(operands[0].text), harmlessOverrides) {
		c.does(runsLater)
	}
}

// gitLists notes the kind of thing that a subcommand prints.
func (c *call) gitLists(sub string) {
	switch {
	case sub == "ls-files" && !c.marks["-o"] && !c.marks["--others"], sub == "ls-files" && c.marks["--exclude-standard"],
		sub == "diff" && c.marks["--name-only"], sub == "grep" && c.marks["-l"]:
		c.lists = anyFiles
		if sub == "ls-files" && (c.marks["-i"] || c.marks["--ignored"]) {
			c.lists = c.allFilesIn(nil)
		}
	case among(sub, "merge-base describe rev-list"), sub == "branch" && c.marks["--show-current"], sub == "rev-parse" && !c.unsure && len(c.operands) > 0:
		c.lists = someNumber
	}
}
