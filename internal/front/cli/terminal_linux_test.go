package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestCtrlCInASandboxStopsTheScriptAroundItOnceAllIsSaid(t *testing.T) {
	t.Parallel()
	if !hasNamespaces() {
		t.Skip("skipped: this system cannot confine")
	}
	w := kgovtest.New(t, permitAll)
	for _, words := range [][]string{{"sandbox", "--"}, {"exec", "--run", "sandbox", "--"}} {
		inScript := func(program string) *terminal {
			require.NoError(t, os.RemoveAll(filepath.Join(w.Root, ".envrc")))
			command := w.Command("bot", append(words, "sh", "-c", program)...)
			command.Path = kgovtest.Need(t, "sh")
			command.Args = append([]string{"sh", "-c", `trap 'exit 9' INT; "$@" 2>&1 | cat; echo went on`, "sh"}, command.Args...)
			return atTerminal(t, command)
		}
		term := inScript("echo x > .envrc; echo up; exec sleep 600")
		term.answer("up", "\x03")
		assert.Contains(t, term.end(9), ".envrc (added)", words)

		assert.Contains(t, inScript("exit 130").end(0), "went on", words)

		term = inScript(`trap "" INT; echo up; read -r line; exit 130`)
		term.answer("up", "\x03")
		term.answer("^C", "\n")
		assert.Contains(t, term.end(0), "went on", words)
	}
	assert.NotContains(t, w.Kgov(0, "", "audit", "log").Stdout, "outcome unknown")
}
