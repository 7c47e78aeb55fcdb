package reach

import (
	"path"
	"slices"
	"strings"
)

// A tool that is harmless in its project is not once it is aimed elsewhere: at a server,
// at production, or at a folder to empty.

// isRemote reports whether a text is the URL of another machine.
func isRemote(text string) bool {
	scheme, address, isURL := strings.Cut(text, "://")
	host := address[:strings.IndexAny(address+"/", "/?#")]
	host = host[strings.LastIndex(host, "@")+1:]
	return isURL && !strings.ContainsAny(scheme, " \n") && host != "" && !among(host, "localhost localhost:* 127.0.0.1 127.0.0.1:*")
}

// judgeAim notes where its variables and arguments aim a program that is not followed.
func (c *call) judgeAim() {
	var places []word
	setting := func(name string, value word) {
		// Builds are made for production all the time.
		if isRemote(value.text) || c.current.effects&runsCode != 0 && among(strings.ToLower(value.text), "prod production *.prod *.production") {
			c.does(network)
		}
		name = strings.ToUpper(name)
		switch {
		case among(name, "NPM_CONFIG_GLOBAL NPM_CONFIG_LOCATION"):
			c.does(outside)
		case among(name, "*ADDOPTS") && c.row.risky != "" && containsAny(value.text, c.row.risky):
			c.does(unknown)
		case among(name, "*TARGET_DIR *BUILD_DIR *OUT_DIR DESTDIR PREFIX *INSTALL_PREFIX NPM_CONFIG_PREFIX GOBIN") && !value.known() && value.standIn() == "":
			c.does(unknown)
		case among(name, "*DIR *PREFIX *CACHE *_ENVIRONMENT GOBIN CARGO_HOME COVERAGE_FILE") && name != "TMPDIR":
			places = append(places, value)
		}
	}
	for name, v := range c.scope.variables {
		if v.exported && !among(name, inherited) {
			setting(name, v.word)
		}
	}
	for _, arg := range c.args {
		name, _, assigns := strings.Cut(arg.text, "=")
		if assigns && arg.known() {
			setting(name, arg.after(len(name)+1))
		}
	}
	for _, w := range places {
		if p, found := c.named(w); found {
			c.mayChange(p)
		}
	}
	// Gradle's and Maven's other words are tasks, so only a setting can aim their clean.
	cleansBySetting := among(c.name, "gradle gradlew mvn mvnw") && slices.Contains(c.args, literal("clean"))
	empties := c.empties()
	if !empties && !cleansBySetting {
		return
	}
	for _, arg := range c.args {
		// The value of an option that is known, such as -C, is no folder to empty.
		if empties && !slices.ContainsFunc(c.values, func(v value) bool { return v.text == valueIn(arg).text }) {
			places = append(places, valueIn(arg))
		}
	}
	for _, w := range places {
		if p, found := c.named(w); found && c.disk.isFolder(p.real) {
			c.discard(c.scope.dir, literal(p.real))
			c.guardAbove(removing, p)
		}
	}
}

// formatsInPlace reports whether a program rewrites the files that it is given.
func (c *call) formatsInPlace(args []word) bool {
	return among(c.name, "gofmt goimports gofumpt rustfmt black isort ruff autopep8 yapf prettier biome") && !slices.Contains(args, literal("--check"))
}

// namesOutput reports whether an argument, by custom, says where a tool writes.
func namesOutput(args []word, i int, inPlace bool) bool {
	const options = "-o --out* -out* --dest* --prefix --root --write --target-dir --build-dir --site-dir --cache-dir -coverprofile --junitxml"
	if option, _, _ := strings.Cut(args[i].text, "="); strings.HasPrefix(option, "-") {
		return among(option, options)
	}
	isVariable := strings.Contains(args[i].written, "$") && !strings.Contains(args[i].written, "$(")
	return inPlace && isVariable || i > 0 && args[i-1].in(options) && !strings.Contains(args[i-1].text, "=")
}

// computedArgument notes an argument, of a program that is not followed, that is only known at run time.
func (c *call) computedArgument(w word, isOutput bool) {
	if folder, _ := path.Split(w.text); isOutput && w.standIn() == "" && folder != "" {
		w.like = folder + anyFiles // as for "dist/app-$OS"
	}
	c.mention(w)
	p, found := c.named(w)
	if found && c.row.effects != reads {
		c.mayChange(p)
	}
	// It is a path, too, if it goes on as "$GOBIN/app" and "$(go env GOPATH)/bin" do.
	end := w.written[strings.LastIndex(w.written, ")")+1:]
	isPath := isOutput || w.text == "" && strings.Contains(end, "/") && !strings.Contains(end, " ")
	if isPath && w.standIn() == "" && !w.pipe {
		c.does(unknown)
	}
}

// empties reports whether a tool is told to clear out a folder.
func (c *call) empties() bool {
	return among(c.name, "*clean *vendor") || c.name == "mkdocs" && slices.Contains(c.args, literal("build")) ||
		slices.ContainsFunc(c.args, func(w word) bool { return w.in("--clear --clean --emptyOutDir") }) ||
		among(c.name, "make gmake") && slices.ContainsFunc(c.operands, func(w word) bool { return w.in("*clean") })
}

// named returns the place of a word that may be a path.
func (c *call) named(w word) (place, bool) {
	text := w.standIn()
	if text == "" || len(text) > maxPathBytes/2 || strings.ContainsAny(text, "\n\x00") || c.scope.dir == "" {
		return place{}, false
	}
	p, found := c.locate(c.scope.dir, literal(text))
	return p, found && !isDevice(p.spelled)
}

// valueIn returns an operand, or the value that is joined to an option. The -I and -L of
// compilers only name folders to search.
func valueIn(arg word) word {
	switch {
	case !arg.in("-*"):
	case arg.in("--cov-report=*") && strings.Contains(arg.text, ":"): // a kind of report, and then where it goes
		_, arg.text, _ = strings.Cut(arg.text, ":")
	case strings.Contains(arg.text, "=") || arg.in("--* -I* -L*") || !strings.Contains(arg.text, "/"):
		_, arg.text, _ = strings.Cut(arg.text, "=")
	default:
		arg.text = arg.text[2:]
	}
	return arg
}
