package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestAVoteLeadsToTheOldestThatWaits(t *testing.T) {
	w := kgovtest.New(t)
	var ids []string
	for _, name := range []string{"a", "b", "c", "d"} {
		ids = append(ids, string(w.Ask("bot", kernel.Request{Action: "object.delete", Resource: name, Reason: "because\nof " + name}).Ticket))
		ask(w, "ana", name)
	}
	c := serve(w, "ana").enter()
	inbox := c.ok("inbox")
	assert.Equal(t, ids, inbox.all(ticketLinks)[:4])
	assert.Contains(t, inbox.text(), "because of a")

	assert.Equal(t, ids[0], c.vote(c.ballot(statement.TicketID(ids[2]), statement.Reject)).shows())
	page := c.ok(c.ok("next").all(`id="onward" href="([^"]*)"`)[0])
	require.Equal(t, ids[1], page.shows())
	form := c.ballot(statement.TicketID(ids[1]), statement.Approve)
	form.Set("skipped", page.all(`name="skipped" value="(\d+)"`)[0])
	assert.Equal(t, ids[3], c.vote(form).shows(), "what was skipped stays so")
	c.vote(c.ballot(statement.TicketID(ids[3]), statement.Approve))
	assert.Contains(t, c.vote(c.ballot(statement.TicketID(ids[0]), statement.Approve)).text(), "Nothing waits for you")
}

func TestARepeatedVoteIsHarmless(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"))
	c := serve(w, "ana").enter()
	for id, stance := range map[statement.TicketID]statement.Stance{
		ask(w, "bot", "a"): statement.Approve, ask(w, "bot", "b"): statement.Reject, propose(w, "", kgovtest.Agent("ci")...): statement.Approve,
	} {
		form, before := c.ballot(id, stance), w.LogSize()
		var presses sync.WaitGroup
		for range 3 {
			presses.Go(func() { assert.Regexp(t, `You (approved|rejected) `+id.Short(), c.vote(form).text()) })
		}
		presses.Wait()
		assert.Equal(t, before+1, w.LogSize())
	}

	id := ask(w, "bot", "c")
	form := c.ballot(id, statement.Approve)
	c.vote(form)
	_, err := w.Cast("ana", id, statement.Retract)
	require.NoError(t, err)
	c.vote(form)
	assert.Len(t, w.Show(id).Votes, 1, "after a retraction elsewhere, it is no repeat")
}

func TestAReceiptLandsOnlyWhereItsVoteLed(t *testing.T) {
	w := kgovtest.New(t)
	first, second := ask(w, "bot", "a"), ask(w, "bot", "b")
	c := serve(w, "ana").enter()
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	next := c.vote(c.ballot(first, statement.Reject)).header.Get("Location")
	assert.NotContains(t, c.ticket(second).text(), "You rejected", "another tab")
	assert.Contains(t, c.ok(next).text(), "You rejected "+first.Short())
	assert.NotContains(t, c.ok(next).text(), "You rejected", "a reload")
}

func TestARejectionSaysWhatStillAllowsTheRequest(t *testing.T) {
	w := kgovtest.New(t)
	exact := w.Ask("bot", kernel.Request{Action: "object.delete", Resource: "a", Params: map[string]string{"all": "yes"}}).Ticket
	wide := ask(w, "bot", "a")
	w.Kgov(0, "ana", "ticket", "approve", string(wide), "--lasting", "1h", "--any-args", "--yes")
	c := serve(w, "ana").enter()
	assert.Contains(t, c.vote(c.ballot(exact, statement.Reject)).text(), "ACC-bot can still do this under the ticket "+wide.Short())
}

