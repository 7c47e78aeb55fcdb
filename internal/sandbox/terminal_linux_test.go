package sandbox

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// A user sits at a shell on a terminal.
type user struct {
	t        *testing.T
	terminal *os.File
	mutex    sync.Mutex
	unread   string
}

func (u *user) Write(shown []byte) (int, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.unread += string(shown)
	return len(shown), nil
}

func newUser(s *site) *user {
	shell := exec.CommandContext(s.Context(), kgovtest.Need(s.T, "bash"), "--norc", "--noediting")
	shell.Dir, shell.Env = s.root, append(os.Environ(), "PS1=outer> ", "TERM=dumb")
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 100})
	require.NoError(s, err)
	u := &user{t: s.T, terminal: terminal}
	go func() { _, _ = io.Copy(u, terminal) }()
	s.Cleanup(func() {
		_ = shell.Wait()
		closeAll(terminal)
		if s.Failed() {
			s.Logf("the terminal shows %q", u.unread)
		}
	})
	u.press("", "outer> ")
	return u
}

// press types keys, and waits for each text to show in turn.
func (u *user) press(keys string, wanted ...string) {
	u.t.Helper()
	_, err := io.WriteString(u.terminal, keys)
	require.NoError(u.t, err)
	for _, want := range wanted {
		eventually(u.t, "the terminal shows "+want, func() bool {
			u.mutex.Lock()
			defer u.mutex.Unlock()
			_, rest, found := strings.Cut(u.unread, want)
			if found {
				u.unread = rest
			}
			return found
		})
	}
}

func TestAnInteractiveShellWorks(t *testing.T) {
	s := newSite(t)
	u := newUser(s)
	u.press("stty -g >before; "+playing("host", "bash", "--norc", "--noediting")+"\n", "inner> ")
	u.press("stty size\n", "30 100\r\n", "inner> ")
	u.press(`sh -c 'trap "stty size; exit" WINCH; echo wait""ing; while sleep 0.01; do :; done'`+"\n", "waiting")
	require.NoError(t, pty.Setsize(u.terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	u.press("", "40 120\r\n", "inner> ")

	u.press(`sh -c 'echo run""ning; exec sed s/^/got-/'`+"\n", "running")
	u.press("\x1a", "Stopped", "inner> ")
	u.press("fg\n", "sed s/^/got-/")
	u.press("one\n", "got-one")
	u.press("\x03", "inner> ")
	u.press("echo code $?\n", "code 130", "inner> ")

	u.press("exit 7\n", "outer> ")
	u.press("echo code $?; stty -g >after\n", "code 7", "outer> ")
	assert.Equal(t, s.read("before"), s.read("after"))
}

func TestSuspendingTheProgramReturnsToTheUsersShell(t *testing.T) {
	u := newUser(newSite(t))
	u.press(playing("host", "sh", "-c", `echo run""ning; exec sed s/^/got-/`)+"\n", "running")
	u.press("zero\n", "got-zero")
	u.press("\x1a", "Stopped", "outer> ")
	u.press("fg\n", "got-/")
	u.press("one\n", "got-one")
	u.press("\x03", "outer> ")
	u.press("echo code $?\n", "code 130")
}

func TestATerminalMixesWithPipesAndTheBackground(t *testing.T) {
	u := newUser(newSite(t))
	u.press("echo text | "+playing("host", "sh", "-c", `test -t 1 && ! test -t 0 && tr a-z A-Z`)+"\n", "TEXT\r\n", "outer> ")
	u.press(playing("host", "sh", "-c", `test -t 0 && ! test -t 1 && echo text`)+" | tr a-z A-Z\n", "TEXT\r\n", "outer> ")
	u.press(playing("host", "sh", "-c", `echo back""ground`)+" & wait $!; echo code $?\n", "background", "code 0")
}
