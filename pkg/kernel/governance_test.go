package kernel_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

var quorumOfTwo = kgovtest.Setting("quorum", "2")

func status(w *kgovtest.World, name string) (status graph.AccountStatus) {
	require.NoError(w.T, w.View(w.T.Context(), func(g *graph.Graph) error {
		account, _ := g.Account(kgovtest.ID(name))
		status = account.Status
		return nil
	}))
	return status
}

func TestAChangeWaitsForTheQuorum(t *testing.T) {
	w := kgovtest.New(t, quorumOfTwo, kgovtest.Human("sam"), kgovtest.Policy("POL-all", `permit (principal, action, resource);`))
	d := mustPropose(w, "ana", suspend("bot"), change(statement.GrantRole, "sam", "sre")) // one admin could suspend it, and no more
	assert.Equal(t, statement.NeedsApproval, d.Verdict, "no policy has a say in governance")
	assert.Equal(t, "1 of 2 from admin", w.Approve(d.Ticket, "ana").Approvals.String())
	_, err := w.Cast("sam", d.Ticket, statement.Approve)
	refused(t, err, kernel.ErrRefused, "holds no role")
	assert.Equal(t, graph.Active, status(w, "bot"))

	assert.Equal(t, statement.Used, w.Approve(d.Ticket, "ben").Status)
	assert.Equal(t, graph.Suspended, status(w, "bot"))
	require.NoError(t, w.View(t.Context(), func(g *graph.Graph) error {
		_, modified := g.Edge(graph.NodeID(d.Ticket), graph.EdgeModified, "ACC-bot")
		assert.True(t, modified)
		return nil
	}))
}

func TestWhoMayPropose(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("sam"))
	_, err := propose(w, "bot", change(statement.GrantRole, "bot", "deployer"))
	refused(t, err, kernel.ErrRefused, "only people propose")
	d := mustPropose(w, "sam", change(statement.GrantRole, "sam", "admin"))
	assert.Equal(t, "0 of 1 from admin", d.Approvals.String(), "only an admin's proposal is a vote")
}

func TestTheSameChangeFromTwoAdminsIsOneTicket(t *testing.T) {
	w := kgovtest.New(t, quorumOfTwo)
	first, second := mustPropose(w, "ana", suspend("cy")), mustPropose(w, "ben", suspend("cy"))
	assert.Equal(t, first.Ticket, second.Ticket)
	assert.True(t, second.Allowed())
}

func TestNobodyVetoesTheirOwnRemoval(t *testing.T) {
	t.Run("by rejecting it", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo)
		id := mustPropose(w, "ana", suspend("cy")).Ticket
		d, err := w.Cast("cy", id, statement.Reject)
		require.NoError(t, err)
		assert.Equal(t, statement.Pending, d.Status)
		w.Approve(id, "ben")
		assert.Equal(t, graph.Suspended, status(w, "cy"))
	})
	t.Run("by proposing it first and withdrawing", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo)
		id := mustPropose(w, "cy", suspend("cy")).Ticket
		_, err := w.Cast("cy", id, statement.Retract)
		require.NoError(t, err)
		mustPropose(w, "ana", suspend("cy"))
		_, err = w.Send(t.Context(), key("cy"), statement.Body{Withdraw: &statement.Withdrawal{Ticket: id}})
		refused(t, err, kernel.ErrRefused, "theirs too")
	})
	t.Run("by changing the target", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo, []statement.Change{addKey("cy", "spare")})
		id := mustPropose(w, "ana", suspend("cy"), revoke("cy"), revoke("spare")).Ticket
		require.True(t, mustPropose(w, "cy", revoke("spare")).Allowed())
		w.Approve(id, "ben")
		assert.Equal(t, graph.Suspended, status(w, "cy"))
	})
	t.Run("but enough rejections end it", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo)
		id := mustPropose(w, "ana", suspend("cy")).Ticket
		for _, name := range []string{"cy", "ben"} {
			_, err := w.Cast(name, id, statement.Reject)
			require.NoError(t, err)
		}
		assert.Equal(t, statement.Rejected, w.Show(id).Status)
	})
}

func TestAChangeFailsIfItsTargetChanged(t *testing.T) {
	w := kgovtest.New(t, quorumOfTwo)
	late := mustPropose(w, "ana", slices.Concat([]statement.Change{suspend("bot")}, kgovtest.Policy("POL-p", `permit (principal, action, resource);`))...).Ticket
	w.Approve(mustPropose(w, "ben", kgovtest.Policy("POL-p", `forbid (principal, action, resource);`)...).Ticket, "cy")

	_, err := w.Cast("cy", late, statement.Approve)
	refused(t, err, kernel.ErrRefused, "POL-p was changed")
	assert.Equal(t, statement.CauseChangeFailed, w.Show(late).Today.Cause)
	assert.Equal(t, graph.Active, status(w, "bot"), "none of it applies")
	assert.Equal(t, statement.CauseForbid, check(w, "bot", publish).Cause)
}

