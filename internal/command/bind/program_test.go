package bind

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

func TestTheProgramThatIsPinnedIsTheOneThatWindowsWouldStart(t *testing.T) {
	root := workspace.Resolve(t.TempDir())
	for _, name := range []string{"gradlew", "gradlew.bat", "tool.exe", "tool.cmd", "tool.exe.com", "script", "v1.2.exe"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
	}
	r := &resolver{routes: map[string]followed{}, Workspace: workspace.Workspace{Root: root, Roots: []string{root}}, ctx: t.Context(), dir: root}
	located := func(system, program string) string {
		p, err := r.locateProgram(program, programExtensions(system, ".COM;EXE;;.BAT;.CMD"))
		require.NoError(t, err)
		return p.name
	}
	assert.Equal(t, "gradlew", located("linux", "./gradlew"))
	for typed, started := range map[string]string{"./gradlew": "gradlew.bat", "./tool.exe": "tool.exe", "./script": "script", "./v1.2": "v1.2.exe", "./tool": "tool.exe"} {
		assert.Equal(t, started, located("windows", typed))
	}
	require.NoError(t, r.recheck())
	require.NoError(t, os.WriteFile(filepath.Join(root, "tool.com"), nil, 0o600))
	assert.ErrorIs(t, r.recheck(), errChanging)
}
