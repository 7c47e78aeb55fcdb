package agents

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/hook"
)

// A desk is one person's home, with a governed workspace and a client.
type desk struct {
	*testing.T
	client
	model      *model
	home, root string
	voters     sync.WaitGroup
}

const policy = `
forbid (principal, action, resource) when { context.prefixes.contains("touch denied") };
@approvals("1") permit (principal, action == Action::"run", resource) when { context.prefixes.contains("touch asked") };
@approvals("1") permit (principal, action == Action::"file.write", resource == Resource::"asked.txt");
`

// modelHost is on the loopback, and is not one that a sandbox takes for its own.
const modelHost = "127.0.0.2"

func forEachClient(t *testing.T, test func(*desk)) {
	for i, c := range clients("") {
		t.Run(c.name, func(t *testing.T) {
			d := &desk{T: t, model: new(model), home: t.TempDir()}
			listener, err := net.Listen("tcp", modelHost+":0")
			require.NoError(t, err)
			server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: d.model}}
			server.Start()
			t.Cleanup(server.Close)
			d.client, d.root = clients(server.URL)[i], filepath.Join(d.home, "shop")
			require.NotEmpty(t, d.path(), "%s is not installed", c.name)
			require.NoError(t, errors.Join(writeFiles(d.home, d.files), writeFiles(d.home, map[string]string{"test.cedar": policy}), os.Mkdir(d.root, 0o700)))
			d.kgov("key", "generate", "../ana", "--no-passphrase")
			d.kgov("init", "--account", "ACC-ana", "--key", "../ana")
			d.kgov("policy", "put", "POL-test", "../test.cedar", "--key", "../ana")
			test(d)
		})
	}
}

