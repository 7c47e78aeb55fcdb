package web_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestAPasskeyGoesThroughTheQueue(t *testing.T) {
	o := newOffice(t)
	c := o.onPhone()
	first, stale, last := ask(o.World, "bot", "a"), askToRun(o.World, "echo one\n"), ask(o.World, "bot", "b")
	form := c.ballot(first, statement.Reject)
	page := c.post("sign", o.answer(c.vote(form), o.phone, ""))
	assert.Contains(t, page.text(), "You rejected "+first.Short())
	assert.Equal(t, string(stale), page.shows())
	assert.Contains(t, c.vote(form).text(), "You rejected "+first.Short(), "the form again asks for no signature")

	signing := c.vote(c.ballot(stale, statement.Approve))
	o.Write("run.sh", "echo two\n")
	assert.Contains(t, c.post("sign", o.answer(signing, o.phone, "")).text(), "takes no approval: it is stale")
	assert.Empty(t, o.Show(stale).Votes)
	c.ticket(stale)
	assert.Equal(t, string(last), c.ok("next").shows())
}
