package runner

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/kernel"
)

func TestSecretsStayAsTheyWereTyped(t *testing.T) {
	got, err := parseSecrets("s.yaml", []byte("\ufeffdeploy:\r\n  PIN: 010\r\n  WORD: 'a #b'\r\n  KEY: |\r\n    one\r\n    two\r\nnone:\r\n"))
	require.NoError(t, err)
	assert.Equal(t, secrets{"deploy": {"PIN": "010", "WORD": "a #b", "KEY": "one\ntwo\n"}, "none": {}}, got)
}

func TestNoErrorQuotesTheSecrets(t *testing.T) {
	for _, content := range []string{
		"deploy:\n  A: *hunter2", "deploy:\n  A: !hunter2 x", "deploy:\n  A: &hunter2", "deploy:\n  A: [hunter2]", "deploy:\n  A=hunter2",
		"deploy:\n  A=hunter2: x", "deploy:\n  hunter2: a\n  hunter2: b", "A: hunter2", "deploy:\n\tA: hunter2", "deploy:\n  A: #hunter2",
		"deploy:\n  A: \"hunter2\\0\"", "hunter2 hunter2:\n  A: b",
	} {
		_, err := parseSecrets("s.yaml", []byte(content))
		require.ErrorIs(t, err, kernel.ErrMalformed, content)
		assert.NotContains(t, fmt.Sprint(err, kernel.Hint(err)), "hunter2")
	}
	_, err := parseSecrets("s.yaml", []byte("deploy:\n  A: b\n  A: c"))
	assert.ErrorContains(t, err, "s.yaml:3: ")
}

func TestASecretThatYAMLWouldAlterIsRefused(t *testing.T) {
	for value, complaint := range map[string]string{
		"hunter2 #9": "would drop", "&hunter2 x": "would drop",
		"hunter2\n    two": "would join", "'hunter2\n    two'": "would join", "\"hunter2\n    two\"": "would join",
	} {
		_, err := parseSecrets("s.yaml", []byte("deploy:\n  A: "+value+"\n"))
		require.ErrorContains(t, err, complaint, value)
		assert.Contains(t, err.Error(), "s.yaml:2: ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	got, err := parseSecrets("s.yaml", []byte("deploy:\n  A: &a 'it''s a' # note\n  B: *a\n  C: \"one\\ntwo\"\n  D: a b#c\n"))
	require.NoError(t, err)
	assert.Equal(t, secrets{"deploy": {"A": "it's a", "B": "it's a", "C": "one\ntwo", "D": "a b#c"}}, got)
}
