package runner

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMask(t *testing.T) {
	m := newMask(map[string]string{"A": "abcd", "B": "cdef", "KEY": "first line of it\nsecond line of it\n", "SHORT": "ab\r\ncd"})
	for in, want := range map[string]string{
		"x abcd y":                              "x *** y",
		"abcdef":                                "***",
		"abc":                                   "abc",
		"> first line of it\n> second line of":  "> ***\n> second line of",
		"first line of it\nsecond line of it\n": "***\n",
		"x ab\r\ncd y":                          "x *** y",
	} {
		var got strings.Builder
		w := m.writer(&got)
		for i := range len(in) {
			_, _ = w.Write([]byte{in[i]})
		}
		w.flush(false)
		assert.Equal(t, want, got.String())
	}
}

func TestNothingTellsWhetherAGuessStartsLikeASecret(t *testing.T) {
	m := newMask(map[string]string{"TOKEN": "s3cret-of-the-deploy"})
	long := strings.Repeat(".", 1000)
	for _, guess := range []string{"s3cret-of-t", "s3cret-of-x"} {
		for killed, want := range map[bool]string{false: guess, true: stars} {
			var got strings.Builder
			w := m.writer(&got)
			_, _ = w.Write([]byte("10%\r20%\n" + guess))
			assert.Equal(t, "10%\r20%\n", got.String())
			w.flush(killed)
			assert.Equal(t, "10%\r20%\n"+want, got.String())

			found, err := m.foundIn(strings.NewReader(long+guess), killed)
			require.NoError(t, err)
			assert.Equal(t, killed, found)
		}
	}
}

func TestMaskDoesNotDependOnWhereWritesAreCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "aabbc\n"[random.IntN(6)]
		}
		return string(letters)
	}
	for range 2000 {
		// A value's own ends would be trimmed if they were newlines.
		values, in := map[string]string{"A": word(random.IntN(4)) + "b", "B": "a" + word(1+random.IntN(4)) + "c"}, word(60)
		values["A"] = strings.TrimSpace(values["A"])
		var want strings.Builder
		for i, until, starred := 0, 0, false; i < len(in); i++ {
			for _, value := range values {
				if strings.HasPrefix(in[i:], value) {
					until = max(until, i+len(value))
				}
			}
			if i >= until {
				want.WriteByte(in[i])
			} else if !starred {
				want.WriteString(stars)
			}
			starred = i < until
		}
		var got strings.Builder
		w := newMask(values).writer(&got)
		for rest := in; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 9))
			_, _ = w.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		w.flush(false)
		require.Equal(t, want.String(), got.String(), "%v in %s", values, in)
	}
}
