package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
)

func (s *site) hold(root string) (release func()) {
	s.Helper()
	held, err := Hold(s.Context(), root)
	require.NoError(s, err)
	s.Cleanup(held.Release)
	return held.Release
}

// launch starts the test program in a role, and waits for it to say that it is ready.
func (s *site) launch(argv []string) (_ *exec.Cmd, output io.Reader) {
	s.Helper()
	stdin, _ := pipe(s.T)
	reader, stdout := pipe(s.T)
	command := exec.CommandContext(s.Context(), argv[0], argv[1:]...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = s.root, stdin, stdout, stdout
	require.NoError(s, command.Start())
	s.Cleanup(func() { _ = command.Wait() })
	closeAll(stdout)
	line, _ := bufio.NewReader(reader).ReadString('\n')
	require.Equal(s, "ready\n", line)
	return command, reader
}

func TestNothingIsSwappedUnderAHold(t *testing.T) {
	swaps := []string{
		"echo evil >run.sh", "mv other.sh run.sh", "rm run.sh", "chmod 600 run.sh", "mv tools old", "ln -sf other.sh run.sh",
		"echo evil >.git/HEAD", "echo evil >/proc/self/fd/7", "echo evil >/proc/self/fd/8/new", "echo evil >/proc/$$/cwd/run.sh",
	}
	for _, swap := range swaps {
		t.Run(swap, func(t *testing.T) {
			s := newSite(t)
			s.outside("mkdir tools .git; touch run.sh other.sh .git/HEAD")
			agent := s.session()
			agent.do("exec 7<run.sh 8<tools")
			attempt := "(" + swap + ") 2>&1 && echo swapped"
			release := s.hold(s.root)
			assert.Contains(t, agent.do(attempt), "Read-only file system")
			release()
			assert.Equal(t, "swapped\n", agent.do(attempt))
		})
	}
}

func TestAHoldTakesEverySandboxThatCanWriteThere(t *testing.T) {
	s := newSite(t)
	s.initGit()
	s.outside("git worktree add -q ../linked; mkdir inner ../unrelated")
	in := func(root string) *session {
		s.spec.Root = root
		return s.session()
	}
	first, inner, linked, unrelated := in(s.root), in(s.root+"/inner"), in(s.home+"/linked"), in(s.home+"/unrelated")
	release, again := s.hold(s.root), s.hold(s.root)
	late := in(s.root)
	release()
	assert.True(t, unrelated.canWrite("file"))
	assert.True(t, first.canWrite("~/file") && first.canWrite("/tmp/file"))
	assert.False(t, linked.canWrite("../work/.git/file"))
	for _, held := range []*session{first, inner, late} {
		assert.False(t, held.canWrite("file"))
	}
	again()
	assert.True(t, first.canWrite("file") && first.canWrite(".git/file") && inner.canWrite("file") && linked.canWrite("../work/.git/file"))
	eventually(t, "the late one is let go", func() bool { return late.canWrite("file") })
	assert.False(t, first.canWrite(".git/hooks/pre-push") || late.canWrite(".git/config"), "a release leaves the guards")
}

func TestAHoldersOwnCommandIsHeldByEveryOtherHold(t *testing.T) {
	s := newSite(t)
	release := s.hold(s.root)
	own, err := Hold(t.Context(), s.root)
	require.NoError(t, err)
	defer own.Release()
	s.spec.Holder = own
	command := s.session()
	assert.False(t, command.canWrite("file"))
	release()
	eventually(t, "only its own hold is left", func() bool { return command.canWrite("file") })
}

func TestAFileThatIsBeingWrittenFailsAHoldByName(t *testing.T) {
	s := newSite(t)
	s.write("my data", "x")
	idle, busy := s.session(), s.session()
	refused := func(file string) {
		t.Helper()
		_, err := Hold(t.Context(), s.root)
		require.ErrorIs(t, err, ErrBusy)
		assert.ErrorContains(t, err, file)
		assert.Contains(t, fault.Hint(err), "snapshot")
		assert.True(t, idle.canWrite("file") && busy.canWrite("file"), "nothing stays held")
	}
	busy.do("exec 5>~/elsewhere 6<'my data' 7>server.log")
	refused(s.root + "/server.log")
	busy.do("exec 7>&-")
	s.hold(s.root)()
	busy.do("sleep 600 | " + playing("map", "my data") + " | { read x; touch /tmp/mapped; } & until test -e /tmp/mapped; do sleep 0.01; done")
	refused(s.root + "/my data")
}

func TestHoldsAndStartsMayRace(t *testing.T) {
	s := newSite(t)
	for round := range 10 {
		released := make(chan func())
		go func() {
			for range round * 3 { // spreads the hold over the course of a start
				_ = exec.Command("true").Run()
			}
			held, err := Hold(t.Context(), s.root)
			assert.NoError(t, err)
			released <- held.Release
		}()
		agent := s.session()
		release := <-released
		assert.False(t, agent.canWrite("file"))
		release()
	}
}

func TestTheSandboxesOfAHolderThatIsKilledStop(t *testing.T) {
	s := newSite(t)
	early := s.session()
	holder, _ := s.launch(role("hold", s.root))
	late := s.session()
	require.False(t, early.canWrite("file") || late.canWrite("file"))
	require.NoError(t, holder.Process.Kill())
	for _, held := range []*session{early, late} {
		_, err := held.Wait()
		require.ErrorIs(t, err, ErrCoverLost)
	}
	assert.True(t, s.session().canWrite("file"))
}

func TestEverythingInsideEndsWhenKgovIsKilled(t *testing.T) {
	s := newSite(t)
	// Each process inside keeps this open for writing, so its end shows that all have gone.
	s.write("witness", "")
	host, _ := s.launch(role("host", "sh", "-c", `exec 7>witness; flock 7; trap '' HUP TERM; setsid sleep 600 & (sleep 600 &); echo ready; sleep 600`))
	_, err := Hold(t.Context(), s.root)
	require.ErrorIs(t, err, ErrBusy, "a hold reaches a sandbox of another process")
	require.NoError(t, host.Process.Kill())
	s.outside(fmt.Sprintf("flock -w %d witness true", int(patience.Seconds())))
	eventually(t, "no record is left", func() bool {
		s.hold(s.root)()
		left, err := os.ReadDir(s.home + "/.local/state/kgov/sandbox/live")
		return err == nil && len(left) == 0
	})
}

func TestGitsConfigMayBeReplacedUnderAHold(t *testing.T) {
	s := newSite(t)
	s.initGit()
	agent := s.session()
	release := s.hold(s.root)
	s.outside("git config branch.main.remote origin")
	assert.False(t, agent.canWrite(".git/config"))
	release()
	assert.Equal(t, "origin\n", agent.do("git config branch.main.remote"))
	assert.True(t, agent.canWrite(".git/file"))
	assert.False(t, agent.canWrite(".git/config"))
}

func TestAHoldThatIsGivenUpOnStopsNoSandbox(t *testing.T) {
	s := newSite(t)
	agent := s.session()
	for wait := time.Duration(0); wait < 2*time.Millisecond; wait += 10 * time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		if held, err := Hold(ctx, s.root); err == nil {
			held.Release()
		}
		cancel()
	}
	eventually(t, "it can write", func() bool { return agent.canWrite("file") })
}
