//go:build unix

package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestAnApprovedCommandRunsOnce(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	w.Write("deploy.sh", "touch deployed; echo done; echo careful >&2; exit 3")
	c, deploy := connect(w), object{"command": []string{"sh", "deploy.sh"}, "reason": "release"}

	asked := c.call("run_command", deploy)
	assert.Equal(t, "needs_approval", asked.Decision)
	assert.False(t, asked.Ran)
	assert.Nil(t, asked.ExitCode)
	assert.Contains(t, asked.TellPerson, asked.Ticket)
	assert.Contains(t, asked.Next, "ticket_wait")
	assert.Equal(t, "release", w.Show(asked.Ticket).Subject.Request.Reason)
	assert.Equal(t, asked.Ticket, c.call("check", object{"command": deploy["command"], "dir": "./"}).Ticket)

	ticket := object{"ticket": asked.Ticket}
	waiting := c.later(t.Context(), "ticket_wait", ticket)
	status := c.call("ticket_status", object{"ticket": asked.Ticket.Short()})
	assert.Equal(t, "pending", status.Status)
	assert.Equal(t, "sh deploy.sh", status.Summary)
	assert.Equal(t, []string{"ACC-ana", "ACC-ben", "ACC-cy"}, status.Awaiting)

	obey(w, asked)
	waited := <-waiting
	assert.Equal(t, "approved", waited.Status, waited.text)
	assert.Contains(t, waited.Next, "run_command")
	assert.NoFileExists(t, filepath.Join(w.Root, "deployed"))

	a, b := c.later(t.Context(), "run_command", deploy), c.later(t.Context(), "run_command", deploy)
	ran, again := <-a, <-b
	if again.Ran {
		ran, again = again, ran
	}
	assert.Equal(t, new(3), ran.ExitCode, ran.text)
	assert.Equal(t, []string{"done\n", "careful\n"}, []string{ran.Stdout, ran.Stderr})
	assert.Equal(t, "needs_approval", again.Decision)
	assert.NotEqual(t, asked.Ticket, again.Ticket)

	status = c.call("ticket_status", ticket)
	assert.Equal(t, "used", status.Status)
	assert.Equal(t, new(3), status.ExitCode)
}

func TestAnApprovalDoesNotOutlastAnEdit(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	w.Write("deploy.sh", "echo reviewed")
	c := connect(w)
	obey(w, c.call("run_command", command("sh", "deploy.sh")))
	w.Write("deploy.sh", "echo edited")
	after := c.call("run_command", command("sh", "deploy.sh"))
	assert.False(t, after.Ran)
	assert.Contains(t, after.Reason, "deploy.sh changed")
}

func TestAWaitEndsOnItsTimeoutOrARejection(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	c := connect(w)
	asked := c.call("run_command", command("true"))
	waited := c.call("ticket_wait", object{"ticket": asked.Ticket, "timeout_seconds": 1})
	assert.True(t, waited.TimedOut)
	assert.Equal(t, asked.TellPerson, waited.TellPerson)

	waiting := c.later(t.Context(), "ticket_wait", object{"ticket": asked.Ticket})
	w.Kgov(0, "ben", "ticket", "reject", asked.Ticket.Short(), "--reason", "not today")
	waited = <-waiting
	assert.Equal(t, "rejected", waited.Status)
	assert.False(t, waited.TimedOut)
	require.Len(t, waited.Votes, 1)
	assert.Equal(t, "not today", waited.Votes[0].Comment)
}

func TestADenialHasItsCauseAndNextStep(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	c := connect(w)
	open := c.call("run_command", command("touch", "made"))
	w.Change(kgovtest.Policy("POL-no", `forbid (principal, action == Action::"run", resource);`)...)
	denied := c.call("run_command", command("touch", "made"))
	assert.Equal(t, []string{"deny", "forbid"}, []string{denied.Decision, denied.Cause})
	assert.Equal(t, []string{"POL-no"}, denied.Policies)
	assert.Contains(t, denied.TellPerson, "kgov policy show POL-no")
	assert.NoFileExists(t, filepath.Join(w.Root, "made"))
	assert.Equal(t, denied.TellPerson, c.call("ticket_wait", object{"ticket": open.Ticket}).TellPerson)
}

