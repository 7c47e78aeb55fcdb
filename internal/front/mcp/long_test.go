//go:build unix

package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// held returns a command that starts, and then waits until release is called.
func held(w *kgovtest.World) (arguments object, started func() bool, release func()) {
	mark := filepath.Join(w.Home, "held")
	started = func() bool { _, err := os.Stat(mark); return err == nil }
	release = func() { require.NoError(w.T, os.Remove(mark)) }
	return command("sh", "-c", `echo begun; touch "$0"; while [ -e "$0" ]; do sleep 0.05; done; echo ended; exit 3`, mark), started, release
}

func TestALongRunAnswersInTimeAndGoesOn(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	c := connect(w)
	long, started, release := held(w)
	asked := c.call("run_command", long)
	obey(w, asked)
	long["wait_seconds"] = 1
	early := c.call("run_command", long)
	assert.True(t, early.Ran && early.Running, early.text)
	assert.Equal(t, asked.Ticket, early.Ticket)
	assert.Nil(t, early.ExitCode)
	assert.Contains(t, early.Next, "run_wait")

	eventually(t, "it has started", started)
	run := object{"run": early.Run}
	assert.Equal(t, "begun\n", c.call("run_wait", object{"run": early.Run, "timeout_seconds": 1}).Stdout)
	release()
	ended := c.call("run_wait", run)
	assert.False(t, ended.Running)
	assert.Equal(t, new(3), ended.ExitCode)
	assert.Equal(t, "begun\nended\n", ended.Stdout)
	assert.Equal(t, ended, c.call("run_stop", run), "there is nothing left to stop")
	assert.Equal(t, 3, w.Show(asked.Ticket).Finish.ExitCode)
}

func TestACallThatFindsNoPlaceSaysSoInTime(t *testing.T) {
	t.Parallel()
	c := connect(kgovtest.New(t, permitShell()))
	endless := command("sh", "-c", "sleep 600")
	endless["wait_seconds"] = 1
	for range 8 {
		c.later(t.Context(), "run_command", endless)
	}
	eventually(t, "every place is taken", func() bool { return len(c.call("list_runs", nil).Runs) == 8 })

	short := command("sh", "-c", "echo ran")
	short["wait_seconds"] = 1
	assert.Contains(t, c.fail("run_command", short).text, "8 commands are running already")
	<-c.later(t.Context(), "run_stop", object{"run": c.call("list_runs", nil).Runs[0].Run})
	delete(short, "wait_seconds")
	assert.Equal(t, "ran\n", c.call("run_command", short).Stdout)
}

func TestARepeatThatOvertakesTheCancellationRunsNothingNew(t *testing.T) {
	w := kgovtest.New(t, permitShell())
	c := connect(w)
	long, started, release := held(w)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = c.try(ctx, "run_command", long) }()
	eventually(t, "it has started", started)
	repeated := c.later(t.Context(), "run_command", object{"command": long["command"], "wait_seconds": 1})
	time.Sleep(20 * time.Millisecond)
	cancel()
	assert.Contains(t, (<-repeated).Note, "earlier call")
	assert.Len(t, c.call("list_runs", nil).Runs, 1)
	release()
}

func TestACancelledCallLeavesItsRunToBeFetchedOnce(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, permitShell())
	c := connect(w)
	long, started, release := held(w)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	params := &sdk.CallToolParams{Name: "run_command", Arguments: long, Meta: sdk.Meta{"progressToken": "token"}}
	gaveUp := make(chan error)
	go func() {
		_, err := c.CallTool(ctx, params)
		gaveUp <- err
	}()
	eventually(t, "it has started, and progress is sent", func() bool { return started() && c.notices.Load() > 0 })
	cancel()
	require.ErrorIs(t, <-gaveUp, context.Canceled)

	assert.Equal(t, "other\n", c.call("run_command", command("sh", "-c", "echo other")).Stdout)
	runs := c.call("list_runs", nil).Runs
	require.Len(t, runs, 1)
	assert.True(t, runs[0].Running)
	release()
	repeated := c.call("run_command", object{"command": long["command"], "reason": "it timed out"})
	assert.Equal(t, runs[0].Run, repeated.Run)
	assert.Equal(t, "begun\nended\n", repeated.Stdout)
	assert.Contains(t, repeated.Note, "earlier call")

	anew := c.later(t.Context(), "run_command", long)
	eventually(t, "it has started again", started)
	release()
	assert.Empty(t, (<-anew).Note)
}

