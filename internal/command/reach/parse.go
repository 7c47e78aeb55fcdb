package reach

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A source is the text of a script.
type source struct {
	text string
	path string // as it was named, if it is a file
}

// of returns the text that a node was parsed from.
func (src *source) of(node syntax.Node) string {
	if _, isBrace := node.(*syntax.BraceExp); isBrace {
		return "{…}"
	}
	end := min(int(node.End().Offset()), len(src.text))
	return src.text[min(int(node.Pos().Offset()), end):end]
}

// A shallowReader stops the parser, which recurses without limit, before a
// script of nothing but brackets can exhaust the stack.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 40 * maxDepth
	var frame [1]uintptr
	if runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.Reader.Read(p)
}

func parseAs(language syntax.LangVariant, text string) (*syntax.File, error) {
	parser := syntax.NewParser(syntax.Variant(language), syntax.KeepComments(true))
	// Counting frames is slow the first time, and a short text cannot make too many.
	if len(text) <= maxDepth {
		return parser.Parse(strings.NewReader(text), "")
	}
	return parser.Parse(shallowReader{strings.NewReader(text)}, "")
}

// parse returns a script's statements, and a reason if a shell might read it otherwise.
// What is run as sh may be dash or bash, so it must mean the same to both.
func (src *source) parse(bash bool) (statements []*syntax.Stmt, doubt string) {
	file, err := parseAs(syntax.LangBash, src.text)
	if err != nil {
		return nil, "a script cannot be parsed"
	}
	if strings.ContainsAny(src.text, "\r\x00") {
		return file.Stmts, "a script has carriage returns or null bytes"
	}
	if !bash {
		_, err = parseAs(syntax.LangPOSIX, src.text)
	}
	for node := range syntax.Preorder(file) {
		if err != nil || !bash && onlyBash(node) {
			return file.Stmts, "a script for sh uses what only bash has"
		}
		if src.ambiguous(node) {
			return file.Stmts, "shells differ on how to read a script"
		}
	}
	return file.Stmts, ""
}

// onlyBash finds what is valid for dash too, but means something else there.
func onlyBash(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.TimeClause, *syntax.LetClause, *syntax.CoprocClause:
		return true
	case *syntax.DeclClause:
		return !among(n.Variant.Value, "export readonly local")
	case *syntax.FuncDecl:
		return n.RsrvWord
	case *syntax.Assign:
		return n.Append
	case *syntax.SglQuoted:
		return n.Dollar
	case *syntax.ArithmExp:
		return n.Bracket
	case *syntax.Redirect:
		return n.Op == syntax.RdrAll || n.Op == syntax.AppAll || n.N != nil && len(n.N.Value) > 1
	}
	return false
}

// ambiguous finds the corners in which the parser and real shells may disagree
// about where a command starts.
func (src *source) ambiguous(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Comment:
		return strings.HasSuffix(strings.TrimSuffix(n.Text, "\n"), `\`)
	case *syntax.DblQuoted:
		return n.Dollar // translated by a catalogue
	case *syntax.CmdSubst:
		text := src.of(n)
		return n.TempFile || n.ReplyVar || n.Backquotes && (strings.ContainsAny(text, `\#`) || strings.Count(text, "`") != 2 || strings.Contains(text, "<<"))
	case *syntax.ParamExp:
		// Inside double quotes, single ones here may protect nothing.
		text := src.of(n)
		return !n.Short && (strings.Contains(text, "'") && strings.ContainsAny(text[1:max(1, len(text)-1)], "$`\"}") || strings.Contains(text, "\\\n"))
	case *syntax.File:
		return continuesToken(src.text)
	case *syntax.Redirect:
		return (n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc) && src.ambiguousDocument(n)
	}
	return false
}

// continuesToken reports whether a line is continued in the middle of a word or an
// operator. Shells join the lines first, and the parser does not always.
func continuesToken(text string) bool {
	lines := strings.Split(text, "\\\n")
	for i, next := range lines[1:] {
		line := lines[i]
		if line != "" && !strings.ContainsAny(line[len(line)-1:], " \t\n") && (next == "" || !strings.ContainsAny(next[:1], " \t\n")) {
			return true
		}
	}
	return false
}

// ambiguousDocument reports whether a here-document might end before the parser says.
func (src *source) ambiguousDocument(r *syntax.Redirect) bool {
	end := strings.Trim(src.of(r.Word), `'"\`)
	if end == "" || strings.ContainsAny(end, "'\"\\$`") {
		return true
	}
	if r.Hdoc == nil {
		return false
	}
	body := src.of(r.Hdoc)
	if r.ClosePos.IsValid() && r.ClosePos.Offset() >= r.Hdoc.Pos().Offset() {
		body = src.text[r.Hdoc.Pos().Offset():r.ClosePos.Offset()]
	}
	if end == src.of(r.Word) && strings.Contains(body, "\\\n") {
		joined := strings.ReplaceAll(body, "\\\n", "")
		if !strings.HasSuffix(strings.TrimRight(joined, "\t"), "\n") {
			return true
		}
		body += "\n" + joined
	}
	for line := range strings.Lines(body) {
		// In a substitution, bash takes "EOF)" for the end.
		rest, found := strings.CutPrefix(strings.TrimLeft(line, "\t"), end)
		if found && (rest == "\n" || strings.Contains(rest, ")")) {
			return true
		}
	}
	return false
}
