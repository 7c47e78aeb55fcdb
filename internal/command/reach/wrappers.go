package reach

import (
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
)

// wrap follows a program that starts the command among its operands.
func wrap(c *call) {
	skipped := len(strings.Fields(c.row.operands)) - 1
	if len(c.operands) > skipped {
		c.start(c.scope, c.operands[skipped:], c.input)
	}
}

// wrapWithVariables follows env and sudo, which take NAME=value before the command.
func wrapWithVariables(c *call) {
	s := c.clone(c.scope)
	s.blurred = s.blurred || c.name == "sudo" || c.marks["wide"]
	for _, v := range c.values {
		if v.role == "rule" {
			c.unset(s, v.String())
		}
	}
	if len(slices.DeleteFunc(slices.Clone(c.values), func(v value) bool { return v.role != "chdir" })) > 1 {
		c.doubt("env heeds only the last of its folders")
	}
	words := c.operands
	for len(words) > 0 && strings.Contains(words[0].text, "=") && !words[0].many {
		name, _, _ := strings.Cut(words[0].text, "=")
		c.assign(s, name, words[0].after(len(name)+1), false)
		s.export(name)
		words = words[1:]
	}
	if len(words) == 0 && c.name == "env" {
		c.does(private) // it prints the variables
	}
	c.start(s, words, c.input)
}

func nohup(c *call) {
	c.change(writing, c.scope.dir, literal("nohup.out"))
	wrap(c)
}

// xargs gives its command arguments that are only known at run time.
func xargs(c *call) {
	words := slices.Clone(c.operands)
	if len(words) == 0 {
		return
	}
	if c.marks["-a"] {
		c.piped = ""
	}
	at := slices.IndexFunc(c.values, func(v value) bool { return v.option == "-I" })
	if at < 0 {
		words = append(words, word{computed: true, many: true, like: c.piped})
	} else {
		replace(words, c.values[at].text, word{like: c.piped})
	}
	c.piped = ""
	c.start(c.scope, words, nil)
}

// replace puts a computed word in place of each word's first mark and all after it.
func replace(words []word, mark string, with word) {
	for i, w := range words {
		before, _, found := strings.Cut(w.text, mark)
		if found {
			words[i] = word{text: before + with.text, computed: true, written: w.String()}
		}
		if found && w.known() && with.like != "" {
			words[i].like = strings.ReplaceAll(w.text, mark, with.like)
		}
	}
}

// find has options of its own form: paths, and then an expression.
func find(c *call) {
	args := c.args
	followsLinks := slices.ContainsFunc(args, func(w word) bool { return w.in("-L -follow") })
	if followsLinks && slices.ContainsFunc(args, func(w word) bool { return w.in("-delete -exec* -ok*") }) {
		c.doubt("find acts on whatever links lead to")
	}
	if len(args) > 0 && args[0].in("-L -H -P -E") {
		c.widen("find has the option %s", args[0])
		args = args[1:]
	}
	var paths []word
	for len(args) > 0 && !strings.HasPrefix(args[0].text, "-") && !args[0].in("! (") {
		paths, args = append(paths, args[0]), args[1:]
	}
	if len(paths) == 0 {
		paths = []word{literal(".")}
	}
	for _, p := range paths {
		c.read(c.scope.dir, p)
	}
	found := c.filesIn(paths, c.foundNames(args))
	if standsForAny(found) && findsHidden(args) {
		found = c.allFilesIn(paths)
	}
	prints := !followsLinks && !slices.ContainsFunc(args, func(w word) bool { return w.in("-exec* -ok* -printf -ls") })
	for len(args) > 0 && c.spend(1) {
		arg := args[0]
		args = args[1:]
		hasValue := len(args) > 0 && !args[0].many && args[0].matches < 2
		switch {
		case arg.in("! ( ) -a -o -and -or -not -print -print0 -prune -empty -depth -xdev -true -false -quit -executable"):
		case arg.in("-name -iname -path -ipath -regex -iregex -type -maxdepth -mindepth -size -printf") && hasValue:
			args = args[1:]
		case arg.in("-mtime -mmin -atime -amin -ctime -cmin -newer* -anewer -cnewer") && hasValue:
			c.widen("find goes by times, which are not bound")
			args = args[1:]
		case arg.in("-perm -user -group -links -wholename -lname -regextype -samefile -xtype") && hasValue:
			c.widen("find has the option %s", arg)
			args = args[1:]
		case arg.in("-ls -readable -writable -follow -mount -daystart"):
			c.widen("find has the option %s", arg)
		case arg.is("-delete"):
			for _, p := range paths {
				c.quietly(func() { c.change(removing, c.scope.dir, p) })
				c.removeFound(p)
			}
		case arg.in("-exec -execdir -ok -okdir"):
			c.widen("find runs a command on what it finds")
			if arg.in("-ok*") {
				c.readInput()
			}
			end := endOfCommand(arg, args)
			if mayEndSooner(args[:end]) {
				c.doubt("a word that is only known at run time may end the command of find")
			}
			words, s := slices.Clone(args[:end]), c.clone(c.scope)
			replace(words, "{}", word{text: "./", like: found})
			if strings.HasSuffix(arg.text, "dir") {
				s.dir = ""
			}
			c.start(s, words, nil)
			args = args[min(end+1, len(args)):]
		default:
			c.unknownOption(arg)
		}
	}
	c.lists = ""
	if prints {
		c.lists = found
	}
}