func TestChangesThatAreRefusedWriteNothing(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-p", `permit (principal, action == Action::"x", resource);`), kgovtest.Agent("old"), []statement.Change{revoke("old")})
	relabelled := addKey("bot", "ben")
	relabelled.Key += " another comment"
	for cause, changes := range map[string][]statement.Change{
		"would leave 0 active admins":  {suspend("ana"), suspend("ben"), suspend("cy")},
		"the quorum needs 4":           kgovtest.Setting("quorum", "4"),
		"would leave 1 active admin":   append(slices.Clone(quorumOfTwo), revoke("ben"), change(statement.UngrantRole, "cy", "admin")),
		"only people can hold":         {change(statement.GrantRole, "bot", "signer")},
		"belongs to ACC-ben":           {relabelled},
		"was revoked, which is for":    {addKey("old", "old")},
		"only by letter case":          kgovtest.Agent("Bot"),
		"the policy POL-p only by":     kgovtest.Policy("POL-P", `permit (principal, action, resource);`),
		"reserved":                     kgovtest.Agent("guest"),
		"cannot change kind while":     {{Op: statement.PutAccount, Account: "ACC-bot", Kind: statement.Human}},
		"there is no account ACC-none": append(kgovtest.Agent("new"), suspend("none")),
		"quorum cannot be":             kgovtest.Setting("quorum", "0"),
		"is not a setting":             kgovtest.Setting("qourum", "2"),
		"true already":                 kgovtest.Human("ana", "admin"),
		"a field that it does not":     {{Op: statement.SuspendAccount, Account: "ACC-bot", Role: "admin"}},
	} {
		_, err := propose(w, "ana", changes...)
		assert.ErrorContains(t, err, cause)
	}
	assert.EqualValues(t, 1, w.LogSize())
	assert.Empty(t, status(w, "new"))
}

func TestAnyoneRevokesTheirOwnKeyAtOnce(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("quorum", "3"), []statement.Change{addKey("ana", "spare")})
	assert.Equal(t, statement.CauseOwnKey, mustPropose(w, "bot", revoke("bot")).Cause)
	assert.False(t, mustPropose(w, "ana", revoke("spare"), suspend("bot")).Allowed(), "nothing else rides along")
}

func TestRevokingOnesOwnKeyMayBreakTheQuorum(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("quorum", "3"))
	plan, err := w.Plan(t.Context(), []statement.Change{revoke("cy")}, kernel.PlanOptions{})
	require.NoError(t, err)
	assert.Contains(t, strings.Join(plan.Consequences, "\n"), "could never change again")
	assert.True(t, mustPropose(w, "cy", revoke("cy")).Allowed())
	_, err = w.Authorize(t.Context(), key("cy"), publish)
	refused(t, err, kernel.ErrInvalid, "is revoked")
}

func TestCaps(t *testing.T) {
	request := func(i int) kernel.Request { return kernel.Request{Action: "a", Resource: fmt.Sprint(i)} }
	// The hourly caps count by the clock's hour, so start well inside one.
	earlyInTheHour := func(w *kgovtest.World) {
		w.Advance(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour + time.Minute)))
	}

	t.Run("open tickets", func(t *testing.T) {
		w := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "2"))
		first := w.Ask("bot", request(0))
		w.Ask("bot", request(1))
		_, err := w.Authorize(t.Context(), key("bot"), request(2))
		refused(t, err, kernel.ErrRefused, "2 open tickets")
		assert.Equal(t, first.Ticket, w.Ask("bot", request(0)).Ticket)
		w.Advance(25 * time.Hour)
		assert.NotEmpty(t, w.Ask("bot", request(2)).Ticket, "expired tickets make room")
	})
	t.Run("records, the guest's too", func(t *testing.T) {
		w := kgovtest.New(t, kgovtest.Setting("records_per_hour", "3"))
		earlyInTheHour(w)
		for i := range 4 {
			_, err := w.Authorize(t.Context(), nil, request(i))
			assert.Equal(t, i == 3, err != nil, "request %d: %v", i, err)
		}
		w.Ask("bot", request(0))
		w.Advance(time.Hour)
		_, err := w.Authorize(t.Context(), nil, request(0))
		assert.NoError(t, err)
	})
	t.Run("made-up revocations are no way round them", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo, kgovtest.Setting("max_open_tickets", "1"))
		for i := range 102 {
			_, err := propose(w, "cy", statement.Change{Op: statement.RevokeEntry, Digest: statement.DigestOf([]byte{byte(i)})})
			require.Equal(t, i == 101, err != nil, "proposal %d: %v", i, err)
		}
		assert.Equal(t, statement.Used, w.Approve(mustPropose(w, "ana", suspend("cy")).Ticket, "ben").Status)
	})
	t.Run("none blocks a revocation", func(t *testing.T) {
		w := kgovtest.New(t, quorumOfTwo, kgovtest.Agent("other"),
			kgovtest.Setting("max_open_tickets", "1"), kgovtest.Setting("records_per_hour", "1"), kgovtest.Setting("bytes_per_hour", "1"))
		earlyInTheHour(w)
		for _, name := range []string{"ana", "ben", "other"} {
			w.Ask(name, request(0))
			_, err := w.Authorize(t.Context(), key(name), request(0))
			refused(t, err, kernel.ErrRefused, "cap")
		}
		assert.Equal(t, statement.Used, w.Approve(mustPropose(w, "ana", revoke("bot")).Ticket, "ben").Status)
		assert.True(t, mustPropose(w, "other", revoke("other")).Allowed())
	})
}

