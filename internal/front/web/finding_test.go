package web_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const (
	listedRecords = `class="what" href="record\?seq=(\d+)"`
	listedTickets = `class="what" href="ticket\?id=([^"]*)"`
	day           = 24 * time.Hour

	ordersPolicy = `forbid (principal, action == Action::"db.drop", resource)
unless { principal in Role::"dba" || principal == Account::"ACC-ana" };`
)

// A week is a store with some days' work in it.
type week struct {
	*kgovtest.World
	failed, denied uint64
	lost           statement.Fingerprint
}

func newWeek(t *testing.T) week {
	w := week{World: kgovtest.New(t, kgovtest.Agent("claude"), kgovtest.Agent("nightly-dependency-updates-for-the-payments-monorepo"),
		kgovtest.Policy("POL-read", `permit (principal, action == Action::"report.read", resource);`),
		kgovtest.Policy("POL-orders", `forbid (principal, action == Action::"db.drop", resource);`))}
	ctx, sign := t.Context(), func(reason string, changes ...statement.Change) {
		_, err := w.Propose(t.Context(), kgovtest.Key("cy"), reason, changes...)
		require.NoError(t, err)
	}
	for n := range 5 {
		for i := range 1 + n*n%5 {
			allowed := w.Ask([]string{"claude", "bot", "claude"}[i%3], kernel.Request{Action: "report.read", Resource: fmt.Sprintf("sales/%d.csv", i)})
			require.NoError(t, w.Finish(ctx, allowed, 0, nil))
		}
		request := kernel.Request{Action: "cache.purge", Resource: "eu-west", Reason: "Prices are stale on the front page"}
		id := w.Ask("bot", request).Ticket
		w.Advance([]time.Duration{20 * time.Second, 3 * time.Minute, 4 * time.Minute, 40 * time.Minute, 2 * time.Hour}[n])
		w.Approve(id, []string{"ana", "ben"}[n%2])
		request.Reason = "again"
		started := w.Ask("bot", request)
		w.Advance(90 * time.Second)
		if n == 3 {
			w.failed = started.Record
			require.NoError(t, w.Finish(ctx, started, 2, errors.New("the CDN timed out")))
		} else {
			require.NoError(t, w.Finish(ctx, started, 0, nil))
		}
		if n%2 == 0 {
			w.denied = w.Ask("nightly-dependency-updates-for-the-payments-monorepo", kernel.Request{Action: "db.drop", Resource: "orders_staging", Reason: "Start clean"}).Record
		}
		w.Advance(day - 3*time.Hour)
	}
	w.lost = validation.Fingerprint(kgovtest.Key("lost").PublicKey())
	soon := w.Now().Add(9 * day).Truncate(time.Second)
	sign("", statement.Change{Op: statement.AddKey, Account: "ACC-ben", Key: kgovtest.Public(kgovtest.Key("lost")) + " ben@thinkpad"},
		statement.Change{Op: statement.AddKey, Account: "ACC-claude", Key: kgovtest.Public(kgovtest.Key("spare")), Expires: soon})
	sign("Left on a train", statement.Change{Op: statement.RevokeKey, Fingerprint: w.lost})
	sign("On call this week", statement.Change{Op: statement.GrantRole, Account: "ACC-ben", Role: "dba", Expires: soon.Add(-5 * day)})
	sign("The DBAs need to", kgovtest.Policy("POL-orders", ordersPolicy)...)
	return w
}

// follow opens the first link of a page that has these words.
func (c *client) follow(from reply, words string) reply {
	c.t.Helper()
	for _, link := range from.all(`<a [^>]*?href="([^"]*"[^>]*>.*?)</a>`) {
		address, label, _ := strings.Cut(link, `"`)
		if strings.Contains(reply{body: "<" + label}.text(), words) {
			return c.ok(address)
		}
	}
	require.Failf(c.t, "no such link", "%q is not a link in:\n%s", words, from.text())
	return reply{}
}

