//go:build unix

package evidence

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A killer runs kgov, and sends it SIGKILL at a random moment unless it ends first.
type killer struct {
	w        *kgovtest.World
	t        *testing.T
	random   *rand.Rand
	lifetime time.Duration // of the last process that was left to end
	kills    int
}

// insist runs a command until it ends by itself.
func (k *killer) insist(name string, args ...string) kgovtest.Output {
	for {
		var stdout, stderr strings.Builder
		command := k.w.Command(name, args...)
		command.Stdout, command.Stderr = &stdout, &stderr
		require.NoError(k.t, command.Start())
		started := time.Now()
		timer := time.AfterFunc(time.Duration(k.random.Int64N(int64(2*k.lifetime))), func() { _ = command.Process.Kill() })
		_ = command.Wait()
		timer.Stop()
		if command.ProcessState.Exited() {
			k.lifetime = time.Since(started)
			return kgovtest.Output{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
		}
		k.kills, k.lifetime = k.kills+1, k.lifetime*5/4
	}
}

// carry takes a job from its request to its run, and then enrols an account. It
// returns a check of all that kgov acknowledged on the way.
func (k *killer) carry(name string) (check func(t *testing.T) (ran bool)) {
	w, j := k.w, newJob(k.w, name)
	ticket := ticketIn(k.t, k.insist("bot", j.args()...))
	voted := k.insist("ana", "ticket", "approve", "--yes", string(ticket))
	require.Zero(k.t, voted.Code, voted.Stderr)
	used := k.insist("bot", j.args()...)
	require.Contains(k.t, []int{0, 75}, used.Code, used.Stderr)
	again := ticketIn(k.t, k.insist("bot", j.args()...))
	enrolled := k.insist("ana", "account", "add", "--yes", "ACC-"+name, "--kind", "agent")
	require.Zero(k.t, enrolled.Code, enrolled.Stderr)
	return func(t *testing.T) bool {
		require.Equal(t, statement.Used, w.Show(ticket).Status)
		require.Len(t, w.Show(ticket).Votes, 1)
		require.Equal(t, statement.Pending, w.Show(again).Status)
		require.Equal(t, 1, starts(w, ticket))
		require.LessOrEqual(t, j.runs(), 1)
		if used.Code == 0 {
			require.Equal(t, 1, j.runs())
			require.NotNil(t, w.Show(ticket).Finish)
		}
		require.NoError(t, w.View(t.Context(), func(g *graph.Graph) error {
			_, ok := g.Account(kgovtest.ID(name))
			require.True(t, ok, name)
			return nil
		}))
		return j.runs() == 1
	}
}

func TestKilledAtRandomMoments(t *testing.T) {
	const workers = 4
	w := newCrowd(t)
	w.Kgov(0, "ana", "status")
	w.KeyFile("bot")
	var killers [workers]*killer
	var checks [workers][]func(*testing.T) bool
	var all sync.WaitGroup
	for i := range workers {
		all.Go(func() {
			t.Run(fmt.Sprint("worker ", i), func(t *testing.T) {
				killers[i] = &killer{w: w, t: t, random: seeded(i), lifetime: 10 * time.Millisecond}
				for n := 0; killers[i].kills < scale(60, 1000)/workers; n++ {
					checks[i] = append(checks[i], killers[i].carry(fmt.Sprint("job", i, "-", n)))
				}
			})
		})
	}
	all.Wait()
	var kills, tickets, ran int
	for i := range workers {
		kills += killers[i].kills
		for _, check := range checks[i] {
			if tickets++; check(t) {
				ran++
			}
		}
	}
	t.Logf("%d kills; of %d tickets, %d ran once and %d were spent by a process killed before it started the command", kills, tickets, ran, tickets-ran)
}
