package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestATicketIsUsedOnce(t *testing.T) {
	w := kgovtest.New(t, twoAdmins)
	id := w.Ask("bot", publish).Ticket
	assert.Equal(t, statement.Pending, w.Approve(id, "ana").Status)
	assert.False(t, w.Ask("bot", publish).Allowed())
	assert.Equal(t, []statement.AccountID{"ACC-ben", "ACC-cy"}, w.Show(id).Awaiting)
	assert.Equal(t, statement.Approved, w.Approve(id, "ben").Status)

	checked := check(w, "bot", publish)
	assert.False(t, checked.Allowed(), "a check does not spend the ticket, so it must not allow")
	assert.Equal(t, statement.Approved, checked.Status)
	assert.NotEqual(t, id, w.Ask("cy", publish).Ticket, "only the requester can use it")
	assert.NotEqual(t, id, w.Ask("bot", kernel.Request{Action: publish.Action, Resource: "q4"}).Ticket)

	var allowed atomic.Int32
	var racers sync.WaitGroup
	for range 20 {
		racers.Go(func() {
			d, err := w.Authorize(t.Context(), key("bot"), publish)
			if assert.NoError(t, err) && d.Allowed() {
				allowed.Add(1)
				assert.Equal(t, id, d.Ticket)
			}
		})
	}
	racers.Wait()
	assert.EqualValues(t, 1, allowed.Load())
	assert.Equal(t, statement.Used, w.Show(id).Status)
	assert.Nil(t, w.Show(id).Finish, "with no finish, the outcome is unknown")
}

func TestAnApprovalIsAnEdgeWithItsProof(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	envelope := hold(w, "ana", w.Show(id).VoteBody(statement.Approve, "fine"))
	relayed := statement.Envelope{Statement: envelope.Statement, Signature: "\xff added on the way\n" + envelope.Signature + "and this"}
	voted, err := w.Submit(t.Context(), relayed)
	require.NoError(t, err)
	assert.False(t, voted.Allowed(), "a vote is not itself an allow")

	require.NoError(t, w.View(t.Context(), func(g *graph.Graph) error {
		in := slices.Collect(g.Incoming(graph.NodeID(id), graph.EdgeApproved))
		require.Len(t, in, 1)
		assert.Equal(t, in, slices.Collect(g.Outgoing("ACC-ana", graph.EdgeApproved)))
		assert.Equal(t, envelope.Signature, in[0].Vote.Signature)
		assert.Equal(t, validation.Fingerprint(key("ana").PublicKey()), in[0].Vote.Key)
		assert.Equal(t, voted.Record, in[0].Vote.Record)
		_, proposed := g.Edge("ACC-bot", graph.EdgeProposed, graph.NodeID(id))
		assert.True(t, proposed)
		return nil
	}))
}

func TestWhoMayVote(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("sam", "sre"), kgovtest.Agent("other"), []statement.Change{addKey("ana", "ana2")})
	own := w.Ask("ana", publish).Ticket
	forBen := w.Ask("bot", kernel.Request{Action: "a", Resource: "r", For: "ACC-ben"}).Ticket
	before := w.LogSize()
	for _, c := range []struct {
		voter  string
		ticket statement.TicketID
		cause  string
	}{
		{"ana", own, "their own request"}, {"ana2", own, "their own request"},
		{"other", own, "only people vote"}, {"sam", own, "holds no role"},
	} {
		for _, stance := range []statement.Stance{statement.Approve, statement.Reject} {
			_, err := w.Cast(c.voter, c.ticket, stance)
			refused(t, err, kernel.ErrRefused, c.cause)
		}
	}
	swapped := w.Show(own)
	swapped.Subject.Request.Reason = "not what was asked"
	_, err := w.Vote(t.Context(), key("ben"), swapped, statement.Approve, "")
	refused(t, err, kernel.ErrRefused, "something other than")
	_, err = w.Cast("ben", forBen, statement.Approve)
	refused(t, err, kernel.ErrRefused, "their own request")
	assert.Equal(t, before, w.LogSize())

	rejected, err := w.Cast("ben", forBen, statement.Reject)
	require.NoError(t, err)
	assert.Equal(t, statement.Rejected, rejected.Status, "naming a person does not take away their veto")
}

func TestAnApprovalSignedBeforeARetractionDoesNotUndoIt(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	held := hold(w, "ana", w.Show(id).VoteBody(statement.Approve, ""))
	w.Approve(id, "ana")
	_, err := w.Cast("ana", id, statement.Retract)
	require.NoError(t, err)
	_, err = w.Submit(t.Context(), held)
	refused(t, err, kernel.ErrRefused, "changed their mind")
	assert.Equal(t, statement.Approved, w.Approve(id, "ana").Status)
}