func TestOnePageTellsAWholeRun(t *testing.T) {
	w := newWeek(t)
	c := serve(w.World, "ana").enter()
	list := c.ok("log?decision=failed")
	require.Equal(t, []string{fmt.Sprint(w.failed)}, list.all(listedRecords))
	assert.Equal(t, []string{"failed"}, list.all(`class="badge removed">(\w+)`))
	for _, end := range []uint64{w.failed, w.failed + 1} {
		assert.Regexp(t, `(?s)ResultFAILED: exit 2, "the CDN timed out".*eu-west.*Approved reasonPrices are stale.*ACC-ben approved at.*after 1m 3\ds`,
			c.ok(fmt.Sprint("record?seq=", end)).text())
	}
}

func TestWhoChangedWhatIsAClickAway(t *testing.T) {
	w := newWeek(t)
	c := serve(w.World, "ana").enter()
	denial := c.follow(c.ok("search?q=DENIED+staging"), "db.drop")
	assert.Contains(t, denial.text(), "DENIED, since a policy forbids it")
	then := c.follow(denial, "POL-orders, as it was then")
	assert.Equal(t, []string{`forbid (principal, action == Action::"db.drop", resource);`}, then.all(`<li class="exact">(.*?)</li>`))

	policy := c.follow(then, "how it stands today")
	assert.Regexp(t, `(?s)by ACC-cy at .*The DBAs need to.*unless.*with the store itself`, policy.text())
	assert.Len(t, c.follow(policy, "What it decided").all(listedRecords), 3)
	role := c.follow(policy, "dba")
	assert.Contains(t, role.text(), "POL-orders")
	grant := c.follow(c.follow(role, "Who granted it"), "grant dba")
	assert.Contains(t, c.follow(grant, "ACC-ben, which it changed").text(), "On call this week")
	assert.Regexp(t, `(?s)revoked by ACC-cy at .*"Left on a train".*grant dba to ACC-ben.*revoke key.*add key.*enrol ACC-ben`, c.follow(role, "ACC-ben").text())

	for _, words := range []string{"THINKPAD", strings.ToLower(string(w.lost[20:26]))} {
		assert.Contains(t, c.follow(c.ok("search?q="+url.QueryEscape(words)), string(w.lost)).text(), "revoked by ACC-cy", words)
	}
	assert.Regexp(t, `(?s)ACC-benthe role dba.*ACC-claudethe key SHA256:`, c.follow(c.ok("accounts"), "that expire").text())
	assert.Equal(t, []string{"3"}, c.ok("search?q=%233").all(listedRecords))
	assert.Contains(t, c.ok("search?q=nowhere").text(), "No record matches")
}

func TestARequestersTextIsNeverALink(t *testing.T) {
	w := kgovtest.New(t)
	const posing = `record 0" ACC-cy <a href="log">`
	asked := w.Ask("bot", kernel.Request{Action: "x", Resource: posing, Reason: posing})
	_, err := w.Vote(t.Context(), kgovtest.Key("ben"), w.Show(asked.Ticket), statement.Reject, posing)
	require.NoError(t, err)
	c := serve(w, "ana").enter()
	for _, path := range []string{"record?seq=1", "record?seq=2", "log?kind=vote", "tickets", "search?q=" + url.QueryEscape("<a href")} {
		page := c.ok(path)
		assert.Contains(t, page.text(), "ACC-cy <a href=", path)
		assert.NotContains(t, page.all(`href="([^"]*)"`), "account?id=ACC-cy", path)
	}
}

func TestAnIntentThatFoundItsTicketOpenJoinedIt(t *testing.T) {
	s := newShop(t)
	again := statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(`["PROPOSE","EXECUTE"]`)}, About: s.Show(s.deploy).Subject.Request}
	_, err := s.Ingest(t.Context(), kgovtest.Key("bot"), again)
	require.NoError(t, err)
	c := serve(s.World, "ana").enter()
	page := c.ticket(s.deploy)
	assert.Equal(t, []string{"opened", "joined"}, page.all(`class="verb"[^>]*>([^<]*)`)[:2])
	assert.Regexp(t, `(?s)it needed approval.*SaysPROPOSE EXECUTE.*ReplyACK WAITING NEED_HUMAN`, c.follow(page, "PROPOSE EXECUTE").text())
}

