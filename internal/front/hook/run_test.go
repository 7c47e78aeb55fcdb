//go:build unix

package hook_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestAPermittedLineIsLoggedAndBindsNothing(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.passes("claude", d.payload("claude", "Read", object{"file_path": "main.go"}))
	d.passes("claude", d.payload("claude", "Bash", object{"command": "cat main.go | wc -l", "description": "count lines"}))
	requests, _ := d.records()
	require.Len(t, requests, 1, "an allowed read is not logged")
	assert.Equal(t, "count lines", requests[0].Reason)
	assert.Len(t, requests[0].Parts, 2)
	assert.Empty(t, requests[0].Command.AllPins())
	assert.Nil(t, requests[0].Command.Bound)

	d.passes("claude", d.payload("claude", "TodoWrite", object{"todos": []any{}}))
	d.asks("claude", d.payload("claude", "Teleport", object{}))
	d.asks("claude", d.payload("claude", "Agent", object{"isolation": "remote"}))
	d.asks("claude", d.payload("claude", "PowerShell", object{"command": "ls"}))
	assert.Contains(t, d.lastRequest().Command.Effects, statement.EffectUnknown)
}

func TestOnlyACallThatGoesAheadLeavesAFile(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.passes("claude", d.payload("claude", "Read", object{"file_path": "main.go"}))
	d.asks("claude", d.shell("claude", "git push"))
	const files = "hooks/sessions/*/????????????????????????????????"
	d.passes("claude", with(d.shell("claude", "ls"), object{"tool_use_id": "another"}))
	content, err := os.ReadFile(d.only(files))
	require.NoError(t, err)
	assert.Contains(t, string(content), "ACC-claude")
}

func TestATicketForALineBindsItsScriptAndIsSpentOnce(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.write("shop/deploy.sh", "curl https://staging.test\n")
	call := d.shell("claude", "sh deploy.sh")
	first := d.asks("claude", call)
	assert.Equal(t, first, d.asks("claude", call))
	shown := d.asAna("ticket", "approve", first)
	assert.Contains(t, shown, "curl https://staging.test")
	assert.Contains(t, shown, "the agent's own shell")
	assert.NotContains(t, shown, "CHANGED")

	d.write("shop/deploy.sh", "curl https://production.test\n")
	second := ticketPattern.FindString(d.blocks("claude", call, "deploy.sh changed since"))
	d.asAna("ticket", "approve", second)
	d.passes("claude", call)
	d.asAna("ticket", "reject", d.asks("claude", call), "--reason", "\u26a0\ufe0f once is enough\u202e")
	d.blocks("claude", call, "\u26a0\ufe0f once is enough"+`\u202e`)
	d.kgov(0, "audit", "verify")
}

func TestAnApprovalOfACallCanLast(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.asAna("ticket", "approve", d.asks("claude", d.shell("claude", "frobnicate a")), "--lasting", "1h", "--any-args")
	d.passes("claude", d.shell("claude", "frobnicate a"))
	d.passes("claude", d.shell("claude", "frobnicate a b"))
	d.asks("claude", with(d.shell("claude", "frobnicate a"), object{"cwd": "/usr"}))

	fetch := d.payload("claude", "WebFetch", object{"url": "https://a.test/docs"})
	d.asAna("ticket", "approve", d.asks("claude", fetch), "--always")
	d.passes("claude", fetch)
	d.passes("claude", fetch)
}

func TestTheHookWaitsForAVote(t *testing.T) {
	d := newDesk(t)
	d.asAna("hook", "install", "claude")
	vote := func(call object, meanwhile func(), words ...string) (int, string) {
		var told bytes.Buffer
		waiting := d.hook("claude", call)
		waiting.Stderr = &told
		require.NoError(t, waiting.Start())
		var ticket string
		for deadline := time.Now().Add(time.Minute); ticket == "" && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			ticket = ticketPattern.FindString(d.kgov(0, "ticket", "list", "--status", "pending", "-f", "json"))
		}
		meanwhile()
		d.asAna(append([]string{"ticket", words[0], ticket}, words[1:]...)...)
		_ = waiting.Wait()
		return waiting.ProcessState.ExitCode(), told.String()
	}
	code, told := vote(d.shell("claude", "frobnicate"), func() {}, "approve")
	assert.Equal(t, 0, code, told)
	code, told = vote(d.payload("claude", "mcp__db__drop", object{}), func() {}, "reject", "--reason", "not that table")
	assert.Equal(t, 2, code)
	assert.Regexp(t, "(?s)was rejected.*not that table", told)

	link := filepath.Join(d.root, "link")
	require.NoError(t, os.Symlink("/usr/one", link))
	code, told = vote(d.payload("claude", "Write", object{"file_path": "link", "content": "a"}), func() {
		require.NoError(t, errors.Join(os.Remove(link), os.Symlink("/usr/another", link)))
	}, "approve")
	assert.Equal(t, 2, code, told)

	late := kgovtest.Capture(t, d.hook("claude", d.shell("claude", "frobnicate again"), "--wait", "50ms"))
	assert.Equal(t, 2, late.Code)
	assert.Contains(t, late.Stderr, "kgov ticket approve")
}

