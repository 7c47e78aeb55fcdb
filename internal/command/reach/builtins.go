package reach

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shellBuiltins act on the shell itself. Those that are not here, such as alias,
// hash and shopt, count as unknown programs.
const shellBuiltins = ": . source eval exec command builtin cd set unset shift read trap exit return break continue wait umask type pushd popd"

// call follows a simple command.
func (sh *shell) call(s *scope, c *syntax.CallExpr, redirections []*syntax.Redirect) {
	defer func(inFile bool) { sh.inFile = inFile }(sh.inFile)
	sh.inFile = sh.inFile || sh.from.path != ""
	sh.inColon = c.Args[0].Lit() == ":"
	words := sh.fields(s, c.Args)
	sh.inColon = false
	if len(words) == 0 {
		sh.silent = true
		sh.redirect(s, redirections)
		sh.compound(s, c)
		return
	}
	if _, replaced := s.functions["rm"]; replaced || !words[0].is("rm") {
		sh.bindMatches(s.dir, words)
	} else {
		sh.noteRemovedMatches(s.dir, words)
	}
	printed := output(s, words)
	sh.as(words, s.dir, func() {
		// The assignments are expanded before input is redirected.
		inner := s
		if len(c.Assigns) > 0 {
			inner = sh.clone(s)
		}
		for _, assignment := range c.Assigns {
			if sh.counts(assignment) { // which lasts, unlike the assignment
				sh.perhaps(s, func(s *scope) { sh.value(s, assignment.Value, unquoted) })
			}
			if assignment.Name.Value == "IFS" && words[0].is("read") {
				sh.value(inner, assignment.Value, unquoted)
				continue
			}
			sh.assignment(inner, assignment)
			inner.export(assignment.Name.Value)
		}
		if len(redirections) > 0 && words[0].in("exec command builtin") {
			sh.readInput() // exec can swap the input, and so the rest of the script
		}
		sh.silent = printsNoWork(words)
		input := sh.redirect(s, redirections)
		sh.lists = ""
		sh.invoke(inner, words, input)
		// Shells differ on whether they last after a function or a builtin.
		if _, isFunction := s.functions[words[0].text]; inner != s && (isFunction || words[0].in(shellBuiltins)) {
			sh.merge(s, inner)
		}
	})
	sh.printed = printed
}

// counts reports whether an assignment may hold arithmetic, which can set other variables.
func (sh *shell) counts(a *syntax.Assign) bool { return containsAny(sh.from.of(a), "(( $[") }

func (s *scope) export(name string) {
	v := s.variables[name]
	v.exported = true
	s.variables[name] = v
}

func (sh *shell) assignment(s *scope, a *syntax.Assign) {
	if a.Index != nil || a.Array != nil {
		sh.notUnderstood(s, a)
		sh.assign(s, a.Name.Value, anyText(), false)
		return
	}
	value := sh.value(s, a.Value, unquoted)
	if a.Value != nil && strings.Contains(sh.from.of(a.Value), ":~") {
		value = anyText()
	}
	if a.Append {
		old, _ := s.lookUp(a.Name.Value)
		var both field
		both.add(old, true)
		both.add(value, true)
		value = both.word("")
		sh.steps += len(value.text) / bytesPerStep
	}
	sh.assign(s, a.Name.Value, value, false)
}