func TestAVoteCountsOncePerAccount(t *testing.T) {
	w := kgovtest.New(t, twoAdmins)
	id := w.Ask("bot", publish).Ticket
	w.Approve(id, "ben", "ben")
	w.Change(addKey("ben", "ben2"))
	assert.Equal(t, "1 of 2 from admin", w.Approve(id, "ben2").Approvals.String())
	w.Change(revoke("ben"))
	assert.Equal(t, "1 of 2 from admin", w.Show(id).Approvals.String(), "the vote was made again with the new key")
}

func TestVotesAreCountedAgainAtUse(t *testing.T) {
	for name, c := range map[string]struct {
		changes []statement.Change
		verdict statement.Verdict
	}{
		"a voter is suspended":     {[]statement.Change{suspend("ben")}, statement.NeedsApproval},
		"a voter loses the role":   {[]statement.Change{change(statement.UngrantRole, "ben", "admin")}, statement.NeedsApproval},
		"a vote's key is revoked":  {[]statement.Change{revoke("ben")}, statement.NeedsApproval},
		"the policy asks for more": {kgovtest.Policy("POL-publish", `@approvals("3") permit (principal, action, resource);`), statement.NeedsApproval},
		"a forbid arrives":         {kgovtest.Policy("POL-no", `forbid (principal, action, resource);`), statement.Deny},
	} {
		t.Run(name, func(t *testing.T) {
			w := kgovtest.New(t, twoAdmins)
			id := w.Ask("bot", publish).Ticket
			w.Approve(id, "ben", "cy")
			w.Change(c.changes...)
			assert.Equal(t, statement.Pending, w.Show(id).Status)
			assert.Equal(t, c.verdict, w.Ask("bot", publish).Verdict)
		})
	}
}

func TestASuspendedVoterLeavesOneOfTwo(t *testing.T) {
	w := kgovtest.New(t, twoAdmins)
	id := w.Ask("bot", publish).Ticket
	w.Approve(id, "ben")
	w.Change(suspend("ben"))
	assert.Equal(t, "1 of 2 from admin", w.Approve(id, "cy").Approvals.String())
	assert.True(t, w.Show(id).Votes[0].Lapsed)
	assert.False(t, w.Ask("bot", publish).Allowed())
}

func TestRejectRetractAndWithdraw(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	w.Approve(id, "ana")
	_, err := w.Cast("ben", id, statement.Retract)
	refused(t, err, kernel.ErrRefused, "no vote")
	retracted, err := w.Cast("ana", id, statement.Retract)
	require.NoError(t, err)
	assert.Equal(t, statement.Pending, retracted.Status)
	assert.False(t, w.Ask("bot", publish).Allowed())

	w.Approve(id, "ana")
	rejected, err := w.Cast("ben", id, statement.Reject)
	require.NoError(t, err)
	assert.Equal(t, statement.Rejected, rejected.Status, "one rejection ends even an approved ticket")
	_, err = w.Cast("cy", id, statement.Approve)
	refused(t, err, kernel.ErrRefused, "rejected already")

	again := w.Ask("bot", publish)
	assert.Contains(t, again.Reason, id.Short()+" is rejected")
	withdrawal := statement.Body{Withdraw: &statement.Withdrawal{Ticket: again.Ticket}}
	_, err = w.Send(t.Context(), key("ana"), withdrawal)
	refused(t, err, kernel.ErrRefused, "only ACC-bot")
	withdrawn, err := w.Send(t.Context(), key("bot"), withdrawal)
	require.NoError(t, err)
	assert.Equal(t, statement.Withdrawn, withdrawn.Status)
}

func TestTheTwoClocks(t *testing.T) {
	t.Run("a late vote still gives the full time to use it", func(t *testing.T) {
		w := kgovtest.New(t)
		id := w.Ask("bot", publish).Ticket
		w.Advance(24*time.Hour - time.Minute)
		w.Approve(id, "ana")
		w.Advance(59 * time.Minute)
		assert.True(t, w.Ask("bot", publish).Allowed())
	})
	t.Run("more votes do not extend the time to use it", func(t *testing.T) {
		w := kgovtest.New(t)
		id := w.Ask("bot", publish).Ticket
		w.Approve(id, "ana")
		w.Advance(50 * time.Minute)
		w.Approve(id, "ana", "ben")
		w.Advance(11 * time.Minute)
		assert.False(t, w.Ask("bot", publish).Allowed())
	})
	t.Run("an expiry is final though the clock goes back", func(t *testing.T) {
		w := kgovtest.New(t)
		id := w.Ask("bot", publish).Ticket
		w.Approve(id, "ana")
		w.Advance(61 * time.Minute)
		assert.Contains(t, w.Ask("bot", publish).Reason, id.Short()+" is expired")
		w.Advance(-61 * time.Minute)
		assert.False(t, w.Ask("bot", publish).Allowed())
		assert.Equal(t, statement.Expired, w.Show(id).Status)
	})
	t.Run("a vote that comes too late logs the expiry", func(t *testing.T) {
		w := kgovtest.New(t)
		id := w.Ask("bot", publish).Ticket
		w.Advance(25 * time.Hour)
		_, err := w.Cast("ana", id, statement.Approve)
		refused(t, err, kernel.ErrRefused, "expired")
		w.Advance(-25 * time.Hour)
		assert.Equal(t, statement.Expired, w.Show(id).Status)
	})
}