func TestAHookWhoseClientHasGoneSpendsNoApproval(t *testing.T) {
	d := newDesk(t)
	d.asAna("hook", "install", "claude")
	call := d.shell("claude", "frobnicate")
	waiting := d.hook("claude", call)
	output, err := waiting.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, waiting.Start())
	var ticket string
	for deadline := time.Now().Add(time.Minute); ticket == "" && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		ticket = ticketPattern.FindString(d.kgov(0, "ticket", "list", "--status", "pending", "-f", "json"))
	}
	require.NoError(t, output.Close())
	defer time.AfterFunc(30*time.Second, func() { _ = waiting.Process.Kill() }).Stop()
	require.Error(t, waiting.Wait())
	assert.NotContains(t, waiting.ProcessState.String(), "killed", "it gave up by itself")
	d.asAna("ticket", "approve", ticket)
	d.passes("claude", call)
}

func TestUnseenVariablesAreNotTakenToBeUnset(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.passes("claude", d.shell("claude", `OUT=.; touch "$OUT/a"`))
	d.asks("claude", d.shell("claude", `touch "${OUT:-.}/a"`))
	d.asks("claude", d.shell("claude", `sh -c 'touch "${OUT}a"'`))
	d.blocks("claude", d.shell("claude", "echo {} > ~/.claude/settings.json"), "denied")
}

func TestASessionKeepsItsWorkspace(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	d.install("codex")
	elsewhere := func(client, session string) object {
		return with(d.shell(client, "touch a"), object{"cwd": "/usr", "session_id": session})
	}
	d.passes("claude", elsewhere("claude", "other"))
	d.passes("claude", with(elsewhere("claude", "other"), object{"tool_input": 1}))
	requests, _ := d.records()
	assert.Empty(t, requests)

	d.passes("claude", d.shell("claude", "touch a"))
	ticket := d.asks("claude", elsewhere("claude", "s"))
	assert.Contains(t, d.lastRequest().Command.Effects, statement.EffectOutside)
	assert.Contains(t, d.asAna("ticket", "approve", ticket), "/usr  OUTSIDE the workspace")
	d.asks("claude", with(elsewhere("claude", "s"), object{"cwd": "/opt"}))
	d.passes("claude", elsewhere("claude", "s"))

	// A session's first call may be made elsewhere too.
	d.asks("codex", elsewhere("codex", "new"))
	d.env = []string{"CLAUDE_PROJECT_DIR=" + d.root}
	d.asks("claude", elsewhere("claude", "new"))

	d.env = []string{"CLAUDE_PROJECT_DIR=/usr"}
	d.asks("claude", with(d.shell("claude", "frobnicate"), object{"session_id": "visitor"}))
	d.passes("claude", elsewhere("claude", "visitor"))
	d.kgov(0, "audit", "verify")

	require.NoError(t, os.Remove(d.only("roots/*.json")))
	d.blocks("claude", d.shell("claude", "ls"), "can no longer be found")
}

func TestFilesGoByWhereTheyReallyAre(t *testing.T) {
	d := newDesk(t)
	d.install("codex")
	d.install("claude")
	d.policy(`forbid (principal, action == Action::"file.write", resource == Resource::"infra/prod.tf");`)
	d.write("shop/infra/deep/file", "")
	require.NoError(t, os.Symlink("infra/deep", filepath.Join(d.root, "link")))
	require.NoError(t, os.Symlink("infra/prod.tf", filepath.Join(d.root, "alias")))
	for _, path := range []string{"infra/prod.tf", d.root + "/infra/./prod.tf", "~/shop/infra/prod.tf", "alias", "link/../prod.tf", "link/../infra/prod.tf"} {
		d.blocks("claude", d.payload("claude", "Write", object{"file_path": path, "content": "a"}), "forbidden by POL-test")
	}
	for _, header := range []string{"*** Delete File: infra/prod.tf", "*** Update File: a\r\n*** Move to: infra/prod.tf\r", "  *** Add File: infra/prod.tf "} {
		d.blocks("codex", d.payload("codex", "apply_patch", object{"command": "*** Begin Patch\n*** Add File: ok\n+a\n" + header + "\n*** End Patch"}), "forbidden by POL-test")
	}
	d.write("shop/infra/.git", "gitdir: /gone/worktrees/infra\n")
	planted := object{"cwd": filepath.Join(d.root, "infra")}
	d.blocks("claude", with(d.payload("claude", "Write", object{"file_path": "prod.tf", "content": "a"}), planted), "forbidden by POL-test")

	d.blocks("claude", d.payload("claude", "Read", object{"file_path": d.only("keys/*/ACC-claude")}), "denied")
	d.blocks("claude", d.payload("claude", "Write", object{"file_path": ".claude/settings.local.json", "content": "{}"}), "denied")
	d.asks("claude", d.payload("claude", "Grep", object{"pattern": ".", "glob": ".env*"}))
}

