package search

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
)

// A Sieve rules JSON out without decoding it, which is many times quicker. It never
// rules out JSON whose strings match, even where those are JSON themselves, but it
// passes some that do not. It is not safe for concurrent use.
type Sieve struct {
	// words has, for each spelling of each word, the parts that JSON writes as they are.
	words [][][][]byte
	line  []byte
}

// mostSifted bounds the words that a sieve looks for, and the parts of each, so that no
// query makes it slow. Leaving some out only lets more through.
const mostSifted = 4

// Sieve returns one for the query, and for further words that must be there too. The
// texts that the query is then matched against must be the JSON's own strings, or those
// joined by a space or "=".
func (q Query) Sieve(further ...string) *Sieve {
	words := slices.Clone(q.words)
	for _, word := range further {
		if word != "" {
			words = append(words, []string{fold(word)})
		}
	}
	s := new(Sieve)
	// Longer words are rarer, and so rule out more.
	slices.SortStableFunc(words, func(a, b []string) int { return len(b[0]) - len(a[0]) })
	for _, word := range words[:min(len(words), mostSifted)] {
		var spellings [][][]byte
		for _, spelling := range word {
			var parts [][]byte
			for part := range strings.FieldsFuncSeq(spelling, isBreak) {
				coarse, _ := coarsen(nil, []byte(part))
				parts = append(parts, coarse)
			}
			spellings = append(spellings, parts[:min(len(parts), mostSifted)])
		}
		s.words = append(s.words, spellings)
	}
	return s
}

// isBreak reports whether JSON escapes a character, or texts are joined by it.
func isBreak(r rune) bool { return strings.ContainsRune(`"\= `, r) || !unicode.IsPrint(r) }

// Passes reports whether some JSON may match.
func (s *Sieve) Passes(encoded []byte) bool {
	if len(s.words) == 0 {
		return true
	}
	var ascii bool
	s.line, ascii = coarsen(s.line, encoded)
	if !ascii {
		s.line, _ = coarsen(s.line, bytes.Map(foldRune, encoded))
	}
	for _, word := range s.words {
		if !slices.ContainsFunc(word, s.hasAll) {
			// Whoever signs a statement chooses its bytes, and may spell any letter as an escape.
			return escapes(encoded, 'u') || escapes(encoded, '/')
		}
	}
	return true
}

func (s *Sieve) hasAll(parts [][]byte) bool {
	return !slices.ContainsFunc(parts, func(part []byte) bool { return !bytes.Contains(s.line, part) })
}

// coarsen sets the bit that tells ASCII's letter cases apart, in eight bytes at a time.
// It confuses some punctuation as well, which only lets more through.
func coarsen(buffer, text []byte) (coarse []byte, ascii bool) {
	const caseBits, highBits = 0x2020202020202020, 0x8080808080808080
	coarse = slices.Grow(buffer[:0], len(text))[:len(text)]
	var seen uint64
	rest := coarse
	for len(text) >= 8 && len(rest) >= 8 {
		eight := binary.LittleEndian.Uint64(text)
		seen |= eight
		binary.LittleEndian.PutUint64(rest, eight|caseBits)
		text, rest = text[8:], rest[8:]
	}
	for i, b := range text {
		seen |= uint64(b)
		rest[i] = b | 0x20
	}
	return coarse, seen&highBits == 0
}

// escapes reports whether a character comes after a backslash. It looks for the
// character, since JSON within JSON is full of backslashes.
func escapes(encoded []byte, character byte) bool {
	for {
		i := bytes.IndexByte(encoded, character)
		if i < 0 {
			return false
		}
		if i > 0 && encoded[i-1] == '\\' {
			return true
		}
		encoded = encoded[i+1:]
	}
}
