package evidence

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// An operation is a command that writes. Whatever happens to it, its check must
// pass; acknowledged says whether it exited 0.
type operation func(t *testing.T, b bench) (command *exec.Cmd, check func(acknowledged bool))

// A bench is a store that is put back for each try: one ticket awaits a vote,
// and the job's is approved.
type bench struct {
	*kgovtest.World
	file              []byte
	records           []string
	job               job
	pending, approved statement.TicketID
	// stored are files that no ticket needs.
	stored []statement.Digest
}

var operations = map[string]operation{
	"run": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("bot", b.job.args()...), func(acknowledged bool) {
			logged := starts(b.World, b.approved)
			require.LessOrEqual(t, b.job.runs(), logged, "it ran unlogged")
			require.True(t, !acknowledged || b.job.runs() == 1)
			b.Kgov([]int{0, 75}[logged], "bot", b.job.args()...)
			require.LessOrEqual(t, b.job.runs(), 1)
		}
	},
	"vote": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("ana", "ticket", "approve", "--yes", string(b.pending)), func(acknowledged bool) {
			require.True(t, !acknowledged || len(b.Show(b.pending).Votes) == 1)
		}
	},
	"revoke": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("ana", "key", "revoke", "--yes", string(fingerprint("bot"))), func(acknowledged bool) {
			require.NoError(t, b.View(t.Context(), func(g *graph.Graph) error {
				key, _ := g.Key(fingerprint("bot"))
				require.False(t, acknowledged && key.SignsStatementsAt(b.Now()))
				return nil
			}))
		}
	},
	"purge": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("", "db", "purge"), func(acknowledged bool) {
			kept, err := b.ReadFiles(t.Context(), b.stored)
			require.NoError(t, err)
			require.True(t, len(kept) == 0 || !acknowledged && len(kept) == len(b.stored), "all go, or none")
		}
	},
	"backup": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		path := filepath.Join(t.TempDir(), "backup.db")
		return b.Command("", "db", "backup", path), func(acknowledged bool) {
			if _, err := os.Stat(path); err == nil || acknowledged {
				_, err := kernel.VerifyFile(t.Context(), path, pinning(checkpointOf(t, b.Kernel)))
				require.NoError(t, err)
			}
		}
	},
	"compact": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("", "db", "compact"), func(bool) { require.Equal(t, b.records, recordsOf(t, b.Kernel)) }
	},
	"restore": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		return b.Command("", "db", "restore", "--yes", save(t, b.file)), func(acknowledged bool) {
			if acknowledged || int(b.LogSize()) != len(b.records) {
				requireRestored(t, b.World, b.records, "backup")
			}
			kept, err := b.ReadFiles(t.Context(), b.stored)
			require.NoError(t, err)
			require.Len(t, kept, len(b.stored))
		}
	},
	"migrate": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		fixture := filepath.Join(kgovtest.Repository(), "fixtures", "open-tickets-1")
		pinned, err := statement.ParseCheckpoint(string(readFile(t, filepath.Join(fixture, "checkpoint.txt"))))
		require.NoError(t, err)
		path := save(t, readFile(t, filepath.Join(fixture, "store.db")))
		require.NoError(t, workspace.Workspace{DB: path, Roots: []string{b.Root}}.Save())
		return b.Command("", "--db", path, "account", "list"), func(bool) {
			k, err := kernel.Open(path)
			require.NoError(t, err)
			_, err = k.Overview(t.Context()) // which migrates it, if the command did not get that far
			require.NoError(t, err)
			report, err := k.Audit(t.Context(), pinning(pinned))
			require.NoError(t, errors.Join(err, k.Close()))
			require.Equal(t, pinned.Size+1, report.Records, "every record, and one upgrade")
			left, err := filepath.Glob(path + ".[fm]*")
			require.NoError(t, err)
			require.Equal(t, []string{path + ".format-1"}, left)
			require.Equal(t, readFile(t, filepath.Join(fixture, "store.db")), readFile(t, left[0]))
		}
	},
	"init": func(t *testing.T, b bench) (*exec.Cmd, func(bool)) {
		root, state := t.TempDir(), t.TempDir()
		there := func(args ...string) *exec.Cmd {
			command := b.Command("ana", args...)
			command.Dir, command.Env = root, append(command.Env, "KGOV_DB=", "XDG_STATE_HOME="+state)
			return command
		}
		return there("init"), func(acknowledged bool) {
			if first := kgovtest.Capture(t, there("audit", "verify")); first.Code != 0 {
				require.False(t, acknowledged, first.Stderr)
				again := kgovtest.Capture(t, there("init"))
				require.Zero(t, again.Code, "neither a store nor room for one: %s%s", first.Stderr, again.Stderr)
			}
		}
	},
}

func newBench(t *testing.T) bench {
	b := bench{World: newShop(t, 1)}
	b.job = newJob(b.World, "job")
	b.pending, b.approved = b.Ask("bot", gated).Ticket, b.job.open()
	b.Approve(b.approved, "ana")
	for _, content := range [][]byte{[]byte("short"), []byte(strings.Repeat("long ", 8000))} {
		require.NoError(t, b.StoreFiles(t.Context(), "ACC-bot", [][]byte{content}))
		b.stored = append(b.stored, statement.DigestOf(content))
	}
	b.records, b.file = recordsOf(t, b.Kernel), readFile(t, backUp(t, b.World))
	return b
}

