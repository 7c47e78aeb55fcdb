package storage

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"io"
	"sync"
)

// Digests, ids and signatures are random bytes spelled as text. Deflate cannot shorten them,
// and they break up the repeats around them. So fields are split in two first: the random
// bytes go to one part, the noise, and leave a mark in the other, the text.
//
// A mark is followed by a code, which says what stood there.
const (
	mark = 0xF8 // in no UTF-8

	codeMark   = 0   // that byte itself
	codeEnd    = 1   // the end of a field
	codeUUID   = 2   // 16 bytes of noise, as a UUID
	codeHex    = 2   // plus n: n bytes of noise, in lower-case hex
	codeBase64 = 127 // plus n: 3n bytes of noise, in base64

	longestRun = 120 // the largest such n
)

// Anything shorter than these is more likely a word than noise.
const shortestHex, shortestBase64 = 32, 40

const uuidShape = "00000000-0000-0000-0000-000000000000"

// A squeezer compresses a list of fields.
type squeezer struct {
	text, noise []byte
	deflate     *flate.Writer
}

func isHex(c byte) bool   { return '0' <= c && c <= '9' || 'a' <= c && c <= 'f' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || '/' <= c && c <= '9' || isUpper(c) || c == '+'
}

func startsWithUUID(b []byte) bool {
	for i := range len(uuidShape) {
		if i == len(b) || uuidShape[i] == '-' && b[i] != '-' || uuidShape[i] == '0' && !isHex(b[i]) {
			return false
		}
	}
	return true
}

func (s *squeezer) add(field []byte) {
	for len(field) > 0 {
		word, capitals, hexEnding := 0, 0, 0
		for ; word < len(field) && isBase64(field[word]); word++ {
			hexEnding++
			if !isHex(field[word]) {
				hexEnding = 0
			}
			if isUpper(field[word]) {
				capitals++
			}
		}
		taken := max(word, 1)
		switch {
		case hexEnding >= shortestHex:
			s.addRuns(field[:word], hexEnding, 2, codeHex, hex.AppendDecode)
		case hexEnding >= 8 && startsWithUUID(field[word-8:]):
			taken = word - 8 + len(uuidShape)
			s.text = append(append(s.text, field[:word-8]...), mark, codeUUID)
			s.noise, _ = hex.AppendDecode(s.noise, bytes.ReplaceAll(field[word-8:taken], []byte("-"), nil))
		case word >= shortestBase64 && capitals > word/8:
			s.addRuns(field[:word], word, 4, codeBase64, base64.RawStdEncoding.AppendDecode)
		case field[0] == mark:
			s.text = append(s.text, mark, codeMark)
		default:
			s.text = append(s.text, field[:taken]...)
		}
		field = field[taken:]
	}
	s.text = append(s.text, mark, codeEnd)
}

// addRuns takes the noise out of a word's ending, whose letters decode in whole units.
func (s *squeezer) addRuns(word []byte, ending, unit int, code byte, decode func(to, from []byte) ([]byte, error)) {
	start := len(word) - ending + ending%unit
	s.text = append(s.text, word[:start]...)
	for rest := word[start:]; len(rest) > 0; {
		units := min(len(rest)/unit, longestRun)
		s.text = append(s.text, mark, code+byte(units))
		s.noise, _ = decode(s.noise, rest[:units*unit])
		rest = rest[units*unit:]
	}
}

// finish returns the lengths of the two parts, and then both deflated. The squeezer is then empty.
func (s *squeezer) finish() []byte {
	out := bytes.NewBuffer(binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(s.text))), uint64(len(s.noise))))
	// None of this can fail: the level is valid, and a buffer takes every write.
	if s.deflate == nil {
		s.deflate, _ = flate.NewWriter(out, flate.DefaultCompression)
	}
	s.deflate.Reset(out)
	_, _ = s.deflate.Write(s.text)
	_ = s.deflate.Flush() // so that each part gets its own codes
	_, _ = s.deflate.Write(s.noise)
	_ = s.deflate.Close()
	s.text, s.noise = s.text[:0], s.noise[:0]
	return out.Bytes()
}

func badPack() { Abort("one of its packs of rows cannot be read") }

var inflaters sync.Pool

// inflate returns the two parts of what finish returned.
func inflate(squeezed []byte) (text, noise []byte) {
	source := bytes.NewReader(squeezed)
	textSize, _ := binary.ReadUvarint(source)
	noiseSize, err := binary.ReadUvarint(source)
	if err != nil || textSize > 4*maxPackBytes || noiseSize > 2*maxPackBytes {
		badPack()
	}
	inflater, reused := inflaters.Get().(io.Reader)
	if reused {
		_ = inflater.(flate.Resetter).Reset(source, nil)
	} else {
		inflater = flate.NewReader(source)
	}
	parts := make([]byte, textSize+noiseSize)
	if _, err := io.ReadFull(inflater, parts); err != nil {
		badPack()
	}
	inflaters.Put(inflater)
	return parts[:textSize], parts[textSize:]
}

// unsqueeze returns the fields that were added, one after another, and where each ends.
func unsqueeze(squeezed []byte) (fields []byte, ends []int32) {
	text, noise := inflate(squeezed)
	take := func(n int) []byte {
		if n > len(noise) {
			badPack()
		}
		taken := noise[:n]
		noise = noise[n:]
		return taken
	}
	fields = make([]byte, 0, len(text)+len(noise)*9/4)
	for len(text) > 0 {
		at := bytes.IndexByte(text, mark)
		if at < 0 || at+1 == len(text) {
			badPack()
		}
		fields = append(fields, text[:at]...)
		switch code := int(text[at+1]); {
		case code == codeMark:
			fields = append(fields, mark)
		case code == codeEnd:
			ends = append(ends, int32(len(fields)))
		case code == codeUUID:
			for _, group := range [...]int{4, 2, 2, 2} {
				fields = append(hex.AppendEncode(fields, take(group)), '-')
			}
			fields = hex.AppendEncode(fields, take(6))
		case code <= codeBase64:
			fields = hex.AppendEncode(fields, take(code-codeHex))
		default:
			fields = base64.RawStdEncoding.AppendEncode(fields, take(3*(code-codeBase64)))
		}
		text = text[at+2:]
	}
	return fields, ends
}
