package zqk_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/zqk"
)

func FuzzRead(f *testing.F) {
	f.Add([]byte("id: ACC-a\nkind: account\nstatus: active\nroles: [worker, ADMIN]\n"), []byte("id: ROL-X\nkind: role\nrole_id: x\naliases: [worker]\n"), []byte(nil))
	f.Add([]byte("id: ACC-a"), []byte("id: ROL-X"), []byte(`{"version":"1","kind":"account","mappings":{"ACC-a":"../x"}}`))
	f.Fuzz(func(t *testing.T, account, role, index []byte) {
		root := t.TempDir()
		for name, content := range map[string][]byte{"accounts/ACC-a.yaml": account, "roles/ROL-X.yaml": role, "accounts/.account.index": index} {
			if path := filepath.Join(root, ".zqk", "process", name); len(content) > 0 {
				require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
				require.NoError(t, os.WriteFile(path, content, 0o600))
			}
		}
		if read, err := zqk.Read(root); err == nil {
			for _, account := range read.Accounts {
				require.NoError(t, account.ID.Check())
				require.NotContains(t, account.Roles, "admin")
			}
		}
	})
}