func TestTheTypeScriptClientsTimeOutKillsNothing(t *testing.T) {
	installed := os.Getenv("KGOV_TEST_MCP_SDK")
	if installed == "" && os.Getenv("CI") == "" {
		t.Skip("skipped: KGOV_TEST_MCP_SDK must name a folder in which npm has installed @modelcontextprotocol/sdk")
	}
	require.DirExists(t, filepath.Join(installed, "node_modules"))
	w := kgovtest.New(t)
	for _, name := range []string{"deploy", "migrate"} {
		addEntry(w, false, name, "--", "sh", "-c", "sleep 65; echo "+name)
		obey(w, connect(w).call("run_entry", object{"entry": name}))
	}
	var stdout, stderr bytes.Buffer
	node := exec.CommandContext(t.Context(), kgovtest.Need(t, "node"), "testdata/client.cjs", kgovtest.Binary(t), "mcp", "-C", w.Root, "--db", w.DB, "--key", w.KeyFile("bot"))
	node.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.Home, "NODE_PATH=" + filepath.Join(installed, "node_modules")}
	node.Stdout, node.Stderr = &stdout, &stderr
	require.NoError(t, node.Start())
	t.Parallel() // only now, so that its minute passes while the other tests run
	require.NoError(t, node.Wait(), &stderr)

	var seen struct {
		Notices                  int
		GaveUp                   string
		Early, Fetched, Repeated result
	}
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &seen))
	assert.Positive(t, seen.Notices)
	assert.True(t, seen.Early.Running)
	assert.Contains(t, seen.GaveUp, "timed out")
	for printed, ended := range map[string]result{"deploy\n": seen.Fetched, "migrate\n": seen.Repeated} {
		assert.Equal(t, printed, ended.Stdout)
		assert.Equal(t, new(0), ended.ExitCode)
		assert.Zero(t, w.Show(ended.Ticket).Finish.ExitCode)
	}
}

func TestABackgroundJobOutlivesItsCommandAndTheServer(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, permitShell())
	pipe := filepath.Join(w.Home, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	c := connect(w)
	// The job waits for the test to open the pipe, and then writes more than any pipe holds.
	const job = `(exec 3> "$0"; head -c 5000000 /dev/zero && head -c 5000000 /dev/zero >&2 && echo alive >&3) & echo left`
	assert.Equal(t, "left\n", c.call("run_command", command("sh", "-c", job, pipe)).Stdout)
	require.NoError(t, c.in.Close())
	require.NoError(t, c.process.Wait())

	from, err := os.Open(pipe)
	require.NoError(t, err)
	said, err := io.ReadAll(from)
	require.NoError(t, err)
	require.NoError(t, from.Close())
	assert.Equal(t, "alive\n", string(said))
}

func TestAVariableThatTheServerLacksIsNamed(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	process := w.Command("bot", "mcp")
	process.Env = append(process.Env, "PRESENT=made-up")
	c := start(t, process)
	passing := object{"command": []string{"true"}, "pass_env": []string{"PRESENT", "ABSENT"}, "secrets": []string{"ROTATING"}}
	asked := c.call("run_command", passing)
	obey(w, asked)
	ran := c.call("run_command", passing)
	assert.True(t, ran.Ran)
	for _, answer := range []result{asked, ran} {
		assert.Equal(t, []string{"ABSENT", "ROTATING"}, answer.Unset)
		assert.Contains(t, answer.WhereToSet, `under "env"`)
	}
}

func TestNullIsAnArgumentLeftOut(t *testing.T) {
	t.Parallel()
	c := connect(kgovtest.New(t))
	plain := c.call("run_command", command("true"))
	nulls := object{"command": []string{"true"}, "dir": nil, "pins": nil, "env": nil, "snapshot": nil, "wait_seconds": nil}
	assert.Equal(t, plain.Ticket, c.call("run_command", nulls).Ticket)
	assert.Empty(t, c.call("list_tray", object{"after": nil}).Entries)
}
