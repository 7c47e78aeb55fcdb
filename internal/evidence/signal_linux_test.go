package evidence

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func runsAnything(t *testing.T) *kgovtest.World {
	return kgovtest.New(t, kgovtest.Policy("POL-run", `permit (principal, action == Action::"run", resource);`))
}

// endOf waits for a job, which a lost signal would leave running.
func endOf(t *testing.T, job *exec.Cmd) syscall.WaitStatus {
	giveUp := time.AfterFunc(20*time.Second, func() { _ = job.Process.Kill() })
	_ = job.Wait()
	require.True(t, giveUp.Stop(), "it went on")
	return job.ProcessState.Sys().(syscall.WaitStatus)
}

func TestASignalWhileARunWaitsForTheStoreLogsNothing(t *testing.T) {
	w := runsAnything(t)
	before := w.LogSize()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		release := holdStore(t, w)
		job := startJob(t, w.Command("bot", "exec", "--", "true"))
		await(t, func() bool { return locked(w.DB + ".turnstile") })
		require.NoError(t, job.Process.Signal(signal))
		assert.Equal(t, signal, endOf(t, job).Signal())
		release()
	}
	assert.Equal(t, before, w.LogSize())
}

func TestNoMomentOfARunLosesASignal(t *testing.T) {
	w := runsAnything(t)
	for name, send := range map[string]func(job *exec.Cmd, keyboard *os.File) error{
		"kill": func(job *exec.Cmd, _ *os.File) error { return job.Process.Signal(syscall.SIGTERM) },
		"Ctrl-C": func(_ *exec.Cmd, keyboard *os.File) error {
			_, err := keyboard.WriteString("\x03")
			return err
		},
	} {
		for delay := time.Duration(0); delay < 10*time.Millisecond; delay += 50 * time.Microsecond {
			job := w.Command("bot", "exec", "--", "sleep", "60")
			keyboard, err := pty.Start(job)
			require.NoError(t, err)
			time.Sleep(delay)
			require.NoError(t, send(job, keyboard))
			status := endOf(t, job)
			require.True(t, status.Signaled() || status.ExitStatus() > 128, "%s after %s: %v", name, delay, status)
			shown, _ := io.ReadAll(keyboard) // a terminal that nobody holds ends with an error
			require.NotContains(t, string(shown), "fatal", "%s after %s", name, delay)
			require.NoError(t, keyboard.Close())
		}
	}
}

func TestACommandIgnoresOnlyWhatItsCallerDid(t *testing.T) {
	w := runsAnything(t)
	sh, report := kgovtest.Need(t, "sh"), []string{kgovtest.Need(t, "grep"), "SigIgn", "/proc/self/status"}
	for _, caller := range []string{`exec "$@"`, `trap '' HUP TSTP; exec "$@"`} {
		direct, err := under(exec.Command(report[0], report[1:]...), sh, "-c", caller, "sh").Output()
		require.NoError(t, err)
		through := kgovtest.Capture(t, under(w.Command("bot", append([]string{"exec", "--"}, report...)...), sh, "-c", caller, "sh"))
		assert.Equal(t, strings.TrimSpace(string(direct)), strings.TrimSpace(through.Stdout), through.Stderr)
	}
}
