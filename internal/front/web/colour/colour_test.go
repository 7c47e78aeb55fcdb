package colour

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// backtracking is an open string of escapes, which a pattern for shell tries in every way.
var backtracking = `"` + strings.Repeat(`\0`, 900)

// drawn puts each character's kind in its place.
func drawn(kinds []Kind) string {
	var letters []byte
	for _, kind := range kinds {
		letters = append(letters, max(byte(kind), '.'))
	}
	return string(letters)
}

func TestKindsFollowTheLanguage(t *testing.T) {
	for _, c := range []struct{ language, text, last string }{
		{"bin/deploy", "#!/usr/bin/env bash\nif x 'é' $A # b", "kk...sss.vv.ccc"},
		{"python3.12", "'''a\nif'''", "sssss"},
		{"Makefile", "all:\n\t# c", ".ccc"},
		{"values.YAML", "a: 12", "f..nn"},
		{"cedar", `permit (action == A::"b");`, "kkkkkk..vvvvvv....f..sss.."},
	} {
		lines := strings.Split(c.text, "\n")
		kinds := lex(c.language, lines, time.Now().Add(time.Hour))
		require.Len(t, kinds, len(lines), c.language)
		assert.Equal(t, c.last, drawn(kinds[len(kinds)-1]), c.language)
	}
	for language := range strings.FieldsSeq("sh make node psql kubectl Dockerfile ruby perl pwsh a.py a.rb a.pl a.ps1 a.bat a.ts a.json a.toml a.ini a.xml a.tf a.hcl a.go a.rs a.java a.c") {
		assert.NotNil(t, named(language), language)
	}
	assert.Nil(t, named("a.raku"))
}

func TestWhatIsPastTheAllowanceStaysPlain(t *testing.T) {
	var p Painter
	assert.Len(t, p.afford([]string{"a", strings.Repeat("b", maxLine+1), "c"}), 1)
	assert.Len(t, p.afford(make([]string, 2*pageBytes)), pageBytes-2)
	assert.Empty(t, p.Lines("sh", []string{"if"}))
	assert.Empty(t, (&Painter{spent: pageTime}).Lines("sh", []string{"if"}))
	assert.Empty(t, lex("sh", []string{"if true", "fi"}, time.Now()))
	assert.Empty(t, new(Painter).Lines("sh", []string{backtracking}))
}

func BenchmarkTwoHundredLines(b *testing.B) {
	for name, line := range map[string]string{"ordinary": `if [ -n "$TAG" ]; then helm upgrade shop ./chart --set tag="$TAG"; fi # go`, "backtracking": backtracking + " $"} {
		b.Run(name, func(b *testing.B) {
			lines := strings.Split(strings.Repeat(line+"\n", 200), "\n")
			for b.Loop() {
				new(Painter).Lines("sh", lines)
			}
		})
	}
}
