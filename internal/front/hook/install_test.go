//go:build unix

package hook_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

const (
	claudeFile = ".claude/settings.json"
	geminiFile = ".gemini/settings.json"
	theirHooks = `{
    "model": "caf\u00e9 ☕", "big": 12345678901234567891, "ratio": 1.50,
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "other hook run claude"}]}
        ]
    }
}
`
)

func TestInstallingKeepsTheRestAndCanBeUndone(t *testing.T) {
	d := newDesk(t)
	for _, saved := range [][3]string{
		{"claude", claudeFile, theirHooks},
		{"claude", claudeFile, "\ufeff" + strings.ReplaceAll(theirHooks, "\n", "\r\n")},
		{"claude", claudeFile, "{\n\t\"a\": [1]\n}"},
		{"claude", claudeFile, `{"a":1,"hooks":{"Stop":[]}}`},
		{"gemini", geminiFile, "// mine\n{\n  /* first */ \"a\": 1 // why\n  // more\n}\n"},
		{"gemini", geminiFile, "{\"a\": 1 // why\n}"},
		{"gemini", geminiFile, "{\n  \"hooks\": {\n    // none yet\n  }\n}\n"},
		{"cursor", ".cursor/hooks.json", `{"version": 1, "hooks": {"stop": [{"command": "x"}]}}`},
	} {
		client, file, content := saved[0], saved[1], saved[2]
		d.write(file, content)
		assert.Contains(t, d.install(client), "the hook works")
		installed := d.read(file)
		if strings.Contains(content, "\r") {
			assert.Equal(t, strings.Count(installed, "\n"), strings.Count(installed, "\r\n"))
		}
		assert.NotContains(t, d.kgov(0, "hook", "install", client), "wrote", "a repeat needs no key, and changes nothing")
		assert.Equal(t, installed, d.read(file))
		d.kgov(0, "hook", "uninstall", client)
		assert.Equal(t, content, d.read(file))
		assert.Contains(t, d.kgov(1, "hook", "status", client), "not installed")
	}
	for client, file := range map[string]string{"codex": ".codex/hooks.json", "copilot": ".copilot/hooks/kgov.json"} {
		d.install(client)
		assert.FileExists(t, filepath.Join(d.home, file))
		d.kgov(0, "hook", "uninstall", client)
		assert.NoFileExists(t, filepath.Join(d.home, file))
	}
}

func TestAFileThatTheClientCouldNotReadIsLeftAlone(t *testing.T) {
	d := newDesk(t)
	before := d.kgov(0, "audit", "checkpoint")
	for _, saved := range [][4]string{
		{"claude", claudeFile, "{ // mine\n}", "a comment"},
		{"claude", claudeFile, `{"a": [1,]}`, "a comma"},
		{"gemini", geminiFile, "\ufeff{}", "a byte-order mark"},
		{"claude", claudeFile, "\xff\xfe{\x00}\x00", "UTF-8"},
		{"claude", claudeFile, "{\n\"a\": 1", "line 2"},
		{"claude", claudeFile, `{"hooks": {}, "hooks": {}}`, "duplicate"},
		{"claude", claudeFile, `[]`, "not a JSON object"},
		{"claude", claudeFile, `{"hooks": []}`, "not an object"},
		{"claude", claudeFile, `{"hooks": {"PreToolUse": {}}}`, "not an array"},
	} {
		d.write(saved[1], saved[2])
		assert.Contains(t, d.kgov(1, "hook", "install", saved[0], "--key", "../ana"), saved[3])
		assert.Equal(t, saved[2], d.read(saved[1]))
	}
	assert.Equal(t, before, d.kgov(0, "audit", "checkpoint"))
}

