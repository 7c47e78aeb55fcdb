//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A terminal is a process at a real pseudo-terminal.
type terminal struct {
	t       *testing.T
	command *exec.Cmd
	device  *os.File
	closed  chan struct{}

	mu     sync.Mutex
	screen []byte
	seen   int
}

func atTerminal(t *testing.T, command *exec.Cmd, env ...string) *terminal {
	command.Env = append(append(command.Env, "TERM=xterm", "NO_COLOR=1"), env...)
	device, err := pty.StartWithSize(command, &pty.Winsize{Rows: 40, Cols: 100})
	require.NoError(t, err)
	term := &terminal{t: t, command: command, device: device, closed: make(chan struct{})}
	t.Cleanup(func() { _ = device.Close() })
	go func() {
		defer close(term.closed)
		_, _ = io.Copy(term, device)
	}()
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen = append(term.screen, p...)
	return len(p), nil
}

// answer waits for a prompt, then types.
func (term *terminal) answer(prompt, typed string) {
	term.t.Helper()
	require.EventuallyWithT(term.t, func(c *assert.CollectT) {
		term.mu.Lock()
		defer term.mu.Unlock()
		if unseen := string(term.screen[term.seen:]); assert.Contains(c, unseen, prompt) {
			term.seen += strings.Index(unseen, prompt) + len(prompt)
		}
	}, time.Minute, 5*time.Millisecond)
	_, err := term.device.WriteString(typed)
	require.NoError(term.t, err)
}

// end waits for the process, and returns all that it showed.
func (term *terminal) end(code int) string {
	term.t.Helper()
	_ = term.command.Wait()
	<-term.closed
	require.Equal(term.t, code, term.command.ProcessState.ExitCode(), "%s", term.screen)
	return string(term.screen)
}

var permitAll = kgovtest.Policy("POL-all", `permit (principal, action, resource);`)

func TestInitAndReviewAtATerminal(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	folder := filepath.Join(w.Home, "fresh")
	require.NoError(t, os.Mkdir(folder, 0o700))
	kgov := func(name string, args ...string) *exec.Cmd {
		command := w.Command(name, args...)
		command.Dir, command.Env = folder, append(command.Env, "KGOV_DB=")
		return command
	}
	term := atTerminal(t, kgov("", "init", "--account", "ACC-me"))
	term.answer("Passphrase for the new key:", "open sesame\n")
	term.answer("again:", "open sesame\n")
	term.end(0)

	// The key from init is used unasked, since it needs a person.
	term = atTerminal(t, kgov("", "account", "add", "ACC-bot", "--kind", "agent", "--pubkey", w.KeyFile("bot")+".pub"))
	term.answer("Sign this? [y/N]", "y\n")
	term.answer("Passphrase for", "open sesame\n")
	term.end(0)
	for _, resource := range []string{"first", "second", "third", "fourth"} {
		require.Equal(t, 75, kgovtest.Capture(t, kgov("bot", "request", "read", resource)).Code)
	}

	term = atTerminal(t, kgov("", "ticket", "review"))
	term.answer("first", "")
	term.answer("[q]uit?", "a\n")
	term.answer("Passphrase for", "open sesame\na\n") // the second line is typed too early, and must not approve
	term.answer("second", "")
	term.answer("[q]uit?", "r\n")
	term.answer("Why", "too risky\n")
	term.answer("[q]uit?", "s\n")
	term.answer("[q]uit?", "a\n")
	assert.Equal(t, 1, strings.Count(term.end(0), "Passphrase for"))
	assert.Regexp(t, `(?s)approved.*fourth.*pending.*third.*rejected.*second.*approved.*first`, kgovtest.Capture(t, kgov("", "ticket", "list")).Stdout)

	term = atTerminal(t, kgov("", "config", "set", "fallback", "deny"))
	term.answer("Passphrase for", "guess\n")
	term.answer("That was wrong. Passphrase for", "open sesame\n")
	term.end(0)

	term = atTerminal(t, kgov("", "config", "set", "fallback", "ask"))
	for range 3 {
		term.answer("Passphrase for", "guess\n")
	}
	assert.Contains(t, term.end(1), "wrong passphrase")

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		term = atTerminal(t, kgov("", "config", "set", "fallback", "ask"))
		term.answer("Passphrase for", "")
		require.NoError(t, term.command.Process.Signal(signal))
		term.end(1) // to die of the signal would leave the terminal without its echo
	}
}

