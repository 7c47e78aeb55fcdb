package reach

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A piece is part of a word, before splitting and globbing.
type piece struct {
	word
	quoted bool
	// splits is set on the result of an expansion that is not quoted.
	splits bool
	// starts is set on each word of "$@" but the first.
	starts bool
}

// A quoting is the characters that a backslash escapes, where not all are.
type quoting string

const (
	unquoted     quoting = ""
	doubleQuotes quoting = "$`\\\""
	hereDocument quoting = "$`\\"
)

// fields returns the arguments that words turn into.
func (sh *shell) fields(s *scope, words []*syntax.Word) (all []word) {
	for _, w := range words {
		braced := *w
		braced.Parts = slices.Clone(w.Parts)
		alternatives := [][]syntax.WordPart{w.Parts}
		if len(sh.from.of(w)) <= maxPathBytes && syntax.SplitBraces(&braced) {
			alternatives = sh.braces(braced.Parts)
		} else if len(sh.from.of(w)) > maxPathBytes && slices.ContainsFunc(w.Parts, hasBrace) {
			sh.doubt("a word with braces is too long to follow")
		}
		for _, parts := range alternatives {
			all = append(all, sh.split(s, sh.pieces(s, parts, unquoted), sh.from.of(w))...)
		}
	}
	return all
}

func hasBrace(part syntax.WordPart) bool {
	lit, isLit := part.(*syntax.Lit)
	return isLit && strings.Contains(lit.Value, "{")
}

// braces expands a{b,c}, and leaves a sequence as it is.
func (sh *shell) braces(parts []syntax.WordPart) (all [][]syntax.WordPart) {
	for i, part := range parts {
		brace, isBrace := part.(*syntax.BraceExp)
		if !isBrace || brace.Sequence {
			continue
		}
		// Bash expands braces first, so $a{b,c} names other variables, and ~{,x} other homes.
		if !sh.bash || slices.ContainsFunc(parts[:i], startsExpansion) {
			sh.doubt("shells differ on these braces")
		}
		for _, element := range brace.Elems {
			if sh.spend(len(parts)) {
				all = append(all, sh.braces(slices.Concat(parts[:i], element.Parts, parts[i+1:]))...)
			}
		}
		return all
	}
	return [][]syntax.WordPart{parts}
}

func startsExpansion(part syntax.WordPart) bool {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return part.Short
	case *syntax.Lit:
		return strings.Contains(part.Value, "$") || strings.HasPrefix(part.Value, "~") && !strings.Contains(part.Value, "/")
	}
	return false
}

// value returns a word that is neither split nor globbed, as in an assignment.
func (sh *shell) value(s *scope, w *syntax.Word, q quoting) word {
	if w == nil {
		return word{}
	}
	var f field
	for _, p := range sh.pieces(s, w.Parts, q) {
		if p.starts {
			f.add(literal(" "), true)
		}
		f.add(p.word, true)
	}
	return f.word(sh.from.of(w))
}

func (sh *shell) pieces(s *scope, parts []syntax.WordPart, q quoting) (all []piece) {
	for i, part := range parts {
		added := []piece{{word: anyText()}}
		sh.nested(func() { added = sh.part(s, part, q, i == 0, len(parts) == 1) })
		for _, p := range added {
			if !sh.spend(len(p.text)/bytesPerStep + len(added)/bytesPerStep) {
				return append(all, piece{word: anyText()})
			}
			all = append(all, p)
		}
	}
	return all
}

