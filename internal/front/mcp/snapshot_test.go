//go:build unix

package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestASnapshotsTicketIsSpentAfterAnEdit(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	w.Write("job.sh", "echo approved | tee out.log scratch")
	w.Write("out.log", "old")
	c := connect(w)
	asked := c.call("run_command", object{"command": []string{"sh", "job.sh"}, "snapshot": true, "outputs": []string{"out.log"}})
	ticket := object{"ticket": asked.Ticket}
	assert.Contains(t, asked.Next, "call run_ticket with this ticket")
	assert.Equal(t, "needs_approval", c.call("run_ticket", ticket).Decision)
	obey(w, asked)
	assert.Contains(t, c.call("ticket_status", ticket).Next, "run_ticket")
	w.Write("job.sh", "echo edited")

	ran := c.call("run_ticket", ticket)
	assert.Equal(t, "approved\n", ran.Stdout)
	assert.Equal(t, [][]string{{"out.log"}, {"scratch"}, {"out.log"}}, [][]string{ran.Outputs, ran.Kept, ran.Replaced})
	assert.FileExists(t, filepath.Join(ran.KeptIn, "scratch"))
	assert.FileExists(t, filepath.Join(ran.ReplacedIn, "out.log"))
	assert.Equal(t, "deny", c.call("run_ticket", ticket).Decision)

	inPlace := c.call("run_command", command("sh", "job.sh"))
	assert.Contains(t, c.fail("run_ticket", object{"ticket": inPlace.Ticket}).text, "call run_command again")
}

func TestASnapshotIsCheckedBeforeItsTicketIsOpenedOrSpent(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	state := w.Write("a.tfstate", "old")
	c, size := connect(w), w.LogSize()
	call := object{"command": []string{"echo"}, "snapshot": true, "outputs": []string{"a.tfstate"}}
	assert.Contains(t, c.fail("check", call).text, "is a private file")
	assert.Contains(t, c.fail("run_command", call).text, "is a private file")
	assert.Equal(t, size, w.LogSize())

	require.NoError(t, os.Remove(state))
	asked := c.call("run_command", call)
	obey(w, asked)
	w.Write("a.tfstate", "old")
	c.fail("run_command", call)
	assert.Equal(t, statement.Approved, w.Show(asked.Ticket).Status)
}

func TestAMissingInterpreterIsToldOnlyAfterApprovalAndSpendsNothing(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	require.NoError(t, os.Chmod(w.Write("job", "#!/no/such/shell\n"), 0o700))
	c := connect(w)
	asked := c.call("run_command", command("./job"))
	obey(w, asked)
	assert.Contains(t, c.fail("run_command", command("./job")).text, "needs the interpreter")
	assert.Equal(t, statement.Approved, w.Show(asked.Ticket).Status)
}