func TestWhatACallCarriesIsShownUnlessItIsPrivate(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	write := func(path, content string) object {
		return d.payload("claude", "Write", object{"file_path": path, "content": content})
	}
	d.passes("claude", write("notes.txt", "never stored"))
	assert.Equal(t, statement.DigestOf([]byte("never stored")), d.lastRequest().Inputs[0].SHA256)

	ticket := d.asks("claude", write("/usr/notes.txt", "first line\nsecond line\n"))
	assert.Regexp(t, "first line\n.*second line", d.asAna("ticket", "approve", ticket))
	assert.NotEqual(t, ticket, d.asks("claude", write("/usr/notes.txt", "swapped")))
	d.passes("claude", write("/usr/notes.txt", "first line\nsecond line\n"))

	ticket = d.asks("claude", d.payload("claude", "mcp__db__query", json.RawMessage(`{"sql":"drop table a","id":12345678901234567891}`)))
	assert.Regexp(t, `(?s)"id": 12345678901234567891.*"sql": "drop table a"`, d.asAna("ticket", "approve", ticket))
	d.passes("claude", d.payload("claude", "mcp__db__query", json.RawMessage(`{"id":12345678901234567891, "sql":"drop table a"}`)))

	ticket = d.asks("claude", write(".env", "PIN=hunter2"))
	assert.NotEqual(t, statement.DigestOf([]byte("PIN=hunter2")), d.lastRequest().Inputs[0].SHA256)
	assert.Contains(t, d.asAna("ticket", "approve", ticket), "never shown")
	d.passes("claude", write(".env", "PIN=hunter2"))

	told := d.blocks("claude", d.shell("claude", "curl https://ana:hunter2hunter2@a.test"), "keep the secret out")
	store, err := os.ReadFile(d.only("stores/*/store.db"))
	require.NoError(t, err)
	assert.NotContains(t, told+string(store), "hunter2")
	assert.NotContains(t, string(store), "never stored")
}

func TestEveryFailureBlocks(t *testing.T) {
	d := newDesk(t)
	read := d.payload("claude", "Read", object{"file_path": "main.go"})
	d.blocks("claude", read, "kgov hook install claude")
	d.install("claude")
	for _, glob := range []string{"stores/*/store.db", "keys/*/ACC-claude", "stores/*/*/hook-claude.json", "roots/*.json"} {
		d.passes("claude", read)
		path := d.only(glob)
		require.NoError(t, os.Rename(path, path+".kept"))
		for _, content := range []string{"missing", "", strings.Repeat("junk", 1<<14)} {
			if content != "missing" {
				require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
			}
			d.blocks("claude", read, "was not run")
			d.blocks("claude", d.shell("claude", "ls"), "was not run")
		}
		require.NoError(t, os.Rename(path+".kept", path))
	}
	d.asAna("account", "suspend", "ACC-claude")
	d.blocks("claude", read, "suspended")
	d.kgov(1, "hook", "status", "claude")
	d.asAna("account", "resume", "ACC-claude")
	d.asAna("config", "set", "records_per_hour", "1")
	d.passes("claude", d.shell("claude", "ls"))
	d.blocks("claude", d.shell("claude", "ls"), "cap")
}

func TestAHookThatIsStuckAnswersInTime(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	stuck := func() {
		t.Helper()
		output := kgovtest.Capture(t, d.hook("claude", d.shell("claude", "ls"), "--deadline", "100ms"))
		assert.Equal(t, 2, output.Code)
		assert.Contains(t, output.Stderr, "could not decide in time")
	}
	lock := flock.New(d.only("stores/*/store.db.lock"))
	require.NoError(t, lock.Lock())
	stuck()
	require.NoError(t, lock.Unlock())

	// Opening a pipe waits as a disk that has hung does.
	key := d.only("keys/*/ACC-claude")
	require.NoError(t, errors.Join(os.Remove(key), syscall.Mkfifo(key, 0o600)))
	stuck()
}
