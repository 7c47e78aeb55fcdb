package evidence

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// A run catches its signals before it knows that it will start a command.

func runsAnythingButRm(t *testing.T) *kgovtest.World {
	return kgovtest.New(t, kgovtest.Policy("POL-run", `permit (principal, action == Action::"run", resource);`),
		kgovtest.Policy("POL-rm", `forbid (principal, action == Action::"run", resource) when { context.program == "rm" };`))
}

// endOf waits for a job, which a lost signal would leave running.
func endOf(t *testing.T, job *exec.Cmd) syscall.WaitStatus {
	giveUp := time.AfterFunc(20*time.Second, func() { _ = job.Process.Kill() })
	_ = job.Wait()
	require.True(t, giveUp.Stop(), "it went on")
	return job.ProcessState.Sys().(syscall.WaitStatus)
}

func TestASignalBeforeTheStartEndsTheRun(t *testing.T) {
	w := runsAnythingButRm(t)
	for _, next := range []struct {
		name, program string
		storeIsFreed  bool
	}{{"it would start", "touch", true}, {"it would be denied", "rm", true}, {"it would wait", "touch", false}} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			release := holdStore(t, w)
			job := startJob(t, w.Command("bot", "exec", "--", next.program, "ran"))
			await(t, func() bool { return locked(w.DB + ".turnstile") })
			time.Sleep(5 * time.Millisecond) // by when the signals are held back
			require.NoError(t, job.Process.Signal(signal))
			if next.storeIsFreed {
				time.Sleep(2 * time.Millisecond)
				release()
			}
			assert.Equal(t, signal, endOf(t, job).Signal(), next.name)
			assert.NoFileExists(t, filepath.Join(job.Dir, "ran"), next.name)
			release()
		}
	}
}

func TestNoMomentOfARunLosesASignal(t *testing.T) {
	w := runsAnythingButRm(t)
	for delay := time.Duration(0); delay < 12*time.Millisecond; delay += 200 * time.Microsecond {
		job := startJob(t, w.Command("bot", "exec", "--", "sleep", "60"))
		time.Sleep(delay)
		require.NoError(t, job.Process.Signal(syscall.SIGTERM))
		status := endOf(t, job)
		require.True(t, status.Signal() == syscall.SIGTERM || status.ExitStatus() == 128+int(syscall.SIGTERM), "after %s: %v", delay, status)
	}
}

func TestACommandIgnoresOnlyWhatItsCallerDid(t *testing.T) {
	w := runsAnythingButRm(t)
	sh, report := kgovtest.Need(t, "sh"), []string{kgovtest.Need(t, "grep"), "SigIgn", "/proc/self/status"}
	for _, caller := range []string{`exec "$@"`, `trap '' HUP TSTP; exec "$@"`} {
		direct, err := under(exec.Command(report[0], report[1:]...), sh, "-c", caller, "sh").Output()
		require.NoError(t, err)
		through := kgovtest.Capture(t, under(w.Command("bot", append([]string{"exec", "--"}, report...)...), sh, "-c", caller, "sh"))
		assert.Equal(t, strings.TrimSpace(string(direct)), strings.TrimSpace(through.Stdout), through.Stderr)
	}
}
