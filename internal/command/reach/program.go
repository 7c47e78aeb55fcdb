package reach

import (
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A call is one start of a program, being read against its row.
type call struct {
	*analysis
	scope *scope
	input *string // its standard input, if that is known text
	name  string
	args  []word
	row   row

	operands []word
	values   []value
	marks    set
	// unsure means that an option was not known, so an operand may be its value.
	unsure bool
	// inEnvironment means that the program is one of the project's dependencies.
	inEnvironment bool
}

// start follows a command that another one starts.
func (a *analysis) start(s *scope, words []word, input *string) {
	if len(words) > 0 {
		a.as(words, s.dir, func() { a.dispatch(s, words, input, false) })
	}
}

// dispatch follows the current command, which does not change the shell. ByShell says whether one starts it.
func (a *analysis) dispatch(s *scope, words []word, input *string, byShell bool) {
	program := words[0]
	a.noteVariables(s)
	c := &call{analysis: a, scope: s, input: input, name: path.Base(program.text), args: words[1:], marks: set{}}
	if !program.known() && path.IsAbs(program.like) && !strings.Contains(program.like, anyFiles) {
		a.widen("the program %.60s is only known at run time", program)
		program = literal(program.like)
		c.name = path.Base(program.text)
	}
	if !program.known() {
		a.doubt("the program %.60s is only known at run time", program)
		return
	}
	if program.matches > 0 {
		a.widen("a glob chooses the program")
	}
	if !strings.Contains(program.text, "/") || a.isSystemProgram(program.text) || a.isGuardedProgram(program.text) {
		c.runKnown(program.text, byShell)
		return
	}
	p, found := a.locate(s.dir, program)
	if found && a.disk.holds(p.spelled) {
		c.runFile(p, program)
		return
	}
	a.widen("%.60s is not a known program", program)
	if found {
		a.checkProgramFile(p.spelled)
	}
	r, known := findRow(c.name)
	switch {
	case found && a.isSoftware(p.real) && known && r.loads != "":
	case found && a.isScratch(p.real) && (path.Ext(p.real) == "" || among(p.real, "*.test *.out")) && !known: // likely just built
		a.touch(relying, p.real)
		a.does(runsCode)
	default:
		a.does(unknown)
	}
	c.runUnknown()
}

func (a *analysis) isSystemProgram(name string) bool {
	_, isSystems := statement.SystemProgram(name)
	return isSystems && !a.disk.holds(name)
}

func findRow(name string) (row, bool) {
	unversioned := strings.TrimRight(name, "0123456789.")
	if among(unversioned, "python pip") {
		name = unversioned
	}
	for r := range table {
		if !strings.Contains(r.name, name) {
			continue
		}
		for candidate := range strings.SplitSeq(r.name, "|") {
			if candidate == name {
				return *r, true
			}
		}
	}
	return row{}, false
}

func (c *call) runKnown(program string, byShell bool) {
	r, known := findRow(c.name)
	if !byShell || !r.has(builtIn) || program != c.name {
		c.checkProgramFile(program)
	}
	if !known || strings.Contains(c.name, " ") {
		c.doubt("%.60s is not a known program", c.name)
		c.bindNamed(c.args)
		return
	}
	c.usesAgent = c.usesAgent || among(c.name, "git ssh scp rsync")
	if !r.has(builtIn) {
		c.programs++
	}
	c.checkEnvironment(c.scope, c.name, r.obeys, r.has(client))
	c.checkOwnSettings()
	c.follow(r)
}

// runUnknown follows a program that is not the system's. If it has the name of one
// that loads code, as in a virtual environment, it likely loads the same.
func (c *call) runUnknown() {
	r, known := findRow(c.name)
	if known && r.loads != "" {
		c.follow(r)
		return
	}
	if c.inEnvironment {
		c.does(unknown)
	}
	c.judgeName(literal(c.name))
	c.judgeArguments(c.args)
	c.runsHere()
	c.judgeAim()
	c.bindNamed(c.args)
}

// runsHere notes the effects of the folder in which a program finds its project.
func (c *call) runsHere() {
	if c.scope.dir == "" {
		c.does(unknown)
	} else if c.isOutside(reading, c.scope.dir) {
		c.does(outside)
	}
}

// bindNamed binds the existing files among the arguments of a program that reaches
// the workspace anyway, since a tree may leave some files out.
func (c *call) bindNamed(args []word) {
	inPlace := c.formatsInPlace(args)
	for i, arg := range args {
		c.secretInput = c.secretInput || arg.in("--password-stdin --with-token --token-stdin --passphrase-fd")
		isOutput := namesOutput(args, i, inPlace)
		arg = valueIn(arg)
		if isRemote(arg.text) {
			c.does(network)
		}
		if !arg.known() {
			c.computedArgument(arg, isOutput)
		}
		if !arg.known() || arg.text == "" || len(arg.text) > maxPathBytes/2 || strings.ContainsAny(arg.text, "\n\x00") || c.scope.dir == "" {
			continue
		}
		p, found := c.locate(c.scope.dir, arg)
		if found && c.disk.holds(p.spelled) && c.disk.isFile(p.real) {
			c.visit(reading, p)
			c.bind(p)
		} else if found && !c.disk.holds(p.spelled) && !isDevice(p.spelled) {
			c.visit(reading, p)
		}
		if found && !isDevice(p.spelled) && c.row.effects != reads {
			c.mayChange(p)
		}
		if found && isOutput {
			c.overwrite(p)
		}
	}
}

// follow reads the arguments against a row.
func (c *call) follow(r row) {
	c.row = r
	if r.loads != "" {
		c.widen("%s %s", c.name, r.loads)
	}
	if c.name == "cargo" && len(c.args) > 0 && c.args[0].in("+*") {
		c.args = c.args[1:] // a toolchain
	}
	at := slices.Index(c.args, literal("-i"))
	if c.name == "sed" && at >= 0 && at+1 < len(c.args) && c.args[at+1].is("") {
		c.widen("programs differ on sed -i ''")
		c.args = slices.Delete(slices.Clone(c.args), at+1, at+2)
	}
	if r.risky != "" {
		c.checkRisky()
	}
	if !r.has(anyArguments) {
		c.parseOptions()
	}
	if r.has(subcommands) && c.followSubcommand() {
		return
	}
	c.finish()
}

func (c *call) finish() {
	c.does(c.row.effects)
	for _, v := range c.values {
		c.apply(v.role, v.word)
	}
	c.applyOperands()
	for _, mark := range []string{"wide", "discards", "secret", "private", "outside", "network", "unknown"} {
		if c.marks[mark] {
			c.applyMark(mark)
		}
	}
	if c.row.has(takesInput) {
		c.readInput()
	}
	c.loadFirstOf(c.row.first)
	if c.row.rule != nil {
		c.row.rule(c)
	}
	if c.row.loads != "" && c.row.has(anyOption) {
		c.runsHere()
		c.judgeAim()
		c.bindNamed(c.args)
	}
}

func (c *call) applyMark(mark string) {
	switch mark {
	case "wide":
		c.widen("an option of %s may use any file", c.name)
	case "discards":
		c.does(discardsWork)
	case "secret":
		c.secretInput = true
		c.readInput()
	case "private":
		c.does(private)
	case "outside":
		c.does(outside)
	case "network":
		c.does(network)
	case "unknown":
		c.doubt("an option of %s may do anything", c.name)
	}
}

// followSubcommand goes on with the row for the first operand, if there is one.
func (c *call) followSubcommand() bool {
	if len(c.operands) == 0 {
		if c.unsure && c.row.has(anyOption) && !slices.ContainsFunc(c.args, func(w word) bool { return w.in("-h --help -v -V --version") }) {
			c.does(unknown) // an option may be a command of its own, as pipenv's --rm is
		}
		return false
	}
	name := strings.Replace(c.name, "pip3", "pip", 1) + " " + c.operands[0].text
	r, known := findRow(name)
	if c.unsure && c.row.has(anyOption) {
		c.does(unknown) // the operand may be an option's value, and the subcommand come later
	}
	if !known && c.row.has(runsScripts) && c.followScript() {
		c.operands = nil
		return false
	}
	if !known || !c.operands[0].known() {
		c.doubt("%s %.40s is not a known command", c.name, c.operands[0])
		c.bindNamed(c.operands[1:])
		c.operands = nil
		return false
	}
	if c.row.has(passesOptions) {
		r.options += " " + c.row.options
		r.traits |= passesOptions
	}
	r.traits |= c.row.traits & anyOption
	if strings.HasPrefix(name, "git ") && r.effects&network == 0 {
		r.traits, r.risky = r.traits|tame, r.risky+" "+gitRisky
	}
	r.first += " " + c.row.first
	if r.loads == "" {
		r.loads = c.row.loads
	}
	if r.rule == nil {
		r.rule = c.row.rule
	}
	c.name, c.args, c.operands = name, slices.Clone(c.operands[1:]), nil
	c.follow(r)
	return true
}
