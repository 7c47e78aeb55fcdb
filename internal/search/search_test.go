package search_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/search"
)

func TestWhatMatches(t *testing.T) {
	texts, ids := []string{"kubectl delete ns Staging", "ΟΔΟΣ is\n  closed", "deny"}, []string{"TKT-5e1c09af"}
	for typed, want := range map[string]bool{
		"": true, "STAG kube": true, `"delete ns"`: true, `"ns delete"`: false, `"is closed`: true, "οδος": true, "denied": true, `"denied"`: false,
		"5E1C": true, "5e1": false, "kubectl del…": true, `"staging οδος"`: false, "kubectl production": false,
	} {
		assert.Equal(t, want, search.Parse(typed).Matches(texts, ids), typed)
	}
}

func TestPiecesMarkEachWord(t *testing.T) {
	assert.Equal(t, []search.Piece{{Text: "İst", Found: true}, {Text: "anbul "}, {Text: "ist", Found: true}}, search.Parse("IST").Pieces("İstanbul ist"))
}

func TestTheSieveRulesOutNothingThatMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aAbBkK\u212a/\\\"<= \n\tσςΣİi\u2028😀_|")
	word := func(most int) string {
		var b strings.Builder
		for range 1 + random.IntN(most) {
			b.WriteRune(alphabet[random.IntN(len(alphabet))])
		}
		return b.String()
	}
	matched, ruledOut := 0, 0
	for range 30_000 {
		texts, query := []string{word(6), word(6)}, search.Parse(word(3))
		inner, err := json.Marshal(texts) // which escapes more than it must
		require.NoError(t, err)
		outer, err := json.Marshal(string(inner))
		require.NoError(t, err)
		passes := query.Sieve().Passes(outer)
		if query.Matches([]string{strings.Join(texts, " "), strings.Join(texts, "=")}, nil) {
			matched++
			require.True(t, passes, "%q in %s", query, outer)
		} else if !passes {
			ruledOut++
		}
	}
	assert.Greater(t, matched, 3000)
	assert.Greater(t, ruledOut, 3000)
}
