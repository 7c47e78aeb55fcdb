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
		for _, shown := range append(text.ProseLines(s), text.Prose(s), text.Gist(s, 5), text.QuoteProse(s), text.ProseLine(s)) {
			require.True(t, utf8.ValidString(shown))
			require.False(t, strings.ContainsFunc(shown, unicode.IsControl) || strings.ContainsAny(shown, "\u202a\u202b\u202d\u202e\u2066\u2067\u2068\u2028"), shown)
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

func TestProseReadsAsWritten(t *testing.T) {
	const scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
	for _, written := range []string{"⚠\ufe0f 👩\u200d💻 👩🏽\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 " + scotland, "10\u00a0GB", "می\u200cخواهم", "\u200fשלום (a)\u200f"} {
		assert.Equal(t, written, text.Prose(written))
		assert.NotEqual(t, written, text.Escape(written), "code shows them")
	}
	for hidden, shown := range map[string]string{
		"a\u200db": `a\u200db`, "a\ufe0f": `a\ufe0f`, "\u202eשלום": `\u202eשלום`, "a\u200fb": `a\u200fb`, "❤\ufe0f\ufe0f": "❤\ufe0f" + `\ufe0f`,
		"\U0001f3f4\U000e0068\U000e007f": "\U0001f3f4" + `\U000e0068\U000e007f`, "\x1b[2J\xff": `\x1b[2J\xff`,
	} {
		assert.Equal(t, shown, text.Prose(hidden))
	}
	padding := strings.Repeat("\u00a0", 80)
	assert.Equal(t, []string{"one", "", "  - two", text.Quote("a" + padding + "Status")}, text.ProseLines("\none\r\n\n\n  - two\na"+padding+"Status\n\n"))
	assert.Equal(t, "one two…", text.Gist("one\n\ttwo three", 8))
	assert.Equal(t, `sh -c "a \u21b5 ↵ b \"c\""`, text.Glance([]string{"sh", "-c", "a ↵\nb \"c\""}))
}