func TestEntriesAreListedCheckedAndRun(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Policy("POL-read", `permit (principal, action == Action::"report.read", resource == Resource::"q3");`))
	c := connect(w)
	assert.JSONEq(t, `{"entries": []}`, c.call("list_tray", nil).text)
	w.Write("edited.sh", "true")
	addEntry(w, true, "hello", "--", "echo", "hello")
	addEntry(w, false, "draft", "--", "echo", "draft")
	addEntry(w, true, "edited", "--", "sh", "edited.sh")
	w.Write("edited.sh", "false")

	size, decisions := w.LogSize(), map[string]string{}
	for _, entry := range c.call("list_tray", nil).Entries {
		decisions[entry.CommandLine] = entry.Decision
		assert.Equal(t, entry.Decision, c.call("check", object{"entry": entry.Name}).Decision)
	}
	assert.Equal(t, map[string]string{"echo hello": "allow", "echo draft": "needs_approval", "sh edited.sh": "deny"}, decisions)
	assert.Equal(t, "allow", c.call("check", object{"action": "report.read", "resource": "q3"}).Decision)
	assert.Equal(t, size, w.LogSize())

	assert.Equal(t, "hello\n", c.call("run_entry", object{"entry": "hello"}).Stdout)
	assert.Equal(t, "signature", c.call("run_entry", object{"entry": "edited"}).Cause)
	require.NoError(t, os.Remove(filepath.Join(w.Root, "edited.sh")))
	assert.Equal(t, "signature", c.call("run_entry", object{"entry": "edited"}).Cause)
	extra := object{"entry": "hello", "args": []string{"$HOME", "; ls"}}
	obey(w, c.call("run_entry", extra))
	assert.Contains(t, c.call("check", extra).Next, "call run_entry")
	assert.Equal(t, "hello $HOME ; ls\n", c.call("run_entry", extra).Stdout)
}

func TestALongTrayComesInPages(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	manifest, want := "version: 1\nentries:\n", []string{}
	for i := range 51 {
		want = append(want, fmt.Sprint("e", i))
		manifest += fmt.Sprintf("- {name: e%d, program: echo, dir: gone}\n", i)
	}
	w.Write(".zqk/tray.yaml", manifest)
	c := connect(w)
	first := c.call("list_tray", nil)
	second := c.call("list_tray", object{"after": first.MoreAfter})
	assert.Len(t, first.Entries, 50)
	assert.Empty(t, second.MoreAfter)
	var names []string
	for _, entry := range append(first.Entries, second.Entries...) {
		names = append(names, entry.Name)
		assert.Equal(t, string(statement.Deny), entry.Decision)
	}
	assert.Equal(t, want, names)

	w.Write(".zqk/tray.yaml", "version: 1\nentries:\n- {name: e, progam: echo}\n")
	assert.Contains(t, c.fail("list_tray", nil).text, ".zqk/tray.yaml:3")
}

func TestAStaleTicketIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	w.Write("job.sh", "echo one")
	c := connect(w)
	asked := c.call("run_command", command("sh", "job.sh"))
	ticket := object{"ticket": asked.Ticket}
	assert.Empty(t, c.call("ticket_status", ticket).Stale)

	w.Write("job.sh", "echo two")
	for _, tool := range []string{"ticket_status", "ticket_wait"} {
		status := c.call(tool, ticket)
		assert.Contains(t, status.Stale, "job.sh changed", tool)
		assert.Contains(t, status.Next, "call run_command again", tool)
		assert.Empty(t, status.TellPerson, tool)
		assert.False(t, status.TimedOut, tool)
	}

	w.Write("job.sh", "echo one")
	time.AfterFunc(500*time.Millisecond, func() { w.Write("job.sh", "echo meanwhile") })
	assert.NotEmpty(t, c.call("ticket_wait", object{"ticket": asked.Ticket, "timeout_seconds": 600}).Stale)

	w.Write("job.sh", "echo one")
	obey(w, asked)
	assert.Empty(t, c.call("ticket_status", ticket).Stale)
	w.Write("job.sh", "echo two")
	assert.Contains(t, c.call("ticket_status", ticket).Stale, "job.sh changed")
}