func TestDecliningSignsNothing(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	id := w.Ask("bot", kernel.Request{Action: "a", Resource: "r"}).Ticket
	for _, typed := range []string{"\n", "no\n", "\x04"} {
		term := atTerminal(t, w.Command("ana", "ticket", "approve", id.Short()))
		term.answer("Approve? [y/N]", typed)
		term.end(1)
	}
	assert.Equal(t, statement.Pending, w.Show(id).Status)
}

func TestSigningInAPipeAsksAtTheTerminal(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	id := w.Ask("bot", kernel.Request{Action: "a", Resource: "r"}).Ticket
	shell := w.Command("ana")
	shell.Path, shell.Args = "/bin/sh", []string{"sh", "-c", fmt.Sprintf(`"$0" ticket approve %s --prepare --as ACC-ana | "$0" sign - | "$0" submit -`, id), shell.Path}
	term := atTerminal(t, shell)
	term.answer("Sign as ACC-ana? [y/N]", "y\n")
	term.end(0)
	assert.Equal(t, statement.Approved, w.Show(id).Status)
}

func TestColourOnlyAtATerminalThatWantsIt(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	assert.Contains(t, atTerminal(t, w.Command("", "status"), "NO_COLOR=").end(0), "\x1b[")
	assert.NotContains(t, atTerminal(t, w.Command("", "status")).end(0), "\x1b[")
	assert.NotContains(t, w.Kgov(0, "", "status").Stdout, "\x1b[")
}

func TestPaddingCannotForgeARowOfTheApproversScreen(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	var reason strings.Builder
	for padding := range 100 { // one of these would land at the start of a row
		reason.WriteString(strings.Repeat(" ", padding) + "Command  ls")
	}
	id := w.Ask("bot", kernel.Request{Action: "a", Resource: "r", Reason: reason.String()}).Ticket
	rows := strings.Split(atTerminal(t, w.Command("", "ticket", "show", id.Short()), "PAGER=cat").end(0), "\r\n")
	assert.False(t, slices.ContainsFunc(rows, func(row string) bool { return len(row) > 100 || strings.HasPrefix(row, "Command") }))
}

func TestACommandHasTheTerminalAndGetsCtrlCOnce(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, permitAll)
	const script = `trap 'echo caught' INT; printf 'name? '; read name; echo "hello $name"; read rest; printf 'again? '; read rest; exit 4`
	term := atTerminal(t, w.Command("bot", "exec", "--", "sh", "-c", script))
	term.answer("name? ", "world\n")
	time.Sleep(100 * time.Millisecond) // one at the very start is passed on too, in case the command missed it
	term.answer("hello world", "\x03")
	term.answer("caught", "\n\n")
	assert.Equal(t, 1, strings.Count(term.end(4), "caught"))

	// Dying of the signal is what breaks a shell's loop; the finish is logged first.
	term = atTerminal(t, w.Command("bot", "exec", "--", "sh", "-c", "echo up; exec sleep 600"))
	term.answer("up", "\x03")
	term.end(-1)
	last, err := w.Record(t.Context(), w.LogSize()-1)
	require.NoError(t, err)
	assert.Equal(t, 128+int(syscall.SIGINT), last.Observation.Finish.ExitCode)
}

func TestARunningCommandBlocksNobodyAndGetsSignals(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Policy("POL-run", `permit (principal, action == Action::"run", resource);`))
	id := w.Ask("bot", kernel.Request{Action: "a", Resource: "r"}).Ticket
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		sleeper := w.Command("bot", "exec", "--", "sh", "-c", "echo up; exec sleep 600")
		sleeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		output, err := sleeper.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, sleeper.Start())
		require.True(t, bufio.NewScanner(output).Scan())

		w.Kgov(0, "ana", "ticket", "approve", id.Short(), "--yes")
		assert.Contains(t, w.Kgov(0, "", "audit", "log", "--limit", "2").Stdout, "outcome unknown")
		require.NoError(t, sleeper.Process.Signal(signal))
		_ = sleeper.Wait()
		assert.Equal(t, 128+int(signal), sleeper.ProcessState.ExitCode())
	}
}
