//go:build unix

package tray_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

type world struct {
	*kgovtest.World
	tray *tray.Tray
}

func newWorld(t testing.TB, more ...[]statement.Change) world {
	w := kgovtest.New(t, more...)
	return world{w, tray.Open(w.Kernel)}
}

func command(words ...string) statement.Entry {
	return statement.Entry{Program: words[0], Argv: words[1:]}
}

// trust adds an entry and has ana sign it, as tray add and tray sign do.
func (w world) trust(name string, entry statement.Entry) {
	w.T.Helper()
	entry.Name = name
	covered, err := w.tray.Cover(entry)
	require.NoError(w.T, err)
	require.NoError(w.T, w.tray.Add(tray.Entry{Entry: covered}))
	_, _, err = w.tray.Sign(w.T.Context(), kgovtest.Key("ana"), covered, tray.FormatKgov)
	require.NoError(w.T, err)
}

// run has bot run an entry, and returns what it printed.
func (w world) run(name string, args ...string) (tray.Result, string) {
	w.T.Helper()
	var output bytes.Buffer
	result, err := w.tray.Run(w.T.Context(), kgovtest.Key("bot"), name, tray.RunOptions{Args: args, Stdout: &output, Stderr: &output})
	require.NoError(w.T, err)
	return result, output.String()
}

func (w world) exec(entry statement.Entry) (tray.Result, string) {
	w.T.Helper()
	var output bytes.Buffer
	result, err := w.tray.Exec(w.T.Context(), kgovtest.Key("bot"), entry, tray.RunOptions{Stdout: &output, Stderr: &output})
	require.NoError(w.T, err)
	return result, output.String()
}

func (w world) link(name, target string) {
	w.T.Helper()
	path := filepath.Join(w.Root, name)
	require.NoError(w.T, os.RemoveAll(path))
	require.NoError(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.T, os.Symlink(target, path))
}

// pinned returns the paths that a command would pin.
func (w world) pinned(entry statement.Entry) (paths []string) {
	w.T.Helper()
	request, err := w.tray.Request(entry, nil, "")
	require.NoError(w.T, err)
	for _, pin := range request.Command.AllPins() {
		paths = append(paths, pin.Path)
	}
	return paths
}
