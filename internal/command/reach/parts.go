package reach

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

// Parts are the commands that are written in a command's own words, for policy to decide
// one by one. Those in script files are not among them, since parts are logged: their
// effects count as those of the part that runs the script.
type Parts struct {
	List []statement.Part
	// Only is set for a plain shell line, which does nothing but run them.
	Only bool
	// Cut is set if there are more than a request can hold.
	Cut bool
}

func (a *analysis) parts(c Command) (parts Parts) {
	whole := a.records[0]
	line, isLine := shellLine(c)
	parts.Only = isLine && whole.effects == 0 && isPlain(line)

	total := map[*record]effects{}
	for _, r := range a.records {
		total[r] |= r.effects
		for starter := range r.startedBy {
			total[starter] |= r.effects
		}
	}
	var withVariables []statement.Part
	for _, r := range a.records {
		// A system program that is not on PATH keeps its path in the request. A forbid of its name must still see it.
		if r == whole && !a.isSystemProgram(c.Program) || r != whole && !r.written && !deletesFromZQK(r.Words) {
			continue
		}
		part := statement.Part{Words: a.policyWords(r), Dir: r.Dir, Effects: total[r].list(), Inner: !isLine || !r.direct}
		switch part.Dir {
		case "":
			part.Dir = statement.UnknownDir
		case ".":
			part.Dir = ""
		}
		parts.List = append(parts.List, part)
		parts.Only = parts.Only && !r.Computed
		if len(r.variables) > 0 {
			// It may also run without them, so they can only count against it.
			part.Env, part.Inner = slices.Sorted(maps.Keys(r.variables)), true
			withVariables = append(withVariables, part)
		}
	}
	// Those go last, so that they push no command out of a list that is cut.
	parts.List = append(parts.List, withVariables...)
	size := 0
	for i, part := range parts.List {
		size += len(strings.Join(slices.Concat(part.Words, part.Env), " "))
		if i == statement.MaxParts || size > statement.MaxPartBytes {
			return Parts{List: parts.List[:i], Cut: true}
		}
	}
	parts.Only = parts.Only && len(parts.List) > 0
	return parts
}

// noteVariables records which variables the current command is given beyond those of the request.
func (a *analysis) noteVariables(s *scope) {
	for name, v := range s.variables {
		given, isGiven := a.given[name]
		if v.exported && a.current.written && (v.written || !v.secret && (!isGiven || given.word != v.word)) {
			if a.current.variables == nil {
				a.current.variables = set{}
			}
			a.current.variables[name] = true
		}
	}
}

// deletesFromZQK reports whether a command is a part even in a script file, since the rules have a safeguard for it.
func deletesFromZQK(words []string) bool {
	return len(words) > 0 && zqk.IsProgram(words[0]) && (zqk.MayDeleteGovernance(words[1:]) || zqk.DeletesInBulk(words[1:]))
}

// shellLine returns the LINE of sh -c LINE.
func shellLine(c Command) (string, bool) {
	if !among(c.Program, "sh dash bash") || len(c.Args) != 2 || !strings.HasPrefix(c.Args[0], "-") || strings.Trim(c.Args[0], "-eul") != "c" {
		return "", false
	}
	return c.Args[1], true
}

// policyWords names a command's program as a policy sees it. The system's goes by its
// bare name, and the workspace's own by its path from the root.
func (a *analysis) policyWords(r *record) (words []string) {
	for _, w := range r.Words {
		words = append(words, strings.ToValidUTF8(strings.ReplaceAll(w, "\x00", ""), "?"))
	}
	program, dir := words[0], r.Dir
	if !path.IsAbs(dir) && dir != "" {
		dir = path.Join(a.disk.top, dir)
	}
	switch {
	case !strings.Contains(program, "/"):
	case a.isSystemProgram(program):
		words[0] = path.Base(program)
	case dir == "" && !path.IsAbs(program):
		words[0] = statement.UnknownDir + "/" + program
	case a.disk.holds(path.Clean(join(dir, program))):
		words[0] = "./" + a.disk.name(path.Clean(join(dir, program)))
	default:
		words[0] = path.Clean(join(dir, program))
	}
	return words
}

// isPlain reports whether a line's words say all that it does. It may join commands, and
// merge or drop their output. It may not set a variable, define a function, open a file or
// give a command text to read, since a permit for the command's words has not seen that.
func isPlain(line string) bool {
	file, err := parseAs(syntax.LangBash, line)
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.File, *syntax.Comment, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.CallExpr:
			// A quoted name has no Lit, and could be a builtin's.
			if len(n.Args) == 0 || n.Args[0].Lit() == "" || strings.ContainsAny(n.Args[0].Lit(), `\{*?`) || changesShell(n) {
				return false
			}
		case *syntax.Redirect:
			if mayFail(n) || slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, n.Op) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// changesShell reports whether a builtin could alter what later words mean.
func changesShell(call *syntax.CallExpr) bool {
	name := call.Args[0].Lit()
	setsVariable := name == "printf" && len(call.Args) > 1 && strings.HasPrefix(call.Args[1].Lit(), "-")
	return setsVariable || name != "cd" && among(name, shellBuiltins+" alias hash shopt enable getopts mapfile readarray")
}
