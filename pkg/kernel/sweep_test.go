package kernel_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const day = 24 * time.Hour

var everydayWork = kgovtest.Policy("POL-work", `permit (principal, action == Action::"work", resource);`)

// work finishes a run, which is when a sweep takes a step.
func work(w *kgovtest.World) {
	w.T.Helper()
	require.NoError(w.T, w.Finish(w.T.Context(), w.Ask("bot", kernel.Request{Action: "work", Resource: "it"}), 0, nil))
}

func workFor(w *kgovtest.World, days int) {
	w.T.Helper()
	for range days {
		w.Advance(day)
		work(w)
	}
}

// commandOn returns a request for a command of its own name, with one file that is in no other.
func (d disk) commandOn(command, content string) kernel.Request {
	request := shipping(d.tree(files{"a/changing": content, "b/c/same": "same"}))
	request.Command.Entry.Argv = []string{command}
	return request
}

func named(contents ...string) files {
	all := files{}
	for _, content := range contents {
		all[content] = content
	}
	return all
}

func TestFilesGoByThemselvesOnceNothingNeedsThem(t *testing.T) {
	d, all := disk{}, named("stray", "rejected", "waiting", "old", "new", "input", "same")
	w := kgovtest.New(t, kgovtest.Setting("keep_days", "20"), kgovtest.Setting("vote_window", "1200h"), everydayWork)
	require.NoError(t, store(w, "bot", "stray"))
	_, err := w.Cast("ana", d.ask(w, d.commandOn("wipe", "rejected")).Ticket, statement.Reject)
	require.NoError(t, err)
	waiting := d.ask(w, d.commandOn("slow", "waiting")).Ticket
	old := d.commandOn("ship", "old")
	old.Command.Bound.Inputs = []statement.Input{{Name: "refs", Kind: statement.InputState, SHA256: d.put("input")}}
	d.run(w, old)

	workFor(w, 8)
	assert.Len(t, all.storedIn(w), 6, "whatever was stored stays for a week")
	workFor(w, 1)
	assert.Equal(t, []string{"input", "old", "same", "waiting"}, all.storedIn(w))

	assert.Equal(t, []string{"new"}, all.among(d.supply(w, d.commandOn("ship", "new"))), "the last approved run is still the base")
	d.run(w, d.commandOn("ship", "new"))
	_, _, err = w.Compact(t.Context())
	require.NoError(t, err)
	workFor(w, 27)
	assert.Equal(t, []string{"input", "new", "old", "same", "waiting"}, all.storedIn(w), "a run is kept with what its changes were shown against")
	workFor(w, 1)
	assert.Equal(t, []string{"same", "waiting"}, all.storedIn(w))

	assert.Equal(t, statement.Approved, w.Approve(waiting, "ana").Status)
	workFor(w, 30)
	assert.Zero(t, purge(w, true), "no file or listing is left")
}

func TestTheFirstTreeNeverGoes(t *testing.T) {
	d := disk{}
	w := foundOn(t, d.tree(named("first")))
	require.NoError(t, w.StoreFirstTree(t.Context(), d.read))
	require.NoError(t, store(w, "bot", "stray"))
	for years := range 3 {
		later, err := kernel.Open(w.DB, kernel.WithClock(func() time.Time { return time.Now().AddDate(years, 0, 0) }))
		require.NoError(t, err)
		_, _, err = later.Compact(t.Context())
		require.NoError(t, errors.Join(err, later.Close()))
	}
	assert.Equal(t, []string{"first"}, named("first", "stray").storedIn(w))
}

func TestAFileThatIsAboutToGoIsAskedForAgain(t *testing.T) {
	w, d := kgovtest.New(t, everydayWork), disk{}
	request := snapshotOf(d.tree(shop))
	supplied := d.supply(w, request)
	workFor(w, 1)
	assert.Empty(t, d.supply(w, request))
	workFor(w, 7)
	assert.Equal(t, supplied, d.supply(w, request))
	workFor(w, 7)
	ticket := w.Ask("bot", request).Ticket
	assert.Empty(t, d.supply(w, request), "an open ticket's files stay")
	w.Approve(ticket, "ana")
	workFor(w, 10)
	assert.Len(t, shop.storedIn(w), 7)
}

func TestATicketThatOpensInMidRoundKeepsWhatIsLeft(t *testing.T) {
	w, d := kgovtest.New(t, everydayWork), disk{}
	many := files{}
	for n := range 200 {
		many[fmt.Sprint("f", n)] = fmt.Sprint("content ", n)
	}
	request := snapshotOf(d.tree(many))
	d.supply(w, request)
	workFor(w, 9)
	require.NoError(t, store(w, "bot", string(d[request.Command.Bound.Tree])))
	left := many.storedIn(w)
	require.Greater(t, len(left), len(many)/2, "one step drops few")
	require.Less(t, len(left), len(many))
	w.Ask("bot", request)
	for range 10 {
		work(w)
	}
	assert.Equal(t, left, many.storedIn(w))
}

func TestARoundTakesAsManyStepsAsItsTicketsAndTreesNeed(t *testing.T) {
	w, d, wide, all := kgovtest.New(t, everydayWork), disk{}, files{}, named("stray")
	for n := range 1500 {
		wide[fmt.Sprintf("d%d/f%d", n%100, n)] = fmt.Sprint("content ", n)
	}
	d.run(w, snapshotOf(d.tree(wide)))
	for n := range 40 {
		content := fmt.Sprint("version ", n)
		all[content] = content
		d.run(w, d.commandOn("ship", content))
	}
	require.NoError(t, store(w, "bot", "stray"))
	for range 2 {
		w.Advance(9 * day)
		for range 20 {
			work(w)
		}
	}
	assert.Len(t, wide.storedIn(w), len(wide))
	assert.NotContains(t, all.storedIn(w), "stray")
	assert.Len(t, all.storedIn(w), 40)
}

func TestAnAccountAtItsCapGetsRoomFromASweep(t *testing.T) {
	w, large := kgovtest.New(t, kgovtest.Setting("stored_bytes", "3000")), strings.Repeat("x", 2000)
	require.NoError(t, store(w, "bot", large+"1"))
	w.Advance(day)
	require.ErrorIs(t, store(w, "bot", large+"2"), kernel.ErrCapped)
	w.Advance(8 * day)
	require.NoError(t, store(w, "bot", large+"2"))
}

func TestNeitherAWrongClockNorAShortTimeThatIsUndoneLosesFiles(t *testing.T) {
	for name, mistake := range map[string]func(w *kgovtest.World){
		"a clock far ahead": func(w *kgovtest.World) {
			w.Advance(1000 * day)
			_, _, err := w.Compact(w.T.Context())
			require.NoError(w.T, err)
			w.Advance(-1000 * day)
		},
		"a short time": func(w *kgovtest.World) {
			w.Change(kgovtest.Setting("keep_days", "1")...)
			workFor(w, 4)
			w.Change(kgovtest.Setting("keep_days", "90")...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := kgovtest.New(t, everydayWork), disk{}
			d.run(w, d.commandOn("ship", "approved"))
			require.NoError(t, store(w, "bot", "stray"))
			mistake(w)
			workFor(w, 10)
			assert.Equal(t, []string{"approved", "same"}, named("approved", "same", "stray").storedIn(w))
		})
	}
}
