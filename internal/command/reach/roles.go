package reach

import (
	"slices"
	"strings"
)

// apply notes what a program does with an argument that has the given role.
func (c *call) apply(role string, w word) {
	dir := c.scope.dir
	if w.is("-") && among(role, "manifest script") {
		c.awaitInput()
	}
	switch role {
	case "", "text", "command", "rule": // the last two are left to the row's rule
	case "read":
		c.read(dir, w)
		c.printsListed(w)
		if c.marks["edits"] {
			c.change(writing, dir, w)
		}
	case "write":
		c.change(writing, dir, w)
	case "output": // written, unless it is "-"
		if !w.is("-") {
			c.change(writing, dir, w)
		}
		if len(c.operands) == 2 && c.operands[0] == w && c.operands[1] == w {
			c.empty(dir, w)
		}
	case "emptied":
		c.change(writing, dir, w)
		c.empty(dir, w)
	case "mode":
		c.change(permitting, dir, w)
		p, found := c.locate(dir, literal(w.standIn()))
		if found {
			c.guardAbove(removing, p)
		}
	case "code":
		c.inline(w)
	case "patch":
		c.patchFile(w)
	case "package":
		if !w.in(". ./* .[*") {
			c.does(network | runsCode)
		}
	case "folder":
		c.change(making, dir, w)
	case "remove":
		if c.marks["tree"] && !c.isPlainFile(dir, w) {
			c.removeTree(dir, w)
		} else {
			c.removeFile(dir, w)
		}
	case "chdir":
		c.scope = c.clone(c.scope)
		c.scope.dir, _ = c.enter(dir, w) // the program stops if it cannot
	case "config": // may name code to run
		if !c.trusted(w) && (c.name != "ssh" || !w.is("none")) {
			c.widen("%s may run what %.60s names", c.name, w)
			c.read(dir, w)
		}
	case "script":
		c.marks["script"] = true
		if c.unsure {
			c.loadIfThere(dir, w)
		} else {
			c.loadScript(dir, w)
		}
	case "target":
		c.target(w)
	case "sed":
		if !w.known() || !plainSed(w.text) {
			c.widen("the script of sed may run a command or use a file")
		}
		if !plainSed(w.standIn()) && !editsOnly(w.standIn()) {
			c.does(unknown)
		}
	case "awk":
		if !w.known() || containsAny(w.text, "system getline | > @ ARGV ARGC SYMTAB bindtextdomain \\\n") {
			c.widen("the script of awk may run a command or use a file")
		}
		if w.standIn() == "" || !plainAwk(w.standIn()) {
			c.does(unknown)
		}
		if strings.Contains(w.text, "ENVIRON") {
			c.does(private)
		}
	case "jq":
		if !w.known() || containsAny(w.text, "import include modulemeta") {
			c.widen("the filter of jq may load a module")
		}
		if slices.ContainsFunc(wordsOf(w.text, "._"), func(name string) bool { return among(name, "env env.* ENV ENV.* strenv") }) {
			c.does(private)
		}
	case "url", "data", "report", "encoded", "form", "cookie", "upload", "download":
		c.applyCurl(role, w)
	case "identity", "ssh-option", "host":
		c.applySSH(role, w)
	case "manifest", "variables", "source", "format":
		c.applyKubectl(role, w)
	default:
		c.doubt("the table gives %s the unknown role %s", c.name, role)
	}
}

// target notes what a Makefile's target, or a package's script, does by its name.
func (c *call) target(w word) {
	switch {
	case w.in(buildTargets):
		c.does(builds)
	case strings.Contains(w.text, "="):
		value := w.after(strings.Index(w.text, "=") + 1)
		c.judgeName(value)
		// A recipe pastes the value into its commands, as with CC=./tool, so only a switch is no code.
		if !value.known() || strings.Trim(value.text, "0123456789") != "" && !value.in("true false yes no on off") {
			c.does(runsCode)
		}
	case w.standIn() == "":
		c.does(unknown)
	case w.in("printenv properties help:effective-settings help:system"), w.is("env") && !among(c.name, "make gmake"): // these print secrets
		c.does(runsCode | private)
	case w.in("scm:* jib jib:build sonar*"):
		c.does(runsCode | network)
	case w.in("install uninstall") && !among(c.name, "mvn mvnw"):
		c.does(runsCode | outside)
	default:
		c.does(runsCode)
		c.judgeTarget(w)
	}
}

func containsAny(text, list string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if strings.Contains(text, item) {
			return true
		}
	}
	return false
}

// which follows programs that look for others.
func which(c *call) { c.lookFor(c.scope.dir, c.operands) }
