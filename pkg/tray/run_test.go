//go:build unix

package tray_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

var permitAll = kgovtest.Policy("POL-all", `permit (principal, action, resource);`)

func TestAnApprovalHoldsForTheFilesAsTheyWere(t *testing.T) {
	w := newWorld(t)
	w.Write("deploy.sh", "echo one")
	asked, _ := w.exec(command("sh", "deploy.sh"))
	id := asked.Decision.Ticket
	w.Approve(id, "ana")

	w.Write("deploy.sh", "echo two")
	elsewhere := w.Show(id).Subject.Request.Command
	elsewhere.Bound.Host += "-other"
	_, err := w.tray.ChangedFiles(elsewhere)
	assert.ErrorIs(t, err, tray.ErrElsewhere, "the same path on another machine")
	changed, err := w.tray.ChangedFiles(w.Show(id).Subject.Request.Command)
	require.NoError(t, err)
	assert.Equal(t, []string{"deploy.sh"}, changed)
	result, output := w.exec(command("sh", "deploy.sh"))
	assert.False(t, result.Started)
	assert.Empty(t, output)
	assert.Contains(t, result.Decision.Reason, "deploy.sh changed since the ticket "+id.Short())
	assert.Equal(t, statement.Expired, w.Show(id).Status)

	id = result.Decision.Ticket
	w.Approve(id, "ana")
	_, output = w.exec(command("sh", "deploy.sh"))
	assert.Equal(t, "two\n", output)
	assert.Equal(t, &statement.Finish{By: "ACC-bot", Start: w.Show(id).ClosedRecord}, w.Show(id).Finish)
}

func TestFilesAreHashedAgainAfterWaiting(t *testing.T) {
	w := newWorld(t)
	w.Write("deploy.sh", "true")
	result, err := w.tray.Exec(t.Context(), kgovtest.Key("bot"), command("sh", "deploy.sh"), tray.RunOptions{Wait: true, Waiting: func(d kernel.Decision) {
		w.Approve(d.Ticket, "ana")
		w.Write("deploy.sh", "touch ran")
	}})
	require.NoError(t, err)
	assert.Equal(t, statement.NeedsApproval, result.Decision.Verdict)
	assert.Contains(t, result.Decision.Reason, "deploy.sh changed")
	assert.NoFileExists(t, filepath.Join(w.Root, "ran"))
}

// slowSigner lets something happen while a request is being signed.
type slowSigner struct {
	ssh.Signer
	meanwhile func()
}

func (s slowSigner) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	s.meanwhile()
	return s.Signer.Sign(rand, data)
}

func TestAFileSwappedDuringTheDecisionDoesNotRun(t *testing.T) {
	w := newWorld(t)
	w.Write("job.sh", "true")
	w.trust("job", command("sh", "job.sh"))
	result, err := w.tray.Run(t.Context(), slowSigner{kgovtest.Key("bot"), func() { w.Write("job.sh", "touch ran") }}, "job", tray.RunOptions{})
	require.ErrorContains(t, err, "job.sh changed")
	assert.False(t, result.Started)
	assert.NoFileExists(t, filepath.Join(w.Root, "ran"))
	finish, err := w.Record(t.Context(), result.Decision.Record+1)
	require.NoError(t, err)
	assert.Equal(t, 127, finish.Observation.Finish.ExitCode)
}

func TestArgumentsMeetNoShell(t *testing.T) {
	w := newWorld(t, permitAll)
	args := []string{"a && touch m", "$(touch m)", "`touch m`", "*", "", "-n", "\n"}
	_, output := w.exec(command(append([]string{"printf", "[%s]"}, args...)...))
	assert.Equal(t, "["+strings.Join(args, "][")+"]", output)
	assert.NoFileExists(t, filepath.Join(w.Root, "m"))
}

