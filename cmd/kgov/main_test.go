package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kgov starts for every tool call of an agent, and pays each time for all that it
// links. What serves belongs in kgovd.
func TestKgovLinksNoServer(t *testing.T) {
	unwanted := []string{"net/http", "crypto/tls", "html/template", "github.com/modelcontextprotocol/", "github.com/getsentry/", "github.com/alecthomas/chroma/", "github.com/jackc/"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", ".")
		list.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		output, err := list.Output()
		require.NoError(t, err)
		linked := strings.Fields(string(output))
		require.Contains(t, linked, "github.com/spf13/cobra")
		for _, path := range linked {
			for _, prefix := range unwanted {
				assert.False(t, strings.HasPrefix(path, prefix), "on %s, kgov links %s", system, path)
			}
		}
	}
}