func TestALinkIntoDotfilesStaysALinkAndIsGuarded(t *testing.T) {
	d := newDesk(t)
	target, link := d.write("shop/dotfiles/claude.json", theirHooks), filepath.Join(d.home, claudeFile)
	require.NoError(t, errors.Join(os.Chmod(target, 0o444), os.Mkdir(filepath.Dir(link), 0o700), os.Symlink("../shop/dotfiles/claude.json", link)))
	assert.Contains(t, d.kgov(1, "hook", "install", "claude", "--key", "../ana"), "read-only")
	require.NoError(t, os.Chmod(target, 0o640))
	d.install("claude")
	assert.Contains(t, d.read("shop/dotfiles/claude.json"), "kgov hook run claude")
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.EqualValues(t, 0o640, info.Mode())
	d.blocks("claude", d.payload("claude", "Write", object{"file_path": target, "content": "{}"}), "denied")
	d.kgov(0, "hook", "uninstall", "claude")
	assert.Equal(t, theirHooks, d.read("shop/dotfiles/claude.json"))
	_, err = os.Readlink(link)
	assert.NoError(t, err)
}

func TestSettingsAreGuardedThroughALinkedFolder(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	target := d.write("shop/dotfiles/codex.json", "{}")
	d.write("shop/dotfiles/codex/config.toml", "")
	folder := filepath.Join(filepath.Dir(target), "codex")
	require.NoError(t, errors.Join(os.Symlink(folder, filepath.Join(d.home, ".codex")), os.Symlink("../codex.json", filepath.Join(folder, "hooks.json"))))
	for _, file := range []string{target, filepath.Join(folder, "config.toml")} {
		d.blocks("claude", d.payload("claude", "Write", object{"file_path": file, "content": "{}"}), "denied")
	}
	d.passes("claude", d.payload("claude", "Write", object{"file_path": filepath.Join(folder, "notes.md"), "content": "{}"}))
}

func TestTheInstalledLineBlocksWhenKgovIsGone(t *testing.T) {
	d := newDesk(t)
	// Another process writes the copy: an open file would make starting it fail, now and then.
	copied := filepath.Join(d.home, "ana's tools", "kgov")
	require.NoError(t, errors.Join(os.Mkdir(filepath.Dir(copied), 0o700), d.command("cp", kgovtest.Binary(t), copied).Run()))
	require.NoError(t, d.command(copied, "hook", "install", "claude", "--key", "../ana", "--wait", "0s").Run())

	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	require.NoError(t, json.Unmarshal([]byte(d.read(claudeFile)), &settings))
	run := func(line string) kgovtest.Output {
		command := d.command("/bin/sh", "-c", settings.Hooks["PreToolUse"][0].Hooks[0].Command)
		command.Env = append(command.Env, "XDG_STATE_HOME=/nowhere", "KGOV_KEY=../ana")
		command.Stdin = strings.NewReader(encode(d.shell("claude", line)))
		return kgovtest.Capture(t, command)
	}
	assert.Equal(t, kgovtest.Output{}, run("ls"))
	assert.Contains(t, run("frobnicate").Stderr, "needs approval")

	require.NoError(t, os.Remove(copied))
	gone := run("ls")
	assert.Equal(t, 2, gone.Code)
	assert.Contains(t, gone.Stderr, "kgov has not allowed this call")
	assert.Contains(t, d.kgov(1, "hook", "status", "claude"), "blocks every call")
	d.install("claude")
	assert.Equal(t, 3, strings.Count(d.read(claudeFile), "hook run claude"), "the old lines are replaced")
}

func TestStatusFindsWhatKeepsAHookFromFiring(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	assert.Contains(t, d.kgov(0, "hook", "status", "claude"), "none yet")
	d.passes("claude", d.shell("claude", "ls"))
	assert.Contains(t, d.kgov(0, "hook", "status", "claude", "-f", "json"), `"last_call"`)
	off := d.write("shop/.claude/settings.local.json", `{"disableAllHooks": true}`)
	assert.Contains(t, d.kgov(1, "hook", "status", "claude"), "disableAllHooks")
	require.NoError(t, os.Remove(off))
	d.write(claudeFile, strings.Replace(d.read(claudeFile), `"*"`, `"Bash"`, 1))
	assert.Contains(t, d.kgov(1, "hook", "status", "claude"), "for every tool")

	assert.Contains(t, d.install("codex"), "/hooks")
	assert.Contains(t, d.kgov(1, "hook", "status", "codex"), "NOT YET GOVERNED")
	d.passes("codex", d.shell("codex", "ls"))
	d.kgov(0, "hook", "status", "codex")
	later := time.Now().Add(time.Minute)
	require.NoError(t, os.Chtimes(d.write(".codex/config.toml", ""), later, later))
	d.kgov(1, "hook", "status", "codex")
}