// endOfCommand returns where that of find -exec ends. A + is an argument like any other
// unless it follows {}, and for -ok even then.
func endOfCommand(action word, args []word) int {
	for i, arg := range args {
		if arg.is(";") || arg.is("+") && action.in("-exec*") && i > 0 && args[i-1].is("{}") {
			return i
		}
	}
	return len(args)
}

// mayEndSooner reports whether an action of find's own follows a word that could be a semicolon.
func mayEndSooner(command []word) bool {
	first := slices.IndexFunc(command, func(w word) bool { return !w.known() })
	return first >= 0 && slices.ContainsFunc(command[first:], func(w word) bool { return w.in("-delete -exec* -ok -okdir -fprint* -fls") })
}

// foundNames returns a pattern for the names that an expression of find picks. Of
// several it is one that picks private files, or else stands for any.
func (c *call) foundNames(args []word) string {
	pattern := anyFiles
	simple := !slices.ContainsFunc(args, func(w word) bool { return w.in("-o -or ,") })
	for i, arg := range args {
		if arg.in("-exec* -ok*") {
			break
		}
		if i == 0 || !args[i-1].in("-name -iname -path -ipath") || !arg.known() || i > 1 && args[i-2].in("! -not") {
			continue
		}
		name := path.Base(arg.text)
		if c.picksPrivate(name) {
			return anyFiles + "/" + strings.ReplaceAll(name, "*", "")
		}
		// A pattern for leftovers is left out: it is easily wrong, and what it matches is not seen.
		if simple && args[i-1].is("-name") && !slices.Contains(args, literal("(")) && (filetree.Dependency(name) || among(name, caches)) {
			pattern = name
		}
	}
	return pattern
}

// findsHidden reports whether an expression of find may pick a name such as .env.
func findsHidden(args []word) bool {
	picked, excluded, hasAlternatives := false, false, false
	for i := 1; i < len(args); i++ {
		hasAlternatives = hasAlternatives || args[i].in("-o -or") && !args[i-1].is("-prune")
		prunes := i+1 < len(args) && args[i+1].is("-prune")
		if !args[i-1].in("-name -iname -path -ipath -regex -iregex") || prunes {
			continue
		}
		passes := matches(args[i].text, ".env") || matches(args[i].text, "./.env")
		if i > 1 && args[i-2].in("! -not") {
			excluded = excluded || passes
		} else {
			picked, excluded = picked || passes, excluded || !passes
		}
	}
	return !excluded || picked && hasAlternatives
}

// removeFound notes the effects of find -delete, which removes what is in a folder.
func (c *call) removeFound(folder word) {
	p, found := c.locate(c.scope.dir, literal(folder.standIn()))
	c.does(writes)
	c.discard(c.scope.dir, folder)
	if found && p.real != c.disk.top {
		c.visit(removing, p)
	}
}
