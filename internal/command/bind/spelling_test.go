//go:build darwin || windows

package bind

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestAProgramHasOneNameHoweverItIsSpelled(t *testing.T) {
	root, tools := workspace.Resolve(t.TempDir()), workspace.Resolve(t.TempDir())
	ending := map[string]string{"windows": ".exe"}[runtime.GOOS]
	t.Setenv("PATH", tools)
	for _, file := range []string{filepath.Join(tools, "git"), filepath.Join(root, "Tool")} {
		require.NoError(t, os.WriteFile(file+ending, nil, 0o700))
	}
	binder := Binder{Workspace: workspace.Workspace{Root: root, Roots: []string{root}}}
	for typed, program := range map[string]string{"GIT": "git", "git" + ending: "git", filepath.Join(tools, "Git"): "git", "./TOOL": "./Tool" + ending} {
		resolved, err := binder.Command(t.Context(), statement.Entry{Program: typed}, nil, nil)
		require.NoError(t, err)
		assert.Equal(t, program, resolved.Command.Program, typed)
		assert.NoError(t, (&statement.Request{Action: statement.ActionRun, Command: resolved.Command}).Check(), typed)
	}
}
