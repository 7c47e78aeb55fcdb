//go:build unix

package tray_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// largeTray has this many signed entries, from entry-0 on.
func largeTray(t testing.TB, entries int) world {
	w := newWorld(t)
	overview, err := w.Overview(t.Context())
	require.NoError(t, err)
	manifest := []byte("version: 1\nentries:\n")
	for i := range entries {
		entry := statement.Entry{Name: fmt.Sprint("entry-", i), Program: "true", SignedBy: "ACC-ana"}
		signature, err := validation.SignEntry(kgovtest.Key("ana"), entry, overview.Settings.Project)
		require.NoError(t, err)
		manifest = fmt.Appendf(manifest, "  - name: %s\n    program: \"true\"\n    signed_by: ACC-ana\n    signature: %q\n", entry.Name, signature)
	}
	w.Write(tray.ManifestPath, string(manifest))
	return w
}

func TestALargeTrayIsReadAsItIsNow(t *testing.T) {
	w := largeTray(t, 60)
	full := tray.Entry{Description: "two\nlines", Entry: statement.Entry{
		Name: "full", Program: "echo", Argv: []string{"", "é\n"}, Env: map[string]string{"A": ""}, Run: statement.RunSnapshot, Runner: true, Approvals: 2,
	}}
	require.NoError(t, w.tray.Add(full))
	indexes, _ := filepath.Glob(workspace.HostFolder(w.Kernel.Workspace().DB) + "/tray-*")
	require.Len(t, indexes, 1)
	found, err := w.tray.Entry("full")
	require.NoError(t, err)
	assert.Equal(t, full, found)
	_, err = w.tray.Entry("entry")
	require.ErrorIs(t, err, kernel.ErrNotFound)

	state := func() validation.TrustState {
		trust, err := w.tray.Verify(t.Context(), "entry-0")
		require.NoError(t, err)
		return trust.State
	}
	require.NoError(t, os.Truncate(indexes[0], 200))
	assert.Equal(t, validation.TrustSigned, state(), "a damaged index costs only time")
	manifest, err := os.ReadFile(filepath.Join(w.Root, tray.ManifestPath))
	require.NoError(t, err)
	w.Write(tray.ManifestPath, strings.Replace(string(manifest), `"true"`, `"echo"`, 1))
	assert.Equal(t, validation.TrustInvalid, state())
	w.Write(tray.ManifestPath, string(manifest)+"  - name: entry-7\n    program: echo\n")
	_, err = w.tray.Entry("entry-0")
	assert.ErrorContains(t, err, "is used on line")
}

func BenchmarkLargeTray(b *testing.B) {
	w := largeTray(b, 1000)
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			_, err := w.tray.Verify(b.Context(), "entry-500")
			require.NoError(b, err)
		}
	})
	b.Run("add and remove", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, w.tray.Add(tray.Entry{Entry: statement.Entry{Name: "new", Program: "true"}}))
			require.NoError(b, w.tray.Remove("new"))
		}
	})
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			manifest, err := w.tray.Load()
			require.NoError(b, err)
			for _, entry := range manifest.Entries {
				pinned, err := w.tray.Pin(entry.Entry)
				require.NoError(b, err)
				_, err = w.tray.Trust(b.Context(), pinned)
				require.NoError(b, err)
			}
		}
	})
}

func BenchmarkManyArguments(b *testing.B) {
	w := newWorld(b)
	var files []string
	for i := range 2000 {
		files = append(files, fmt.Sprintf("src/file-%d.txt", i))
		w.Write(files[i], "text")
	}
	for _, start := range []string{"echo", "cat", "frob"} {
		b.Run(start, func(b *testing.B) {
			for b.Loop() {
				request, err := w.tray.Request(command(append(strings.Fields(start), files...)...), nil, "")
				require.NoError(b, err)
				_, err = w.tray.Check(b.Context(), "ACC-bot", request)
				require.NoError(b, err)
			}
		})
	}
}
