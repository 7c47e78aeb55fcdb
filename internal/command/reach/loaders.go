package reach

import (
	"path"
	"slices"
	"strings"
)

// loadFirst lists a file that a program loads first. A private one can only be bound.
func (a *analysis) loadFirst(p place) bool {
	if !a.disk.holds(p.spelled) || !a.disk.isFile(p.real) {
		return false
	}
	a.bind(p)
	if !a.isPrivate(p) {
		a.loadsFirst[a.disk.name(p.spelled)] = true
	}
	return true
}

func (a *analysis) loadIfThere(dir string, w word) bool {
	if dir == "" || !w.known() {
		return false
	}
	p, found := a.locate(dir, w)
	return found && a.loadFirst(p)
}

// loadScript is for a file that is named as the code to run.
func (a *analysis) loadScript(dir string, w word) {
	if w.is("-") {
		return
	}
	p, found := a.guess(dir, w)
	if found {
		a.visit(reading, p)
		return
	}
	p, found = a.locate(dir, w)
	if !found {
		return
	}
	if a.hidesScript(p) {
		a.refusePrivate(p)
	}
	a.visit(reading, p)
	a.loadFirst(p)
}

// loadFirstOf lists the files in the command's folder that match any of the patterns.
func (c *call) loadFirstOf(patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		names := []word{literal(pattern)}
		if strings.Contains(pattern, "*") && c.scope.dir != "" {
			names = c.glob(c.scope.dir, pattern)
		}
		for _, name := range names {
			c.loadIfThere(c.scope.dir, name)
		}
	}
}

// loadNearest is the rule of a program that looks for its file in the folders above too.
func loadNearest(c *call) {
	for dir := c.scope.dir; c.disk.holds(dir) && dir != "/"; dir = path.Dir(dir) {
		for name := range strings.FieldsSeq(c.row.first) {
			if c.loadIfThere(dir, literal(name)) {
				return
			}
		}
	}
}

func makefiles(c *call) {
	if len(c.operands) == 0 {
		c.does(builds)
	}
	var names []word
	for _, v := range c.values {
		if v.role == "script" {
			names = append(names, v.word)
		}
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if len(names) == 0 && c.loadIfThere(c.scope.dir, literal(name)) {
			names = append(names, literal(name))
		}
	}
	for seen := (set{}); len(names) > 0 && c.spend(1); names = names[1:] {
		p, found := c.locate(c.scope.dir, names[0])
		if !found || seen[p.real] || !c.loadFirst(p) || c.isPrivate(p) {
			continue
		}
		seen[p.real] = true
		content, _ := c.load(p)
		names = append(names, c.includes(string(content))...)
	}
}

// includes returns the files that a Makefile includes by plain names or globs.
func (c *call) includes(makefile string) (names []word) {
	for line := range strings.Lines(strings.ReplaceAll(makefile, "\\\n", " ")) {
		line, _, _ = strings.Cut(line, "#")
		if !strings.Contains(line, "include") || line[0] == '\t' {
			continue
		}
		fields := strings.Fields(line)
		if !among(fields[0], "include -include sinclude") {
			continue
		}
		for _, name := range fields[1:] {
			if strings.Contains(name, "*") {
				names = append(names, c.glob(c.scope.dir, name)...)
			} else if !strings.Contains(name, "$") {
				names = append(names, literal(name))
			}
		}
	}
	return names
}

func node(c *call) {
	interpreter(c)
	if len(c.operands) == 0 || c.marks["first"] {
		return
	}
	for _, suffix := range []string{"", ".js", ".mjs", ".cjs", ".json", "/package.json", "/index.js"} {
		name := c.operands[0]
		name.text += suffix
		if c.loadIfThere(c.scope.dir, name) && suffix != "/package.json" {
			return
		}
	}
}

func python(c *call) {
	at := slices.IndexFunc(c.values, func(v value) bool { return v.option == "-m" })
	if at < 0 {
		c.does(runsCode)
		interpreter(c)
		if len(c.operands) > 0 && !c.marks["first"] && c.operands[0].known() {
			c.loadIfThere(c.scope.dir, literal(c.operands[0].text+"/__main__.py"))
		}
		return
	}
	c.runModule(c.values[at].word)
	if !c.values[at].known() {
		return
	}
	module := "."
	for part := range strings.SplitSeq(c.values[at].text, ".") {
		module += "/" + part
		if len(module) > maxPathBytes {
			return
		}
		c.loadIfThere(c.scope.dir, literal(module+"/__init__.py"))
	}
	c.loadIfThere(c.scope.dir, literal(module+".py"))
	c.loadIfThere(c.scope.dir, literal(module+"/__main__.py"))
}

// runModule follows python -m, which may start a tool that has a row.
func (c *call) runModule(module word) {
	if module.is("django") {
		module = literal("django-admin")
	}
	r, known := findRow(module.text)
	switch {
	case !module.known():
		c.does(unknown)
	case known && r.loads != "":
		tool := &call{analysis: c.analysis, scope: c.scope, input: c.input, name: module.text, args: c.operands, marks: set{}, inEnvironment: c.inEnvironment}
		c.nested(func() { tool.follow(r) })
	case module.is("build"):
		c.does(builds)
	case module.in(everydayModules), c.isOwnModule(module.text):
		c.does(runsCode)
		c.judgeName(module)
		c.judgeArguments(c.operands)
	default: // like a program that has no row
		c.does(unknown)
	}
}

// everydayModules work on the project, or on the files that they are given.
const everydayModules = "venv json json.tool py_compile compileall doctest cProfile profile trace pydoc dis ast tokenize tabnanny platform site sysconfig pstats sphinx"

// isOwnModule reports whether the project has a module, or the package that it is in.
func (c *call) isOwnModule(name string) bool {
	top, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc([]string{top, top + ".py", "src/" + top, "src/" + top + ".py"}, func(file string) bool {
		return top != "" && c.scope.dir != "" && c.disk.exists(path.Join(c.scope.dir, file))
	})
}

func dockerfile(c *call) {
	if len(c.operands) > 0 && !c.marks["script"] && c.operands[len(c.operands)-1].known() {
		c.loadIfThere(c.scope.dir, literal(c.operands[len(c.operands)-1].text+"/Dockerfile"))
	}
}

// terraform takes its folder in an option of a form of its own.
func terraform(c *call) {
	for _, arg := range c.args {
		if strings.HasPrefix(arg.text, "-chdir=") {
			c.apply("chdir", arg.after(len("-chdir=")))
		}
		if arg.in("destroy -destroy") {
			c.does(discardsWork)
		}
	}
	c.loadFirstOf("*.tf *.tf.json *.tofu")
}
