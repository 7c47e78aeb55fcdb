package kgovd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// keyFileOf returns where the servers' key is: at the path given, or else beside the store.
func keyFileOf(w workspace.Workspace, given string) (postgres.KeyFile, error) {
	key := postgres.KeyBeside(w.DB)
	if given != "" {
		// A key that was made here could be lost with a container. And what was given may be the
		// key itself, so it is not repeated.
		if _, err := os.Stat(given); err != nil {
			return "", fault.New(kernel.ErrMalformed, "give the path of the key's file, and check that it is mounted; for an empty database, `openssl rand -base64 32` makes a key",
				"the file of --log-key cannot be opened: %v", errors.Unwrap(err))
		}
		whole, err := filepath.Abs(given)
		if err != nil {
			return "", err
		}
		key = postgres.KeyFile(whole)
	}
	if w.Registered().Touches(string(key)) {
		return "", fault.New(kernel.ErrMalformed, "keep it outside, and name it with --log-key",
			"the servers' key %s would be in the workspace, where agents can read it", text.Word(string(key)))
	}
	if given == "" {
		return key, nil
	}
	if err := key.Check(); err != nil {
		return "", err
	}
	return key, fault.Wrap(hideFromSandboxes(w, string(key)), "noting beside the store where the servers' key is")
}

// hideFromSandboxes links to a file from beside the store. Every sandbox of the store covers
// what is there, and follows links to do so.
func hideFromSandboxes(w workspace.Workspace, path string) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if err := atomicfile.MkdirAll(filepath.Dir(w.DB)); err != nil {
		return err
	}
	err := os.Symlink(path, w.DB+".hidden-"+string(statement.DigestOf([]byte(path))[:12]))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
