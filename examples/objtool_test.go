package examples_test

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const module = "github.com/zqk-governance/kgov"

func TestMain(m *testing.M) { kgovtest.Main(m) }

func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	output := kgovtest.Capture(t, command)
	require.Zero(t, output.Code, "%q\n%s%s", words, output.Stdout, output.Stderr)
	return strings.TrimSpace(output.Stdout)
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

// A release is the working tree as the go command fetched it from git.
type release struct{ Version, Sum, GoModSum, cache string }

// fetchFromGit commits the working tree to a new repository, and fetches it into
// a module cache of its own. Git may use no protocol but file.
func fetchFromGit(t *testing.T) release {
	t.Helper()
	repository := t.TempDir()
	r := release{Version: "v0.0.0-test" + strings.ToLower(rand.Text()), cache: t.TempDir()}
	env := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOMODCACHE=" + r.cache, "GOFLAGS=-modcacherw", "GOPROXY=off", "GOPRIVATE=" + module, "GONOPROXY=" + module, "GONOSUMDB=" + module, "GOWORK=off",
	}
	git := []string{kgovtest.Need(t, "git"), "--git-dir", filepath.Join(repository, ".git"), "-c", "user.name=test", "-c", "user.email=test@example.com"}
	run(t, repository, env, git[0], "init", "--quiet")
	for _, step := range [][]string{{"--work-tree", ".", "add", "--all"}, {"--work-tree", ".", "commit", "--quiet", "--message", "The working tree"}, {"tag", r.Version}} {
		run(t, kgovtest.Repository(), env, append(git, step...)...)
	}
	require.NoError(t, json.Unmarshal([]byte(run(t, t.TempDir(), env, "go", "mod", "download", "-json", module+"@"+r.Version)), &r))
	return r
}

// buildOutside builds objtool away from the checkout, with no replace and no
// network. It uses the usual module cache, in which the dependencies are
// compiled already, and takes its one-off version of kgov out of it afterwards.
func buildOutside(t *testing.T) string {
	t.Helper()
	r, dir := fetchFromGit(t), t.TempDir()
	env := []string{"GOPROXY=" + fileURL(filepath.Join(r.cache, "cache", "download")), "GONOPROXY=none", "GOSUMDB=off", "GOFLAGS=" + os.Getenv("GOFLAGS") + " -mod=readonly -modcacherw", "GOWORK=off", "CGO_ENABLED=0"}
	require.NoError(t, os.CopyFS(dir, os.DirFS("objtool")))
	run(t, dir, env, "go", "mod", "edit", "-dropreplace", module, "-require", module+"@"+r.Version)
	sums, err := os.ReadFile(filepath.Join(dir, "go.sum"))
	require.NoError(t, err)
	sums = append(sums, module+" "+r.Version+" "+r.Sum+"\n"+module+" "+r.Version+"/go.mod "+r.GoModSum+"\n"...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))

	cache := run(t, dir, env, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		downloads := filepath.Join(cache, "cache", "download", module, "@v")
		paths, _ := filepath.Glob(filepath.Join(downloads, r.Version+".*"))
		for _, path := range append(paths, filepath.Join(downloads, "list"), filepath.Join(cache, module+"@"+r.Version)) {
			assert.NoError(t, os.RemoveAll(path))
		}
	})
	binary := filepath.Join(t.TempDir(), "objtool.exe")
	run(t, dir, env, "go", "build", "-o", binary, ".")
	built := run(t, dir, env, "go", "version", "-m", binary)
	require.Contains(t, built, module+"\t"+r.Version+"\t"+r.Sum)
	require.NotContains(t, built, "=>")
	return binary
}

func TestObjtoolAsASeparateModule(t *testing.T) {
	binary := buildOutside(t)
	w := kgovtest.New(t)
	t.Setenv("XDG_STATE_HOME", filepath.Join(w.Home, "state"))
	require.NoError(t, w.Workspace().Register())

	// remove starts objtool, and calls meanwhile with the ticket that it waits for.
	remove := func(meanwhile func(ticket string)) (code int, output string) {
		command := exec.CommandContext(t.Context(), binary, "object", "delete", "POL-7", "--key", w.KeyFile("bot"), "--for", "ACC-ana")
		pipe, err := command.StdoutPipe()
		require.NoError(t, err)
		command.Dir, command.Stderr = filepath.Join(w.Root, "objects"), command.Stdout
		require.NoError(t, command.Start())
		lines := bufio.NewReader(pipe)
		line, _ := lines.ReadString('\n')
		ticket, waits := strings.CutPrefix(strings.TrimSpace(line), "waiting for: kgov ticket approve ")
		require.True(t, waits, line)
		meanwhile(ticket)
		rest, err := io.ReadAll(lines)
		require.NoError(t, err)
		_ = command.Wait() // its code is returned
		return command.ProcessState.ExitCode(), string(rest)
	}
	object := w.Write("objects/POL-7.yaml", "id: POL-7\n")

	code, output := remove(func(ticket string) { w.Kgov(0, "ben", "ticket", "reject", ticket, "--yes") })
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "rejected by ACC-ben")
	require.FileExists(t, object)

	var spent statement.TicketID
	code, output = remove(func(ticket string) {
		spent = statement.TicketID(ticket)
		assert.NotZero(t, kgovtest.Capture(t, w.Command("ana", "ticket", "approve", ticket, "--yes")).Code, "it was asked for ana")
		require.Equal(t, statement.Pending, w.Show(spent).Status)
		require.FileExists(t, object)
		w.Kgov(0, "ben", "ticket", "approve", ticket, "--yes")
	})
	assert.Zero(t, code)
	assert.Equal(t, "deleted POL-7\n", output)
	assert.NoFileExists(t, object)
	assert.Equal(t, statement.Used, w.Show(spent).Status)
	var kinds []statement.Kind
	for entry, err := range w.Log(t.Context(), kernel.LogFilter{}) {
		require.NoError(t, err)
		kinds = append(kinds, entry.Kind)
	}
	assert.Contains(t, kinds, statement.KindFinish)
}
