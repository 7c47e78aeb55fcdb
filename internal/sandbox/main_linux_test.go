package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// roleFlag makes the test program play a part, inside a sandbox or outside.
const roleFlag = "-role"

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) > 2 && os.Args[1] == roleFlag {
		err := play(os.Args[2], os.Args[3:])
		if err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	if os.Geteuid() == 0 {
		os.Exit(rerunAsOrdinaryUser())
	}
	m.Run()
}

// rerunAsOrdinaryUser runs a copy of the tests under a user id that nobody has.
func rerunAsOrdinaryUser() int {
	id := 200_000 + os.Getpid()%100_000
	folder, err := os.MkdirTemp("", "kgov-sandbox-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	program := filepath.Join(folder, "sandbox.test")
	self, err := os.ReadFile("/proc/self/exe")
	err = errors.Join(err, os.WriteFile(program, self, 0o755), os.Chown(folder, id, id))
	if err != nil {
		panic(err)
	}
	// These flags name files that only root can write.
	args := slices.DeleteFunc(os.Args[1:], func(arg string) bool {
		return strings.HasPrefix(arg, "-test.testlogfile") || strings.Contains(arg, "cover") && strings.Contains(arg, "=/")
	})
	command := exec.Command(program, args...)
	command.Dir, command.Stdout, command.Stderr = folder, os.Stdout, os.Stderr
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), "HOME=" + folder, "TMPDIR=" + folder}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
	err = command.Run()
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// secret is in every file that must stay unseen.
const secret = "s3cr3t-value"

// patience bounds a wait for something that should happen at once.
const patience = time.Minute

// A site is a user with a home, and a workspace in it.
type site struct {
	*testing.T
	top, home, root string
	spec            Spec
	defences        defences
	// meanwhile, if set, is done outside once the sandbox of an attempt runs.
	meanwhile func(*session)
	// notLate is the kind of step to leave out of what the lookout asks for.
	notLate verb
}

func testSpec(root string) Spec {
	return Spec{
		Root: root, Home: filepath.Join(os.Getenv("HOME"), ".local/state/kgov/home"),
		Private: filetree.Patterns{".env*", "*.pem", "*.PEM", "credentials", "config/secrets.yml", "**/.git/config", "**/.bare/config"},
	}
}

func newSite(t *testing.T) *site {
	t.Helper()
	if os.Getenv("CI") == "" && Available() != nil {
		t.Skip("skipped: ", Available())
	}
	// The path is short, so that a socket in it has an address.
	top, err := os.MkdirTemp("", "")
	require.NoError(t, err)
	top, err = filepath.EvalSymlinks(top)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, exec.Command("chmod", "-R", "u+rwx", top).Run())
		require.NoError(t, exec.Command("rm", "-rf", top).Run())
	})
	s := &site{T: t, top: top, home: top + "/home", root: top + "/home/work", defences: allDefences()}
	require.NoError(t, os.MkdirAll(s.root, 0o755))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.Contains([]string{"PATH", "CI", "TMPDIR"}, name) {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", s.home)
	s.spec = testSpec(s.root)
	return s
}

// write makes a file, by its path from the root or an absolute one, and returns that.
func (s *site) write(path, content string) string {
	s.Helper()
	path = from(s.root, path)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (s *site) read(path string) string { return readSmall(from(s.root, path)) }

// outside runs a script as the user would.
func (s *site) outside(script string) string {
	s.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = s.root
	output, err := command.CombinedOutput()
	require.NoError(s, err, "%s", output)
	return string(output)
}

func (s *site) initGit() {
	s.Helper()
	kgovtest.Need(s.T, "git")
	s.outside(`git config --global user.name 'Ada L'; git config --global user.email ada@example.com; git init -q -b main; git commit -q --allow-empty -m first`)
}

func (s *site) try(argv ...string) (string, Outcome, error) {
	ctx, cancel := context.WithTimeout(s.Context(), 5*patience)
	defer cancel()
	var output bytes.Buffer
	spec := s.spec
	spec.Argv, spec.Stdout, spec.Stderr = argv, &output, &output
	box, err := start(ctx, spec, s.defences, nil)
	if err != nil {
		return "", Outcome{}, err
	}
	outcome, err := box.Wait()
	return output.String(), outcome, err
}

// inside runs a script in a sandbox, and requires it to succeed.
func (s *site) inside(script string) string {
	s.Helper()
	output, outcome, err := s.try("sh", "-ec", script)
	require.NoError(s, err)
	require.Zero(s, outcome.Code, output)
	return output
}

// A session is a shell in a live sandbox.
type session struct {
	*Sandbox
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { closeAll(reader, writer) })
	return reader, writer
}

func (s *site) session() *session {
	s.Helper()
	stdin, input := pipe(s.T)
	output, stdout := pipe(s.T)
	spec := s.spec
	spec.Argv, spec.Stdin, spec.Stdout, spec.Stderr = []string{"sh"}, stdin, stdout, stdout
	box, err := start(s.Context(), spec, s.defences, nil)
	require.NoError(s, err)
	s.Cleanup(func() { _, _ = box.Wait() })
	return &session{box, s.T, input, bufio.NewReader(output)}
}

// do runs a line, and returns what it printed.
func (s *session) do(line string) string {
	s.t.Helper()
	fmt.Fprintf(s.input, "%s\nprintf '\\001'\n", line)
	output, err := s.output.ReadString(1)
	require.NoError(s.t, err, output)
	return strings.TrimSuffix(output, "\x01")
}

func (s *session) canWrite(path string) bool {
	return s.do("(echo x >"+path+") 2>/dev/null && echo yes") == "yes\n"
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "still waiting until %s", what)
	}
}

// role returns the words that make the test program play a part.
func role(name string, args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, roleFlag, name}, args...)
}

// without leaves steps out of the plan.
func without(verbs ...verb) func(*site) {
	return altering(func(step message) []message {
		if slices.Contains(verbs, step.verb) {
			return nil
		}
		return []message{step}
	})
}

func altering(alter func(message) []message) func(*site) {
	return func(s *site) { s.defences.alter = alter }
}

// changing replaces one kind of step.
func changing(v verb, change func(message) []message) func(*site) {
	return altering(func(step message) []message {
		if step.verb == v {
			return change(step)
		}
		return []message{step}
	})
}
