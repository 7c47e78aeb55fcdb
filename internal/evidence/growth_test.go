//go:build unix

package evidence

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// growthOf returns what one more round of work adds to the file after a compaction, which
// must change no answer. The first rounds are left out: they store what all later ones share.
func growthOf(t *testing.T, w *kgovtest.World, rounds int, work func(round int)) int {
	const first = 4
	compact := func() (before, after int64) {
		exported, listed := export(t, w.Kernel), w.Kgov(0, "", "ticket", "list", "--all", "-f", "json").Stdout
		before, after, err := w.Compact(t.Context())
		require.NoError(t, err)
		require.True(t, bytes.Equal(exported, export(t, w.Kernel)))
		require.Equal(t, listed, w.Kgov(0, "", "ticket", "list", "--all", "-f", "json").Stdout)
		return before, after
	}
	for round := range first {
		work(round)
	}
	_, start := compact()
	exported := len(export(t, w.Kernel))
	for round := range rounds {
		work(first + round)
	}
	loose, packed := compact()
	t.Logf("each of %d adds %d bytes to the export, %d to the file, and %d after compaction",
		rounds, (len(export(t, w.Kernel))-exported)/rounds, int(loose-start)/rounds, int(packed-start)/rounds)
	return int(packed-start) / rounds
}

// newCheckout makes the workspace a git repository with a Makefile and a few sources.
func newCheckout(t *testing.T) (w *kgovtest.World, sources []string) {
	w = kgovtest.New(t)
	kgovtest.Need(t, "make")
	w.Write("Makefile", "deploy:\n\t@true\n")
	for n := range 5 {
		sources = append(sources, w.Write(fmt.Sprintf("src/part%d.py", n), strings.Repeat(fmt.Sprintln("x =", n), 10)))
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "first"}} {
		git := exec.Command(kgovtest.Need(t, "git"), args...)
		git.Dir, git.Env = w.Root, []string{"HOME=" + w.Home}
		require.Zero(t, kgovtest.Capture(t, git).Code)
	}
	return w, sources
}

func gatedRun(w *kgovtest.World) {
	args := []string{"exec", "-f", "json", "--", "make", "deploy"}
	w.Kgov(0, "ana", "ticket", "approve", "--yes", string(ticketIn(w.T, w.Kgov(75, "bot", args...))))
	w.Kgov(0, "bot", args...)
}

func TestGrowthOfAGatedRun(t *testing.T) {
	w, _ := newCheckout(t)
	require.LessOrEqual(t, growthOf(t, w, scale(128, 1024), func(int) { gatedRun(w) }), 1500)
}

func TestGrowthOfAGatedRunAfterAnEdit(t *testing.T) {
	w, sources := newCheckout(t)
	random := seeded(0)
	growth := growthOf(t, w, scale(32, 1024), func(round int) {
		source, line := sources[round%len(sources)], fmt.Sprintln("y =", random.IntN(100_000))
		_, rest, _ := strings.Cut(string(readFile(t, source)), "\n")
		require.NoError(t, os.WriteFile(source, []byte(rest+line), 0o600))
		gatedRun(w)
	})
	// Over a few runs, the pages that are half full count for more.
	require.LessOrEqual(t, growth, scale(2500, 1500))
	for listed, err := range w.Tickets(t.Context(), kernel.TicketFilter{}) {
		require.NoError(t, err)
		_, err = w.StoredFile(t.Context(), w.Show(listed.ID).Subject.Request.Command.Bound.Tree)
		require.NoError(t, err)
	}
}

func TestGrowthOfAHooksCall(t *testing.T) {
	w, random := kgovtest.New(t), seeded(0)
	kgov := func(key, stdin string, args ...string) {
		command := w.Command(key, args...)
		command.Env = []string{"HOME=" + w.Home, "PATH=" + filepath.Dir(command.Path) + ":/usr/bin:/bin", "KGOV_KEY=" + w.KeyFile(key)}
		command.Stdin = strings.NewReader(stdin)
		output := kgovtest.Capture(t, command)
		require.Zero(t, output.Code, output.Stderr)
	}
	kgov("ana", "", "link", "--yes", "--db", w.DB)
	kgov("ana", "", "hook", "install", "--yes", "claude")
	// In a soak the records make a whole block of the index, so as many wait to be filed after as before.
	// Otherwise all of them wait, which takes more room.
	before, rounds := w.LogSize(), scale(256, 1024)
	growth := growthOf(t, w, rounds, func(round int) {
		const payload = `{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":"Bash","tool_input":{"command":%q},"tool_use_id":"call_%d"}`
		line := fmt.Sprintf("go test ./pkg/p%d -run Test%d", random.IntN(100), random.IntN(100_000))
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			kgov("ana", fmt.Sprintf(payload, w.Root, event, line, round), "hook", "run", "claude")
		}
	})
	require.GreaterOrEqual(t, int(w.LogSize()-before), 2*rounds, "each call is logged, with its outcome")
	require.LessOrEqual(t, growth, 500)
}
