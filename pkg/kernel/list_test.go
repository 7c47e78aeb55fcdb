package kernel_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestTicketListsAreAsOfNow(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "100"))
	ids := func(filter kernel.TicketFilter) (list []statement.TicketID) {
		for _, ticket := range collect(t, w.Tickets(t.Context(), filter)) {
			list = append(list, ticket.ID)
		}
		return list
	}
	var newestFirst []statement.TicketID
	open := func(name string, n int) {
		for range n {
			id := w.Ask(name, kernel.Request{Action: "a", Resource: fmt.Sprint(len(newestFirst))}).Ticket
			newestFirst = append([]statement.TicketID{id}, newestFirst...)
		}
	}
	open("bot", 20)
	w.Advance(25 * time.Hour)
	open("bot", 20) // logs the first twenty as expired
	w.Advance(23 * time.Hour)
	open("ben", 2)
	w.Approve(newestFirst[0], "ana")
	w.Advance(30 * time.Minute)

	assert.Equal(t, newestFirst, ids(kernel.TicketFilter{}))
	assert.Equal(t, newestFirst[:22], ids(kernel.TicketFilter{Open: true}))
	assert.Equal(t, newestFirst[:1], ids(kernel.TicketFilter{Status: statement.Approved}))
	assert.Equal(t, newestFirst[2:22], ids(kernel.TicketFilter{Awaiting: "ACC-ben"}))
	assert.Equal(t, newestFirst[:2], ids(kernel.TicketFilter{Requester: "ACC-ben"}))
	assert.Equal(t, newestFirst[31:], ids(kernel.TicketFilter{Before: w.Show(newestFirst[30]).Record}))
	assert.Empty(t, ids(kernel.TicketFilter{Awaiting: "ACC-bot"}))

	w.Advance(time.Hour) // nothing has logged these expiries
	assert.Equal(t, newestFirst[1:2], ids(kernel.TicketFilter{Status: statement.Pending}))
	assert.Equal(t, append(newestFirst[:1:1], newestFirst[2:]...), ids(kernel.TicketFilter{Status: statement.Expired}))
}

func TestExpiredTicketsAreListedWithoutGoingThroughTheOpenOnes(t *testing.T) {
	w := kgovtest.New(t)
	lapsed, overdue := w.Ask("bot", publish).Ticket, w.Ask("bot", kernel.Request{Action: "a", Resource: "old"}).Ticket
	w.Advance(23*time.Hour + 45*time.Minute)
	w.Approve(lapsed, "ben")
	w.Change(suspend("ben")) // so it is pending again, though its stored deadline is an hour off
	for i := range 10 {
		w.Ask("bot", kernel.Request{Action: "a", Resource: fmt.Sprint(i)})
	}
	w.Advance(30 * time.Minute)

	page, err := w.ListTickets(t.Context(), kernel.TicketFilter{Status: statement.Expired}, 3)
	require.NoError(t, err)
	require.Len(t, page.Items, 2)
	assert.Equal(t, []statement.TicketID{overdue, lapsed}, []statement.TicketID{page.Items[0].ID, page.Items[1].ID})
	assert.Zero(t, page.Before)
}

func TestLogFilters(t *testing.T) {
	w := kgovtest.New(t)
	id := w.Ask("bot", publish).Ticket
	w.Approve(id, "ana")
	w.Advance(10 * time.Minute)
	middle := w.Now()
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", publish), 3, nil))
	w.Advance(-time.Hour)
	w.Ask("ana", publish)

	for _, c := range []struct {
		filter    kernel.LogFilter
		positions []uint64
	}{
		{kernel.LogFilter{}, []uint64{5, 4, 3, 2, 1, 0}},
		{kernel.LogFilter{From: 3, Before: 5}, []uint64{4, 3}},
		{kernel.LogFilter{Before: 2}, []uint64{1, 0}},
		{kernel.LogFilter{Account: "ACC-bot"}, []uint64{4, 3, 1}},
		{kernel.LogFilter{Ticket: id}, []uint64{4, 3, 2, 1}},
		{kernel.LogFilter{Account: "ACC-ana", Kind: statement.KindRequest}, []uint64{5}},
		{kernel.LogFilter{Account: "ACC-ana", Kind: statement.KindFinish}, nil},
		{kernel.LogFilter{Since: middle}, []uint64{5, 4, 3}},
		{kernel.LogFilter{Until: middle.Add(-time.Second)}, []uint64{2, 1, 0}},
	} {
		var positions []uint64
		for _, entry := range collect(t, w.Log(t.Context(), c.filter)) {
			positions = append(positions, entry.Seq)
		}
		assert.Equal(t, c.positions, positions, "%+v", c.filter)
	}
}

func TestLongListsComeWholeAndInOrder(t *testing.T) {
	var more [][]statement.Change
	for i := range 100 {
		more = append(more, kgovtest.Agent(fmt.Sprintf("n%03d", i)), kgovtest.Policy(statement.PolicyID(fmt.Sprintf("POL-%03d", i)), `permit (principal, action == Action::"x", resource);`))
	}
	w := kgovtest.New(t, more...)
	accounts := collect(t, w.Accounts(t.Context(), "ACC-cy"))
	policies := collect(t, w.Policies(t.Context(), ""))
	require.Len(t, accounts, 100)
	require.Len(t, policies, 100)
	for i := range 100 {
		assert.EqualValues(t, fmt.Sprintf("ACC-n%03d", i), accounts[i].ID)
		assert.EqualValues(t, fmt.Sprintf("POL-%03d", i), policies[i].ID)
	}
	assert.Len(t, collect(t, w.Keys(t.Context())), 104)
}
