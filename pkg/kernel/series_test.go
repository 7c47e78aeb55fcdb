package kernel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func (d disk) version(makefile string) kernel.Request {
	return shipping(d.tree(files{"Makefile": makefile}))
}

func TestAStaleApprovalIsDismissedForGood(t *testing.T) {
	for name, change := range map[string]trait{
		"the tree": func(c *statement.Command) { c.Bound.Tree = disk{}.tree(nil) },
		"a pin":    namesAFile,
		"a value":  func(c *statement.Command) { c.Bound.Passed = map[string]statement.Digest{"A": digestOf("a")} },
		"its input": func(c *statement.Command) {
			c.Bound.Inputs = []statement.Input{{Name: "in", Kind: statement.InputTerminal}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "1")), disk{}
			approved, swapped := d.version("a"), having(d.version("a"), change)
			old := d.ask(w, approved).Ticket
			w.Approve(old, "ana")
			assert.Equal(t, old, check(w, "bot", swapped).Replaces)
			assert.Equal(t, statement.Approved, w.Show(old).Status, "a check dismisses nothing")

			asked := d.ask(w, swapped)
			assert.Equal(t, statement.NeedsApproval, asked.Verdict)
			assert.Equal(t, old, asked.Replaces)
			assert.Equal(t, statement.CauseStale, w.Show(old).Cause)
			fresh := w.Show(asked.Ticket)
			assert.Equal(t, []statement.TicketID{old, old, old}, []statement.TicketID{fresh.Previous, fresh.Replaces, fresh.Since})
			assert.Equal(t, w.Show(old).Digest, fresh.SinceDigest)

			back := d.ask(w, approved)
			assert.Equal(t, statement.Pending, back.Status, "putting the files back revives nothing")
			assert.Equal(t, fresh.ID, back.Replaces)
		})
	}
}

func TestParallelJobsKeepTheirOwnTickets(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	elsewhere := func(c *statement.Command) { c.Bound.Host = "other" }
	first := d.ask(w, d.version("a")).Ticket
	w.Approve(first, "ana")
	assert.Empty(t, check(w, "bot", having(d.version("a"), elsewhere)).Replaces)
	second := d.ask(w, having(d.version("a"), elsewhere))
	assert.Equal(t, statement.NeedsApproval, second.Verdict)
	assert.Contains(t, second.Reason, "is for another machine")
	assert.Equal(t, first, w.Show(second.Ticket).Since)
	assert.Equal(t, statement.Approved, w.Show(first).Status)

	assert.Equal(t, first, d.ask(w, d.version("b")).Replaces, "though it is not the newest")
	assert.Equal(t, statement.CauseStale, w.Show(first).Cause)
	assert.Equal(t, statement.Pending, w.Show(second.Ticket).Status)
}

func TestAbandonedJobsLeaveRoomUnderTheCap(t *testing.T) {
	w, d := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "5")), disk{}
	var statuses []statement.TicketStatus
	var asked []statement.TicketID
	for _, host := range []string{"a", "b", "c", "d", "e", "f"} {
		asked = append(asked, d.ask(w, having(d.version("a"), func(c *statement.Command) { c.Bound.Host = host })).Ticket)
		if host == "a" {
			w.Approve(asked[0], "ana")
		}
	}
	for _, id := range asked {
		statuses = append(statuses, w.Show(id).Status)
	}
	assert.Equal(t, []statement.TicketStatus{"approved", "expired", "expired", "pending", "pending", "pending"}, statuses)
	assert.Equal(t, statement.CauseCap, w.Show(asked[1]).Cause)
	assert.Equal(t, statement.Pending, w.Ask("bot", publish).Status)
	assert.NotEqual(t, statement.CauseCap, check(w, "bot", d.version("a")).Cause, "at the cap, another job's would make way")
	assert.Equal(t, statement.Pending, d.ask(w, d.version("a")).Status)
}

func TestAnotherCommandDismissesNothing(t *testing.T) {
	w, d := kgovtest.New(t, kgovtest.Agent("eve")), disk{}
	first := d.ask(w, d.version("a")).Ticket
	others := []kernel.Decision{w.Ask("eve", d.version("b"))}
	for _, differ := range []trait{carries, func(c *statement.Command) { c.Args = []string{"-n"} }, func(c *statement.Command) { c.Root = "/other" }} {
		others = append(others, w.Ask("bot", having(d.version("b"), differ)))
	}
	for _, other := range others {
		assert.Empty(t, w.Show(other.Ticket).Previous)
	}
	assert.Equal(t, statement.Pending, w.Show(first).Status)
}

