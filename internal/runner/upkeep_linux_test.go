package runner_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

func TestARunIsNotTakenForOneThatHadItsNumberBeforeARestore(t *testing.T) {
	s := newSite(t)
	s.trust(`date +%s%N`, nil)
	backup := filepath.Join(s.Home, "backup.db")
	require.NoError(t, s.Backup(t.Context(), backup))
	s.Ask("bot", kernel.Request{Action: "pay", Resource: "x"}) // in the place of the restore's own record
	lost, earlier := s.mustDeploy(tray.RunOptions{})
	require.True(t, lost.Started)
	require.NoError(t, os.Rename(s.DB, s.DB+".old"))
	_, err := kernel.Restore(t.Context(), s.DB, backup, kernel.AuditOptions{})
	require.NoError(t, err)

	later, printed := s.mustDeploy(tray.RunOptions{})
	require.Equal(t, lost.Decision.Record, later.Decision.Record)
	assert.NotEqual(t, earlier, printed)
	listed, err := protocol.List.Call(t.Context(), s.client("ana"), remote.None{})
	require.NoError(t, err)
	assert.Len(t, listed, 1)
}

func TestOutputsCanBeFetchedTwiceAndAfterAPurge(t *testing.T) {
	s := newSite(t)
	s.Write("state", "old\n")
	s.trust(`echo new > "$(echo state)"`, func(entry *statement.Entry) {
		entry.Inputs, entry.Outputs, entry.Approvals = []string{"state"}, []string{"state"}, 1
	})
	s.approved(tray.RunOptions{})
	ran, _ := s.mustDeploy(tray.RunOptions{})
	_, err := s.tray("bot").Attach(t.Context(), "ACC-bot", ran.Decision.Record, tray.RunOptions{})
	require.NoError(t, err)

	s.Write("state", "mine\n")
	purged, err := s.Purge(t.Context(), kernel.PurgeOptions{})
	require.NoError(t, err)
	require.Positive(t, purged.Files)
	again, err := s.tray("bot").Attach(t.Context(), "ACC-bot", ran.Decision.Record, tray.RunOptions{})
	require.NoError(t, err)
	assert.Equal(t, "new\n", s.read("state"))
	assert.Equal(t, []string{"state"}, again.Replaced)
}

func TestALinkAmongTheOutputsIsNamedAndIsNoFailureOfTheRun(t *testing.T) {
	s := newSite(t)
	s.trust(`mkdir out; echo a > out/a; ln -s a out/link; echo "$TOKEN" > out/secret`, func(entry *statement.Entry) { entry.Outputs = []string{"out"} })
	result, _, err := s.deploy(tray.RunOptions{})
	require.ErrorIs(t, err, tray.ErrHeldBack)
	assert.ErrorContains(t, err, "out/secret out/link stays on the server")
	assert.Equal(t, []string{"out/a"}, result.Outputs)
	start, err := s.Record(t.Context(), result.Decision.Record)
	require.NoError(t, err)
	assert.False(t, start.Failed())
}

func TestThoseWhoSpendOneTicketAtOnceLeaveNoOtherOpen(t *testing.T) {
	s := newSite(t)
	s.trust(`echo ran`, withVote)
	id := s.approved(tray.RunOptions{})
	var all sync.WaitGroup
	for range 2 {
		all.Go(func() {
			result, err := s.tray("bot").RunTicket(t.Context(), kgovtest.Key("bot"), id, tray.RunOptions{})
			assert.NoError(t, err)
			assert.Equal(t, id, result.Decision.Ticket)
		})
	}
	all.Wait()
	for ticket, err := range s.Tickets(t.Context(), kernel.TicketFilter{Open: true}) {
		assert.Fail(t, "a ticket is open", "%v %v", ticket, err)
	}
}
