package kgovtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository returns the top folder of the checkout. It goes by the folder that the
// test started in, because -trimpath takes the source's path out of a program.
func Repository() string {
	for folder := startingDir; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "internal", "kgovtest")); err == nil {
			return folder
		}
	}
	panic("the test did not start in the checkout, but in " + startingDir)
}

// Built is the variable by which a test hands its Binary to tests that it starts.
const Built = "KGOV_TEST_BUILT"

var (
	binaryDir string
	build     = sync.OnceValues(func() (string, error) {
		if built := os.Getenv(Built); built != "" {
			return built, nil
		}
		if err := Build(binaryDir, "./cmd/..."); err != nil {
			return "", err
		}
		return exec.LookPath(filepath.Join(binaryDir, "kgov"))
	})
	// startingEnv is from before any test changed HOME or PATH.
	startingEnv    = os.Environ()
	startingDir, _ = os.Getwd()
)

// Build runs go build in the checkout, and puts the programs in a folder.
func Build(folder string, args ...string) error {
	command := exec.Command("go", append([]string{"build", "-ldflags=-s -w", "-o", folder + string(filepath.Separator)}, args...)...)
	command.Dir = Repository()
	command.Env = slices.Concat(startingEnv, []string{"CGO_ENABLED=0"})
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %q: %w\n%s", args, err, output)
	}
	return nil
}

// Main is the TestMain of a package whose tests call Binary.
func Main(m *testing.M) {
	// A shell's background job and nohup ignore these, and children inherit that unless they are caught here.
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	var err error
	if binaryDir, err = os.MkdirTemp("", "kgov-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaryDir) }()
	defer removePostgres()
	m.Run()
}

// Binary returns the path of kgov as it is released, with kgovd beside it. Both
// are built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, binaryDir, "TestMain must call kgovtest.Main")
	path, err := build()
	require.NoError(t, err)
	return path
}

// Need returns the path of an outside program. Without it, a test is skipped on
// a user's machine, and fails in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("skipped: this test needs %s", program)
	}
	require.NoError(t, err)
	return path
}

// Upstream returns the path of another project's test data, which is kept
// beside the checkout. Where it is absent, the test is skipped.
func Upstream(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Repository(), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped: the upstream test data %s is not beside the checkout", name)
	}
	return path
}

// Command returns a kgov process in the world's workspace. With a name, it has
// that key; with "", none.
func (w *World) Command(name string, args ...string) *exec.Cmd {
	w.T.Helper()
	command := exec.CommandContext(w.T.Context(), Binary(w.T), args...)
	command.Dir = w.Root
	command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KGOV_") }),
		"KGOV_DB="+w.DB, "XDG_STATE_HOME="+filepath.Join(w.Home, "state"))
	if name != "" {
		command.Env = append(command.Env, "KGOV_KEY="+w.KeyFile(name))
	}
	return command
}

// Output is what a process left behind.
type Output struct {
	Code           int
	Stdout, Stderr string
}

// Capture runs a process to its end.
func Capture(t testing.TB, command *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	require.NotNil(t, command.ProcessState, "starting %s: %v", command.Path, err)
	return Output{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Kgov runs kgov with the named key, and requires an exit code.
func (w *World) Kgov(code int, name string, args ...string) Output {
	w.T.Helper()
	output := Capture(w.T, w.Command(name, args...))
	require.Equal(w.T, code, output.Code, "kgov %q\n%s%s", args, output.Stdout, output.Stderr)
	return output
}