func TestWhatCannotBeUsedLeavesTheQueue(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"), kgovtest.Agent("old"))
	stale, forbidden, suspended := askToRun(w, "echo one\n"), ask(w, "bot", "vault"), ask(w, "old", "a")
	outdated := propose(w, "", kgovtest.Policy("POL-no", `forbid (principal, action == Action::"x", resource);`)...)
	w.Approve(forbidden, "ben", "cy")
	c := serve(w, "ana").enter()
	forms := map[statement.TicketID]url.Values{}
	for _, id := range []statement.TicketID{stale, forbidden, suspended, outdated} {
		forms[id] = c.ballot(id, statement.Approve)
	}

	w.Write("run.sh", "echo two\n")
	w.Approve(propose(w, "", kgovtest.Policy("POL-no", `forbid (principal, action, resource == Resource::"vault");`)...), "cy")
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-old"})
	inbox := c.ok("inbox").text()
	assert.Contains(t, inbox, "Nothing waits for you")
	assert.Empty(t, c.ok("next").shows())
	before := w.LogSize()
	for id, why := range map[statement.TicketID]string{stale: "run.sh", forbidden: "POL-no", suspended: "ACC-old is suspended", outdated: "POL-no was changed by record"} {
		assert.Contains(t, inbox, why)
		assert.Contains(t, c.ok("pulse?ticket="+string(id)).body, why)
		assert.Equal(t, []string{"reject"}, c.ticket(id).stances(), why)
		refusal := c.vote(forms[id])
		assert.Equal(t, http.StatusConflict, refusal.status, why)
		assert.Regexp(t, "takes no approval: .*"+why, refusal.text())
	}
	assert.Equal(t, before, w.LogSize())

	w.Write("run.sh", "echo one\n")
	assert.Equal(t, []string{"approve", "reject"}, c.ticket(stale).stances(), "it waits again once its cause has gone")
	assert.Equal(t, string(stale), c.ok("next").shows())
}

func TestAFinishedTicketShowsWhatHeldThen(t *testing.T) {
	const rule = "@approvals(\"2\")\npermit (principal, action, resource);"
	w := kgovtest.New(t, kgovtest.Human("dee", "admin"), kgovtest.Policy("POL-two", rule))
	suspend, resume := statement.Change{Op: statement.SuspendAccount, Account: "ACC-ben"}, statement.Change{Op: statement.ResumeAccount, Account: "ACC-ben"}
	used, expired, unused := ask(w, "bot", "used"), ask(w, "bot", "expired"), ask(w, "bot", "unused")
	w.Approve(used, "ben", "cy", "dee")
	w.Approve(expired, "ben", "cy")
	w.Approve(unused, "cy", "dee")
	deadline := w.Show(unused).UseBy
	w.Change(suspend)
	require.True(t, w.Ask("bot", kernel.Request{Action: "object.delete", Resource: "used"}).Allowed())
	w.Advance(72 * time.Hour)
	w.Change(resume, statement.Change{Op: statement.SuspendAccount, Account: "ACC-cy"})
	w.Change(kgovtest.Policy("POL-two", "forbid (principal, action, resource);")...)

	c := serve(w, "ana").enter()
	for id, count := range map[statement.TicketID]string{used: "2 of 2", expired: "1 of 2"} {
		page := c.ticket(id)
		assert.Regexp(t, `ACC-ben approved at [^)]*\), which lapsed`, page.text())
		assert.NotRegexp(t, `ACC-cy approved at [^)]*\), which lapsed`, page.text())
		assert.Contains(t, page.text(), "Approvals"+count)
		assert.NotContains(t, page.text(), "suspended")
		assert.Contains(t, page.all(`class="verb"[^>]*>([^<]*)`), "lapsed")
		assert.Equal(t, []string{`1 @approvals("2")`, "2 permit (principal, action, resource);"}, page.rows())
		assert.Contains(t, page.all(`href="(policy[^"]*)"`), fmt.Sprint("policy?id=POL-two&at=", w.Show(id).ClosedRecord))
	}
	assert.Contains(t, c.ticket(expired).text(), "its time ran out while it lacked approvals")
	assert.Regexp(t, `it was approved, and not used in time\s*Ended`+present.Time(deadline), c.ticket(unused).text())
	assert.Contains(t, c.ok("tickets?status=expired").text(), "1 of 2")
}

