package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestApproveTakeBackAndReject(t *testing.T) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	s := serve(w, "ana")
	c := s.enter()
	assert.Equal(t, []string{"approve", "reject"}, c.ticket(id).stances())

	form := c.ballot(id, statement.Approve)
	form.Set("comment", "read it\r\ntwice\r\n")
	page := c.vote(form)
	assert.Contains(t, page.text(), "You approved "+id.Short()+": object.delete q3\nIt is approved, with 1 of 1 from admin: ACC-bot can go ahead once")
	assert.Equal(t, []string{"reject", "retract"}, c.ticket(id).stances())
	votes := w.Show(id).Votes
	require.Len(t, votes, 1)
	assert.Equal(t, kgovtest.ID("ana"), votes[0].Account)
	assert.Equal(t, "read it\ntwice", votes[0].Comment)
	assert.Contains(t, s.announced(), "signed a vote to approve "+string(id))

	assert.Contains(t, c.vote(c.ballot(id, statement.Retract)).text(), "You took back your vote on "+id.Short())
	assert.Equal(t, statement.Pending, w.Show(id).Status)
	assert.Contains(t, c.vote(c.ballot(id, statement.Reject)).text(), "You rejected "+id.Short())
	assert.Empty(t, c.ticket(id).stances())
	assert.Equal(t, statement.Rejected, w.Show(id).Status)
}

func TestVoteIsOnWhatWasShown(t *testing.T) {
	w := kgovtest.New(t)
	shown, other := ask(w, "bot", "harmless"), ask(w, "bot", "everything")
	c := serve(w, "ana").enter()
	form := c.ballot(shown, statement.Approve)
	assert.EqualValues(t, w.Show(shown).Subject.Digest(), form.Get("digest"))
	form.Set("id", string(other))
	page := c.vote(form)
	assert.Equal(t, http.StatusConflict, page.status)
	assert.Contains(t, page.text(), "not the one that the page showed")
	form.Del("digest")
	assert.Equal(t, http.StatusConflict, c.vote(form).status)
	assert.Empty(t, w.Show(other).Votes)
}

func TestRefusedVoteKeepsItsComment(t *testing.T) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "q3")
	c := serve(w, "ana").enter()
	for stance, comment := range map[statement.Stance]string{
		"maybe": "my </textarea> words", statement.Reject: strings.Repeat("long ", 14<<10), statement.Approve: "log in with DB_PASSWORD=" + "hunter2x",
	} {
		form := c.ballot(id, stance)
		form.Set("comment", comment)
		page := c.vote(form)
		assert.Equal(t, http.StatusBadRequest, page.status)
		assert.Equal(t, []string{comment}, page.all(`<textarea[^>]*>([^<]*)</textarea>`))
	}

	form := c.ballot(id, statement.Approve)
	_, err := w.Cast("ben", id, statement.Reject)
	require.NoError(t, err)
	page := c.vote(form)
	assert.Equal(t, http.StatusConflict, page.status)
	assert.Contains(t, page.text(), "Your vote was not cast")
	assert.Len(t, w.Show(id).Votes, 1)
}

func TestThoseWhoCannotVoteAreToldWhy(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("dee"))
	id := ask(w, "ana", "q3")
	for name, why := range map[string]string{
		"": "Read-only: no key is named", "ana": "cannot vote on their own request", "dee": "holds no role", "bot": "only people vote",
	} {
		c := serve(w, name).enter()
		page := c.ticket(id)
		assert.Empty(t, page.stances(), name)
		assert.Contains(t, page.text(), why)
		form := c.ballot(id, statement.Approve)
		form.Set("id", string(id))
		form.Set("digest", string(w.Show(id).Digest))
		assert.Equal(t, http.StatusConflict, c.vote(form).status, name)
	}
	assert.Empty(t, w.Show(id).Votes)
}

func TestWhatDoesNotFitCannotBeApproved(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"))
	c := serve(w, "ana").enter()
	long := propose(w, "", agents(700)...)
	page := c.ticket(long)
	assert.Contains(t, page.text(), "leaves out 100 lines")
	assert.Contains(t, page.text(), "kgov ticket approve "+long.Short())
	assert.Equal(t, []string{"reject"}, page.stances())
	assert.Equal(t, http.StatusConflict, c.vote(c.ballot(long, statement.Approve)).status)
	assert.Len(t, w.Show(long).Votes, 1)

	fits := propose(w, "", agents(600)...)
	assert.Contains(t, c.ticket(fits).text(), "ACC-n000599")
	assert.Contains(t, c.vote(c.ballot(fits, statement.Approve)).text(), "The change is applied")
}

func TestOffersAreWhatIsPossibleAndWhatIsSigned(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-pay", `@approvals("1") @once permit (principal, action == Action::"pay", resource);`))
	c := serve(w, "ana").enter()
	offers := func(id statement.TicketID) []string { return c.ticket(id).all(`name="offer" value="([^"]*)"`) }
	accepting := func(id statement.TicketID, n int) url.Values {
		form := c.ballot(id, "")
		form.Set("offer", offers(id)[n])
		return form
	}
	assert.Empty(t, offers(w.Ask("bot", kernel.Request{Action: "pay", Resource: "rent"}).Ticket))

	id := ask(w, "bot", "q3")
	assert.Contains(t, c.ticket(id).text(), "ACC-bot may do this any number of times, for 1h")
	outdated := accepting(id, 0)
	w.Change(kgovtest.Setting("max_lasting", "30m")...)
	assert.Contains(t, c.vote(outdated).text(), "no longer on offer")
	assert.Contains(t, c.vote(accepting(id, 0)).text(), "can go ahead any number of times, until")
	assert.Equal(t, &statement.Lasting{Seconds: 1800}, w.Show(id).Votes[0].Lasting)

	id = ask(w, "bot", "q4")
	assert.Contains(t, c.ticket(id).text(), `Resource::"q4"`)
	assert.Contains(t, c.vote(accepting(id, 1)).text(), "The change is applied")
	assert.True(t, w.Show(id).Today.Allowed())

	w.Change(kgovtest.Setting("quorum", "2")...)
	id = ask(w, "bot", "q5")
	w.Approve(id, "ben")
	require.Len(t, offers(id), 1, "after an approval for one use, none can last")
	page := c.vote(accepting(id, 0))
	assert.Regexp(t, `You proposed \w+: put policy POL-always-\S+\nIt still waits for approvals`, page.text())
	assert.Equal(t, string(id), page.shows(), "the request still waits")
}