func TestASnapshotNeverGoesStaleAndIsSpentFromAnywhere(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	planned := snapshotOf(d.tree(files{"plan": "a"}))
	id := d.ask(w, planned).Ticket
	w.Approve(id, "ana")
	assert.Empty(t, d.ask(w, snapshotOf(d.tree(files{"plan": "b"}))).Replaces)
	planned.Command.Root, planned.Command.Path = "/job-102", "/opt/bin/make"
	spent := w.Ask("bot", planned)
	assert.True(t, spent.Allowed())
	assert.Equal(t, id, spent.Ticket)
}

func TestChangesAreShownSinceWhatWasApproved(t *testing.T) {
	vote := func(w *kgovtest.World, id statement.TicketID, stance statement.Stance) {
		require.NoError(w.T, second(w.Cast("ana", id, stance)))
	}
	for name, c := range map[string]struct {
		befalls  func(*kgovtest.World, statement.TicketID)
		approved bool
	}{
		"only asked for":  {befalls: func(*kgovtest.World, statement.TicketID) {}},
		"short of a vote": {befalls: func(w *kgovtest.World, id statement.TicketID) { w.Approve(id, "ana") }},
		"rejected":        {befalls: func(w *kgovtest.World, id statement.TicketID) { vote(w, id, statement.Reject) }},
		"ran out":         {befalls: func(w *kgovtest.World, _ statement.TicketID) { w.Advance(25 * time.Hour) }},
		"withdrawn": {befalls: func(w *kgovtest.World, id statement.TicketID) {
			require.NoError(w.T, second(w.Send(w.T.Context(), key("bot"), statement.Body{Withdraw: &statement.Withdrawal{Ticket: id}})))
		}},
		"approved and retracted": {befalls: func(w *kgovtest.World, id statement.TicketID) {
			w.Approve(id, "ana", "ben")
			vote(w, id, statement.Retract)
			w.Advance(25 * time.Hour)
		}},
		"approved by someone since suspended": {befalls: func(w *kgovtest.World, id statement.TicketID) {
			w.Approve(id, "ben", "dan")
			w.Change(suspend("dan"))
		}},
		"permitted for a while": {befalls: func(w *kgovtest.World, _ statement.TicketID) {
			w.Change(kgovtest.Policy("POL-p", `permit (principal, action, resource);`)...)
			require.True(w.T, w.Ask("bot", disk{}.version("harmful")).Allowed())
			w.Change(kgovtest.Policy("POL-p", `@approvals("2") permit (principal, action, resource);`)...)
		}},
		"approved": {approved: true, befalls: func(w *kgovtest.World, id statement.TicketID) { w.Approve(id, "ana", "ben") }},
		"approved and never used": {approved: true, befalls: func(w *kgovtest.World, id statement.TicketID) {
			w.Approve(id, "ana", "ben")
			w.Advance(2 * time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := kgovtest.New(t, kgovtest.Human("dan", statement.RoleAdmin)), disk{}
			since := d.run(w, d.version("first"))
			w.Change(kgovtest.Policy("POL-p", `@approvals("2") permit (principal, action, resource);`)...)
			between := d.ask(w, d.version("harmful")).Ticket
			c.befalls(w, between)
			if c.approved {
				since = between
			}
			for _, makefile := range []string{"harmful, and more", "harmful, and yet more"} {
				last := w.Show(d.ask(w, d.version(makefile)).Ticket)
				assert.Equal(t, since, last.Since)
				assert.Equal(t, w.Show(since).Digest, last.SinceDigest)
			}
		})
	}
}

func TestAnApprovalNamesWhatItWasShownAgainst(t *testing.T) {
	w, d := kgovtest.New(t), disk{}
	d.run(w, d.version("first"))
	unapproved := w.Show(d.ask(w, d.version("harmful")).Ticket)
	shown := w.Show(d.ask(w, d.version("harmful, and more")).Ticket)
	for _, since := range []statement.Digest{"", unapproved.Digest} {
		shown.SinceDigest = since
		refused(t, second(w.Vote(t.Context(), key("ana"), shown, statement.Approve, "")), kernel.ErrRefused, "since something other")
	}
	require.NoError(t, second(w.Vote(t.Context(), key("ana"), shown, statement.Reject, "")), "a rejection needs no reading")
}

func TestARunThatNeedsNoTicketEndsThoseOfItsCommand(t *testing.T) {
	for name, bind := range map[string]func(statement.Digest) kernel.Request{"in place": shipping, "in a snapshot": snapshotOf} {
		t.Run(name, func(t *testing.T) {
			w, d := kgovtest.New(t), disk{}
			request := bind(d.tree(files{"a": "a"}))
			id := d.ask(w, request).Ticket
			w.Approve(id, "ana")
			w.Change(permitAll...)
			light := bind("")
			light.Command.Bound = nil
			require.True(t, w.Ask("bot", light).Allowed())
			assert.Equal(t, statement.CauseUnneeded, w.Show(id).Cause)
		})
	}
}