func TestAPlanShowsTheDiffAndItsConsequences(t *testing.T) {
	w := kgovtest.New(t)
	entry := signed(t, "ana", statement.Entry{Name: "test", Program: "make"})
	changes := slices.Concat(quorumOfTwo, []statement.Change{suspend("cy")},
		kgovtest.Policy("POL-p", `@approvals("1") @from("dba") permit (principal, action, resource);`))
	plan, err := w.Plan(t.Context(), changes, kernel.PlanOptions{Entries: []statement.Entry{entry}})
	require.NoError(t, err)

	require.Len(t, plan.Diffs, 3)
	assert.Equal(t, kernel.Diff{
		Node: "ACC-cy", Before: []string{"kind: human", "status: active", "role: admin"}, After: []string{"kind: human", "status: suspended", "role: admin"},
	}, plan.Diffs[0])
	consequences := strings.Join(plan.Consequences, "\n")
	for _, expected := range []string{"no spare admin", "the entry test stops being trusted", "POL-p needs 1 approval from dba"} {
		assert.Contains(t, consequences, expected)
	}
	assert.Equal(t, graph.Active, status(w, "cy"))
	assert.True(t, check(w, "bot", running(entry)).Allowed(), "planning leaves nothing in the caches")
}

func TestCreateNeedsAdminsAndNeverOverwrites(t *testing.T) {
	w := kgovtest.New(t)
	_, err := kernel.Create(t.Context(), w.DB, statement.Genesis{Project: "other", Changes: kgovtest.Human("eve", "admin")})
	assert.ErrorIs(t, err, storage.ErrExists)
	_, err = kernel.Create(t.Context(), w.DB+"2", statement.Genesis{Project: "other", Changes: kgovtest.Human("eve")})
	refused(t, err, kernel.ErrRefused, "0 active admins")
	assert.NoFileExists(t, w.DB+"2")
}

func TestAProposalHoldsToThePlanThatWasShown(t *testing.T) {
	w := kgovtest.New(t)
	loosen := kgovtest.Policy("POL-p", `permit (principal, action, resource);`)
	plan, err := w.Plan(t.Context(), loosen, kernel.PlanOptions{})
	require.NoError(t, err)
	mustPropose(w, "ben", kgovtest.Policy("POL-p", `forbid (principal, action, resource);`)...)
	_, err = w.Send(t.Context(), key("ana"), statement.Body{Change: &statement.Proposal{Changes: loosen, Base: plan.Base}})
	refused(t, err, kernel.ErrRefused, "POL-p was changed")
}

func TestAnOldProposalDoesNotBecomeAVote(t *testing.T) {
	w := kgovtest.New(t, quorumOfTwo, []statement.Change{suspend("bot")})
	resume := change(statement.ResumeAccount, "bot", "")
	old := hold(w, "ana", statement.Body{Change: &statement.Proposal{Changes: []statement.Change{resume}}})
	w.Approve(mustPropose(w, "ana", resume).Ticket, "ben")
	mustPropose(w, "ana", suspend("bot"))
	mustPropose(w, "cy", resume)
	_, err := w.Submit(t.Context(), old)
	refused(t, err, kernel.ErrRefused, "ACC-bot was changed")
}

func TestOnlyAnAdminMovesAChangeWhoseCountIsMetAlready(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("dee"), kgovtest.Setting("quorum", "2"))
	grant := change(statement.GrantRole, "dee", statement.RoleAdmin)
	id := mustPropose(w, "ana", grant).Ticket
	w.Approve(mustPropose(w, "ana", kgovtest.Setting("quorum", "1")...).Ticket, "ben")
	assert.Equal(t, statement.NeedsApproval, mustPropose(w, "dee", grant).Verdict)
	assert.Equal(t, statement.Used, w.Approve(id, "cy").Status)
}
