package web_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stretchr/testify/require"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestTeamSignsWhatAnOfferSays(t *testing.T) {
	o := newOffice(t)
	c := o.onPhone()
	accept := func(id statement.TicketID, n int) reply {
		form := c.ballot(id, "")
		form.Set("offer", c.ticket(id).all(`name="offer" value="([^"]*)"`)[n])
		return c.vote(form)
	}

	id := ask(o.World, "bot", "q3")
	page := accept(id, 0)
	assert.Contains(t, page.text(), "ACC-bot may do this any number of times, for 1h")
	c.post("sign", o.answer(page, o.phone, ""))
	assert.Equal(t, &statement.Lasting{Seconds: 3600}, o.Show(id).Votes[0].Lasting)
	for range 2 {
		assert.True(t, o.Ask("bot", kernel.Request{Action: "object.delete", Resource: "q3"}).Allowed())
	}

	id = ask(o.World, "bot", "q4")
	page = accept(id, 1)
	assert.Contains(t, page.text(), `Resource::"q4"`)
	assert.Contains(t, c.post("sign", o.answer(page, o.phone, "")).text(), "The change is applied")
	assert.True(t, o.Show(id).Today.Allowed())

	id = ask(o.World, "bot", "q5")
	page = accept(id, 1)
	_, err := o.Cast("ana", id, statement.Reject)
	require.NoError(t, err)
	assert.Contains(t, c.post("sign", o.answer(page, o.phone, "")).text(), "is rejected by now")
}
