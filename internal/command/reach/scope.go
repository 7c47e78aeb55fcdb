package reach

import (
	"cmp"
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A scope is what is known of a process at one point. Where paths through a script
// meet, their scopes are merged, and only what they agree on stays known.
type scope struct {
	dir string // empty if it is not known
	// fallbackDir is where the process is instead if a cd has failed, or is empty if none may have.
	fallbackDir string
	// pushed is where popd goes, if that is known.
	pushed    string
	variables map[string]variable
	functions map[string]function
	// args are $1 and so on. If there is no telling how many, they are one word with many set.
	args []word
	// exportsAll is set -a, and exitsOnFailure is set -e.
	exportsAll, exitsOnFailure bool
	// blurred means that there is no telling which variables a child gets, as under sudo.
	blurred bool
	// inherits means that a variable which is not in the map may be set all the same.
	inherits bool
	// hasJob means that a command has surely been started with &, so $! is not empty.
	hasJob bool
}

// A variable that is not in its scope's map is unset, unless the shell or kgov sets it.
type variable struct {
	word
	exported, readOnly bool
	// secret means that a private file set it, so not even its name is shown.
	secret bool
	// written means that the command's own words set it, so its name is no secret after all.
	written bool
}

// A function with no body is one that only some paths have defined.
type function struct {
	body *syntax.Stmt
	from *source
}

func anyArgs() []word { return []word{{computed: true, many: true}} }

func (a *analysis) clone(s *scope) *scope {
	a.steps += (len(s.variables) + len(s.functions)) / 8
	copied := *s
	copied.variables, copied.functions = maps.Clone(s.variables), maps.Clone(s.functions)
	return &copied
}

// merge makes s stand for other as well, and reports whether that changed it.
func (a *analysis) merge(s, other *scope) (changed bool) {
	a.steps += (len(s.variables) + len(other.variables) + len(other.functions) + len(s.args)) / 8
	before := *s
	if s.dir != other.dir {
		s.dir = ""
	}
	if s.pushed != other.pushed {
		s.pushed = ""
	}
	if !slices.Equal(s.args, other.args) {
		s.args = anyArgs()
	}
	s.blurred = s.blurred || other.blurred || s.exportsAll != other.exportsAll
	s.exportsAll = s.exportsAll || other.exportsAll
	s.hasJob = s.hasJob && other.hasJob
	s.fallbackDir, s.exitsOnFailure = cmp.Or(s.fallbackDir, other.fallbackDir), s.exitsOnFailure && other.exitsOnFailure
	changed = s.hasJob != before.hasJob || s.pushed != before.pushed || s.dir != before.dir || s.fallbackDir != before.fallbackDir || s.exitsOnFailure != before.exitsOnFailure ||
		!slices.Equal(s.args, before.args) || s.blurred != before.blurred || s.exportsAll != before.exportsAll

	for _, names := range []map[string]variable{s.variables, other.variables} {
		for name := range names {
			changed = s.mergeVariable(name, other) || changed
		}
	}
	for _, names := range []map[string]function{s.functions, other.functions} {
		for name := range names {
			mine, defined := s.functions[name]
			if !defined || mine.body != nil && mine != other.functions[name] {
				s.functions[name], changed = function{}, true
			}
		}
	}
	return changed
}

func (s *scope) mergeVariable(name string, other *scope) (changed bool) {
	mine, inMine := s.variables[name]
	theirs, inTheirs := other.variables[name]
	if !inMine && !inTheirs {
		return false
	}
	merged := variable{anyText(), mine.exported || theirs.exported, mine.readOnly || theirs.readOnly, mine.secret || theirs.secret, mine.written || theirs.written}
	if inMine && inTheirs && mine.exported == theirs.exported {
		merged.word = either(mine.word, theirs.word)
	}
	s.variables[name] = merged
	return !inMine || merged != mine
}

// child returns the scope in which a new shell starts.
func (s *scope) child(args []word) *scope {
	child := &scope{dir: s.dir, fallbackDir: s.fallbackDir, args: positional(args), blurred: s.blurred, inherits: s.inherits, variables: map[string]variable{}, functions: map[string]function{}}
	for name, v := range s.variables {
		if s.blurred {
			v.word = anyText()
		}
		if v.exported {
			v.readOnly = false
			child.variables[name] = v
		}
	}
	return child
}

// positional returns words as $1 and so on. The order of a glob's matches depends
// on the locale, so it does not tell which is which.
func positional(words []word) []word {
	if slices.ContainsFunc(words, func(w word) bool { return w.many || w.matches > 1 }) {
		return anyArgs()
	}
	return words
}
