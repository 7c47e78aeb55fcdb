//go:build unix

package hook_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// withWorktree gives the workspace a repository with a worktree inside it, and returns that.
func (d *desk) withWorktree() string {
	for _, args := range [][]string{
		{"init", "-q"}, {"add", "."}, {"-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "first"}, {"worktree", "add", "-q", ".trees/u"},
	} {
		require.Zero(d, kgovtest.Capture(d, d.command(kgovtest.Need(d, "git"), args...)).Code)
	}
	return filepath.Join(d.root, ".trees", "u")
}

func TestAFileIsPrivateAndForbiddenFromEveryCheckout(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	inner := d.withWorktree()
	d.asAna("config", "add", "private", "secrets/**")
	d.policy(`forbid (principal, action == Action::"file.write", resource == Resource::"main.go");
		permit (principal, action, resource) when { context has effects && ["reads", "outside"].containsAll(context.effects) };`)
	d.write("shop/secrets/db.txt", "hunter2")
	d.write("shop/.trees/u/secrets/db.txt", "hunter2")
	for from, other := range map[string]string{d.root: inner, inner: d.root} {
		there := object{"cwd": from}
		d.passes("claude", with(d.payload("claude", "Read", object{"file_path": other + "/main.go"}), there))
		d.asks("claude", with(d.payload("claude", "Read", object{"file_path": other + "/secrets/db.txt"}), there))
		d.asks("claude", with(d.shell("claude", "cat "+other+"/secrets/db.txt"), there))
		d.blocks("claude", with(d.payload("claude", "Write", object{"file_path": other + "/main.go", "content": "x"}), there), "POL-test")
		assert.NotContains(t, d.kgov(0, "ticket", "show", d.asks("claude", with(d.shell("claude", "make deploy"), there))), "hunter2")
	}
}

func TestKeysArePrivateByDefault(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	for name, private := range map[string]bool{
		"Server.PFX": true, "SERVER.KEY": true, ".git/modules/a/git-crypt/keys/default": true, ".git/worktrees/b/git-crypt/keys/default": true,
		"src/Credentials/Store.cs": false, ".git-crypt/keys/default/0/A.gpg": false,
	} {
		d.write("shop/"+name, "text")
		read := d.payload("claude", "Read", object{"file_path": d.root + "/" + name})
		if private {
			d.asks("claude", read)
		} else {
			d.passes("claude", read)
		}
	}
}

func TestAWorktreeInALinkedWorktreeKeepsItsPrivateFiles(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	linked := d.withWorktree()
	require.Zero(t, kgovtest.Capture(t, d.command(kgovtest.Need(t, "git"), "worktree", "add", "-q", ".trees/u/in")).Code)
	d.kgov(0, "link", d.root, "-C", linked)
	d.asAna("config", "add", "private", "secrets/**")
	d.asks("claude", with(d.payload("claude", "Read", object{"file_path": "in/secrets/db.txt"}), object{"cwd": linked}))
}

func TestAnApprovalOfAFileHoldsInItsOwnCheckout(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	other := filepath.Dir(d.write("other/.env", ""))
	d.kgov(0, "link", d.root, "-C", other)
	read := d.payload("claude", "Read", object{"file_path": ".env"})
	readThere := with(read, object{"cwd": other})
	d.asAna("ticket", "approve", d.asks("claude", readThere))
	d.asks("claude", read)
	d.passes("claude", readThere)
}

func TestALostStateDirectoryBlocks(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	state := filepath.Join(d.home, ".local", "state")
	require.NoError(t, os.Rename(filepath.Join(state, "kgov"), filepath.Join(d.home, "moved")))
	for range 2 {
		output := kgovtest.Capture(t, d.hook("claude", d.shell("claude", "git push -f"), "--state-home", state))
		assert.Equal(t, 2, output.Code)
		assert.Contains(t, output.Stderr, "list of workspaces is gone")
	}
}

func TestAMovedWorkspaceBlocksUntilItIsLinked(t *testing.T) {
	d := newDesk(t)
	// The first release kept no more than this of a root.
	registered := d.only("roots/*.json")
	var saved struct{ Root, DB string }
	content, err := os.ReadFile(registered)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &saved))
	require.NoError(t, os.WriteFile(registered, []byte(encode(object{"root": saved.Root, "db": saved.DB})), 0o600))
	d.install("claude")

	old := d.root
	d.write("shop/web/index.html", "")
	d.root = filepath.Join(d.home, "the store")
	require.NoError(t, os.Rename(old, d.root))
	push := d.shell("claude", "git push -f")
	d.blocks("claude", push, "has moved to "+d.root)
	d.blocks("claude", with(push, object{"cwd": d.root + "/web"}), "`kgov link -C '"+d.root+"' "+old+"`")
	assert.Contains(t, d.kgov(1, "status"), "has moved")

	d.kgov(0, "link", "-C", d.root, old)
	d.asks("claude", push)
	d.passes("claude", d.shell("claude", "ls"))
	d.blocks("claude", d.shell("claude", "kgov unlink --yes"), "POL-starter")

	require.NoError(t, os.Mkdir(old, 0o700))
	assert.Contains(t, d.kgov(1, "status", "-C", old), "no store governs")
}

func TestAFreshCheckoutStaysGovernedWhateverBecomesOfTheOldOne(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	pushIn := func(folder, session string) object {
		return with(d.shell("claude", "git push -f"), object{"cwd": folder, "session_id": session})
	}
	first, second := d.root+".first", d.root+".second"
	for _, aside := range []string{first, second} {
		require.NoError(t, os.Rename(d.root, aside))
		require.NoError(t, os.Mkdir(d.root, 0o700))
		d.asks("claude", pushIn(d.root, aside))
	}
	d.blocks("claude", pushIn(first, "a"), "has moved")
	d.blocks("claude", pushIn(second, "b"), "has moved")

	d.kgov(0, "link", "-C", first, d.root)
	d.kgov(0, "unlink", second, "--yes")
	d.asks("claude", pushIn(first, "c"))
	d.passes("claude", pushIn(second, "d"))
	d.asks("claude", pushIn(d.root, "e"))
}

func TestANewFolderIsNotTakenForARemovedWorkspace(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	require.NoError(t, os.RemoveAll(d.root))
	d.root = filepath.Dir(d.write("notes/a.txt", "")) // many disks give it the inode that was just freed
	d.passes("claude", d.shell("claude", "git push -f"))
}
