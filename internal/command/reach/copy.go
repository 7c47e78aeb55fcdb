package reach

import (
	"path"
	"slices"
	"strings"
)

// copyFiles follows cp, mv and ln: sources, then where they go.
func copyFiles(c *call) {
	if len(c.operands) < 2 {
		c.doubt("%s has too few arguments to follow", c.name)
		return
	}
	sources, target := c.operands[:len(c.operands)-1], c.operands[len(c.operands)-1]
	for _, from := range sources {
		if from.is("-") {
			from = literal("./-")
		}
		if !c.marks["symbolic"] {
			c.read(c.scope.dir, from)
		}
		switch c.name {
		case "mv":
			c.change(removing, c.scope.dir, from)
			c.moveAway(c.scope.dir, from, target)
			c.moveOnto(c.scope.dir, from, target)
		case "ln":
			c.linkTo(from, target)
		case "cp":
			if from.is("/dev/null") {
				c.empty(c.scope.dir, target)
			}
		}
	}
	c.copyTo(sources, target, c.name != "cp" || c.marks["links"])
}

// linkTo notes the effects of writing what a link leads to, since later commands may.
func (c *call) linkTo(from, link word) {
	if from.standIn() == "" {
		c.does(unknown)
		return
	}
	dir := c.scope.dir
	if c.marks["symbolic"] {
		dir = path.Clean(join(dir, link.standIn()))
		if !c.disk.isFolder(dir) {
			dir = path.Dir(dir)
		}
	}
	real, links := c.disk.resolve(join(dir, from.standIn()))
	c.visit(writing, place{spelled: real, real: real, links: links})
}

// copyTo notes the target of a copy, which may be a folder to put the sources in.
func (c *call) copyTo(sources []word, target word, links bool) {
	how := writing
	if links {
		how = planting
	}
	if !target.known() {
		c.change(how, c.scope.dir, target)
		return
	}
	p, found := c.locate(c.scope.dir, target)
	// Whether it is a folder counts only where it is sure to stay one.
	into := found && !c.marks["-T"] && (within(c.scope.dir, p.real) || !links && strings.HasSuffix(target.text, "/"))
	if !into {
		c.change(how, c.scope.dir, target)
	}
	if !found {
		return
	}
	for _, from := range sources {
		name := path.Base(from.text)
		if !from.known() || c.name == "rsync" && strings.HasSuffix(from.text, "/") || c.marks["-T"] || name == ".." {
			name = "."
		}
		if into {
			c.change(how, c.scope.dir, literal(target.text+"/"+name))
		}
		lands := place{spelled: path.Join(p.spelled, name), real: path.Join(p.real, name)}
		c.visit(how, lands)
		if links && from.known() {
			c.guardAbove(how, lands)
		}
		if links && c.disk.holds(p.real) && !c.disk.isFolder(p.real) {
			c.guardAbove(how, p)
		}
		// Only these write through a link that is already there.
		if c.name != "mv" && c.name != "ln" {
			c.checkNoLinks(path.Join(p.real, name), links)
		}
	}
}

// copyRemotely follows scp and rsync, where host:path is on another machine.
func copyRemotely(c *call) {
	remote := func(w word) bool {
		before, _, found := strings.Cut(w.text, ":")
		return found && before != "" && !strings.Contains(before, "/")
	}
	for _, v := range c.values {
		if v.role == "rule" && !v.is("ssh") {
			c.doubt("%s runs %.60s", c.name, v.word)
		}
	}
	if c.unsure || slices.ContainsFunc(c.operands, func(w word) bool { return remote(w) || !w.known() }) {
		c.does(network)
	}
	var sources []word
	for i, operand := range c.operands {
		switch {
		case strings.HasPrefix(operand.text, "-"):
			c.unknownOption(operand)
		case remote(operand):
			// A colon after an open bracket is part of a local name.
			host, _, _ := strings.Cut(operand.text, ":")
			if strings.Contains(host, "[") {
				c.widen("%.60s may be a local file", operand)
			}
			c.applySSH("host", literal(hostOf(operand.text)))
			sources = append(sources, anyText())
		case i == len(c.operands)-1 && i > 0:
			c.copyTo(sources, operand, true)
			if p, found := c.named(operand); found && c.marks["discards"] {
				c.guardAbove(removing, p)
			}
		default:
			if c.name == "rsync" && strings.ContainsAny(operand.text, "*?[") {
				c.widen("rsync expands %.60s", operand)
			}
			c.read(c.scope.dir, operand)
			sources = append(sources, operand)
		}
	}
}

// hostOf returns the start of [USER@]HOST:PATH, or of a URL after its scheme, with none of the path.
func hostOf(remote string) string {
	host, address, _ := strings.Cut(remote, ":")
	if among(strings.ToLower(host), "rsync scp") && strings.HasPrefix(address, "//") {
		host, _, _ = strings.Cut(address[2:], "/")
	}
	return host
}

// archive follows tar -c. What it unpacks cannot be known.
func archive(c *call) {
	if len(c.args) > 0 && c.args[0].in("cf czf cvf czvf cvzf zcf zcvf cjf cJf") {
		c.args = append([]word{literal("-" + c.args[0].text)}, c.args[1:]...)
	}
	if len(c.args) == 2 && among(strings.TrimPrefix(c.args[0].text, "-"), "tf tzf tvf tzvf tvzf ztf ztvf tJf") && !strings.Contains(c.args[1].text, ":") {
		c.widen("tar may start a program to unpack")
		c.read(c.scope.dir, c.args[1])
		return
	}
	c.parseOptions()
	if !c.marks["create"] || len(c.args) == 0 || !strings.HasPrefix(c.args[0].text, "-") {
		c.doubt("tar may unpack any file")
		c.bindNamed(c.args)
		return
	}
	for _, v := range c.values {
		if v.role == "output" && strings.Contains(v.text, ":") {
			c.doubt("tar starts a remote shell for %.60s", v.word)
		}
		c.apply(v.role, v.word)
		// With its name forgotten, the archive takes the place of the first file.
		if v.role == "output" && v.known() && !among(v.text, "*.tar *gz *.xz *.txz *.bz2 *.zst") {
			c.empty(c.scope.dir, v.word)
		}
	}
	for _, operand := range c.operands {
		if strings.HasPrefix(operand.text, "@") || strings.Contains(operand.text, `\`) {
			c.widen("tar expands %.60s", operand)
		}
		c.read(c.scope.dir, operand)
	}
}