// declare follows export, local and their kin. It knows no option that makes bash
// evaluate a value, such as -i, -n or -a.
func (sh *shell) declare(s *scope, c *syntax.DeclClause) {
	kind := c.Variant.Value
	exported, readOnly := kind == "export", kind == "readonly"
	local := !exported && !readOnly && sh.locals != nil
	if kind == "nameref" || kind == "local" && !local {
		sh.doubt("%s is not understood here", kind)
	}
	// All the words are expanded before any is assigned.
	before := sh.clone(s)
	for _, a := range c.Args {
		if a.Name == nil {
			option := sh.value(s, a.Value, unquoted)
			exported, readOnly = exported || option.is("-x"), readOnly || option.is("-r")
			if !option.in("-x -r") || among(kind, "export readonly") {
				sh.doubt("%s %.40s is not understood", kind, option)
			}
			continue
		}
		name := a.Name.Value
		value, isSet := s.lookUp(name)
		switch {
		case !a.Naked || a.Index != nil:
			expanded := sh.clone(before)
			sh.assignment(expanded, a)
			value = expanded.variables[name].word
			if a.Append || sh.counts(a) {
				sh.merge(s, expanded)
				value = anyText()
			}
			// Unlike in a plain assignment, bash expands braces here.
			if a.Value != nil && slices.ContainsFunc(a.Value.Parts, hasBrace) {
				sh.doubt("shells differ on these braces")
			}
		case among(name, shellsOwn):
			sh.doubt("it sets %.60s", name)
		case local || !isSet:
			value = anyText() // dash keeps the outer value, and bash does not
		}
		if !a.Naked || local || !isSet {
			sh.assign(s, name, value, false)
		}
		v, assigned := s.variables[name]
		if assigned {
			v.exported, v.readOnly = v.exported || exported, v.readOnly || readOnly
			s.variables[name] = v
		}
		if local {
			sh.locals[name] = true
		}
	}
	if !slices.ContainsFunc(c.Args, func(a *syntax.Assign) bool { return a.Name != nil }) {
		sh.does(private) // it prints the variables
	}
}

func (sh *shell) invoke(s *scope, words []word, input *string) {
	f, isFunction := s.functions[words[0].text]
	switch {
	case !isFunction || !words[0].known():
		sh.builtin(s, words, input)
	case f.body == nil:
		sh.doubt("the function %.60s is defined only under a condition", words[0])
	default:
		before, from, locals := sh.clone(s), sh.from, sh.locals
		s.args, sh.from, sh.locals = positional(words[1:]), f.from, set{}
		sh.returnable(s, func() { sh.statement(s, f.body) })
		for name := range sh.locals {
			s.mergeVariable(name, before)
			if v, isSet := s.variables[name]; isSet {
				v.readOnly = before.variables[name].readOnly
				s.variables[name] = v
			}
		}
		s.args, sh.from, sh.locals = before.args, from, locals
	}
}

// returnable follows a function or a sourced file.
func (sh *shell) returnable(s *scope, body func()) {
	outer := sh.returns
	sh.returns = &junction{}
	body()
	if sh.returns.scope != nil {
		sh.merge(s, sh.returns.scope)
	}
	sh.returns = outer
}

func (sh *shell) builtin(s *scope, words []word, input *string) {
	name, args := words[0], words[1:]
	if !name.in(shellBuiltins) {
		sh.dispatch(s, words, input, true)
		return
	}
	// With too many arguments, bash skips the rest of the line and goes on.
	if name.in("shift exit return break continue") && (len(args) > 1 || len(args) == 1 && args[0].many) {
		sh.doubt("%s may have too many arguments", name)
	}
	switch name.text {
	case ".", "source":
		if name.text == "source" && !sh.bash {
			sh.doubt("a script for sh uses what only bash has")
		}
		sh.source(s, args)
	case "eval":
		sh.eval(s, args)
	case "exec", "command", "builtin":
		switch {
		case len(args) == 0:
		case name.text == "command" && args[0].in("-v -V"):
			sh.lookFor(s.dir, args[1:])
		case name.text == "exec":
			sh.start(s, args, input)
		default:
			if name.text == "builtin" && (!sh.bash || !args[0].in(shellBuiltins+" echo printf")) {
				sh.doubt("builtin %.40s is not understood", args[0])
			}
			sh.as(args, s.dir, func() { sh.builtin(s, args, input) })
		}
	case "type":
		sh.lookFor(s.dir, args)
	case "cd":
		sh.cd(s, args)
	case "pushd", "popd":
		sh.widen("only bash has %s", name)
		if name.is("pushd") && len(args) == 1 && !among(args[0].text, "-* +*") {
			s.pushed = s.dir
			sh.move(s, args[0])
		} else if name.is("popd") && len(args) == 0 {
			s.dir, s.pushed = s.pushed, ""
		} else {
			s.dir, s.pushed = "", ""
		}
	case "set":
		sh.setOptions(s, args)
	case "unset":
		for _, arg := range args {
			if _, isFunction := s.functions[arg.text]; isFunction || !arg.known() || sh.locals != nil {
				sh.doubt("unset %.60s is not understood here", arg)
			}
			sh.unset(s, arg.text)
		}
	case "shift":
		sh.shift(s, args)
	case "read":
		sh.readVariables(s, args)
	case "trap":
		sh.setTrap(s, args)
	case "break", "continue":
		for _, loop := range sh.loops {
			sh.arrive(loop, s)
		}
	case "return":
		if sh.returns != nil {
			sh.arrive(sh.returns, s)
		}
	case "wait":
		// Its -p sets a variable.
		if slices.ContainsFunc(args, func(w word) bool { return !w.isNumber() }) {
			sh.doubt("the arguments of wait are not understood")
		}
	}
}

