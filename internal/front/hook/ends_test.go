//go:build unix

package hook_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

func TestEachOfTwoIdenticalCallsHasItsEndLogged(t *testing.T) {
	d := newDesk(t)
	d.install("gemini")
	call := d.shell("gemini", "make test")
	d.passes("gemini", call)
	d.passes("gemini", call)
	for range 3 {
		d.passes("gemini", with(call, object{"hook_event_name": "AfterTool", "tool_response": object{}}))
	}
	_, finishes := d.records()
	assert.Len(t, finishes, 2)
}

func TestAnEndIsNotLoggedForTheCallThatTookItsPlaceAfterARestore(t *testing.T) {
	d := newDesk(t)
	d.install("claude")
	call := func(id string) object { return with(d.shell("claude", "ls"), object{"tool_use_id": id}) }
	d.kgov(0, "db", "backup", "../backup.db")
	d.passes("claude", call("first"))
	d.passes("claude", call("lost"))
	require.NoError(t, os.Truncate(d.only("*/*/store.db"), 0))
	d.kgov(0, "db", "restore", "../backup.db", "--yes")
	d.passes("claude", call("later"))
	ended := kgovtest.Capture(t, d.hook("claude", with(call("lost"), object{"hook_event_name": "PostToolUseFailure", "error": "Exit code 9"})))
	assert.Contains(t, ended.Stderr, "no longer has that start")
	d.passes("claude", with(call("later"), object{"hook_event_name": "PostToolUse"}))
	_, finishes := d.records()
	require.Len(t, finishes, 1)
	assert.False(t, finishes[0].Failed())
}
