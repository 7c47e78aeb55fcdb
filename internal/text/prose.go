package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Code is shown with every hidden character spelled out. Prose is not code: some of those
// characters are part of how people write, and this file lets them through where they are.

const (
	nonJoiner     = '\u200c'
	joiner        = '\u200d'
	textStyle     = '\ufe0e'
	emojiStyle    = '\ufe0f'
	keycap        = '\u20e3'
	blackFlag     = "\U0001f3f4"
	writtenSpaces = "\u00a0\u2007\u2009\u202f\u3000"
	directionMark = "\u200e\u200f\u061c"
)

// Prose is Escape for a person's words. It keeps emoji whole, and the spaces, joiners and
// marks that their scripts need. Overrides and the like are still spelled out.
func Prose(s string) string {
	if !strings.ContainsFunc(s, isHidden) {
		return s
	}
	var b strings.Builder
	mixed := strings.ContainsFunc(s, RightToLeft)
	for before := rune(0); s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		after, _ := utf8.DecodeRuneInString(s[size:])
		size = max(size, flagLength(s))
		marksDirection := mixed && strings.ContainsRune(directionMark, r) && !strings.ContainsRune(directionMark, before)
		if !isHidden(r) || isWritten(before, r, after) || marksDirection {
			b.WriteString(s[:size])
			before = r
		} else {
			b.WriteString(Escape(s[:size]))
			before = 0
		}
		s = s[size:]
	}
	return b.String()
}

// QuoteProse is Quote for a person's words.
func QuoteProse(s string) string {
	return `"` + Prose(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s)) + `"`
}

// ProseLine is Line for a sentence that may quote a person's words.
func ProseLine(s string) string {
	if Prose(s) != s || isPadded(strings.Map(plainSpace, s)) {
		return QuoteProse(s)
	}
	return s
}

// isWritten reports whether a hidden character has a visible part to play between two others.
func isWritten(before, r, after rune) bool {
	switch r {
	case textStyle, emojiStyle:
		return isPicture(before) || after == keycap && strings.ContainsRune("0123456789#*", before)
	case joiner:
		return (isPicture(before) || before == emojiStyle) && isPicture(after) || joins(before)
	case nonJoiner:
		return joins(before)
	}
	return strings.ContainsRune(writtenSpaces, r)
}

// isPicture takes in all of Unicode's emoji, and some other symbols.
func isPicture(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && r != brailleBlank && (unicode.IsSymbol(r) || strings.ContainsRune("‼⁉ℹ〰〽", r))
}

// joins reports whether r is of a script whose letters take joiners.
func joins(r rune) bool {
	return !isHidden(r) && unicode.In(r, unicode.Arabic, unicode.Syriac, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
		unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer)
}

// flagLength returns the length of the flag of England, Scotland or Wales that s starts
// with, or 0. They are spelled in tag characters, which could otherwise carry any message.
func flagLength(s string) int {
	const firstTag, endTag = 0xe0000, "\U000e007f"
	if !strings.HasPrefix(s, blackFlag) {
		return 0
	}
	for _, region := range []string{"gbeng", "gbsct", "gbwls"} {
		flag := blackFlag + strings.Map(func(r rune) rune { return firstTag + r }, region) + endTag
		if strings.HasPrefix(s, flag) {
			return len(flag)
		}
	}
	return 0
}

// RightToLeft reports whether r is a letter of a script that is read that way.
func RightToLeft(r rune) bool {
	return r >= 0x590 && unicode.IsLetter(r) && unicode.In(r, unicode.Hebrew, unicode.Arabic, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}

// ProseLines splits a person's words into their lines, with at most one empty line in a
// row. A line that is padded, as if to push its end to the start of a row, is quoted.
func ProseLines(s string) (lines []string) {
	padding := strings.Repeat(" ", 25)
	for line := range strings.Lines(s) {
		line = strings.ReplaceAll(strings.TrimRight(line, " \t\r\n"), "\t", "    ")
		switch {
		case line == "" && (len(lines) == 0 || lines[len(lines)-1] == ""):
		case strings.Contains(strings.Map(plainSpace, line), padding):
			lines = append(lines, Quote(line))
		default:
			lines = append(lines, Prose(line))
		}
	}
	if len(lines) > 0 && lines[len(lines)-1] == "" {
		return lines[:len(lines)-1]
	}
	return lines
}

func plainSpace(r rune) rune {
	if unicode.Is(unicode.Zs, r) {
		return ' '
	}
	return r
}

// Gist puts the start of a person's words on one line of at most limit characters.
func Gist(s string, limit int) string {
	return Prose(Clip(Prose(strings.Join(strings.Fields(s), " ")), limit)) // a cut may part a joiner from what it joined
}

// Glance is Words for a list or a reminder, where a script has only one line: its own
// lines are parted by a mark.
func Glance(words []string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = Word(word)
		if !strings.Contains(word, "\n") {
			continue
		}
		var lines []string
		for line := range strings.SplitSeq(word, "\n") {
			quoted := Quote(line)
			lines = append(lines, strings.ReplaceAll(quoted[1:len(quoted)-1], "↵", `\u21b5`))
		}
		shown[i] = `"` + strings.Join(lines, " ↵ ") + `"`
	}
	return strings.Join(shown, " ")
}