func TestListsHaveAWayBack(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, agents(120), kgovtest.Setting("max_open_tickets", "1000"))
	askMany(w, "bot", 120)
	c := serve(w, "ana").enter()
	for _, path := range []string{"log", "log?q=DELETE", "tickets?account=bot", "accounts"} {
		const rows = `class="(?:what|mono)" href="([^"]*)"`
		name, _, _ := strings.Cut(path, "?")
		turn := func(from reply, words string) reply {
			return c.follow(reply{body: strings.ReplaceAll(from.body, `href="?`, `href="`+name+"?")}, words)
		}
		first := c.ok(path)
		second := turn(first, "Next page")
		third := turn(second, "Next page")
		assert.NotContains(t, first.text(), "Previous", path)
		assert.NotContains(t, third.text(), "Next page", path)
		assert.Equal(t, second.all(rows), turn(third, "Previous").all(rows), path)
		assert.Equal(t, first.all(rows), turn(turn(third, "Previous"), "Previous").all(rows), path)
		assert.Equal(t, first.all(rows), turn(third, "First page").all(rows), path)
	}
	assert.Len(t, c.walk("search?q=delete", listedRecords), 120, "a search goes on in the log")
}

// aroundAClockChange opens a ticket on each side of the two midnights of a day on which
// Berlin's clocks go back. That day is 25 hours long.
func aroundAClockChange(w *kgovtest.World) (date string, tickets []string) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(w.T, err)
	_, change := time.Date(w.Now().Year()+1, time.July, 1, 0, 0, 0, 0, berlin).ZoneBounds()
	midnight := time.Date(change.Year(), change.Month(), change.Day(), 0, 0, 0, 0, berlin)
	for i, after := range []time.Duration{-time.Minute, 0, 25*time.Hour - time.Minute, 25 * time.Hour} {
		w.Advance(midnight.Add(after).Sub(w.Now()))
		tickets = append(tickets, string(ask(w, "bot", fmt.Sprint("file-", i))))
	}
	return midnight.Format(time.DateOnly), tickets
}

func TestADateMeansTheSameToAllWhoOpenItsAddress(t *testing.T) {
	o := newOffice(t)
	date, tickets := aroundAClockChange(o.World)
	c := o.onPhone()
	dayBefore := o.Now().Add(-36 * time.Hour).Format(time.DateOnly)
	for query, want := range map[string][]string{
		"since=" + date + "&until=" + date + "&zone=Europe/Berlin":         {tickets[2], tickets[1]},
		"since=" + date + "&until=" + date:                                 {tickets[3], tickets[2]},
		"since=" + dayBefore + "&until=" + date + "&zone=Europe/Berlin":    {tickets[2], tickets[1], tickets[0]},
		"since=" + date + "&until=" + date + "&zone=Pacific/Kiritimati":    {tickets[1], tickets[0]},
		"until=" + dayBefore + "&zone=Europe/Berlin":                       {tickets[0]},
		"since=" + date + "T00:00:00%2B02:00&until=" + date + "T22:59:30Z": {tickets[2], tickets[1]},
	} {
		for _, browser := range []string{"", "America/Los_Angeles"} {
			c.http.Jar.SetCookies(c.home, []*http.Cookie{{Name: "kgov-zone", Value: browser}})
			assert.Equal(t, want, c.ok("tickets?account=bot&"+query).all(listedTickets), query)
			assert.Len(t, c.ok("log?kind=request&"+query).all(listedRecords), len(want), query)
		}
	}
	assert.Contains(t, c.ok("log").text(), "those of America/Los_Angeles")
	assert.Contains(t, c.ok("log?since="+date).text(), "those of UTC")
	assert.Regexp(t, date+` 23:59:\d\d CET(?s:.*)`+date+` 00:00:\d\d CEST`, c.ok("tickets?zone=Europe/Berlin").text())

	// A day of the overview is the same day as that of the log which it links to.
	bars := c.ok("overview?zone=Europe/Berlin").all(`<a href="([^"]*)" tabindex="-1">`)[:3]
	for i, want := range []int{1, 2, 1} {
		assert.Len(t, c.ok(bars[i]).all(listedRecords), want)
	}
	for _, bad := range []string{"log?zone=Mars/Olympus", "tickets?since=2030-01-02&until=2030-01-01", "overview?days=0", "log?decision=maybe"} {
		assert.Equal(t, http.StatusBadRequest, c.get(bad).status, bad)
	}
}