func TestPlantedProgramsAndVariablesAreLeftOut(t *testing.T) {
	w := newWorld(t)
	w.trust("env", statement.Entry{Program: "env", Env: map[string]string{"STAGE": "test"}, PassEnv: []string{"TOKEN", "ABSENT"}})
	w.trust("nested", statement.Entry{Program: "sh", Argv: []string{"-c", "env"}, Run: statement.RunUnconfined})
	for _, name := range []string{"bin/env", "env"} {
		w.Write(name, "#!/bin/sh\necho planted")
	}
	require.NoError(t, os.Symlink(filepath.Join(w.Root, "bin"), filepath.Join(w.Home, "alias")))
	w.link("hop", "/usr/bin")
	require.NoError(t, os.Symlink(filepath.Join(w.Root, "hop"), filepath.Join(w.Home, "via")))
	t.Chdir(w.Root)
	t.Setenv("PATH", strings.Join([]string{"./bin", "bin", "", ".", w.Root + "/bin", w.Root + "/later", w.Home + "/alias", w.Home + "/via", "/usr/bin", "/bin"}, ":"))
	for name, value := range map[string]string{"BASH_ENV": "x", "LD_PRELOAD": "x", "KGOV_KEY": "x", "HOME": w.Root + "/home", "TMPDIR": "/proc/self/cwd/../x", "TOKEN": "hunter2", "LANG": "C"} {
		t.Setenv(name, value)
	}

	_, output := w.run("env")
	lines := strings.Split(output, "\n")
	assert.Subset(t, lines, []string{"PATH=/usr/bin:/bin", "STAGE=test", "TOKEN=hunter2", "LANG=C", "ZQK_EXEC_SOURCE=tray", "PWD=" + w.Root})
	for _, absent := range []string{"planted", "BASH_ENV", "LD_PRELOAD", "KGOV_KEY", "HOME=", "TMPDIR", "ABSENT"} {
		assert.NotContains(t, output, absent)
	}
	_, output = w.run("nested")
	assert.Contains(t, output, "ZQK_EXEC_SOURCE")

	var export strings.Builder
	_, err := w.Export(t.Context(), &export, nil)
	require.NoError(t, err)
	assert.NotContains(t, export.String(), "hunter2")

	// A link outside the workspace that leads to a planted program is pinned.
	require.NoError(t, os.Symlink(filepath.Join(w.Root, "bin/env"), filepath.Join(w.Home, "env")))
	t.Setenv("PATH", w.Home+":/usr/bin")
	result, _ := w.run("env")
	assert.Equal(t, statement.CauseSignature, result.Decision.Cause)
}

func TestAProgramsFirstWord(t *testing.T) {
	w := newWorld(t)
	w.Write("sub/env", "")
	w.link("true", "/usr/bin/true")
	t.Setenv("PATH", "/usr/bin")
	for _, c := range []struct {
		entry statement.Entry
		word  string
	}{
		{command("env"), "env"}, {command("/usr/bin/env"), "env"}, {command("/usr/lib/../bin/env"), "env"},
		{command("sub/env"), "./sub/env"}, {statement.Entry{Program: "./env", Dir: "sub"}, "./sub/env"},
		{command(w.Root + "/sub/env"), "./sub/env"}, {command("./true"), "./true"}, {command("/opt/env"), "/opt/env"},
	} {
		request, err := w.tray.Request(c.entry, nil, "")
		require.NoError(t, err)
		assert.Equal(t, c.word, request.Command.Program)
	}
}

func TestAMissingProgramSpendsNoTicket(t *testing.T) {
	w := newWorld(t)
	path := w.Write("job", "#!/bin/sh\n")
	asked, _ := w.exec(command("./job"))
	w.Approve(asked.Decision.Ticket, "ana")
	require.NoError(t, os.Chmod(path, 0o600))
	_, err := w.tray.Exec(t.Context(), kgovtest.Key("bot"), command("./job"), tray.RunOptions{})
	require.ErrorIs(t, err, os.ErrPermission)
	assert.Equal(t, statement.Approved, w.Show(asked.Decision.Ticket).Status)
	_, err = w.tray.Exec(t.Context(), kgovtest.Key("bot"), command("no-such-program"), tray.RunOptions{})
	assert.ErrorIs(t, err, exec.ErrNotFound)
}

func TestExitCodes(t *testing.T) {
	w := newWorld(t, permitAll)
	for script, code := range map[string]int{"exit 0": 0, "exit 77": 77, "kill -TERM $$": 128 + int(syscall.SIGTERM)} {
		result, _ := w.exec(command("sh", "-c", script))
		assert.True(t, result.Started)
		assert.Equal(t, code, result.ExitCode)
	}
}

// startSleeper runs a shell whose own child sleeps, calls then once that is up,
// and returns only when both have let go of their output.
func startSleeper(ctx context.Context, w world, script, timeout string, options tray.RunOptions, then func()) (tray.Result, error) {
	reader, writer, err := os.Pipe()
	require.NoError(w.T, err)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			then()
		}
	}()
	options.Stdout = writer
	entry := command("sh", "-c", script+"; sh -c 'echo up; exec sleep 600' & wait")
	entry.Timeout = timeout
	result, err := w.tray.Exec(ctx, kgovtest.Key("bot"), entry, options)
	require.NoError(w.T, writer.Close())
	<-closed
	return result, err
}

