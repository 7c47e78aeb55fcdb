package reach

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A shell follows the statements of one shell process down every branch.
type shell struct {
	*analysis
	bash bool
	name word // $0
	from *source
	// loops and returns gather the scopes in which the open loops, and the innermost
	// function or sourced file, may be left early.
	loops   []*junction
	returns *junction
	locals  set
	traps   []*trap
	inColon bool
	// fallbackAfterCd is what the scope's fallbackDir becomes once the last cd is known to have worked.
	fallbackAfterCd string
	// silent is set for the redirections of a command that prints nothing, or nothing new.
	silent bool
	// printed is what the last simple command wrote, for the few whose output is known.
	printed word
}

// A junction is a point that several paths lead to.
type junction struct{ scope *scope }

func (sh *shell) arrive(j *junction, s *scope) {
	if j.scope == nil {
		j.scope = sh.clone(s)
	} else {
		sh.merge(j.scope, s)
	}
}

// run follows a script in this shell.
func (sh *shell) run(s *scope, src *source) {
	if !sh.spend(len(src.text) / bytesPerParse) {
		return
	}
	statements, doubt := src.parse(sh.bash)
	if doubt != "" {
		sh.doubt("%s", doubt)
	}
	outer := sh.from
	sh.from = src
	sh.statements(s, statements)
	sh.from = outer
}

func (sh *shell) statements(s *scope, list []*syntax.Stmt) {
	for _, statement := range list {
		sh.statement(s, statement)
		if s.exitsOnFailure {
			sh.succeeded(s, statement)
		}
	}
}

// perhaps follows something that may or may not happen.
func (sh *shell) perhaps(s *scope, f func(*scope)) {
	other := sh.clone(s)
	f(other)
	sh.merge(s, other)
}

func (sh *shell) statement(s *scope, st *syntax.Stmt) {
	sh.nested(func() {
		onInput, inColon, piped := sh.scriptOnInput, sh.inColon, sh.piped
		sh.inColon = false
		switch {
		case st.Background || st.Coprocess:
			sh.redirected(sh.clone(s), st)
			s.hasJob = true
		case slices.ContainsFunc(st.Redirs, mayFail):
			sh.perhaps(s, func(s *scope) { sh.redirected(s, st) })
		default:
			sh.redirected(s, st)
		}
		sh.scriptOnInput, sh.inColon, sh.piped = onInput, inColon, piped
		for _, t := range sh.traps {
			sh.arrive(&t.junction, s)
		}
	})
}

func (sh *shell) redirected(s *scope, st *syntax.Stmt) {
	defer func(outer string) { sh.fallbackDir = outer }(sh.fallbackDir)
	sh.fallbackDir = s.fallbackDir
	defer sh.endTruncations(len(sh.truncations))
	call, isCall := st.Cmd.(*syntax.CallExpr)
	if isCall && len(call.Args) > 0 {
		sh.call(s, call, st.Redirs)
		return
	}
	if isCall && len(st.Redirs) > 0 {
		sh.widen("shells differ on an assignment with a redirection")
	}
	sh.silent = st.Cmd == nil
	sh.redirect(s, st.Redirs)
	sh.compound(s, st.Cmd)
	both, isBinary := st.Cmd.(*syntax.BinaryCmd)
	if !isBinary || both.Op != syntax.Pipe {
		sh.lists = ""
	}
}

