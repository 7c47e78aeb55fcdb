//go:build unix

package cli_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// TestTranscripts runs testdata/*.txtar against the real binary. Each starts in
// $WORK/ws, with a home of its own and the keys $ana, $ben, $cy and $bot.
func TestTranscripts(t *testing.T) { testscript.Run(t, transcripts(t, false)) }

func transcripts(t *testing.T, served bool) testscript.Params {
	binary := kgovtest.Binary(t)
	keys := kgovtest.New(t)
	names := []string{"ana", "ben", "cy", "bot"}
	for _, name := range names {
		keys.KeyFile(name)
	}
	return testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("binary", binary)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			for _, name := range names {
				env.Setenv(name, keys.KeyFile(name))
			}
			env.Cd = filepath.Join(env.WorkDir, "ws")
			return os.MkdirAll(env.Cd, 0o700)
		},
		Condition: func(condition string) (bool, error) {
			if condition == "namespaces" {
				return hasNamespaces(), nil
			}
			if condition == "served" {
				return served, nil
			}
			// In CI, a missing program fails the transcript and does not skip it.
			_, err := exec.LookPath(condition)
			return err == nil || os.Getenv("CI") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"kgov": func(ts *testscript.TestScript, _ bool, args []string) {
				exits(ts, 0, append([]string{"kgov"}, args...))
			},
			"exits":    func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, number(ts, args[0]), args[1:]) },
			"capture":  capture,
			"resave":   resave,
			"fixture":  fixture,
			"approve":  approve,
			"approved": approved,
			"stale":    stale,
			"shown":    shown,
			"swap":     swap,
			"serve":    serve,
			"alone":    alone,
		},
	}
}

// hasNamespaces reports whether this system can confine a command. CI must.
func hasNamespaces() bool {
	return os.Getenv("CI") != "" || exec.Command("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true").Run() == nil
}

func number(ts *testscript.TestScript, s string) int {
	n, err := strconv.Atoi(s)
	ts.Check(err)
	return n
}

// exits CODE PROGRAM ARGS requires an exact exit code.
func exits(ts *testscript.TestScript, want int, words []string) {
	got, err := 0, ts.Exec(words[0], words[1:]...)
	if failed := new(*exec.ExitError); errors.As(err, failed) {
		got, err = (*failed).ExitCode(), nil
	}
	if ts.Check(err); got != want {
		ts.Fatalf("exit %d, want %d", got, want)
	}
}

// capture NAME PATTERN sets a variable to the first group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// fixture NAME copies a folder of fixtures/ into the current one.
func fixture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join(kgovtest.Repository(), "fixtures", args[0]))))
}

// resave FILE... writes files again as a Windows editor would.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		content := bytes.ReplaceAll([]byte(ts.ReadFile(name)), []byte("\n"), []byte("\r\n"))
		ts.Check(os.WriteFile(ts.MkAbs(name), fmt.Appendf(nil, "\ufeff%s\r\n\r\n", content), 0o600))
	}
}

// lastTicket sets $ticket to the ticket that the last output names, if it names one.
func lastTicket(ts *testscript.TestScript) string {
	match := regexp.MustCompile(`ticket: (TKT-\S+)`).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if match != nil {
		ts.Setenv("ticket", match[1])
	}
	return ts.Getenv("ticket")
}

// approve [FLAGS] has ana approve the last ticket. What she read is on stderr.
func approve(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, 0, append([]string{"kgov", "ticket", "approve", lastTicket(ts), "--yes", "--key", ts.Getenv("ana")}, args...))
}

// approved ARGS runs a kgov command that opens a ticket, and approves that.
func approved(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, 75, append([]string{"kgov"}, args...))
	approve(ts, false, nil)
}

// stale ARGS runs a kgov command whose ticket must have gone stale.
func stale(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, 75, append([]string{"kgov"}, args...))
	if !strings.Contains(ts.ReadFile("stderr"), "that is stale") || ts.ReadFile("stdout") != "" {
		ts.Fatalf("the ticket did not go stale")
	}
	lastTicket(ts)
}

// shown shows the last ticket.
func shown(ts *testscript.TestScript, _ bool, _ []string) {
	exits(ts, 0, []string{"kgov", "ticket", "show", lastTicket(ts)})
}

// swap FILE changes the word "approved" in a file to "swapped".
func swap(ts *testscript.TestScript, _ bool, args []string) {
	before := ts.ReadFile(args[0])
	if !strings.Contains(before, "approved") {
		ts.Fatalf("%s has nothing to swap", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(before, "approved", "swapped")), 0o600))
}