func (sh *shell) part(s *scope, part syntax.WordPart, q quoting, first, only bool) []piece {
	expanded := func(w word) []piece { return []piece{{word: w, quoted: q != unquoted, splits: q == unquoted}} }
	switch part := part.(type) {
	case *syntax.Lit:
		if q != unquoted {
			return expanded(literal(unescape(part.Value, string(q))))
		}
		return unquotedPieces(s, part.Value, first, only)
	case *syntax.SglQuoted:
		if part.Dollar && strings.Contains(part.Value, `\`) {
			return []piece{{word: anyText(), quoted: true}}
		}
		return []piece{{word: literal(part.Value), quoted: true}}
	case *syntax.DblQuoted:
		if len(part.Parts) == 0 {
			return []piece{{quoted: true}}
		}
		all := sh.pieces(s, part.Parts, doubleQuotes)
		// Beside an empty "$@", bash drops an empty expansion and dash keeps it as a word.
		if len(part.Parts) > 1 && len(s.args) == 0 && slices.ContainsFunc(part.Parts, isAllArguments) &&
			!slices.ContainsFunc(all, func(p piece) bool { return p.text != "" }) {
			return []piece{{word: word{computed: true, many: true}, quoted: true}}
		}
		return all
	case *syntax.ParamExp:
		return sh.parameter(s, part, q)
	case *syntax.CmdSubst:
		return expanded(sh.substitute(s, part.Stmts))
	case *syntax.ProcSubst:
		sh.statements(sh.clone(s), part.Stmts)
		return []piece{{word: word{text: "/dev/fd/", computed: true, pipe: true}, quoted: true}}
	case *syntax.ArithmExp:
		sh.arithmetic(s, part.X)
		return expanded(anyNumber())
	case *syntax.BraceExp:
		if sh.bash && len(part.Elems) == 2 && literal(part.Elems[0].Lit()).isNumber() && literal(part.Elems[1].Lit()).isNumber() {
			return []piece{{word: word{computed: true, number: true, many: true}, quoted: true}}
		}
	}
	sh.notUnderstood(s, part)
	return []piece{{word: word{computed: true, many: true}, quoted: true}}
}

func isAllArguments(part syntax.WordPart) bool {
	p, isParameter := part.(*syntax.ParamExp)
	return isParameter && p.Param != nil && p.Param.Value == "@"
}

// unquotedPieces reads text outside quotes, where ~ and backslashes are special.
func unquotedPieces(s *scope, text string, first, only bool) (all []piece) {
	if first && strings.HasPrefix(text, "~") {
		home, _ := s.lookUp("HOME")
		// With no HOME, shells differ: dash leaves the ~ as it is.
		if s.blurred || home.is("") || !strings.HasPrefix(text, "~/") && (text != "~" || !only) {
			home = anyText()
		}
		all, text = append(all, piece{word: home, quoted: true}), text[1:]
	}
	// In what looks like an assignment, some shells expand a later ~ too.
	name, rest, assigns := strings.Cut(text, "=")
	if assigns && (strings.HasPrefix(rest, "~") || strings.Contains(rest, ":~")) {
		return append(all, piece{word: word{text: name + "=", computed: true}})
	}
	for {
		plain, escaped, found := strings.Cut(text, `\`)
		if plain != "" {
			all = append(all, piece{word: literal(plain)})
		}
		if !found {
			return all
		}
		if escaped == "" {
			escaped = `\`
		}
		all, text = append(all, piece{word: literal(escaped[:1]), quoted: true}), escaped[1:]
	}
}

// A field is an argument that is being put together.
type field struct {
	text, pattern           []byte
	computed, many, globbed bool
	// like is its stand-in, unless a part of it has none, which makes it vague.
	like   []byte
	vague  bool
	pieces int
	last   word
}

func (f *field) add(w word, quoted bool) {
	if !f.computed {
		f.text = append(f.text, w.text...)
	}
	f.like, f.vague = append(f.like, w.standIn()...), f.vague || w.computed && w.standIn() == ""
	if quoted {
		w.text = quoteGlob(w.text)
	}
	f.pattern = append(f.pattern, w.text...)
	f.computed, f.many = f.computed || w.computed, f.many || w.many
	f.globbed = f.globbed || w.globbed
	f.pieces++
	f.last = w
}

func (f *field) word(written string) word {
	w := word{text: string(f.text), computed: f.computed, many: f.many, globbed: f.globbed}
	if f.computed {
		w.written, w.number, w.pipe = written, f.pieces == 1 && f.last.number, f.pieces == 1 && f.last.pipe
	}
	if f.computed && !f.vague && len(f.like) <= maxPathBytes {
		w.like = string(f.like)
	}
	return w
}

// split cuts pieces into arguments at the blanks in expansions, and expands globs.
func (sh *shell) split(s *scope, pieces []piece, written string) (all []word) {
	var f field
	finish := func() {
		if f.pieces > 0 && sh.spend(1) {
			all = append(all, sh.matchesOf(s, &f, written)...)
		}
		f = field{}
	}
	for _, p := range pieces {
		if p.starts {
			finish()
		}
		switch {
		case !p.splits || p.number:
			f.add(p.word, p.quoted)
		case !p.known():
			sh.widen("%.60s is not in quotes, so it could match any file", written)
			f.add(word{computed: true, many: true, like: p.like}, true)
		default:
			if strings.Contains(p.text, `\`) {
				sh.widen("shells differ on the backslash in %.60s", written)
			}
			for i, text := range strings.Split(strings.NewReplacer("\t", " ", "\n", " ").Replace(p.text), " ") {
				if i > 0 {
					finish()
				}
				if text != "" {
					f.add(word{text: text, globbed: p.globbed}, false)
				}
			}
		}
	}
	finish()
	return all
}

func (sh *shell) matchesOf(s *scope, f *field, written string) []word {
	w, pattern := f.word(written), string(f.pattern)
	plain, sets := wildcards(pattern)
	if !plain && !sets {
		return []word{w}
	}
	if !w.known() || len(pattern) > maxPathBytes {
		sh.widen("what %.60s matches is not known", written)
		w.many = true
		return []word{w}
	}
	found := sh.glob(s.dir, pattern)
	if len(found) == 0 {
		return []word{w}
	}
	return found
}
