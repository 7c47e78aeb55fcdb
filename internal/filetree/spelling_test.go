package filetree_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
)

func TestAnotherSpellingOfAPrivateFileIsPrivate(t *testing.T) {
	root, private := t.TempDir(), filetree.Patterns{".env*", "id_rsa", "Keys", "!.env.example"}
	for name, other := range map[string]string{".env": ".ENV", "id_rsa": "id_rſa", "keys": "KEYS", ".env.example": ".ENV.example"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
		_ = os.Link(filepath.Join(root, name), filepath.Join(root, other)) // where case counts, this stands in for where it does not
	}
	for name, matches := range map[string]bool{".env": true, ".ENV": true, "id_rſa": true, "keys": true, ".ENV.example": false, ".ENV.other": false} {
		assert.Equal(t, matches, private.MatchSpelled(root, name), name)
	}
}