// try runs an operation under another program, and checks what it left behind.
func (b bench) try(t *testing.T, op operation, under ...string) kgovtest.Output {
	replaceStore(t, b.World, b.file)
	require.NoError(t, os.RemoveAll(b.job.marks))
	command, check := op(t, b)
	command.Path, command.Args = under[0], slices.Concat(under, command.Args)
	output := kgovtest.Capture(t, command)
	defer func() {
		if t.Failed() {
			t.Logf("%q: %+v", command.Args, output)
		}
	}()
	require.Contains(t, []int{-1, 0, 1}, output.Code)
	require.NotContains(t, output.Stderr, "damaged")
	require.True(t, output.Code != 1 || strings.Contains(output.Stderr, "kgov: "))
	check(output.Code == 0)

	require.Equal(t, b.records, recordsOf(t, b.Kernel)[:len(b.records)])
	store, err := storage.Open(b.DB)
	require.NoError(t, err)
	require.NoError(t, store.Check(t.Context()))
	require.NoError(t, store.Close())
	_, err = b.Audit(t.Context(), pinning())
	require.NoError(t, err)
	return output
}

// strace counts each thread's calls apart, and Go moves between threads, so a
// fault may miss the step that it was aimed at. The log says how many were hit.
func TestAFaultOrAKillAtEachStep(t *testing.T) {
	strace := kgovtest.Need(t, "strace")
	faults := []string{"error=EIO:when=%d", "error=ENOSPC:when=%d+", "signal=KILL:when=%d"}
	for name, op := range operations {
		t.Run(name, func(t *testing.T) {
			b, random, trace, injected := newBench(t), seeded(0), filepath.Join(t.TempDir(), "trace"), 0
			hit, total := map[string]bool{}, 0
			traced := func(options ...string) (kgovtest.Output, string) {
				output := b.try(t, op, slices.Concat([]string{strace, "-f", "-b", "execve", "-o", trace, "-E", "GOMAXPROCS=1"}, options)...)
				return output, string(readFile(t, trace))
			}
			calls := []string{"pwrite64", "ftruncate", "fdatasync", "fsync", "linkat", "unlinkat", "renameat", "renameat2"}
			output, all := traced("-e", "trace=?"+strings.Join(calls, ",?"))
			require.Zero(t, output.Code, output.Stderr)
			for _, call := range calls {
				steps := random.Perm(strings.Count(all, " "+call+"("))
				slices.SortStableFunc(steps, func(a, b int) int { return min(a, 1) - min(b, 1) }) // the first cannot be missed
				total += len(steps)
				for _, step := range steps[:min(len(steps), scale(2, len(steps)))] {
					for _, i := range random.Perm(len(faults))[:scale(1, len(faults))] {
						output, seen := traced("-e", "trace="+call, "-e", "inject="+call+":"+fmt.Sprintf(faults[i], step+1))
						if failed := strings.Contains(seen, "(INJECTED)"); failed || output.Code == -1 {
							before, _, _ := strings.Cut(seen, "(INJECTED)")
							injected, hit[fmt.Sprint(call, strings.Count(before, " "+call+"("))] = injected+1, true
							require.False(t, failed && call != "unlinkat" && !onlySealsFailed(seen) && output.Stderr == "" && output.Code == 0, "a failed %s went unreported", call)
						}
					}
				}
			}
			require.Positive(t, injected)
			t.Logf("%s: %d faults, at %d of %d steps", name, injected, len(hit), total)
		})
	}
}

// onlySealsFailed reports whether each fault hit the 8 bytes that follow a commit, which stands without them.
func onlySealsFailed(trace string) bool {
	return strings.Count(trace, "(INJECTED)") == len(failedSeal.FindAllString(trace, -1))
}

// A call that another thread's line interrupts ends on a line of its own.
var failedSeal = regexp.MustCompile(`", 8, \d+(\)| <unfinished \.\.\.>\n(.*\n)*?.*pwrite64 resumed>\)).*\(INJECTED\)`)

// limited runs a program that can write no file beyond so many 512-byte blocks.
func limited(t *testing.T, blocks int) []string {
	return []string{kgovtest.Need(t, "sh"), "-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, blocks), "sh"}
}

func TestFilesThatCannotGrow(t *testing.T) {
	b, refused := newBench(t), 0
	for name, op := range operations {
		require.Equal(t, 1, b.try(t, op, limited(t, 0)...).Code, name)
		// Most of these limits fall inside a page, which is then half written.
		for blocks := 13; blocks < 2*len(b.file)/512; blocks += scale(121, 13) {
			refused += b.try(t, op, limited(t, blocks)...).Code
		}
	}
	t.Logf("%d commands failed cleanly", refused+len(operations))
	for _, args := range [][]string{{"check", "--as", "ACC-bot", "read", "report"}, {"ticket", "list"}, {"audit", "export"}} {
		read := func(*testing.T, bench) (*exec.Cmd, func(bool)) { return b.Command("", args...), func(bool) {} }
		require.Zero(t, b.try(t, read, limited(t, 0)...).Code, args)
	}
}
