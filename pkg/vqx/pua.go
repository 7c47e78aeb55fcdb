package vqx

import (
	"strings"
	"unicode"
)

// The private-use characters that stand for bytes 00 and FF.
const (
	puaFirst = '\uE000'
	puaLast  = puaFirst + 0xFF
)

// FormatPUA writes each byte as the private-use character U+E000 plus its value.
// The result is unreadable without a font, but it is not secret.
func FormatPUA(data []byte) string {
	var text strings.Builder
	for _, b := range data {
		text.WriteRune(puaFirst + rune(b))
	}
	return text.String()
}

// ParsePUA reverses [FormatPUA]. It skips white space; any other character, and
// invalid UTF-8, is [ErrNonPUA]. The limits of [Read] apply.
func ParsePUA(text string) ([]byte, error) { return Read(strings.NewReader(text), FormPUA) }

func (in *input) puaByte() (byte, error) {
	for {
		char, err := in.char()
		switch {
		case err != nil:
			return 0, err
		case puaFirst <= char && char <= puaLast:
			return byte(char - puaFirst), nil
		case !unicode.IsSpace(char):
			return 0, refuse(ErrNonPUA, in.last, "give only U+E000 to U+E0FF and white space, in UTF-8",
				"%U does not stand for a byte", char)
		}
	}
}