func TestARepeatKeepsWhatTheAdminsChose(t *testing.T) {
	d := newDesk(t)
	d.asAna("hook", "install", "claude", "--agent", "ACC-coder", "--wait", "0s")
	d.asAna("policy", "remove", "POL-starter-coder")
	assert.Regexp(t, `ACC-coder\nWaits +0s`, d.asAna("hook", "install", "claude"))
	d.asks("claude", d.shell("claude", "ls"))
	assert.Contains(t, d.kgov(1, "hook", "install", "codex", "--agent", "ACC-ana"), "a person's account")
	d.kgov(2, "hook", "install", "claude", "--wait", "2h")
	d.kgov(2, "hook", "install", "emacs")
}

func TestInstallingWaitsForTheQuorum(t *testing.T) {
	d := newDesk(t)
	d.kgov(0, "key", "generate", "../ben", "--no-passphrase")
	d.asAna("account", "add", "ACC-ben", "--kind", "human", "--role", "admin", "--pubkey", "../ben.pub")
	d.asAna("config", "set", "quorum", "2")
	told := d.kgov(75, "hook", "install", "claude", "--key", "../ana")
	assert.Contains(t, told, "NOT installed")
	assert.NoFileExists(t, filepath.Join(d.home, claudeFile))
	d.kgov(0, "ticket", "approve", ticketPattern.FindString(told), "--key", "../ben", "--yes")
	d.kgov(0, "hook", "install", "claude")
	d.passes("claude", d.shell("claude", "ls"))
}

func TestALineThatRunsMoreThanTheHookIsLeftAlone(t *testing.T) {
	d := newDesk(t)
	for _, line := range []string{"/usr/bin/notify.sh; /usr/local/bin/kgov hook run claude", "kgov hook run claude && notify.sh"} {
		saved := encode(object{"hooks": object{"PreToolUse": []object{{"hooks": []object{{"type": "command", "command": line}}}}}})
		d.write(claudeFile, saved)
		assert.Contains(t, d.kgov(1, "hook", "install", "claude", "--key", "../ana", "--yes"), "runs more than kgov's hook")
		assert.Contains(t, d.kgov(1, "hook", "uninstall", "claude"), "runs more than kgov's hook")
		assert.Equal(t, saved, d.read(claudeFile))
	}
}

func TestStatusFindsAHookThatTheClientWouldNotWaitFor(t *testing.T) {
	d := newDesk(t)
	for _, edit := range []string{`"async": true, "timeout": $1`, `"timeout": 1`} {
		d.install("claude")
		d.write(claudeFile, regexp.MustCompile(`"timeout": (\d+)`).ReplaceAllString(d.read(claudeFile), edit))
		assert.Contains(t, d.kgov(1, "hook", "status", "claude"), "could go ahead undecided")
	}
}

func TestEachNextStepForABrokenAgentMendsTheHook(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	list := d.shell("claude", "ls")

	d.asAna("account", "suspend", "ACC-claude")
	assert.Contains(t, d.kgov(1, "hook", "status", "claude"), "`kgov account resume ACC-claude`")
	d.asAna("account", "resume", "ACC-claude")

	d.asAna("key", "revoke", regexp.MustCompile(`SHA256:\S+`).FindString(d.kgov(0, "key", "list", "ACC-claude")))
	d.blocks("claude", list, "`kgov hook install claude`")
	key := d.only("keys/*/ACC-claude")
	assert.Contains(t, d.kgov(77, "hook", "install", "claude", "--key", "../ana", "--yes"), "`rm -f "+key)

	require.NoError(t, os.Remove(key)) // its .pub stays, as when a key is lost
	d.install("claude")
	d.passes("claude", list)
}
