//go:build unix

package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestVotesWithAKeyInSSHAgent(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	folder, err := os.MkdirTemp("", "agent") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	socket, key := filepath.Join(folder, "socket"), filepath.Join(w.Home, "held")
	env := []string{"HOME=" + w.Home, "SSH_AUTH_SOCK=" + socket}
	command := func(program string, args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), kgovtest.Need(t, program), args...)
		c.Env = env
		return c
	}
	startUI(t, command("ssh-agent", "-D", "-a", socket)).expect("Agent pid")
	require.NoError(t, command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	require.NoError(t, command("ssh-add", key).Run())
	require.NoError(t, os.Remove(key))
	public, err := os.ReadFile(key + ".pub")
	require.NoError(t, err)
	w.Change(statement.Change{Op: statement.AddKey, Account: "ACC-ben", Key: strings.TrimSpace(string(public))})

	inbox := w.Command("", "ui", "--key", key+".pub")
	inbox.Env = append(inbox.Env, "SSH_AUTH_SOCK="+socket)
	ui := startUI(t, inbox)
	ui.expect("votes are signed as ACC-ben")
	c, first, second := enter(t, ui.link()), ask(w, "bot", "a"), ask(w, "bot", "b")
	assert.Equal(t, string(second), c.vote(c.ballot(first, statement.Approve)).shows())
	assert.Equal(t, statement.Approved, w.Show(first).Status)

	require.NoError(t, command("ssh-add", "-D").Run())
	form := c.ballot(second, statement.Approve)
	form.Set("comment", "keep me")
	page := c.vote(form)
	assert.Regexp(t, `Your vote was not cast: .*agent`, page.text())
	assert.Equal(t, []string{"keep me"}, page.all(`<textarea[^>]*>([^<]*)</textarea>`))
	assert.Empty(t, w.Show(second).Votes)
}
