//go:build unix

package zqk_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/zqk"
)

func copyWithout(t *testing.T, name string) (root, path string) {
	t.Helper()
	root = t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS(fixture)))
	path = filepath.Join(root, name)
	require.NoError(t, os.RemoveAll(path))
	return root, path
}

func TestPipesAndLinksOutAreRefused(t *testing.T) {
	outside, _ := copyWithout(t, "nothing")
	for _, name := range []string{
		".zqk", ".zqk/process", ".zqk/process/roles", ".zqk/process/accounts/ACC-old.yaml", ".zqk/process/accounts/.account.index", zqk.AuditorKeyPath,
	} {
		for kind, put := range map[string]func(path string) error{
			"pipe":          func(path string) error { return syscall.Mkfifo(path, 0o600) },
			"absolute link": func(path string) error { return os.Symlink(filepath.Join(outside, name), path) },
			"relative link": func(path string) error {
				target, err := filepath.Rel(filepath.Dir(path), filepath.Join(outside, name))
				require.NoError(t, err)
				return os.Symlink(target, path)
			},
		} {
			root, path := copyWithout(t, name)
			require.NoError(t, put(path))
			_, err := zqk.Read(root)
			assert.ErrorContains(t, err, name, kind)
		}
	}
}

func TestLinkInsideIsFollowed(t *testing.T) {
	root, _ := copyWithout(t, "nothing")
	roles := filepath.Join(root, ".zqk/process/roles")
	require.NoError(t, os.Rename(roles, filepath.Join(root, "roles")))
	require.NoError(t, os.Symlink("../../roles", roles))
	assert.Equal(t, read(t, fixture), read(t, root))
}

// Reading a pipe is an error, so these were listed without being read.
func TestSecretsAreNotOpened(t *testing.T) {
	for _, name := range []string{".zqk/keystore/auditor.priv", ".zqk/credentials"} {
		root, path := copyWithout(t, name)
		require.NoError(t, syscall.Mkfifo(path, 0o600))
		var paths []string
		for _, omission := range read(t, root).LeftOut {
			paths = append(paths, omission.Path)
		}
		assert.Contains(t, paths, name)
	}
}
