//go:build unix

package mcp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestBatchesSentAtOnceEachGetANumber(t *testing.T) {
	t.Parallel()
	c := connect(kgovtest.New(t))
	var sent []<-chan result
	for range 8 {
		sent = append(sent, c.later(t.Context(), "vqx_ingest", object{"names": [][]string{{"ACK"}}, "session": "s"}))
	}
	var numbers []int
	for _, answer := range sent {
		numbers = append(numbers, (<-answer).Seq)
	}
	assert.ElementsMatch(t, []int{1, 2, 3, 4, 5, 6, 7, 8}, numbers)
}

func TestTheNextRequestHearsOfARejectionAndOfACap(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "1"))
	c := connect(w)
	w.Kgov(0, "ben", "ticket", "reject", c.call("run_command", command("true")).Ticket.Short(), "--reason", "not today")
	assert.Contains(t, c.call("run_command", command("true")).Reason, `rejected by ACC-ben: "not today"`)

	assert.Contains(t, c.fail("run_command", command("false")).text, "cap of 1 open tickets")
	checked := c.call("check", command("false"))
	assert.Equal(t, "cap", checked.Cause)
	assert.Contains(t, checked.Next, "withdraw")
}

func TestASuspendedAgentsCallIsLogged(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	c := connect(w)
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	before := w.LogSize()
	assert.Contains(t, c.fail("check", command("true")).text, "suspended")
	assert.Contains(t, c.fail("run_command", command("true")).text, "suspended")
	require.Equal(t, before+1, w.LogSize())
	logged, err := w.Record(t.Context(), before)
	require.NoError(t, err)
	assert.Equal(t, statement.CauseSuspended, logged.Cause)
}

func TestNextStepsNameTheToolsOwnArguments(t *testing.T) {
	t.Parallel()
	c := connect(kgovtest.New(t))
	echo := []string{"echo"}
	for next, arguments := range map[string]object{
		"command (list of strings, required)": {"command": "echo hi"},
		"wait_seconds (1 to 600)":             {"command": echo, "wait_seconds": 1000},
		`"snapshot": true`:                    {"command": echo, "outputs": []string{"out"}},
		"name the variable in secrets":        {"command": echo, "env": object{"API_TOKEN": "abcdef1234567890abcdef"}},
		"is an absolute path":                 {"command": echo, "dir": "/"},
	} {
		assert.Contains(t, c.fail("run_command", arguments).text, next)
	}
}

func TestCheckWritesAPathAndAURLAsAHookDoes(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Policy("POL-no", `forbid (principal, action == Action::"file.read", resource == Resource::"prod/keys");
		forbid (principal, action == Action::"web.fetch", resource == Resource::"example.com");`))
	c := connect(w)
	assert.Equal(t, "deny", c.call("check", object{"action": "file.read", "resource": "./prod/../prod/keys"}).Decision)
	assert.Equal(t, "deny", c.call("check", object{"action": "web.fetch", "resource": "https://Example.com/a"}).Decision)
	assert.Equal(t, "needs_approval", c.call("check", object{"action": "file.read", "resource": "./prod/notes"}).Decision)
}