// lookFor follows which, type and command -v, which look at a file if they are given a path.
func (a *analysis) lookFor(dir string, names []word) {
	for _, name := range names {
		if !name.known() || strings.Contains(name.text, "/") {
			a.read(dir, name)
		}
	}
}

func (sh *shell) eval(s *scope, args []word) {
	var texts []string
	for _, arg := range args {
		if !arg.known() || arg.matches > 0 {
			sh.doubt("eval runs text that is only known at run time")
			return
		}
		texts = append(texts, arg.text)
	}
	sh.run(s, &source{text: strings.Join(texts, " "), path: sh.from.path})
	sh.lists = ""
}

// shellOptions reads the options of set, or of a shell's own command line. It
// returns the rest, and which of the extra letters were given.
func (a *analysis) shellOptions(s *scope, args []word, extra string) (rest []word, given string) {
	for len(args) > 0 && (among(args[0].text, "-* +*") || !args[0].known() && args[0].text == "") {
		option := args[0]
		args = args[1:]
		if option.is("--") {
			return args, given + "-"
		}
		if extra != "" && option.in("--norc --noprofile") {
			continue
		}
		if !option.known() || len(option.text) < 2 || option.text[1] == '-' {
			a.doubt("the shell option %.40s is not understood", option)
			continue
		}
		for _, letter := range option.text[1:] {
			if letter == 'o' && len(args) > 0 {
				if args[0].is("allexport") {
					letter = 'a'
				} else if args[0].is("errexit") {
					letter = 'e'
				} else if args[0].in("nounset xtrace verbose pipefail errtrace") {
					letter = 'u' // as harmless as that one
				}
				args = args[1:]
			}
			switch {
			case letter == 'a':
				s.exportsAll = option.text[0] == '-'
			case letter == 'e':
				s.exitsOnFailure = option.text[0] == '-'
			case strings.ContainsRune(extra, letter):
				given += string(letter)
			case !strings.ContainsRune("uxvE", letter):
				a.doubt("the shell option %.40s is not understood", option)
			}
		}
	}
	return args, given
}

func (sh *shell) setOptions(s *scope, args []word) {
	if len(args) == 0 {
		sh.does(private) // it prints the variables
	}
	rest, given := sh.shellOptions(s, args, "")
	if len(rest) > 0 || given != "" {
		s.args = positional(rest)
	}
}

func (sh *shell) shift(s *scope, args []word) {
	n, err := 1, error(nil)
	if len(args) > 0 {
		n, err = strconv.Atoi(args[0].String())
	}
	switch {
	case err != nil || n < 0 || len(args) > 1 || len(s.args) > 0 && s.args[0].many:
		s.args = anyArgs()
	case n <= len(s.args):
		s.args = s.args[n:]
	}
}

func (sh *shell) readVariables(s *scope, args []word) {
	sh.readInput()
	for len(args) > 0 && args[0].in("-r -s -p -rp -sp -rsp -t -n -d") {
		if !args[0].in("-r -s") && len(args) > 1 && !args[1].many {
			args = args[1:]
		}
		args = args[1:]
	}
	for _, name := range args {
		if !name.known() {
			sh.doubt("read sets a variable that is only known at run time")
		}
		sh.assign(s, name.text, word{computed: true, like: sh.piped}, false)
	}
}
