//go:build unix

package cli_test

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// notOnAServer are the transcripts that are not run a second time, and why.
var notOnAServer = map[string]string{
	"backups": "is upkeep of the file", "upgrade": "is upkeep of the file",
	"team": "starts its own server", "runner": "starts its own server", "team_agents": "starts its own server",
	"team_sandbox": "starts its own server", "relinking": "starts its own server",
}

// TestTranscriptsAgainstAServer runs the transcripts again. After each `kgov init` it serves the new
// store, and links the folder to that server in place of the file. The link remembers a key
// for reading, unless $reader is "none".
func TestTranscriptsAgainstAServer(t *testing.T) {
	params := transcripts(t, true)
	all, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	params.Dir, params.Files = "", slices.DeleteFunc(all, func(path string) bool {
		return notOnAServer[strings.TrimSuffix(filepath.Base(path), ".txtar")] != ""
	})
	plain := params.Cmds["kgov"]
	params.Cmds["kgov"] = func(ts *testscript.TestScript, negated bool, args []string) {
		state := cmp.Or(ts.Getenv("XDG_STATE_HOME"), filepath.Join(ts.Getenv("HOME"), ".local", "state"))
		roots := filepath.Join(state, "kgov", "roots", "*")
		known, _ := filepath.Glob(roots)
		plain(ts, negated, args)
		if len(args) == 0 || args[0] != "init" || slices.Contains(args, "--db") {
			return
		}
		stdout, stderr := ts.ReadFile("stdout"), ts.ReadFile("stderr")
		folder := []string{"-C", cmp.Or(valueOf(args, "-C"), ".")}
		serve(ts, false, folder)
		all, _ := filepath.Glob(roots)
		for _, root := range all {
			if !slices.Contains(known, root) {
				ts.Check(os.Remove(root))
			}
		}
		link := append([]string{"kgov", "link", ts.Getenv("server")}, folder...)
		if ts.Getenv("reader") != "none" {
			link = append(link, "--key", cmp.Or(valueOf(args, "--key"), ts.Getenv("KGOV_KEY"), ts.Getenv("ana")))
		}
		exits(ts, 0, link)
		_, _ = io.WriteString(ts.Stdout(), stdout)
		_, _ = io.WriteString(ts.Stderr(), stderr)
	}
	testscript.Run(t, params)
}

func valueOf(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 {
		return args[i+1]
	}
	return ""
}

// serve [FLAGS] runs `kgov serve` until the transcript ends, and sets $server to its URL.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	server := exec.Command(ts.Getenv("binary"), append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	server.Dir, server.Env = ts.MkAbs("."), []string{"HOME=" + ts.Getenv("HOME"), "PATH=" + ts.Getenv("PATH"), "XDG_STATE_HOME=" + ts.Getenv("XDG_STATE_HOME")}
	pipe, err := server.StderrPipe()
	ts.Check(err)
	ts.Check(server.Start())
	log := bufio.NewReader(pipe)
	first, _ := log.ReadString('\n')
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(io.Discard, log)
	}()
	ts.Defer(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		<-drained
		_ = server.Wait()
	})
	url := regexp.MustCompile(`"url":"(.*?)"`).FindStringSubmatch(first)
	if url == nil {
		ts.Fatalf("kgov serve: %s", first)
	}
	ts.Setenv("server", url[1])
}

// alone PAYLOAD ARGS runs kgov on that input, and requires that no process outlives it.
func alone(ts *testscript.TestScript, _ bool, args []string) {
	command := exec.Command(ts.Getenv("binary"), args[1:]...)
	command.Dir, command.Env = ts.MkAbs("."), []string{"HOME=" + ts.Getenv("HOME"), "PATH=" + ts.Getenv("PATH"), "XDG_STATE_HOME=" + ts.Getenv("XDG_STATE_HOME")}
	command.Stdin, command.SysProcAttr = strings.NewReader(args[0]), &syscall.SysProcAttr{Setpgid: true}
	stderr, err := os.Create(filepath.Join(ts.Getenv("WORK"), "alone.txt")) // a pipe would be waited for
	ts.Check(err)
	defer func() { _ = stderr.Close() }()
	command.Stderr = stderr
	ts.Check(command.Start())
	_ = command.Wait()
	if syscall.Kill(-command.Process.Pid, 0) == nil {
		ts.Fatalf("kgov left a process behind")
	}
	_, _ = io.WriteString(ts.Stderr(), ts.ReadFile(stderr.Name()))
}
