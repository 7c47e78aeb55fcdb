package text_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/text"
)

func TestWords(t *testing.T) {
	for word, shown := range map[string]string{
		"déploy.sh": "déploy.sh", "日本": "日本", "": `""`, "a b": `"a b"`, `"`: `"\""`, "\x1b[2K\r": `"\x1b[2K\r"`,
		"\u202eexe": `"\u202eexe"`, "a\u200bb": `"a\u200bb"`, "\u3164": `"\u3164"`, "a\ufe0f": `"a\ufe0f"`, "\u009b": `"\u009b"`,
		"\U000e0041": `"\U000e0041"`, "\xff": `"\xff"`, "a\u00a0b": `"a\u00a0b"`,
	} {
		assert.Equal(t, shown, text.Word(word))
	}
}

func TestClipMarksTheCut(t *testing.T) {
	assert.Equal(t, "abcd", text.Clip("abcd", 4))
	assert.Equal(t, "ééé…", text.Clip("ééééé", 4))
}

func FuzzShownTextIsSafeAndWhole(f *testing.F) {
	for _, seed := range []string{"plain", "a b\n\x1b\xff\u202e", `\x1b`, "\U000e0041\u2800"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, shown := range append(text.Lines(s), text.Word(s), text.Line(s), text.Escape(s)) {
			require.True(t, utf8.ValidString(shown))
			require.False(t, strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }), shown)
			require.Equal(t, shown, text.Escape(shown))
		}
		back, err := strconv.Unquote(text.Quote(s))
		require.NoError(t, err)
		require.Equal(t, s, back)
		if utf8.ValidString(s) {
			encoded, _ := json.Marshal(s)
			require.NoError(t, json.Unmarshal(text.JSON(encoded), &back))
			require.Equal(t, s, back)
		}
	})
}
