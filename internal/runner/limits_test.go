package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputsPastTheLimitsStayOnTheServer(t *testing.T) {
	o, err := newOutputs(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer o.close()
	for name, size := range map[string]int64{"large": maxOutputBytes + 1, "small": 1} {
		path := filepath.Join(o.folder.Root, name)
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		require.NoError(t, os.Truncate(path, size))
	}
	offered, heldBack := o.offer(append([]string{"large"}, slices.Repeat([]string{"small"}, maxOutputs+1)...), nil, false)
	assert.Len(t, offered, maxOutputs)
	assert.Equal(t, []string{"large", "small"}, heldBack)
}

func TestOutputThatKeepsChangingStreamIsBounded(t *testing.T) {
	var p printed
	for i := range maxPrintedPieces + 10 {
		_, _ = stream{&p, i%2 == 0}.Write([]byte("x"))
	}
	progress, _, _ := p.since(0)
	assert.Len(t, progress.Pieces, maxPrintedPieces)
	assert.EqualValues(t, 10, progress.Skipped)
}

func TestTheSecretsAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secrets.yaml")
	for want, content := range map[string]string{
		"over 64 KiB": "deploy:\n  A: " + strings.Repeat("x", maxValueBytes+1),
		"limit":       strings.Repeat("#\n", maxSecretsBytes),
	} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := readSecrets(path)
		assert.ErrorContains(t, err, want)
	}
}
