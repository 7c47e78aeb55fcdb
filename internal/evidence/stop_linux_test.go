package evidence

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// startJob starts a process in a group of its own, as a shell does.
func startJob(t *testing.T, command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, command.Start())
	return command
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond)
}

func statusOf(job *exec.Cmd) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", job.Process.Pid))
	return string(content)
}

// stop signals a job, and reports whether it stopped before it could end.
func stop(t *testing.T, job *exec.Cmd, by syscall.Signal) bool {
	require.NoError(t, job.Process.Signal(by))
	var status string
	await(t, func() bool {
		status = statusOf(job)
		return strings.Contains(status, "State:\tT") || strings.Contains(status, "State:\tZ")
	})
	return strings.Contains(status, "State:\tT")
}

func locked(paths ...string) bool {
	for _, path := range paths {
		lock := flock.New(path)
		free, _ := lock.TryLock()
		_ = lock.Close()
		if !free {
			return true
		}
	}
	return false
}

func holdStore(t *testing.T, w *kgovtest.World) (release func()) {
	lock := flock.New(w.DB + ".lock")
	require.NoError(t, lock.Lock())
	return func() { require.NoError(t, lock.Close()) }
}

func TestCtrlZLetsGoOfTheStoreFirst(t *testing.T) {
	var crowd []statement.Change
	for i := range 5000 {
		crowd = append(crowd, statement.Change{Op: statement.PutAccount, Account: kgovtest.ID(fmt.Sprint(i)), Kind: statement.Agent})
	}
	w := kgovtest.New(t, crowd)
	w.SkipAudit = true // the first job is one
	for _, args := range [][]string{{"audit", "verify"}, {"db", "compact"}, {"db", "restore", "--yes", w.DB}} {
		job := startJob(t, w.Command("", args...))
		for stop(t, job, syscall.SIGTSTP) {
			require.False(t, locked(w.DB, w.DB+".lock", w.DB+".turnstile"), args)
			require.NoError(t, job.Process.Signal(syscall.SIGCONT))
			time.Sleep(3 * time.Millisecond)
		}
		require.NoError(t, job.Wait(), args)
	}
}

func TestAStoppedJobLeavesTheQueue(t *testing.T) {
	w := kgovtest.New(t)
	for _, signal := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU} {
		release := holdStore(t, w)
		job := startJob(t, w.Command("", "account", "list"))
		await(t, func() bool { return locked(w.DB + ".turnstile") })
		require.True(t, stop(t, job, signal))
		require.False(t, locked(w.DB+".turnstile"), signal)
		release()
		require.NoError(t, job.Process.Signal(syscall.SIGCONT))
		require.NoError(t, job.Wait())
	}
}

func TestABriefCommandThatMustWaitCanBeStopped(t *testing.T) {
	w := kgovtest.New(t)
	release := holdStore(t, w)
	job := startJob(t, w.Command("", "check", "--as", "ACC-ana", "read", "report"))
	await(t, func() bool { return locked(w.DB + ".turnstile") })
	await(t, func() bool {
		require.NoError(t, job.Process.Signal(syscall.SIGTSTP))
		return strings.Contains(statusOf(job), "State:\tT")
	})
	require.False(t, locked(w.DB+".turnstile"))
	release()
	require.NoError(t, job.Process.Kill())
	require.Error(t, job.Wait())
}

func TestABriefCommandHandsNoIgnoredCtrlZToItsRelay(t *testing.T) {
	w, relays := kgovtest.New(t), make(chan int, 1)
	silent := kgovtest.Serve(t, func(ctx context.Context, listener net.Listener) {
		if connection, err := listener.Accept(); err == nil {
			raw, _ := connection.(*net.UnixConn).SyscallConn()
			_ = raw.Control(func(fd uintptr) {
				if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
					relays <- int(peer.Pid)
				}
			})
			<-ctx.Done()
			_ = connection.Close()
		}
	})
	job := startJob(t, w.Command("ana", "--db", "unix:"+silent, "check", "read", "report"))
	defer func() {
		require.NoError(t, syscall.Kill(-job.Process.Pid, syscall.SIGKILL))
		require.Error(t, job.Wait())
	}()
	await(t, func() bool { return len(relays) > 0 })
	require.Equal(t, ignoresCtrlZ(t, os.Getpid()), ignoresCtrlZ(t, <-relays))
}

func ignoresCtrlZ(t *testing.T, pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, mask, _ := strings.Cut(string(status), "SigIgn:")
	var ignored uint64
	_, err = fmt.Sscanf(mask, "%x", &ignored)
	require.NoError(t, err)
	return ignored&(1<<(syscall.SIGTSTP-1)) != 0
}

// A shell ignores Ctrl-Z for $(…), and would never continue what stopped there.
func TestAnIgnoredCtrlZStaysIgnored(t *testing.T) {
	w := kgovtest.New(t)
	release := holdStore(t, w)
	job := startJob(t, under(w.Command("", "account", "list"), kgovtest.Need(t, "sh"), "-c", `trap '' TSTP; exec "$@"`, "sh"))
	await(t, func() bool { return locked(w.DB + ".turnstile") })
	require.NoError(t, job.Process.Signal(syscall.SIGTSTP))
	release()
	require.False(t, stop(t, job, syscall.SIGTSTP))
	require.NoError(t, job.Wait())
}

func TestAWaiterTakesNoLockUntilThereIsARecord(t *testing.T) {
	w := newShop(t, 1)
	id, done := w.Ask("bot", gated).Ticket, make(chan error)
	go func() {
		_, err := w.Wait(t.Context(), id)
		done <- err
	}()
	// Once it sleeps, waking it does not make it queue for the store.
	require.Eventually(t, func() bool {
		defer holdStore(t, w)()
		_ = os.Chtimes(w.DB, time.Now(), time.Now())
		time.Sleep(100 * time.Millisecond)
		return !locked(w.DB + ".turnstile")
	}, 3*time.Second, 50*time.Millisecond)
	w.Approve(id, "ana", "ben")
	require.NoError(t, <-done)
}

func TestAHangUpLeavesNoTemporaryFile(t *testing.T) {
	w := kgovtest.New(t)
	for _, args := range [][]string{{"audit", "verify", "-"}, {"audit", "log", "-"}, {"db", "restore", "--yes", "-"}} {
		job := w.Command("", args...)
		job.Env = append(job.Env, "TMPDIR="+w.Home)
		_, err := job.StdinPipe() // it stays open, so the job waits with its file made
		require.NoError(t, err)
		startJob(t, job)
		temporary := func() []string {
			names, _ := filepath.Glob(filepath.Join(w.Home, ".kgov-*"))
			return names
		}
		await(t, func() bool { return len(temporary()) > 0 })
		for range 2 {
			require.NoError(t, job.Process.Signal(syscall.SIGHUP))
		}
		require.Error(t, job.Wait())
		require.Empty(t, temporary(), args)
	}
}

func TestRestoringAStoreThatIsInUseSaysSo(t *testing.T) {
	w := newShop(t, 1)
	writeMeanwhile := func(_, _ uint64) { w.Ask("bot", gated) }
	_, err := kernel.Restore(t.Context(), w.DB, w.DB, kernel.AuditOptions{Progress: writeMeanwhile})
	require.ErrorContains(t, err, "is in use")
	require.NotContains(t, kernel.Hint(err), "own file")
}
