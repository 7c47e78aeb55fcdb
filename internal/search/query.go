// Package search matches what a person remembers of a thing against its texts: every
// word must be a part of one of them, in any letter case.
package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ShortestIDPart is how much of a random id a word must give. Anything shorter would
// match many by chance.
const ShortestIDPart = 4

// A Query is what was typed. The zero Query matches everything.
type Query struct {
	// words has the spellings of each word, folded. Any one of them will do.
	words [][]string
}

// Parse splits what was typed at spaces. What is in double quotes stays together.
func Parse(typed string) (q Query) {
	for i, part := range strings.Split(fold(typed), `"`) {
		// A list clips long texts with an ellipsis, and people copy from lists.
		words := strings.FieldsFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '…' })
		if quoted := i%2 == 1; quoted && len(words) > 0 {
			q.words = append(q.words, []string{strings.Join(words, " ")})
			continue
		}
		for _, word := range words {
			q.words = append(q.words, spellings(word))
		}
	}
	return q
}

// spellings adds the code that the log keeps to the word that people use for it.
func spellings(word string) []string {
	switch word {
	case "denied", "denial":
		return []string{word, "deny"}
	case "asked":
		return []string{word, "needs_approval"}
	case "allowed", "rejected", "retracted", "granted", "suspended", "adopted":
		return []string{word, strings.TrimSuffix(word, "ed")}
	case "approved", "revoked", "removed", "resumed", "expired":
		return []string{word, strings.TrimSuffix(word, "d")}
	case "enrol", "enrolled":
		return []string{word, "account.put"}
	}
	return []string{word}
}

// foldRune gives all of a letter's cases one form. Lower case alone would leave two sigmas.
func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func fold(s string) string { return strings.Map(foldRune, s) }

// Empty reports whether the query has no words.
func (q Query) Empty() bool { return len(q.words) == 0 }

// Without returns the query less one word, and reports whether it had that.
func (q Query) Without(word string) (Query, bool) {
	rest := slices.DeleteFunc(slices.Clone(q.words), func(spellings []string) bool { return spellings[0] == word })
	return Query{rest}, len(rest) < len(q.words)
}

// Matches reports whether every word is in one of the texts, or in one of the random ids.
func (q Query) Matches(texts, ids []string) bool {
	// No word has a line break, so none can straddle two texts.
	allTexts, allIDs := joined(texts), joined(ids)
	for _, word := range q.words {
		found := slices.ContainsFunc(word, func(spelling string) bool {
			return strings.Contains(allTexts, spelling) || len(spelling) >= ShortestIDPart && strings.Contains(allIDs, spelling)
		})
		if !found {
			return false
		}
	}
	return true
}

// joined puts each text on a line, with its own spaces and line breaks as one space.
func joined(texts []string) string {
	var all strings.Builder
	for _, text := range texts {
		for word := range strings.FieldsSeq(text) {
			all.WriteString(word)
			all.WriteByte(' ')
		}
		all.WriteByte('\n')
	}
	return fold(all.String())
}

// Elsewhere returns, for each word that is not in what is shown, the first text that has it.
func (q Query) Elsewhere(shown string, texts []string) (others []string) {
	for _, word := range q.words {
		one := Query{[][]string{word}}
		if one.Matches(append([]string{shown}, others...), nil) {
			continue
		}
		if i := slices.IndexFunc(texts, func(text string) bool { return one.Matches([]string{text}, nil) }); i >= 0 {
			others = append(others, texts[i])
		}
	}
	return others
}

// Excerpt returns about limit characters of a text on one line, from just before the first
// of the query's words.
func (q Query) Excerpt(text string, limit int) string {
	line := strings.Join(strings.Fields(text), " ")
	folded := fold(line)
	first := len(folded)
	for _, spelling := range slices.Concat(q.words...) {
		if at := strings.Index(folded, spelling); at >= 0 {
			first = min(first, at)
		}
	}
	runes := []rune(line)
	start := 0
	if first < len(folded) { // folding keeps the number of characters, and not of bytes
		start = max(0, min(utf8.RuneCountInString(folded[:first])-limit/3, len(runes)-limit))
	}
	end := min(len(runes), start+limit)
	return strings.Repeat("…", min(start, 1)) + string(runes[start:end]) + strings.Repeat("…", min(len(runes)-end, 1))
}

// A Piece is a part of a text.
type Piece struct {
	Text string
	// Found is set if it is what was searched for.
	Found bool
}

// Pieces cuts a short text where the query's words begin and end.
func (q Query) Pieces(text string) (pieces []Piece) {
	runes, folded := []rune(text), []rune(fold(text))
	found := make([]bool, len(runes))
	for _, spelling := range slices.Concat(q.words...) {
		wanted := []rune(spelling)
		for start := 0; start+len(wanted) <= len(folded); start++ {
			if slices.Equal(folded[start:start+len(wanted)], wanted) {
				copy(found[start:], slices.Repeat([]bool{true}, len(wanted)))
			}
		}
	}
	start := 0
	for end := 1; end <= len(runes); end++ {
		if end == len(runes) || found[end] != found[start] {
			pieces = append(pieces, Piece{string(runes[start:end]), found[start]})
			start = end
		}
	}
	return pieces
}
