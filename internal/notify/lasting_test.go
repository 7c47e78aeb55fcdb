package notify_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestEachRunOfALastingApprovalIsItsOwnEvent(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	hook, phone, folder := newReceiver(t), newReceiver(t), t.TempDir()
	_, stop := startHere(w, folder, 0, hook.url(""), phone.url("ntfy+"))
	stop() // so that every run is over before the first is read

	request := kernel.Request{Action: "object.delete", Resource: "q3"}
	id := askFor(w, "bot", request)
	_, err := w.Send(t.Context(), kgovtest.Key("ana"), w.Show(id).LastingBody(statement.Lasting{Seconds: 3600, Uses: 3}, ""))
	require.NoError(t, err)
	for code := range 3 {
		require.NoError(t, w.Finish(t.Context(), w.Ask("bot", request), code, nil))
	}
	startHere(w, folder, 0, hook.url(""), phone.url("ntfy+"))

	hook.event("ticket.opened", id)
	hook.event("ticket.approved", id)
	assert.Equal(t, 0, *hook.event("ticket.finished", id).Data.ExitCode)
	assert.Equal(t, 1, *hook.event("ticket.finished", id).Data.ExitCode)
	hook.event("ticket.used", id)
	assert.Equal(t, 2, *hook.event("ticket.finished", id).Data.ExitCode)
	ids := map[string]bool{}
	for range 6 {
		ids[hook.from(hook.attempts).header.Get("webhook-id")] = true
	}
	assert.Len(t, ids, 6)

	for _, title := range []string{"ACC-bot asks for approval", "ACC-bot's ticket is approved", "ACC-bot's run finished: exit 2"} {
		assert.Equal(t, title, phone.next().header.Get("Title"))
	}
}

func TestARunWithNoExitCodeIsToldWithNone(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	hook, phone := newReceiver(t), newReceiver(t)
	startHere(w, t.TempDir(), 0, hook.url(""), phone.url("ntfy+"))

	request := kernel.Request{Action: "object.delete", Resource: "q3"}
	id := askFor(w, "bot", request)
	_, err := w.Send(t.Context(), kgovtest.Key("ana"), w.Show(id).VoteBody(statement.Approve, ""))
	require.NoError(t, err)
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", request), statement.NoExitCode, nil))

	for _, earlier := range []string{"ticket.opened", "ticket.approved", "ticket.used"} {
		hook.event(earlier, id)
	}
	assert.Nil(t, hook.event("ticket.finished", id).Data.ExitCode)
	for _, title := range []string{"ACC-bot asks for approval", "ACC-bot's ticket is approved", "ACC-bot's run finished: no exit code"} {
		assert.Equal(t, title, phone.next().header.Get("Title"))
	}
}

func TestALateMessageNamesTheVotersOfItsOwnTime(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	hook, folder := newReceiver(t), t.TempDir()
	_, stop := startHere(w, folder, 0, hook.url(""))
	stop()

	request := kernel.Request{Action: "object.delete", Resource: "q3"}
	id := askFor(w, "bot", request)
	_, err := w.Send(t.Context(), kgovtest.Key("ana"), w.Show(id).LastingBody(statement.Lasting{Seconds: 3600}, ""))
	require.NoError(t, err)
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", request), 0, nil))
	_, err = w.Cast("ana", id, statement.Retract)
	require.NoError(t, err)
	_, err = w.Cast("ben", id, statement.Reject)
	require.NoError(t, err)
	startHere(w, folder, 0, hook.url(""))

	hook.event("ticket.opened", id)
	for _, kind := range []string{"ticket.approved", "ticket.finished"} {
		told := hook.event(kind, id).Data
		assert.Equal(t, []string{"ACC-ana"}, told.ApprovedBy, kind)
		assert.Empty(t, told.RejectedBy, kind)
	}
	assert.Equal(t, []string{"ACC-ben"}, hook.event("ticket.rejected", id).Data.RejectedBy)
}

func TestATicketThatLosesItsApprovalIsToldAgain(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	hook := newReceiver(t)
	startHere(w, t.TempDir(), 0, hook.url(""))
	id := askFor(w, "bot", kernel.Request{Action: "object.delete", Resource: "q3"})
	first := hook.next().header.Get("webhook-id")
	w.Approve(id, "ben")
	approval := hook.next().header.Get("webhook-id")

	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-ben"})
	assert.Contains(t, hook.next().header.Get("webhook-id"), "_used", "the suspension")
	assert.Equal(t, first+"_1", hook.next().header.Get("webhook-id"))
	w.Change(statement.Change{Op: statement.ResumeAccount, Account: "ACC-ben"})
	assert.Contains(t, hook.next().header.Get("webhook-id"), "_used")
	assert.Equal(t, approval+"_1", hook.next().header.Get("webhook-id"))
}

func TestALostApprovalIsToldEvenIfItIsOlderThanTheReceiver(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t)
	approved, waiting := ask(w, "bot", "q3"), ask(w, "bot", "q4")
	w.Approve(approved, "ben")
	hook := newReceiver(t)
	ui.start(t, ui.command(w, hook.url("")))
	hook.event("ticket.opened", waiting)
	_, err := w.Cast("ben", approved, statement.Retract)
	require.NoError(t, err)
	hook.event("ticket.opened", approved)
}