func TestTheSameRequestSharesATicket(t *testing.T) {
	w := kgovtest.New(t)
	for i := range 50 {
		request := publish
		request.Reason = fmt.Sprint("try ", i)
		w.Ask("bot", request)
	}
	assert.Len(t, collect(t, w.Tickets(t.Context(), kernel.TicketFilter{})), 1)
}

func TestAnUnneededTicketIsClosed(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	w.Approve(id, "ana")
	w.Change(kgovtest.Policy("POL-all", `permit (principal, action, resource);`)...)
	require.True(t, w.Ask("bot", publish).Allowed())
	w.Change(statement.Change{Op: statement.RemovePolicy, Policy: "POL-all"})
	assert.False(t, w.Ask("bot", publish).Allowed(), "one approval must not pay for a second run")
}

func TestFindingTicketsByEnding(t *testing.T) {
	w := kgovtest.New(t)
	var ids []statement.TicketID
	for i := range 17 { // more than there are last digits
		ids = append(ids, w.Ask("bot", kernel.Request{Action: "a", Resource: fmt.Sprint(i)}).Ticket)
	}
	assert.Equal(t, ids[3], w.Show(statement.TicketID(ids[3].Short())).ID)
	ambiguous := 0
	for _, id := range ids {
		if _, err := w.Ticket(t.Context(), id[len(id)-1:]); errors.Is(err, kernel.ErrMalformed) {
			ambiguous++
		}
	}
	assert.GreaterOrEqual(t, ambiguous, 2)
	for _, id := range []statement.TicketID{"", "TKT-", "zz"} {
		_, err := w.Ticket(t.Context(), id)
		assert.ErrorIs(t, err, kernel.ErrNotFound)
	}
}

func TestGate(t *testing.T) {
	w := kgovtest.New(t)
	acted, failure := 0, errors.New("disk on fire")
	gate := func(ctx context.Context, waiting func(kernel.Decision)) error {
		return w.Gate(ctx, key("bot"), publish, waiting, func() error { acted++; return failure })
	}

	var id statement.TicketID
	require.ErrorIs(t, gate(t.Context(), func(d kernel.Decision) { id = d.Ticket; w.Approve(id, "ana") }), failure)
	assert.Equal(t, 1, acted)
	assert.Equal(t, "disk on fire", w.Show(id).Finish.Error)

	var notAllowed *kernel.NotAllowedError
	require.ErrorAs(t, gate(t.Context(), func(d kernel.Decision) {
		_, err := w.Vote(t.Context(), key("ben"), w.Show(d.Ticket), statement.Reject, "not today")
		require.NoError(t, err)
	}), &notAllowed)
	assert.Contains(t, notAllowed.Error(), `rejected by ACC-ben: "not today"`)

	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, gate(ctx, func(kernel.Decision) { cancel() }), context.Canceled)
	assert.Equal(t, 1, acted)
}

func TestAFinishNeedsAnUnfinishedStart(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", `permit (principal, action == Action::"report.publish", resource);`))
	start := w.Ask("bot", publish)
	require.NoError(t, w.Finish(t.Context(), start, 0, nil))
	assert.ErrorIs(t, w.Finish(t.Context(), start, 1, nil), kernel.ErrRefused)
	assert.ErrorIs(t, w.Finish(t.Context(), w.Ask("bot", kernel.Request{Action: "a", Resource: "r"}), 0, nil), kernel.ErrRefused)
}

func TestAFileThatNobodyLookedAtIsNotHarmless(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-harmless", `permit (principal, action, resource) when { ["reads", "writes"].containsAll(context.effects) };`))
	for _, action := range []string{statement.ActionRead, statement.ActionWrite} {
		request := kernel.Request{Action: action, Resource: ".env"}
		assert.Equal(t, statement.NeedsApproval, w.Ask("bot", request).Verdict)
		request.Effects = []statement.Effect{statement.EffectReads}
		assert.Equal(t, statement.Allow, w.Ask("bot", request).Verdict)
	}
}
