//go:build unix

package evidence

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// race starts processes in a random order, and returns their exit codes.
func race(t *testing.T, round int, commands ...*exec.Cmd) (codes []int) {
	complaints := make([]strings.Builder, len(commands))
	for _, i := range seeded(round).Perm(len(commands)) {
		commands[i].Stderr = &complaints[i]
		require.NoError(t, commands[i].Start())
	}
	for i, command := range commands {
		_ = command.Wait()
		codes = append(codes, command.ProcessState.ExitCode())
		require.Contains(t, []int{0, 75, 77}, codes[i], "%q: %s", command.Args, &complaints[i])
	}
	return codes
}

func TestTwentyRaceForOneTicketAndOneStarts(t *testing.T) {
	w := newCrowd(t)
	for round := range scale(2, 30) {
		j := newJob(w, fmt.Sprint(round))
		ticket := j.open()
		w.Approve(ticket, "ana")
		var commands []*exec.Cmd
		for range 20 {
			commands = append(commands, w.Command("bot", j.args()...))
		}
		codes := race(t, round, commands...)
		slices.Sort(codes)
		require.Equal(t, append([]int{0}, slices.Repeat([]int{75}, 19)...), codes)
		require.Equal(t, 1, j.runs())
		require.Equal(t, 1, starts(w, ticket))
		next := j.open()
		require.NotEqual(t, ticket, next)
		var asked int
		for _, err := range w.Log(t.Context(), kernel.LogFilter{Ticket: next}) {
			require.NoError(t, err)
			asked++
		}
		require.Equal(t, 20, asked, "the losers share one new ticket")
	}
}

func TestRacingVotesCountOnceForEachAccount(t *testing.T) {
	w := newCrowd(t, kgovtest.Setting("quorum", "3"))
	for round := range scale(2, 30) {
		j := newJob(w, fmt.Sprint(round))
		ticket := j.open()
		var commands []*exec.Cmd
		for _, name := range slices.Repeat([]string{"ana", "ben"}, 4) {
			commands = append(commands, w.Command(name, "ticket", "approve", "--yes", string(ticket)), w.Command("bot", j.args()...))
		}
		require.Equal(t, slices.Repeat([]int{0, 75}, 8), race(t, round, commands...))
		require.Equal(t, statement.Tallies{{Role: "admin", Need: 3, Have: 2}}, w.Show(ticket).Approvals)
		require.Zero(t, j.runs())
	}
}

func TestARevocationRacingAUseWinsOrLosesCleanly(t *testing.T) {
	w, outcomes := newCrowd(t), map[string]int{}
	for round := range scale(6, 150) {
		voter := fmt.Sprint("voter", round)
		w.Change(kgovtest.Human(voter, statement.RoleAdmin)...)
		j := newJob(w, voter)
		ticket := j.open()
		w.Approve(ticket, voter)
		before := w.LogSize()
		revoke := [][]string{
			{"key", "revoke", "--yes", string(fingerprint(voter))},
			{"account", "suspend", "--yes", "ACC-" + voter},
			{"ticket", "retract", "--yes", string(ticket)},
		}[round%3]
		codes := race(t, round, w.Command(voter, revoke...), w.Command("bot", j.args()...), w.Command("bot", j.args()...))
		first, err := w.Record(t.Context(), before)
		require.NoError(t, err)
		if first.Kind == statement.KindRequest {
			outcomes["used first"]++
			require.Equal(t, 1, j.runs())
		} else {
			outcomes["revoked first"]++
			require.Equal(t, []int{0, 75, 75}, codes)
			require.Zero(t, j.runs())
		}
	}
	t.Log(outcomes)
}
