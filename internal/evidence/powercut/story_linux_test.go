package powercut

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A story is commands that follow each other on one disk, so that what one leaves
// unsynced is still in doubt during the next.
type story struct {
	*recording
	// world lends its keys and its workspace, which are on another disk.
	world *kgovtest.World
	// first is the disk before any command, and begins is its number of steps.
	first    state
	begins   int
	commands []command
}

// A command is one process of kgov, with what it left when nothing went wrong.
type command struct {
	name string
	moments
	left state
}

// newStory starts with a home folder that prepare has filled.
func newStory(t *testing.T, prepare func(s *story)) *story {
	// Thousands of disks are written and synced there, which in memory takes no time.
	folder, err := os.MkdirTemp("/dev/shm", "kgov-test-")
	if err != nil {
		folder = t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(folder)) })
	home := filepath.Join(workspace.Resolve(folder), "home")
	require.NoError(t, os.Mkdir(home, 0o700))
	kgovtest.Binary(t)
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, ".local", "state"))
	t.Setenv("KGOV_DB", "")
	s := &story{recording: &recording{t: t, top: home}, world: kgovtest.New(t)}
	prepare(s)
	s.recording = newRecording(t, home)
	s.first, s.begins = s.stateOf(s.now.tree()), len(s.steps)
	return s
}

func (s *story) process(key string, args ...string) *exec.Cmd {
	process := s.world.Command(key, args...)
	process.Env = append(process.Env, "KGOV_DB=", "HOME="+s.top, "XDG_STATE_HOME="+os.Getenv("XDG_STATE_HOME"))
	return process
}

// prepare runs kgov before the recording starts.
func (s *story) prepare(key string, args ...string) {
	output := kgovtest.Capture(s.t, s.process(key, args...))
	require.Zero(s.t, output.Code, output.Stderr)
}

// kgov records a command, and returns what it printed.
func (s *story) kgov(name string, code int, key string, args ...string) string {
	strace, trace := kgovtest.Need(s.t, "strace"), filepath.Join(s.t.TempDir(), "trace")
	process := s.process(key, args...)
	process.Path, process.Args = strace, slices.Concat([]string{strace, "-o", trace}, straceOptions, process.Args)
	output := kgovtest.Capture(s.t, process)
	require.Equal(s.t, code, output.Code, "%s: %s", name, output.Stderr)
	text, err := os.ReadFile(trace)
	require.NoError(s.t, err)
	moments := s.read(string(text))
	left := s.now.tree()
	left.requireEqual(s.t, readTree(s.t, s.top))
	s.commands = append(s.commands, command{name, moments, s.stateOf(left)})
	return output.Stdout
}

// gatedRun asks for a script, has it approved, and runs it.
func (s *story) gatedRun(script string) {
	s.world.Write(script, strings.Repeat("# a line of "+script+"\n", 300))
	args := []string{"exec", "-f", "json", "--", "sh", script, ".env"}
	var asked kernel.Decision
	require.NoError(s.t, json.Unmarshal([]byte(s.kgov("storing files and asking", 75, "bot", args...)), &asked))
	s.kgov("a vote", 0, "ana", "ticket", "approve", "--yes", string(asked.Ticket))
	s.kgov(run, 0, "bot", args...)
	last := s.commands[len(s.commands)-1]
	require.Less(s.t, last.started, last.exited, "the command's start is in the trace, before its outcome")
}

// run is the one command that makes two promises: when it starts a program, and when it exits.
const run = "a run"

// during returns the command that made a step.
func (s *story) during(step int) command {
	return s.commands[slices.IndexFunc(s.commands, func(c command) bool { return step < c.exited })]
}

var stories = map[string]func(t *testing.T) *story{
	"a store's life": func(t *testing.T) *story {
		s := newStory(t, func(s *story) { s.world.Write(".env", "A=1\n") })
		backup := filepath.Join(s.top, "backup.db")
		s.kgov("init", 0, "ana", "init")
		s.kgov("an enrolment", 0, "ana", "account", "add", "--yes", "ACC-bot", "--kind", "agent", "--pubkey", s.world.KeyFile("bot")+".pub")
		s.kgov("a new key", 0, "ana", "agent", "add", "--yes", "ACC-new")
		s.gatedRun("first.sh")
		s.gatedRun("second.sh")
		s.kgov("a compaction", 0, "", "db", "compact")
		s.gatedRun("third.sh")
		s.kgov("a backup", 0, "", "db", "backup", backup)
		s.kgov("a restore", 0, "", "db", "restore", "--yes", backup)
		s.kgov("a revocation", 0, "ana", "key", "revoke", "--yes", fingerprint("bot"))
		return s
	},
	"a new machine": func(t *testing.T) *story {
		s := newStory(t, func(s *story) { s.world.Write(".env", "A=1\n") })
		backup := filepath.Join(s.world.Home, "backup.db")
		require.NoError(t, s.world.Backup(t.Context(), backup))
		s.kgov("a restore where no store is", 0, "", "db", "restore", "--yes", backup)
		s.gatedRun("first.sh")
		return s
	},
	"an upgrade": func(t *testing.T) *story {
		s := newStory(t, func(s *story) {
			old, err := os.ReadFile(filepath.Join(kgovtest.Repository(), "fixtures", "open-tickets-1", storeName))
			require.NoError(t, err)
			db := filepath.Join(s.top, storeName)
			require.NoError(t, os.WriteFile(db, old, 0o600))
			require.NoError(t, workspace.Workspace{DB: db, Root: s.world.Root, Roots: []string{s.world.Root}}.Register())
		})
		s.kgov("the migration", 0, "", "account", "list")
		s.kgov("a guest's request", 77, "", "request", "-f", "json", "wipe", "all")
		return s
	},
	"a damaged list of free pages": func(t *testing.T) *story {
		s := newStory(t, func(s *story) {
			s.prepare("ana", "init")
			s.prepare("ana", "account", "add", "--yes", "ACC-bot", "--kind", "agent")
			files := readTree(t, s.top)
			zeroFreeLists(files[storeIn(files)])
			files.writeTo(t, s.top)
		})
		s.kgov("a repair", 0, "ana", "account", "suspend", "--yes", "ACC-bot")
		return s
	},
}
