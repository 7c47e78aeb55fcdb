// Package text makes other people's text safe to show: whole, and with nothing
// in it that moves a cursor, reorders a line or cannot be seen.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const brailleBlank = '\u2800'

// isHidden reports whether r would act on a terminal or leave no visible mark.
func isHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) || r == utf8.RuneError || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Escape writes each hidden character, and each byte that is not UTF-8, as a
// Go escape sequence. Escaping twice changes nothing.
func Escape(s string) string {
	if !strings.ContainsFunc(s, isHidden) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if isHidden(r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Quote returns s in double quotes, escaped so that it reads back one way only.
func Quote(s string) string { return Escape(strconv.Quote(s)) }

// Line returns prose as it is, or quoted if it hides or pads anything.
func Line(s string) string {
	if strings.ContainsFunc(s, isHidden) || isPadded(s) {
		return Quote(s)
	}
	return s
}

// isPadded also holds for a line that would seem to be quoted already.
func isPadded(s string) bool {
	return strings.Contains(s, "   ") || strings.TrimSpace(s) != s || strings.HasPrefix(s, `"`)
}

// Lines splits a document, such as a policy, into escaped lines.
func Lines(s string) []string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Escape(strings.ReplaceAll(line, "\t", "    "))
	}
	return lines
}

// Word returns one argument of a command, quoted unless its edges are plain.
func Word(s string) string {
	if s == "" || strings.ContainsAny(s, ` "'`) || strings.ContainsFunc(s, isHidden) {
		return Quote(s)
	}
	return s
}

// Argument writes a word for a command that a shell will read, such as a next step that
// someone pastes. Nothing in it is expanded.
func Argument(word string) string {
	plain := func(r rune) bool {
		return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/._-", r))
	}
	if word != "" && strings.TrimFunc(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Words shows a command line in which every argument's edges can be seen.
func Words(words []string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = Word(word)
	}
	return strings.Join(shown, " ")
}

// Clip shortens s to at most limit characters for a list, and marks the cut.
func Clip(s string, limit int) string {
	count := 0
	for i := range s {
		count++
		if count == limit && utf8.RuneCountInString(s[i:]) > 1 {
			return s[:i] + "…"
		}
	}
	return s
}

// Count returns "1 vote" or "2 votes".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// JSON escapes the hidden characters that JSON lets a string hold as they are.
// The result is the same JSON value.
func JSON(encoded []byte) []byte {
	return escapeBeyondASCII(encoded, func(out []byte, r rune) []byte {
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
		return out
	})
}

// YAML is JSON for YAML whose hidden characters are all in double quotes.
func YAML(encoded []byte) []byte {
	return escapeBeyondASCII(encoded, func(out []byte, r rune) []byte { return fmt.Appendf(out, `\U%08x`, r) })
}

func escapeBeyondASCII(encoded []byte, escape func([]byte, rune) []byte) []byte {
	if !slices.ContainsFunc(encoded, func(b byte) bool { return b >= 0x7f }) {
		return encoded
	}
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r < 0x7f || !isHidden(r) {
			out = utf8.AppendRune(out, r)
		} else {
			out = escape(out, r)
		}
	}
	return out
}

// Join lists ids, which hold nothing that needs escaping.
func Join[ID ~string](ids []ID) string {
	if len(ids) == 1 {
		return string(ids[0])
	}
	var list strings.Builder
	for i, id := range ids {
		if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(string(id))
	}
	return list.String()
}
