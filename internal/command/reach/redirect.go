package reach

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// mayFail reports whether a redirection could stop its command from running.
func mayFail(r *syntax.Redirect) bool {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return false
	case syntax.DplOut:
		return !among(r.Word.Lit(), "1 2")
	}
	return r.Word.Lit() != "/dev/null"
}

// redirect follows a statement's redirections. It returns the text that they give
// as standard input, if that is known.
func (sh *shell) redirect(s *scope, list []*syntax.Redirect) (input *string) {
	silent, began := sh.silent, sh.readCount
	for _, r := range list {
		// Bash may have too few descriptors for a longer number, and then skips the command.
		if r.N != nil && (!literal(r.N.Value).isNumber() || len(r.N.Value) > 3 || len(r.N.Value) == 3 && r.N.Value > "250") {
			sh.doubt("the redirection of %.40s is not understood", r.N.Value)
		}
		text := anyText()
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
			// It may be expanded in a child process, where what it sets does not last.
			sh.perhaps(s, func(s *scope) { text = sh.document(s, r) })
		default:
			sh.redirectFile(s, r, silent, began)
		}
		if descriptor(r) == "0" {
			input, sh.scriptOnInput, sh.piped = nil, false, ""
			if strings.HasPrefix(sh.from.of(r.Word), "<(") {
				sh.piped = sh.lists
			}
			if text.known() {
				input = &text.text
			}
		}
	}
	return input
}

// descriptor returns the number of the one that is redirected.
func descriptor(r *syntax.Redirect) string {
	switch {
	case r.N != nil:
		return r.N.Value
	case r.Op.String()[0] == '<':
		return "0"
	}
	return "1"
}

func (sh *shell) document(s *scope, r *syntax.Redirect) word {
	if r.Op == syntax.WordHdoc {
		return sh.value(s, r.Word, unquoted)
	}
	var text word
	switch {
	case r.Hdoc == nil:
	case strings.ContainsAny(sh.from.of(r.Word), `'"\`):
		text = literal(r.Hdoc.Lit())
	default:
		text = sh.value(s, r.Hdoc, hereDocument)
		if r.Op == syntax.DashHdoc && sh.keepsTabs(s, r.Hdoc) {
			return anyText()
		}
	}
	if r.Op == syntax.DashHdoc {
		var stripped strings.Builder
		for line := range strings.Lines(text.text) {
			stripped.WriteString(strings.TrimLeft(line, "\t"))
		}
		text.text = stripped.String()
	}
	return text
}

// keepsTabs reports whether a line may still start with a tab after <<-, which strips
// them before it expands anything.
func (sh *shell) keepsTabs(s *scope, body *syntax.Word) bool {
	return strings.Contains(sh.from.of(body), "\\\n") || slices.ContainsFunc(body.Parts, func(part syntax.WordPart) bool {
		if lit, isLit := part.(*syntax.Lit); isLit {
			return part != body.Parts[0] && strings.HasPrefix(lit.Value, "\t")
		}
		return strings.Contains(sh.value(sh.clone(s), &syntax.Word{Parts: []syntax.WordPart{part}}, hereDocument).text, "\t")
	})
}

// duplicate follows >& and <&.
func (sh *shell) duplicate(r *syntax.Redirect, from word) {
	to := descriptor(r)
	switch {
	case !from.is("-") && (!from.known() || !from.isNumber()):
		// Bash takes it for a file's name, and expands that a second time.
		sh.doubt("the redirection to %.60s is not understood", from)
	case from.is("-") && among(to, "1 2"):
		sh.widen("it closes its output, so a later redirection may fail")
	case to == "0" || among(to, "1 2") && !from.in("1 2"):
		sh.streams.crossed = true
	}
	if from.is("0") || r.Op == syntax.DplIn {
		sh.readInput()
	}
}

func (sh *shell) redirectFile(s *scope, r *syntax.Redirect, silent bool, began int) {
	// Bash splits and globs the word, and dash does not.
	target := sh.value(s, r.Word, unquoted)
	if target.known() && strings.ContainsAny(target.text, " \t\n*?[{") {
		fields := sh.fields(sh.clone(s), []*syntax.Word{r.Word})
		if len(fields) != 1 || fields[0] != target {
			sh.doubt("shells differ on the redirection to %.60s", target)
		}
	}
	switch {
	case r.Op == syntax.DplIn || r.Op == syntax.DplOut:
		sh.duplicate(r, target)
		return
	case among(target.text, "/dev/tcp/* /dev/udp/*"):
		sh.does(network)
		return
	case target.is("-"):
		target = literal("./-")
	}
	if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut {
		sh.read(s.dir, target)
		if among(descriptor(r), "1 2") {
			sh.doubt("it opens a file for reading as its output")
		}
	}
	if r.Op != syntax.RdrIn {
		sh.streams.crossed = sh.streams.crossed || descriptor(r) == "0"
		sh.change(writing, s.dir, target)
	}
	if r.Op != syntax.RdrOut && r.Op != syntax.RdrClob && r.Op != syntax.RdrAll || target.pipe {
		return
	}
	sh.noteTruncation(s.dir, target, began)
	if silent && descriptor(r) == "1" {
		sh.empty(s.dir, target)
	}
}
