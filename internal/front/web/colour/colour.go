// Package colour says which parts of some source text are keywords, strings and so on. It
// returns only kinds, never text, so that nothing it gets wrong can change what is shown.
//
// The text is a requester's and the lexers are backtracking patterns, so a [Painter] has an
// allowance of bytes and of time. What is past it stays plain.
package colour

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v3"
)

// A Kind is a class of token. Its value names a class in the style sheet.
type Kind byte

// The kinds.
const (
	Plain    Kind = 0
	Keyword  Kind = 'k'
	String   Kind = 's'
	Comment  Kind = 'c'
	Number   Kind = 'n'
	Variable Kind = 'v'
	Name     Kind = 'f'
)

const (
	pageBytes = 256 << 10
	pageTime  = 400 * time.Millisecond
	// maxLine is far more than people write, and keeps minified code from the lexers.
	maxLine = 2000
)

// lexing bounds the lexers at work in a process. One that a page has given up on goes on
// to the end of its token, so without it a reloaded page could pile them up.
var lexing = make(chan struct{}, 2)

// A Painter colours the files of one page. Its zero value is ready.
type Painter struct {
	bytes int
	spent time.Duration
}

// Lines returns the kind of each character of each line, or fewer lines or characters if
// the rest is plain. The language is a file's name, or a program that reads the text.
func (p *Painter) Lines(language string, lines []string) [][]Kind {
	lines = p.afford(lines)
	if len(lines) == 0 || p.spent >= pageTime {
		return nil
	}
	start := time.Now()
	defer func() { p.spent += time.Since(start) }()
	deadline := start.Add(pageTime - p.spent)
	timeUp := time.After(time.Until(deadline))
	select {
	case lexing <- struct{}{}:
	case <-timeUp:
		return nil
	}
	done := make(chan [][]Kind, 1)
	go func() {
		defer func() { <-lexing }()
		done <- lex(language, lines, deadline.Add(-pageTime/20)) // in time to hand over what it has
	}()
	select {
	case kinds := <-done:
		return kinds
	case <-timeUp:
		return nil
	}
}

// afford returns the first lines, as many as the page still has room for.
func (p *Painter) afford(lines []string) []string {
	for i, line := range lines {
		if len(line) > maxLine || p.bytes+len(line) >= pageBytes {
			return lines[:i]
		}
		p.bytes += len(line) + 1
	}
	return lines
}

func lex(language string, lines []string, deadline time.Time) (kinds [][]Kind) {
	// Chroma panics when a pattern takes too long. The lines before that keep their colours.
	defer func() { _ = recover() }()
	lexer := lexerFor(language, lines[0])
	if lexer == nil {
		return nil
	}
	tokens, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, strings.Join(lines, "\n")+"\n")
	if err != nil {
		return nil
	}
	var line []Kind
	for token := range tokens {
		kind := kindOf(token.Type)
		for _, r := range token.Value {
			if r != '\n' {
				line = append(line, kind)
				continue
			}
			if len(kinds) == len(lines) || len(line) != utf8.RuneCountInString(lines[len(kinds)]) {
				return kinds // the lexer has lost its place
			}
			kinds, line = append(kinds, line), nil
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return kinds
}

func kindOf(t chroma.TokenType) Kind {
	switch {
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord, t == chroma.NameDecorator:
		return Keyword
	case t.InSubCategory(chroma.LiteralString):
		return String
	case t.InSubCategory(chroma.LiteralNumber):
		return Number
	case t.InCategory(chroma.Comment):
		return Comment
	case t.InSubCategory(chroma.NameVariable):
		return Variable
	case t.InSubCategory(chroma.NameFunction), t.InSubCategory(chroma.NameBuiltin), t == chroma.NameTag, t == chroma.NameAttribute, t == chroma.NameClass:
		return Name
	}
	return Plain
}