func TestStoppingACommandStopsWhatItStarted(t *testing.T) {
	t.Run("by a timeout", func(t *testing.T) {
		t.Parallel()
		result, err := startSleeper(t.Context(), newWorld(t, permitAll), "true", "200ms", tray.RunOptions{}, func() {})
		require.NoError(t, err)
		assert.True(t, result.TimedOut)
		assert.Equal(t, 124, result.ExitCode)
	})
	t.Run("by cancelling, though it is in another group", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("skipped: only Linux lists a session")
		}
		t.Parallel()
		ctx, cancel := context.WithCancel(t.Context())
		_, err := startSleeper(ctx, newWorld(t, permitAll), "timeout 600 sh -c 'echo up; exec sleep 600'", "", tray.RunOptions{}, cancel)
		require.ErrorIs(t, err, context.Canceled)
	})
	t.Run("by cancelling, though it ignores being asked", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, permitAll)
		ctx, cancel := context.WithCancel(t.Context())
		result, err := startSleeper(ctx, w, "trap '' TERM", "", tray.RunOptions{}, cancel)
		require.ErrorIs(t, err, context.Canceled)
		start, err := w.Record(t.Context(), result.Decision.Record)
		require.NoError(t, err)
		assert.False(t, start.Unfinished)
	})
	t.Run("by a signal", func(t *testing.T) {
		t.Parallel()
		signals := make(chan os.Signal, 1)
		result, err := startSleeper(t.Context(), newWorld(t, permitAll), "trap 'exit 9' HUP", "",
			tray.RunOptions{Signals: func() <-chan os.Signal { return signals }}, func() { signals <- syscall.SIGHUP })
		require.NoError(t, err)
		assert.Equal(t, 9, result.ExitCode)
	})
}

func TestAnotherUsersKeyMakesNoFileLookChanged(t *testing.T) {
	w := newWorld(t)
	w.Write("deploy.sh", "an-unknown-tool")
	w.Write(".git/config", "[core]\n")
	w.Write(".env", "A=1\n")
	asked, _ := w.exec(command("sh", "deploy.sh"))
	changed := func() []string {
		names, err := w.tray.ChangedFiles(w.Show(asked.Decision.Ticket).Subject.Request.Command)
		require.NoError(t, err)
		return names
	}
	w.Write(".env", "A=2\n")
	assert.Equal(t, []string{".env"}, changed())

	require.NoError(t, os.RemoveAll(workspace.HostFolder(w.Workspace().DB)))
	assert.Empty(t, changed())
	w.Write("deploy.sh", "another-unknown-tool")
	assert.Equal(t, []string{"deploy.sh"}, changed())
}

// A slowStore logs a finish only once the caller has been told why it waits.
type slowStore struct {
	tray.Store
	told chan struct{}
}

func (s slowStore) Finish(ctx context.Context, allowed kernel.Decision, exitCode int, failure error) error {
	select {
	case <-s.told:
		return s.Store.Finish(ctx, allowed, exitCode, failure)
	case <-time.After(time.Minute):
		return errors.New("the caller was never told")
	}
}

func TestASlowFinishSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	store := slowStore{newWorld(t, permitAll).Kernel, make(chan struct{})}
	_, err := tray.Open(store).Exec(t.Context(), kgovtest.Key("bot"), command("true"), tray.RunOptions{Notice: func(notice string) {
		if strings.Contains(notice, "waiting for the store") {
			close(store.told)
		}
	}})
	assert.NoError(t, err)
}

func TestANewStateFolderIsNamedAsWhyPrivateFilesDiffer(t *testing.T) {
	w := newWorld(t)
	w.Write("deploy.sh", "an-unknown-tool")
	w.Write(".env", "A=1\n")
	w.exec(command("sh", "deploy.sh"))
	w.Write(".env", "A=2\n")
	edited, _ := w.exec(command("sh", "deploy.sh"))
	assert.NotContains(t, edited.Decision.Next, "state folder")

	key := filepath.Join(workspace.HostFolder(w.Workspace().DB), "key")
	require.NoError(t, os.WriteFile(key, []byte(strings.Repeat("k", 52)), 0o600))
	require.NoError(t, os.Chtimes(key, time.Time{}, w.Now().Add(time.Minute)))
	fresh, _ := w.exec(command("sh", "deploy.sh"))
	assert.Equal(t, edited.Decision.Ticket, fresh.Decision.Replaces)
	assert.Contains(t, fresh.Decision.Next, "state folder here is newer than that ticket")
}
