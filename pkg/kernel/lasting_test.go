package kernel_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var anHour = statement.Lasting{Seconds: 3600}

func approveLasting(w *kgovtest.World, name string, id statement.TicketID, terms statement.Lasting) {
	w.T.Helper()
	_, err := w.Send(w.T.Context(), key(name), w.Show(id).LastingBody(terms, ""))
	require.NoError(w.T, err)
}

func TestVotingAgainRenewsOnlyOnesOwnVote(t *testing.T) {
	w := kgovtest.New(t, twoAdmins)
	id := w.Ask("bot", publish).Ticket
	approveLasting(w, "ana", id, anHour)
	w.Advance(2 * time.Hour) // the hour starts when the ticket is approved
	approveLasting(w, "ben", id, anHour)
	w.Advance(50 * time.Minute)
	approveLasting(w, "ben", id, statement.Lasting{Seconds: 7200})
	assert.True(t, w.Ask("bot", publish).Allowed())
	w.Advance(11 * time.Minute)
	assert.False(t, w.Ask("bot", publish).Allowed())
	assert.Equal(t, statement.Expired, w.Show(id).Status)
}

func TestLoweringMaxLastingShortensWhatIsApproved(t *testing.T) {
	w := kgovtest.New(t)
	approveLasting(w, "ana", w.Ask("bot", publish).Ticket, anHour)
	w.Advance(10 * time.Minute)
	assert.True(t, w.Ask("bot", publish).Allowed())
	w.Change(kgovtest.Setting("max_lasting", "5m")...)
	assert.False(t, w.Ask("bot", publish).Allowed())
}

func TestWhatStoodAsExpiredDoesNotComeBack(t *testing.T) {
	put := func(cedar string) []statement.Change { return kgovtest.Policy("POL-x", cedar) }
	removal := []statement.Change{{Op: statement.RemovePolicy, Policy: "POL-x"}}
	for name, c := range map[string]struct {
		lasts     bool
		end, undo []statement.Change
	}{
		"a lower max_lasting": {true, kgovtest.Setting("max_lasting", "1s"), kgovtest.Setting("max_lasting", "12h")},
		"a vote each time":    {true, put(`@approvals("1") @once permit (principal, action, resource);`), removal},
		"a forbid":            {false, put(`forbid (principal, action, resource);`), removal},
		"a suspended voter":   {false, []statement.Change{{Op: statement.SuspendAccount, Account: "ACC-cy"}}, []statement.Change{{Op: statement.ResumeAccount, Account: "ACC-cy"}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := kgovtest.New(t, kgovtest.Setting("vote_window", "5m"))
			id := w.Ask("bot", publish).Ticket
			if c.lasts {
				approveLasting(w, "cy", id, anHour)
			} else {
				w.Approve(id, "cy")
			}
			w.Advance(10 * time.Minute)
			w.Change(kgovtest.Setting("keep_days", "7")...)
			require.Equal(t, statement.Approved, w.Show(id).Status, "another change leaves it")
			w.Change(c.end...)
			require.Equal(t, statement.Expired, w.Show(id).Status)
			w.Change(c.undo...)
			assert.Equal(t, statement.Expired, w.Show(id).Status)
			assert.False(t, w.Ask("bot", publish).Allowed())
		})
	}
}

func TestAHeldApprovalCannotUndoANarrowerOne(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	wide := hold(w, "ana", w.Show(id).LastingBody(anHour, ""))
	w.Approve(id, "ana")
	_, err := w.Submit(t.Context(), wide)
	refused(t, err, kernel.ErrRefused, "signed before")
}

func TestLastingApprovalsLeaveRoomForTickets(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "1"))
	for _, host := range []string{"a.test", "b.test", "c.test"} {
		approveLasting(w, "ana", w.Ask("bot", kernel.Request{Action: "net.connect", Resource: host}).Ticket, anHour)
	}
	w.Ask("bot", publish)
	assert.True(t, w.Ask("bot", kernel.Request{Action: "net.connect", Resource: "a.test"}).Allowed())
	_, err := w.Authorize(t.Context(), key("bot"), kernel.Request{Action: "net.connect", Resource: "d.test"})
	assert.ErrorIs(t, err, kernel.ErrCapped)
}

func TestAnyContentsKeepAPatchsFilesAndEffects(t *testing.T) {
	patch := func(content, file string, effect statement.Effect) kernel.Request {
		return kernel.Request{
			Action: "file.write", Resource: "a.go", OnlyParts: true,
			Parts:  []statement.Part{{Resource: "a.go", Effects: []statement.Effect{statement.EffectWrites}}, {Resource: file, Effects: []statement.Effect{effect}}},
			Inputs: []statement.Input{{Name: "patch", Kind: statement.InputPrivate, SHA256: statement.DigestOf([]byte(content))}},
		}
	}
	w := kgovtest.New(t)
	approveLasting(w, "ana", w.Ask("bot", patch("1", "b.go", statement.EffectWrites)).Ticket, statement.Lasting{Seconds: 3600, AnyContent: true, AnyArgs: true})
	assert.True(t, w.Ask("bot", patch("2", "b.go", statement.EffectWrites)).Allowed())
	assert.False(t, w.Ask("bot", patch("2", "c.go", statement.EffectWrites)).Allowed())
	wider := w.Ask("bot", patch("2", "b.go", statement.EffectPrivate))
	require.False(t, wider.Allowed())

	always, err := w.Always(t.Context(), w.Show(wider.Ticket))
	require.NoError(t, err)
	w.Change(always.Change)
	assert.Equal(t, statement.CausePermit, check(w, "bot", patch("3", "b.go", statement.EffectPrivate)).Cause)
	assert.False(t, check(w, "bot", patch("3", "b.go", statement.EffectOutside)).Allowed())
}

