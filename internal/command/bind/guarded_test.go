//go:build unix

package bind_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestLinkedSettingsAreGuardedHoweverAClientReadsDotDot(t *testing.T) {
	top := workspace.Resolve(t.TempDir())
	at := func(path string) string { return filepath.Join(top, path) }
	require.NoError(t, errors.Join(
		os.MkdirAll(at("far/inner"), 0o700), os.Mkdir(at("far/claude"), 0o700), os.Mkdir(at("claude"), 0o700),
		os.Symlink(at("far/inner"), at("link")),
		os.Symlink(at("by-text.json"), at("claude/settings.json")),
		os.Symlink(at("by-system.json"), at("far/claude/settings.json")),
	))
	t.Setenv("CLAUDE_CONFIG_DIR", top+"/link/../claude")
	guards := bind.Guarded(workspace.Workspace{})
	assert.Contains(t, guards, reach.Guard{Path: at("by-text.json")})
	assert.Contains(t, guards, reach.Guard{Path: at("by-system.json")})
}
