package reach

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// kgov cannot tell what code does. It can see what code in a command's own words plainly
// says, and what the name of a script or target does. That catches mistakes, and no more.

// wordsOf splits text into its names.
func wordsOf(text string, inName string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune(inName, r) })
}

// humpsOf splits a name such as publishToSonatype or db:drop into words in lower case.
func humpsOf(name string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range name {
		if unicode.IsLower(last) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return wordsOf(spaced.String(), "")
}

// judgeName notes what the name of a script, a target or a subcommand of one says that it does.
func (a *analysis) judgeName(w word) {
	names := wordsOf(strings.ToLower(path.Base(w.text)), "")
	if slices.Contains(names, "test") && strings.Contains(w.text, ".") {
		return
	}
	a.judgeWords(names)
	if and := slices.Index(names, "and"); and >= 0 {
		a.judgeWords(names[and+1:])
	}
	// In dropTables the verb comes first. In useDragDrop and UploadButton there is none.
	if humps := humpsOf(path.Base(w.text)); len(humps) > len(names) && strings.HasPrefix(path.Base(w.text), humps[0]) {
		a.judgeWords(humps[:1])
	}
}

// judgeTarget is judgeName for a name that may be in camel case, as Gradle's are.
func (a *analysis) judgeTarget(w word) {
	a.judgeName(w)
	if strings.HasPrefix(w.text, ":") { // Gradle's project, and then the task
		a.judgeName(w.after(strings.LastIndex(w.text, ":")))
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(w.text, "And", ":and"), ":") {
		if names := humpsOf(part); len(names) > len(wordsOf(part, "")) {
			a.judgeWords(names)
		}
	}
}

func (a *analysis) judgeWords(names []string) {
	if len(names) == 0 || among(names[0], "test tests check lint") {
		return
	}
	isBuild := slices.Contains(names, "build") || among(names[0], "assemble bundle compile")
	for _, name := range names {
		switch {
		case among(name, "release prod production") && isBuild:
		case among(name, "deploy publish unpublish release push upload promote rollout rollback prod production"):
			a.does(network)
		case among(name, "destroy drop dropdb flush reset wipe purge nuke teardown truncate downgrade"):
			a.does(discardsWork)
		}
	}
	a.judgeMigration(names)
}

// judgeArguments is judgeName for the words that are given to code of the workspace.
func (a *analysis) judgeArguments(args []word) {
	if len(args) > 0 && args[0].in("install uninstall") {
		a.does(outside)
	}
	if len(args) > 0 && args[0].is("diffsettings") { // Django's, with its SECRET_KEY
		a.does(private)
	}
	var names []string
	for _, arg := range args {
		if !strings.ContainsAny(arg.text, "./ ") && !arg.in("--release") {
			a.judgeName(arg)
			names = append(names, wordsOf(arg.text, "_")...)
		}
	}
	a.judgeMigration(names)
}

// judgeMigration notes words that are harmless alone, but not in db:schema:load or migrate app zero.
func (a *analysis) judgeMigration(names []string) {
	from := slices.IndexFunc(names, func(name string) bool { return among(name, "db database migrate migration migrations flyway") })
	if from >= 0 && slices.ContainsFunc(names[from:], func(name string) bool {
		return among(name, "fresh refresh load zero down undo revert redo replant clean")
	}) {
		a.does(discardsWork)
	}
}

// inline notes what code that is given as text plainly does.
func (c *call) inline(code word) {
	text := code.standIn()
	if !code.known() && text == "" || !c.spend(len(text)/bytesPerParse) {
		c.does(unknown)
		return
	}
	how := reading
	scripting := among(c.name, "perl ruby php")
	for _, name := range wordsOf(text, "_") {
		switch name {
		case "rmtree", "remove_tree", "unlink", "unlinkSync", "rmdir", "rmdirSync", "removedirs", "rm", "rmSync", "rm_r", "rm_rf", "rm_f", "rimraf", "removeSync", "emptyDirSync",
			"remove_entry", "remove_dir", "truncate", "truncateSync", "drop_all", "flushall", "flushdb", "DROP", "DELETE", "TRUNCATE":
			c.does(discardsWork)
		case "subprocess", "child_process", "system", "popen", "Popen", "spawn", "spawnSync", "exec", "execSync", "execv", "execvp", "execl", "execlp", "shell_exec", "passthru", "qx",
			"eval", "__import__", "ctypes", "pty", "fork", "kill", "killpg", "execa", "Deno", "Bun":
			c.does(unknown)
		case "urllib", "urlopen", "httpx", "aiohttp", "socket", "smtplib", "ftplib", "paramiko", "boto", "fetch", "axios", "HTTP", "LWP", "Socket", "psycopg", "pymongo":
			c.does(network)
		case "environ", "getenv", "ENV", "dotenv", "load_dotenv", "keyring":
			c.does(private)
		case "expanduser", "homedir":
			c.does(outside)
		case "write", "write_text", "write_bytes", "writeFile", "writeFileSync", "appendFileSync", "dump", "copy", "copyfile", "copyFileSync", "move", "rename", "renameSync", "chmod", "symlink":
			how = writing
		}
	}
	for _, sign := range []struct {
		texts string
		e     effects
	}{
		{"os.remove File.delete", discardsWork}, {"requests. http.client http:// https:// node:http node:net 'http' 'https' 'net' \"http\" \"https\" \"net\"", network},
		{"process.env", private}, {"Path.home Dir.home", outside},
	} {
		if containsAny(text, sign.texts) {
			c.does(sign.e)
		}
	}
	if scripting && containsAny(text, "` %x") {
		c.does(unknown)
	}
	if containsAny(text, `'w' "w" 'a' "a" 'wb' "wb"`) || scripting && strings.Contains(text, ">") {
		how = writing
	}
	if strings.Contains(text, "import os") || strings.Contains(text, "from os") {
		if slices.Contains(wordsOf(text, "_."), "remove") {
			c.does(discardsWork)
		}
	}
	c.quotedPaths(how, text)
}

// quotedPaths notes the effects of the quoted texts in code that look like paths.
func (c *call) quotedPaths(how access, code string) {
	pieces := strings.FieldsFunc(" "+code+" ", func(r rune) bool { return r == '\'' || r == '"' || r == '`' })
	for _, text := range pieces {
		text = strings.TrimLeft(text, "<>")
		if strings.HasPrefix(text, "~/") {
			text = c.home + text[1:]
		}
		isPath := strings.ContainsAny(text, "./") && !strings.ContainsAny(text, " \t\n(),;=[]{}\\") && len(text) < maxPathBytes/2
		// Most texts that start with a slash are routes.
		if !isPath || path.IsAbs(text) && !within(text, c.home) && !c.disk.holds(text) && !among(text, "/etc/* /home/* /Users/* /root/* /var/* /usr/* /opt/* /srv/* /mnt/* /proc/* /tmp/*") {
			continue
		}
		p, found := c.locate(c.scope.dir, literal(text))
		if found {
			c.visit(how, p)
		}
	}
}

// interpreter follows a program that runs a script, code in its words, or else its input.
func interpreter(c *call) {
	fromInput := len(c.operands) == 0 || c.operands[0].is("-")
	switch {
	case c.marks["edits"] || c.marks["first"]:
	case !fromInput:
		c.judgeName(c.operands[0])
		c.judgeArguments(c.operands[1:])
		if path.Base(c.operands[0].text) == "setup.py" && slices.ContainsFunc(c.operands, func(w word) bool { return w.in("install develop") }) {
			c.does(outside)
		}
	case c.input != nil:
		c.inline(literal(*c.input))
	case !c.marks["idle"]:
		c.doubt("%s reads its code from its input", c.name)
	}
	if c.marks["-i"] && c.name != "perl" && c.name != "ruby" {
		c.doubt("%s reads its code from its input", c.name)
	}
	prints := slices.ContainsFunc(c.values, func(v value) bool { return containsAny(v.text, "print say puts") })
	if c.marks["edits"] && c.marks["-n"] && !prints { // each file is left empty
		c.does(discardsWork)
	}
	for _, operand := range c.operands {
		if c.marks["edits"] {
			c.change(writing, c.scope.dir, operand)
		}
	}
}

// awk notes the names of files that gawk takes for connections.
func awk(c *call) {
	if slices.ContainsFunc(c.operands, func(w word) bool { return among(w.text, "/inet/* /inet4/* /inet6/*") }) {
		c.does(network)
	}
}

// plainAwk reports whether a script for awk only reads its input and prints.
func plainAwk(script string) bool {
	if containsAny(script, "system getline @ ARGV ARGC SYMTAB \\\n") {
		return false
	}
	// Only in a print do > and | lead elsewhere.
	pieces := strings.Split(script, "print")
	lastSlash, lastRedirection := strings.LastIndex(script, "/"), strings.LastIndexAny(script, ">|")
	end := len(pieces[0])
	for _, rest := range pieces[1:] {
		start := end + len("print")
		end = start + len(rest)
		quoted := false
		for i := 0; i < len(rest) && (quoted || rest[i] != ';' && rest[i] != '}'); i++ {
			switch {
			case rest[i] == '\\':
				i++
			case rest[i] == '"':
				quoted = !quoted
			case !quoted && rest[i] == '/' && start+i < min(lastSlash, lastRedirection):
				return false // a pattern could hold what seems to end the print
			case !quoted && rest[i] == '#' && start+i < lastRedirection:
				return false // and so could a comment after a comma
			case !quoted && (rest[i] == '>' || rest[i] == '|'):
				return false
			}
		}
		if quoted {
			return false
		}
	}
	return true
}
