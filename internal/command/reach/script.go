package reach

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// load returns a workspace file that the result will depend on.
func (a *analysis) load(p place) ([]byte, error) {
	if !a.disk.holds(p.spelled) {
		return nil, errOutside
	}
	a.touchAll(relying, p)
	content, loaded := a.contents[p.real]
	name := a.disk.name(p.spelled)
	if a.parsed[name] != "" && loaded {
		return content, nil
	}
	if len(a.parsed) >= maxScripts {
		a.doubt("it runs more than %d scripts", maxScripts)
		return nil, errTooLarge
	}
	if !loaded {
		var err error
		content, err = a.disk.read(p.real, filetree.MaxShownBytes)
		a.steps += len(content) / bytesPerStep / 8
		if err != nil {
			return content, err
		}
	}
	a.contents[p.real], a.parsed[name] = content, statement.DigestOf(content)
	return content, nil
}

func isParsable(content []byte) bool { return utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 }

func (a *analysis) refusePrivate(p place) {
	if a.err == nil {
		cause := fault.New(ErrPrivateScript, "", "%.200q is private, so nobody could read it before it ran", a.disk.name(p.spelled))
		a.err = fault.As(statement.ErrMalformed, "move its commands to a file that the setting private does not match, and keep only NAME=value lines in it", cause)
	}
}

// hidesScript reports whether a place is a private file of the workspace.
func (a *analysis) hidesScript(p place) bool {
	return a.disk.holds(p.spelled) && a.disk.isFile(p.real) && a.isPrivate(p)
}

// script returns the shell script at a place, or widens.
func (a *analysis) script(p place, named word) (*source, bool) {
	if a.hidesScript(p) {
		a.refusePrivate(p)
		return nil, false
	}
	a.visit(reading, p)
	content, err := a.load(p)
	switch {
	case errors.Is(err, errOutside):
		a.doubt("the script %.60s is outside the workspace", a.show(named))
		a.checkProgramFile(p.spelled)
	case err != nil || !isParsable(content):
		a.doubt("%.60s cannot be read as a script", a.show(named))
	default:
		a.does(runsCode)
		a.scripts[a.disk.name(p.spelled)] = true
		return &source{text: string(content), path: named.text}, true
	}
	a.bind(p)
	return nil, false
}

// show spells a path for a reason, which should not depend on where the root is.
func (a *analysis) show(w word) string {
	if w.known() && a.disk.holds(w.text) {
		return a.disk.name(w.text)
	}
	return w.String()
}

// runShell follows a new shell through a script.
func (a *analysis) runShell(s *scope, program string, name word, src *source) {
	if !among(program, "sh dash bash") {
		a.doubt("scripts for %s are not understood", program)
	}
	// Bash loads ~/.bashrc if it takes itself to be started over a network.
	a.checkEnvironment(s, program, shellsOwn+" SSH_CLIENT SSH2_CLIENT HOME TMPDIR", false)
	sh := &shell{analysis: a, bash: program != "sh" && program != "dash", name: name, from: src}
	sh.run(s, src)
	sh.runTraps()
	a.lists = ""
}