func TestEachFigureOfTheOverviewIsItsRecords(t *testing.T) {
	w := newWeek(t)
	c := serve(w.World, "ana").enter()
	page := c.ok("overview")
	assert.Equal(t, []string{"20", "5", "3"}, page.all(`<h3><a href="[^"]*"><b>(\d+)`))
	for _, path := range []string{"overview", "overview?days=1&zone=Asia/Kathmandu"} {
		figures := c.ok(path).all(`<a href="(log\?[^"]*decision[^"]*"[^>]*>(?:<b>|<title>[^<]*: )?\d+)`)
		require.NotEmpty(t, figures)
		for _, figure := range slices.Compact(slices.Sorted(slices.Values(figures))) {
			address, _, _ := strings.Cut(figure, `"`)
			assert.Equal(t, figure[strings.LastIndexAny(figure, "> ")+1:], fmt.Sprint(len(c.ok(address).all(listedRecords))), figure)
		}
	}
	assert.Regexp(t, `4m \ds to the first answer, at the median\s+Nine in ten within 2h 0m. 5 tickets: 5 answered`, page.text())
	assert.Regexp(t, `(?s)5 tickets: 5 approved, 0 rejected.*About to expire.*the role dba`, page.text())
}

func TestAccountsWithNoRowOfTheirOwnStillCount(t *testing.T) {
	var enrolled []statement.Change
	for i := range 26 {
		enrolled = append(enrolled, kgovtest.Agent(fmt.Sprint("n", i))...)
	}
	w := kgovtest.New(t, enrolled)
	for i := range 26 {
		ask(w, fmt.Sprint("n", i), "q3")
	}
	w.Advance(25 * time.Hour)
	c := serve(w, "ana").enter()
	assert.Regexp(t, `(?s)26 asked.*2 others0\s+2\s.*26 tickets: 0 answered, 0 still waiting, 26 ended with no answer`, c.ok("overview").text())
	assert.Contains(t, c.ok("overview?days=1").text(), "Nothing was decided in this period")
}

func TestWhatIsAskedMostBecomesAPolicy(t *testing.T) {
	w := newWeek(t)
	site := serve(w.World, "ana")
	c := site.enter()
	offer := c.follow(c.ok("overview"), "Make it a policy")
	assert.Contains(t, offer.text(), `resource == Resource::"eu-west"`)
	form, size := offer.hidden(), w.LogSize()

	changed := url.Values{"token": form["token"], "id": form["id"], "digest": {"another"}, "reason": {"Always fine"}}
	refused := c.post("always", changed)
	assert.Equal(t, http.StatusConflict, refused.status)
	assert.Contains(t, refused.body, ">Always fine</textarea>")
	onlooker := serve(w.World, "").enter()
	assert.NotContains(t, onlooker.ok("always?id="+form.Get("id")).body, "Propose this policy")
	assert.Equal(t, size, w.LogSize())

	assert.Contains(t, c.post("always", form).text(), "POL-always-")
	assert.Contains(t, site.announced(), "signed a proposal of POL-always-")
	assert.True(t, w.Ask("bot", kernel.Request{Action: "cache.purge", Resource: "eu-west"}).Allowed())
	assert.Contains(t, c.ok("overview").text(), "it needs no approval as it is")
	assert.Equal(t, http.StatusConflict, c.post("always", form).status, "a second press proposes nothing")
}

func TestATeamsOfferIsSignedWithAPasskey(t *testing.T) {
	o := newOffice(t)
	c := o.onPhone()
	toSign := c.post("always", c.ok("always?id="+ask(o.World, "bot", "q3").Short()).hidden())
	assert.Contains(t, toSign.text(), `Resource::"q3"`)
	c.post("sign", o.answer(toSign, o.phone, ""))
	assert.True(t, o.Ask("bot", kernel.Request{Action: "object.delete", Resource: "q3"}).Allowed())
}