func TestAChangeLeadsWithItsGravestPartAndKeepsItsDiff(t *testing.T) {
	const before, after = "// one\n// two\nforbid (principal, action == Action::\"x\", resource);", "// zero\n// one\n// two\nforbid (principal, action == Action::\"y\", resource);"
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"), kgovtest.Policy("POL-p", before))
	id := propose(w, "", slices.Concat(kgovtest.Human("dee", "admin"), kgovtest.Policy("POL-p", after), kgovtest.Setting("fallback", "deny"))...)
	c := serve(w, "ana").enter()
	assert.Contains(t, c.ok("inbox").text(), "grant admin to ACC-dee and 4 more changes")
	assert.Regexp(t, `(?s)grant admin to ACC-dee.*ACC-dee can then vote.*\+ kind: human`, c.ticket(id).text())
	diff := func() []string {
		page := c.ticket(id)
		return append(page.all(`<p class="(?:added|removed)">((?:&#43;|[+-]) [^<]*)`), page.rows()...)
	}
	planned := diff()
	assert.Subset(t, planned, []string{"+ role: admin", "- fallback: ask", "1+// zero", "2 // one", `3-forbid (principal, action == Action::"x", resource);`, `4+forbid (principal, action == Action::"y", resource);`})

	w.Approve(id, "ana")
	w.Approve(propose(w, "", statement.Change{Op: statement.UngrantRole, Account: "ACC-dee", Role: "admin"}, statement.Change{Op: statement.RemovePolicy, Policy: "POL-p"},
		statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(kgovtest.Key("dee").PublicKey())}, kgovtest.Setting("fallback", "ask")[0]), "cy")
	assert.Equal(t, planned, diff())
}

func TestARetractionKeepsItsComment(t *testing.T) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	c := serve(w, "ana").enter()
	for _, vote := range [][2]string{{"approve", "looks fine"}, {"retract", "wrong quarter\nACC-ben approved"}} {
		form := c.ballot(id, statement.Stance(vote[0]))
		form.Set("comment", vote[1])
		c.vote(form)
	}
	page := c.ticket(id)
	assert.Contains(t, page.text(), "ACC-ana took back their vote at")
	assert.Equal(t, []string{"looks fine", "wrong quarter", "ACC-ben approved"}, page.all(`class="quoted">([^<]*)`))
}

func TestColourChangesNoText(t *testing.T) {
	w := kgovtest.New(t)
	script := "if true; then echo \"<b>\u202e $HOME\"; fi # שלום עולם\n\tx=1 \n"
	id := askToRun(w, script)
	c := serve(w, "ana").enter()
	require.Eventually(t, func() bool { return len(c.ticket(id).all(`class="code-k">(then)<`)) > 0 }, time.Minute, time.Millisecond, "a busy machine may colour nothing")
	page := c.ticket(id)
	assert.Equal(t, []string{`1! if true; then echo "<b>\u202e $HOME"; fi # שלום עולם`, "2 →   x=1·"}, page.rows()[:2])
	assert.Equal(t, []string{`\u202e`}, page.all(`escape">([^<]*)`))
	assert.NotContains(t, page.body, "style=")
}

func TestALinkThatDoesNotWorkSaysWhy(t *testing.T) {
	w := kgovtest.New(t)
	s := serve(w, "ana")
	replaced, ranOut := s.NewLink(), s.NewLink()
	w.Advance(idle)
	c := s.enter()
	for link, why := range map[string]string{replaced: "printed a newer one", ranOut: "Nobody used it within 15m", ranOut + "A": "not known"} {
		page := c.get(link).text()
		assert.Contains(t, page, why)
		assert.NotContains(t, page, "someone else")
	}
	w.Advance(idle * 2 / 3)
	assert.Equal(t, http.StatusNoContent, c.get("typing").status)
	w.Advance(idle * 2 / 3)
	c.ok("pulse")
	w.Advance(idle)
	assert.Contains(t, c.get("inbox").text(), "locked after 15m 0s idle")
}

func TestAChangedFileIsNoLinkWhateverItsName(t *testing.T) {
	w := kgovtest.New(t)
	w.Write("ACC-ben.sh", "echo one\n")
	id := askToRun(w, ". ./ACC-ben.sh\n")
	w.Write("ACC-ben.sh", "echo two\n")
	page := serve(w, "ana").enter().ticket(id)
	assert.Contains(t, page.text(), `it is stale: "ACC-ben.sh" changed`)
	assert.NotContains(t, page.body, ">ACC-ben</a>.sh")
}

func TestATicketWhoseRunFailedSaysSoAtTheTop(t *testing.T) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	w.Approve(id, "ana")
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", kernel.Request{Action: "object.delete", Resource: "q3"}), 2, nil))
	assert.Equal(t, []string{"failed"}, serve(w, "ana").enter().ticket(id).all(`>(\w+)</span></h1>`))
}