// startShell follows the command line of sh and its kin.
func startShell(c *call) {
	if len(c.args) == 2 && c.args[0].is("-n") && !among(c.args[1].text, "-* +*") {
		c.widen("%s only checks a script", c.name)
		c.read(c.scope.dir, c.args[1])
		return
	}
	s := c.scope.child(nil)
	args, given := c.shellOptions(s, c.args, "csl")
	if strings.Contains(given, "l") {
		c.widen("a login shell runs its profile")
	}
	switch {
	case strings.Contains(given, "c"):
		if len(args) > 0 && args[0].text != "" && args[0].like != "" {
			c.widen("%s runs text that is only known at run time", c.name)
			args = slices.Concat([]word{literal(args[0].like)}, args[1:])
		}
		if len(args) == 0 || !args[0].known() || args[0].matches > 0 || strings.Contains(given, "s") {
			c.doubt("%s runs text that is only known at run time", c.name)
			return
		}
		name, rest := literal(c.name), positional(args[1:])
		if len(rest) > 0 && rest[0].many {
			name, s.args = anyText(), rest
		} else if len(rest) > 0 {
			name, s.args = rest[0], rest[1:]
		}
		c.runShell(s, c.name, name, &source{text: args[0].text})

	case len(args) > 0 && !strings.Contains(given, "s"):
		for _, arg := range args {
			if args[0].matches > 0 && arg.matches > 0 {
				c.widen("a glob chooses the script")
				c.loadScript(s.dir, arg)
			}
		}
		s.args = positional(args[1:])
		p, found := c.locate(s.dir, args[0])
		if !found {
			return
		}
		src, readable := c.script(p, args[0])
		if readable {
			c.runShell(s, c.name, literal(args[0].text), src)
		}

	case c.input == nil:
		c.doubt("%s reads its script from its input", c.name)

	default:
		s.args = positional(args)
		c.scriptOnInput = true
		c.runShell(s, c.name, literal(c.name), &source{text: *c.input})
	}
}

// runFile follows a program that is a file of the workspace.
func (c *call) runFile(p place, named word) {
	c.does(runsCode)
	c.touchAll(relying, p)
	start, _ := c.disk.read(p.real, 256)
	line, _, _ := strings.Cut(string(start), "\n")
	line, hasInterpreter := strings.CutPrefix(line, "#!")
	isScript := hasInterpreter || len(start) > 0 && bytes.IndexByte(start, 0) < 0
	if isScript && c.hidesScript(p) {
		c.refusePrivate(p)
		return
	}

	interpreter := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if hasInterpreter {
		c.checkInterpreters(interpreter)
	}
	program := ""
	switch {
	case !hasInterpreter && isScript:
		c.widen("%.60s has no #! line", c.show(named))
		program, interpreter = "sh", nil
	case !hasInterpreter || len(interpreter) == 0:
	case len(interpreter) == 2 && among(interpreter[0], "/usr/bin/env /bin/env"):
		program, interpreter = interpreter[1], nil
	case c.isSystemProgram(interpreter[0]):
		program, interpreter = path.Base(interpreter[0]), interpreter[1:]
	}
	// A dependency's program, or a build tool's launcher, goes by its name.
	c.inEnvironment = filetree.Dependency(c.disk.name(p.spelled)) || among(c.name, "gradlew mvnw")
	if c.inEnvironment || !among(strings.TrimSuffix(program, "\r"), "sh dash bash") {
		c.widen("%.60s is code of the workspace", c.show(named))
		if isScript {
			c.loadFirst(p)
		}
		c.bind(p)
		c.runUnknown()
		return
	}

	s := c.scope.child(c.args)
	if len(interpreter) > 0 {
		// The kernel passes all of them as one word.
		rest, _ := c.shellOptions(s, []word{literal(strings.Join(interpreter, " "))}, "")
		if len(rest) > 0 || strings.Contains(interpreter[0], "o") {
			c.doubt("the #! line of %.60s is not understood", c.show(named))
		}
	}
	src, readable := c.script(p, named)
	if !readable {
		return
	}
	if !strings.HasPrefix(src.text, "#!"+line+"\n") && src.text != "#!"+line {
		c.widen("the #! line of %.60s is not understood", c.show(named))
	}
	c.runShell(s, strings.TrimSuffix(program, "\r"), literal(named.text), src)
}

// checkInterpreters takes any word of a #! line for a program, since env and its like start one of the later ones.
func (c *call) checkInterpreters(words []string) {
	for _, word := range words {
		word = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(word, "--split-string="), "-S"), `"'`)
		if path.IsAbs(word) || word != "" && !strings.ContainsAny(word, "/=") && word[0] != '-' {
			c.checkProgramFile(word)
		}
	}
}