func (sh *shell) compound(s *scope, command syntax.Command) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		for _, assignment := range c.Assigns {
			sh.assignment(s, assignment)
		}
	case *syntax.DeclClause:
		sh.declare(s, c)
	case *syntax.Block:
		sh.statements(s, c.Stmts)
	case *syntax.Subshell:
		sh.statements(sh.clone(s), c.Stmts)
	case *syntax.BinaryCmd:
		sh.binary(s, c)
	case *syntax.IfClause:
		sh.tested(s, func() { sh.statements(s, c.Cond) })
		otherwise := sh.clone(s)
		if len(c.Cond) > 0 {
			sh.succeeded(s, c.Cond[len(c.Cond)-1])
		}
		sh.statements(s, c.Then)
		if c.Else != nil {
			sh.nested(func() { sh.compound(otherwise, c.Else) })
		}
		if len(c.Cond) > 0 { // an else has none
			sh.merge(s, otherwise)
		}
	case *syntax.CaseClause:
		sh.cases(s, c)
	case *syntax.WhileClause:
		sh.repeat(s, func(s *scope, out *junction) {
			sh.tested(s, func() { sh.statements(s, c.Cond) })
			sh.arrive(out, s)
			sh.statements(s, c.Do)
		})
	case *syntax.ForClause:
		sh.forLoop(s, c)
	case *syntax.FuncDecl:
		// Bash calls the first by itself, and shells differ on whether the others can be replaced.
		if c.Name == nil || c.Name.Value == "command_not_found_handle" || among(c.Name.Value, shellBuiltins+" export readonly local declare typeset") {
			sh.notUnderstood(s, c)
			return
		}
		s.functions[c.Name.Value] = function{c.Body, sh.from}
	case *syntax.TestClause:
		sh.condition(s, c.X)
	case *syntax.ArithmCmd:
		sh.arithmetic(s, c.X)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			sh.statement(s, c.Stmt)
		}
	default:
		sh.notUnderstood(s, c)
	}
}

// notUnderstood widens, and still finds the commands inside a node.
func (sh *shell) notUnderstood(s *scope, node syntax.Node) {
	sh.doubt("%.40q is not understood", sh.from.of(node))
	if _, isBrace := node.(*syntax.BraceExp); isBrace {
		return
	}
	syntax.Walk(node, func(inner syntax.Node) bool {
		statement, isStatement := inner.(*syntax.Stmt)
		if isStatement {
			sh.statement(sh.clone(s), statement)
		}
		return !isStatement && sh.spend(1)
	})
}

func (sh *shell) binary(s *scope, c *syntax.BinaryCmd) {
	if c.Op == syntax.AndStmt || c.Op == syntax.OrStmt {
		skipped := &junction{}
		sh.chain(s, c, skipped)
		if skipped.scope != nil {
			sh.merge(s, skipped.scope)
		}
		return
	}
	began, outer := sh.readCount, sh.feeding
	sh.statement(sh.clone(s), c.X)
	sh.scriptOnInput, sh.piped, sh.feeding = false, sh.lists, span{began, sh.readCount}
	sh.statement(sh.clone(s), c.Y)
	sh.feeding = outer
}

// chain follows a && b && c, in which c runs only after all of b has.
func (sh *shell) chain(s *scope, c *syntax.BinaryCmd, skipped *junction) {
	last := c.X
	left, isBinary := c.X.Cmd.(*syntax.BinaryCmd)
	if isBinary && left.Op == c.Op && !c.X.Negated && len(c.X.Redirs) == 0 {
		sh.tested(s, func() { sh.nested(func() { sh.chain(s, left, skipped) }) })
		last = left.Y
	} else {
		sh.tested(s, func() { sh.statement(s, c.X) })
	}
	if c.Op == syntax.OrStmt && sh.leaves(c.Y) {
		sh.succeeded(s, last) // for all that comes after the chain
	}
	sh.arrive(skipped, s)
	if c.Op == syntax.AndStmt {
		sh.succeeded(s, last)
	}
	sh.statement(s, c.Y)
}

func (sh *shell) cases(s *scope, c *syntax.CaseClause) {
	sh.value(s, c.Word, unquoted)
	out := &junction{}
	exhaustive := false
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			sh.perhaps(s, func(s *scope) { sh.value(s, pattern, unquoted) })
			exhaustive = exhaustive || pattern.Lit() == "*" && item.Op == syntax.Break
		}
		taken := sh.clone(s)
		sh.statements(taken, item.Stmts)
		if item.Op != syntax.Break {
			sh.merge(s, taken)
		}
		if !endsInExit(item.Stmts) {
			sh.arrive(out, taken)
		}
	}
	if out.scope != nil && exhaustive {
		*s = *out.scope
	} else if out.scope != nil {
		sh.merge(s, out.scope)
	}
}

// endsInExit reports whether a list of statements is sure to end the shell.
func endsInExit(list []*syntax.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	last := list[len(list)-1]
	call, isCall := last.Cmd.(*syntax.CallExpr)
	return isCall && !last.Background && len(last.Redirs) == 0 && len(call.Args) > 0 && call.Args[0].Lit() == "exit" &&
		(len(call.Args) == 1 || len(call.Args) == 2 && literal(call.Args[1].Lit()).isNumber())
}