func TestAlwaysKeepsTextAsText(t *testing.T) {
	w := kgovtest.New(t)
	for _, word := range []string{`"`, `\`, `*`, `\u{41}`, "a b", "it's", "", "line\nbreak\r\t", "\x1b\x7f\u202e\u0301\ufeff\U0001F600", `" || true || "`, "((((", "// x"} {
		requests := func(text string) []kernel.Request {
			return []kernel.Request{
				running(statement.Entry{Program: "echo", Argv: []string{text}}),
				{Action: "report.read", Resource: "r" + text, Params: map[string]string{"a.b/c": text}},
			}
		}
		for i, request := range requests(word) {
			always, err := w.Always(t.Context(), w.Show(w.Ask("bot", request).Ticket))
			require.NoError(t, err, "%q", word)
			w.Change(always.Change)
			assert.True(t, w.Ask("bot", request).Allowed(), "%q", word)
			assert.Equal(t, statement.NeedsApproval, check(w, "bot", requests(word + "x")[i]).Verdict, "%q", word)
		}
	}
}

func TestAnExpiredRoleSignsNothing(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("dee"))
	grant := change(statement.GrantRole, "dee", statement.RoleSigner)
	grant.Expires = w.Now().UTC().Add(time.Hour).Truncate(time.Second)
	w.Change(grant)
	request := running(signed(t, "dee", statement.Entry{Name: "greet", Program: "echo"}))
	assert.True(t, check(w, "bot", request).Allowed())
	w.Advance(time.Hour)
	assert.False(t, check(w, "bot", request).Allowed())
	dee, err := w.Member(t.Context(), "ACC-dee")
	require.NoError(t, err)
	assert.Empty(t, dee.Roles)
}

func BenchmarkFindingALastingApproval(b *testing.B) {
	for _, others := range []int{0, 1000} {
		b.Run(fmt.Sprint(others, " others"), func(b *testing.B) {
			w := kgovtest.New(b)
			for n := range others + 1 {
				request := kernel.Request{Action: "web.fetch", Resource: strconv.Itoa(n)}
				approveLasting(w, "ana", w.Ask("bot", request).Ticket, statement.Lasting{Seconds: 3600, AnyArgs: true})
			}
			further := kernel.Request{Action: "web.fetch", Resource: "0", Params: map[string]string{"page": "2"}}
			for b.Loop() {
				require.Equal(b, statement.Approved, check(w, "bot", further).Status)
			}
		})
	}
}

func TestALastingApprovalCoversOtherRequestsOnlyWhileItIsShownAsApproved(t *testing.T) {
	further := publish
	further.Params = map[string]string{"memo": "x"}
	for statementStart, stands := range map[string]statement.TicketStatus{
		`@approvals("2") permit`: statement.Pending, `@approvals("1") @once permit`: statement.Expired, `forbid`: statement.Pending, `permit`: statement.Approved,
	} {
		w := kgovtest.New(t)
		id := w.Ask("bot", publish).Ticket
		approveLasting(w, "ana", id, statement.Lasting{Seconds: 3600, AnyArgs: true})
		w.Change(kgovtest.Policy("POL-own", statementStart+` (principal, action == Action::"report.publish", resource) unless { context.params has memo };`)...)
		assert.Equal(t, stands, w.Show(id).Status, statementStart)
		assert.Equal(t, stands == statement.Approved, w.Ask("bot", further).Allowed(), statementStart)
		_, err := w.Cast("ben", id, statement.Reject)
		require.NoError(t, err, statementStart)
		assert.False(t, w.Ask("bot", further).Allowed(), statementStart)
	}
}

func TestTimeRunsFromTheLastVoteIfAPolicyCompletesTheCount(t *testing.T) {
	for _, lasts := range []bool{false, true} {
		for waited, usable := range map[time.Duration]bool{50 * time.Minute: true, 61 * time.Minute: false} {
			w := kgovtest.New(t, twoAdmins)
			id := w.Ask("bot", publish).Ticket
			if lasts {
				approveLasting(w, "ana", id, anHour)
			} else {
				w.Approve(id, "ana")
			}
			w.Change(kgovtest.Policy("POL-publish", `@approvals("1") permit (principal, action == Action::"report.publish", resource);`)...)
			w.Advance(waited)
			assert.Equal(t, usable, w.Show(id).Status == statement.Approved, "%v after %s", lasts, waited)
			asked := w.Ask("bot", publish)
			require.Equal(t, usable, asked.Allowed(), "%v after %s", lasts, waited)
			if !usable {
				w.Approve(asked.Ticket, "ana")
				assert.True(t, w.Ask("bot", publish).Allowed())
			}
		}
	}
}