// source follows the builtin ".".
func (sh *shell) source(s *scope, args []word) {
	sh.noteVariables(s)
	if len(args) != 1 {
		sh.doubt("shells differ on a sourced file with arguments")
	}
	if len(args) == 0 {
		return
	}
	p, found := sh.locate(s.dir, args[0])
	if !found {
		return
	}
	if !strings.Contains(args[0].text, "/") {
		sh.widen("the shell looks for %.60s on the PATH", args[0])
	}
	_, err := sh.disk.lstat(p.real)
	switch {
	case sh.disk.holds(p.real) && strings.HasSuffix(p.real, "/bin/activate") && filetree.Dependency(sh.disk.name(p.real)):
		sh.widen("it enters a virtual environment")
		sh.does(runsCode)
		sh.touchAll(relying, p)
		sh.loadFirst(p)
		s.variables["VIRTUAL_ENV"] = variable{word: literal(path.Dir(path.Dir(p.real))), exported: true}
	case sh.home != "" && among(strings.TrimPrefix(p.real, sh.home), "/.cargo/env /.nvm/nvm.sh"):
		sh.widen("it loads a toolchain's settings")
	case missing(err):
		sh.touchAll(relying, p)
		sh.bind(p)
	case sh.hidesScript(p):
		sh.sourcePrivate(s, p)
	default:
		src, readable := sh.script(p, args[0])
		if readable {
			before := sh.clone(s)
			sh.returnable(s, func() { sh.run(s, src) })
			sh.lists = ""
			sh.forgetSecrets(s, before)
		}
	}
}

// forgetSecrets keeps what a file has set out of the words of a line, which are logged.
func (sh *shell) forgetSecrets(s, before *scope) {
	for name, v := range s.variables {
		if sh.from.path == "" && v.word != before.variables[name].word && isSecretVariable(strings.ToUpper(name)) {
			v.word = anyText()
			s.variables[name] = v
		}
	}
}

// sourcePrivate follows a file such as .env. It takes only the names from it.
func (sh *shell) sourcePrivate(s *scope, p place) {
	content, err := sh.load(p)
	text := string(content)
	if !strings.Contains(text, `\`) && strings.Contains(text, "\r\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
		sh.widen("a script has carriage returns or null bytes")
	}
	statements, doubt := (&source{text: text}).parse(sh.bash)
	if err != nil || doubt != "" || !sh.spend(len(text)/bytesPerParse) {
		sh.refusePrivate(p)
		return
	}
	sh.does(reads | private)
	sh.bind(p)
	for _, st := range statements {
		var assignments []*syntax.Assign
		exported := false
		switch c := st.Cmd.(type) {
		case *syntax.CallExpr:
			if len(c.Args) == 0 {
				assignments = c.Assigns
			}
		case *syntax.DeclClause:
			if c.Variant.Value == "export" {
				assignments, exported = c.Args, true
			}
		}
		if len(assignments) == 0 || len(st.Redirs) > 0 || st.Background || slices.ContainsFunc(assignments, computes) {
			sh.refusePrivate(p)
			return
		}
		for _, assignment := range assignments {
			sh.assign(s, assignment.Name.Value, anyText(), true)
			if exported {
				s.export(assignment.Name.Value)
			}
		}
	}
}

// computes reports whether an assignment is more than NAME=text, with $OTHER in the text at most.
func computes(assignment *syntax.Assign) bool {
	if assignment.Name == nil || assignment.Index != nil {
		return true
	}
	for node := range syntax.Preorder(assignment) {
		switch n := node.(type) {
		case *syntax.Assign, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			if n.Excl || n.Index != nil || n.Slice != nil || n.Exp != nil && n.Exp.Op != syntax.DefaultUnset && n.Exp.Op != syntax.DefaultUnsetOrNull {
				return true
			}
		default:
			return true
		}
	}
	// Bash evaluates what is given to these as arithmetic, and prints PS4 with its substitutions.
	return among(assignment.Name.Value, "RANDOM SRANDOM SECONDS OPTIND HISTCMD LINENO BASHPID MAILCHECK PS4 BASH_ENV")
}