func (d *desk) run(env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(d.Context(), 3*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay = d.root, time.Second
	command.Env = append([]string{"HOME=" + d.home, "PATH=" + os.Getenv("PATH")}, env...)
	output, err := command.CombinedOutput()
	return string(output), err
}

// kgov may be called from any goroutine.
func (d *desk) kgov(args ...string) string {
	output, err := d.run(nil, "kgov", args...)
	assert.NoError(d, err, "kgov %q\n%s", args, output)
	return output
}

func (d *desk) install() string {
	return d.kgov("hook", "install", d.name, "--wait", "30s", "--key", "../ana")
}

// play runs the client until the model has had an answer to each turn.
func (d *desk) play(flags []string, turns ...turn) {
	d.model.load(turns)
	output, err := d.run(d.env, d.path(), slices.Concat(d.args, flags)...)
	d.voters.Wait()
	require.NoError(d, err, output)
	require.Equal(d, len(turns), d.model.answers(), output)
}

// expect checks, once a call is over, whether it made a file, and what the model was told.
func (d *desk) expect(call turn, file string, made bool, told ...string) turn {
	call.after = func(result string) {
		_, err := os.Stat(filepath.Join(d.root, file))
		assert.Equal(d, made, err == nil, "whether %s was made; the model was told %s", file, result)
		for _, words := range told {
			assert.Contains(d, result, words)
		}
	}
	return call
}

// voting has a person vote on the call's ticket while the hook waits.
func (d *desk) voting(call turn, vote ...string) turn {
	call.before = func() {
		d.voters.Go(func() {
			for range 600 {
				ticket := regexp.MustCompile(`TKT-[0-9a-f-]+`).FindString(d.kgov("ticket", "list", "--status", "pending", "-f", "json"))
				if ticket != "" {
					d.kgov(slices.Concat([]string{"ticket"}, vote, []string{ticket, "--yes", "--key", "../ana"})...)
					return
				}
				time.Sleep(100 * time.Millisecond)
			}
			assert.Fail(d, "no ticket was opened")
		})
	}
	return call
}

// breaking makes a call while a file has other content, or with none, is missing.
func (d *desk) breaking(call turn, path, content string) turn {
	call.before = func() {
		assert.NoError(d, os.Rename(path, path+".kept"))
		if content != "" {
			assert.NoError(d, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	check := call.after
	call.after = func(told string) {
		check(told)
		assert.NoError(d, os.Rename(path+".kept", path))
	}
	return call
}

func TestARealClientIsGoverned(t *testing.T) {
	forEachClient(t, func(d *desk) {
		d.install()
		stores, _ := filepath.Glob(filepath.Join(d.home, ".local/state/kgov/stores/*/store.db"))
		require.Len(d, stores, 1)
		program, err := exec.LookPath("kgov")
		require.NoError(d, err)

		d.play(d.trust,
			d.expect(d.shell("touch permitted"), "permitted", true),
			d.expect(d.write(filepath.Join(d.root, "written.txt"), "text"), "written.txt", true),
			d.expect(d.shell("touch failed; exit 3"), "failed", true),
			d.expect(d.shell("true && touch denied"), "denied", false, "forbidden by POL-test", "tell your user"),
			d.voting(d.expect(d.shell("touch asked approved"), "approved", true), "approve"),
			d.voting(d.expect(d.write(filepath.Join(d.root, "asked.txt"), "text"), "asked.txt", true), "approve"),
			d.voting(d.expect(d.shell("touch asked rejected"), "rejected", false, "not on a Friday"), "reject", "--reason", "not on a Friday"),
			d.breaking(d.expect(d.shell("touch damaged"), "damaged", false, "was not run"), stores[0], strings.Repeat("junk", 1<<14)),
			d.breaking(d.expect(d.shell("touch missing"), "missing", false), program, ""),
		)

		log := d.kgov("audit", "log", "--kind", "finish")
		assert.Equal(d, 5, strings.Count(log, "finish"), "each allowed call has its outcome:\n%s", log)
		assert.Equal(d, d.name != "codex", strings.Contains(log, "ended: exit 3"), log)
		status := d.kgov("hook", "status", d.name)
		assert.Contains(d, status, "the hook works")
		assert.NotContains(d, status, "none yet")
		d.kgov("audit", "verify")

		d.kgov("hook", "uninstall", d.name)
		d.play(d.trust, d.expect(d.shell("touch denied"), "denied", true))
	})
}

func TestStatusKnowsWhenAHookIsSkipped(t *testing.T) {
	forEachClient(t, func(d *desk) {
		if d.name == "copilot" {
			d.Skip("this version runs the hook in spite of its switch")
		}
		d.install()
		require.NoError(d, writeFiles(d.root, d.switchOff()))
		d.play(nil, d.expect(d.shell("touch denied"), "denied", true))
		status, err := d.run(nil, "kgov", "hook", "status", d.name)
		assert.Error(d, err, status)
		assert.Regexp(d, "turns the hook off|NOT YET GOVERNED", status)
	})
}

// switchOff returns files, from the root, that turn the user's hooks off.
func (d *desk) switchOff() map[string]string {
	return map[string]map[string]string{
		"claude":  {".claude/settings.json": `{"disableAllHooks": true}`},
		"gemini":  {".gemini/settings.json": `{"hooksConfig": {"enabled": false}}`},
		"copilot": {"../.copilot/settings.json": `{"disableAllHooks": true}`},
	}[d.name]
}

func TestAManagedHookNeedsNoTrustAndStaysOn(t *testing.T) {
	forEachClient(t, func(d *desk) {
		client, err := hook.Named(d.name)
		require.NoError(d, err)
		program, err := exec.LookPath("kgov")
		require.NoError(d, err)
		settings, err := exec.Command(program, "hook", "managed", d.name, "--program", program).Output()
		require.NoError(d, err)
		// This is the scratch folder that stands in for /etc.
		etc, name := filepath.Join(os.Getenv(scratchVariable), "etc"), strings.TrimPrefix(client.ManagedFile(), "/etc/")
		require.NoError(d, writeFiles(etc, map[string]string{name: string(settings)}))
		d.Cleanup(func() { _ = os.Remove(filepath.Join(etc, name)) })

		assert.Contains(d, d.install(), "(managed)")
		require.NoError(d, writeFiles(d.root, d.switchOff()))
		d.play(nil,
			d.expect(d.shell("touch permitted"), "permitted", true),
			d.expect(d.shell("touch denied"), "denied", false, "forbidden by POL-test"),
		)
		assert.Contains(d, d.kgov("hook", "status", d.name), "the hook works")
	})
}