// repeat follows a loop's body until one more round would change nothing that is known.
func (sh *shell) repeat(s *scope, body func(*scope, *junction)) {
	out := &junction{}
	sh.loops = append(sh.loops, out)
	sh.repeating++
	for changed := true; changed && sh.spend(1); {
		round := sh.clone(s)
		body(round, out)
		sh.arrive(out, round)
		changed = sh.merge(s, out.scope)
	}
	sh.repeating--
	sh.loops = sh.loops[:len(sh.loops)-1]
}

func (sh *shell) forLoop(s *scope, c *syntax.ForClause) {
	if counted, isCounted := c.Loop.(*syntax.CStyleLoop); isCounted {
		sh.arithmetic(s, counted.Init)
		sh.repeat(s, func(s *scope, out *junction) {
			sh.arithmetic(s, counted.Cond)
			sh.arrive(out, s)
			sh.statements(s, c.Do)
			sh.merge(s, out.scope) // after continue
			sh.arithmetic(s, counted.Post)
		})
		return
	}
	loop, isList := c.Loop.(*syntax.WordIter)
	if !isList || c.Select {
		sh.notUnderstood(s, c)
		return
	}
	items := s.args
	if loop.InPos.IsValid() {
		items = sh.fields(s, loop.Items)
		sh.bindMatches(s.dir, items)
	}
	sh.repeat(s, func(s *scope, out *junction) {
		for _, item := range items {
			if !sh.spend(1) {
				return
			}
			round := sh.clone(s)
			item.globbed = item.matches > 0
			sh.assign(round, loop.Name.Value, item, false)
			sh.statements(round, c.Do)
			sh.arrive(out, round)
		}
	})
}

// substitute follows $(…). It knows the output of the idioms by which a script
// finds its own folder: dirname, basename, pwd, and cd … && pwd.
func (sh *shell) substitute(s *scope, list []*syntax.Stmt) word {
	sh.printed = anyText()
	inner := sh.clone(s)
	inner.exitsOnFailure = false // as in bash
	sh.statements(inner, list)
	printed := sh.printed
	sh.printed = anyText()
	if len(list) == 1 && sh.lists != "" && !printed.known() && !printed.number {
		return word{computed: true, like: sh.lists}
	}
	if len(list) != 1 || list[0].Background || len(list[0].Redirs) > 0 {
		return anyText()
	}
	last := list[0]
	if both, isBinary := last.Cmd.(*syntax.BinaryCmd); isBinary && both.Op == syntax.AndStmt {
		first, isCall := both.X.Cmd.(*syntax.CallExpr)
		if !isCall || both.X.Negated || len(first.Args) == 0 || first.Args[0].Lit() != "cd" || slices.ContainsFunc(both.X.Redirs, mayFail) {
			return anyText()
		}
		last = both.Y
	}
	if _, isCall := last.Cmd.(*syntax.CallExpr); !isCall || len(last.Redirs) > 0 {
		return anyText()
	}
	return printed
}

// output returns what a command prints, if that is known.
func output(s *scope, words []word) word {
	_, replaced := s.functions[words[0].text]
	args := words[1:]
	if len(args) > 0 && (args[0].is("--") || args[0].is("-P") && words[0].is("pwd")) {
		args = args[1:]
	}
	switch {
	case replaced:
		return anyText()
	case words[0].is("pwd") && len(args) == 0 && s.dir != "" && s.fallbackDir == "" && !strings.HasSuffix(s.dir, "\n"):
		return literal(s.dir)
	case len(args) != 1 || !args[0].known() || args[0].text == "" || args[0].text[0] == '-' || strings.Contains(args[0].text, "\n"):
		return anyText()
	case words[0].is("date") && args[0].is("+%s"):
		return anyNumber()
	case words[0].is("basename"):
		return literal(path.Base(args[0].text))
	case words[0].is("dirname") && !strings.HasSuffix(args[0].text, "/") && !strings.Contains(args[0].text, "//"):
		// Not path.Dir, which would clean away "..".
		folder, _ := path.Split(args[0].text)
		if len(folder) <= 1 {
			return literal(path.Clean(folder))
		}
		return literal(folder[:len(folder)-1])
	}
	return anyText()
}
