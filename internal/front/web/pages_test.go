package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const (
	ticketLinks = `href="ticket\?id=([^"]*)"`
	recordLinks = listedRecords

	deployPolicy = `@approvals("2") @from("sre")
permit (
  principal in Role::"deployer",
  action == Action::"run",
  resource == Command::"deploy"
);`

	deployScript = `#!/bin/sh
set -eu
./scripts/migrate --release "$4"
helm upgrade shop ./chart -f values.yaml --namespace "$2" --set tag="$4"
`
)

// A shop is a store with a day's work in it.
type shop struct {
	*kgovtest.World
	deploy, change, applied, rejected statement.TicketID
}

func newShop(t *testing.T) shop {
	w := kgovtest.Found(t, kgovtest.Human("ana", "admin", "sre"), kgovtest.Human("ben", "admin", "sre"), kgovtest.Human("cy", "admin", "sre", "signer"),
		kgovtest.Agent("bot", "deployer"), kgovtest.Setting("quorum", "2"), kgovtest.Policy("POL-deploy", deployPolicy))
	s := shop{World: w, applied: propose(w, "A new runner for the nightly jobs", kgovtest.Agent("ci")...), rejected: ask(w, "bot", "backups/2025")}
	w.Approve(s.applied, "cy")
	_, err := w.Cast("cy", s.rejected, statement.Reject)
	require.NoError(t, err)
	w.Ask("ana", kernel.Request{Action: "secret.rotate", Resource: "payments/api-key"})
	w.Approve(ask(w, "ci", "cache/build-4711"), "ben", "cy")
	s.change = propose(w, "One SRE is enough now that deploys roll back", kgovtest.Policy("POL-deploy", strings.Replace(deployPolicy, "2", "1", 1))...)
	w.Ask("ci", kernel.Request{Action: "db.migrate", Resource: "orders/0042_add_refunds"})

	w.Write("deploy.sh", deployScript)
	commands := tray.Open(w.Kernel)
	entry := statement.Entry{Name: "deploy", Program: "./deploy.sh", Argv: []string{"--env", "production", "--release", "v2.14.0"}, PassEnv: []string{"DEPLOY_TOKEN"}}
	require.NoError(t, commands.Add(tray.Entry{Entry: entry}))
	entry, err = commands.Pin(entry)
	require.NoError(t, err)
	_, _, err = commands.Sign(t.Context(), kgovtest.Key("cy"), entry, 0)
	require.NoError(t, err)
	signed, err := commands.Entry("deploy")
	require.NoError(t, err)
	bind := func() kernel.Request {
		request, err := commands.Request(signed.Entry, nil, "Ship the fix for double-charged refunds")
		require.NoError(t, err)
		request, err = commands.BindAndStore(t.Context(), "ACC-bot", request)
		require.NoError(t, err)
		return request
	}
	w.Write("values.yaml", "replicas: 3\nrefunds:\n  retries: 5\n")
	earlier := w.Ask("bot", bind()).Ticket
	w.Approve(earlier, "ben", "cy")
	require.True(t, w.Ask("bot", bind()).Allowed())
	w.Write("values.yaml", "replicas: 3\nrefunds:\n  retries: 1\n")
	request := bind()
	ingested, err := w.Ingest(t.Context(), kgovtest.Key("bot"),
		statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(`["REQUEST","EXECUTE"]`)}, About: &request})
	require.NoError(t, err)
	s.deploy = ingested.Decision.Ticket
	w.Approve(s.deploy, "ben")
	return s
}

func TestPagesSayWhatTheTerminalSays(t *testing.T) {
	s := newShop(t)
	s.Write("deploy.sh", "#!/bin/sh\nexit 1\n")
	c := serve(s.World, "ana").enter()
	shows := func(page reply, fields present.Fields) {
		text := page.text()
		for _, field := range fields {
			for _, line := range field.Lines {
				said, _, _ := strings.Cut(line.Text, "pending, ") // the time left moves on
				said, _, _ = strings.Cut(said, "expires in ")
				assert.Contains(t, text, said)
			}
			for _, row := range field.Rows {
				assert.Contains(t, text, row.Text)
			}
		}
	}
	for _, id := range []statement.TicketID{s.deploy, s.change, s.applied, s.rejected} {
		review, err := present.NewReview(t.Context(), s.Client, id)
		require.NoError(t, err)
		shows(c.ok("ticket?id="+id.Short()), review.Fields())
	}
	assert.Contains(t, c.ticket(s.deploy).text(), "CHANGED since")
	assert.Contains(t, c.ticket(s.change).rows(), `1+@approvals("1") @from("sre")`)
	for entry, err := range s.Log(t.Context(), kernel.LogFilter{}) {
		require.NoError(t, err)
		shows(c.ok(fmt.Sprint("record?seq=", entry.Seq)), present.Record(entry))
	}
}

func TestApprovalGraph(t *testing.T) {
	s := newShop(t)
	c := serve(s.World, "ana").enter()
	const edges, nodes = `class="verb"[^>]*>([^<]*)`, `<a[^>]*><title>([^<]{0,7})`
	page := c.ticket(s.deploy)
	assert.Equal(t, []string{"opened", "proposed", "approved", "can vote", "can vote"}, page.all(edges))
	assert.Equal(t, []string{"ACC-bot", "ACC-ben", "ACC-ana", "ACC-cy"}, page.all(nodes)[1:])
	assert.Equal(t, "REQUEST", page.all(nodes)[0])
	page = c.ticket(s.applied)
	assert.Equal(t, []string{"proposed", "approved", "approved", "modified", "modified"}, page.all(edges))
	assert.Equal(t, []string{"ACC-ben", "ACC-cy", "ACC-ci", "SHA256:"}, page.all(nodes))
	assert.Equal(t, []string{"proposed", "rejected"}, c.ticket(s.rejected).all(edges))
	assert.Contains(t, c.ticket(s.change).all(edges), "would modify")
	assert.Contains(t, c.ticket(propose(s.World, "", agents(7)...)).text(), "and more")
}

func TestEveryLinkLeadsToAPage(t *testing.T) {
	c := serve(newShop(t).World, "ana").enter()
	links := []string{"inbox"}
	for i := 0; i < len(links); i++ {
		for _, link := range c.ok(links[i]).all(`(?:href|src)="([^"#]+)"`) {
			require.Equal(t, c.home.Host, c.resolve(link).Host)
			if !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
	}
	assert.Subset(t, links, []string{"policy?id=POL-deploy", "account?id=ACC-ci", "record?seq=0", "log?account=ACC-bot"})
}

func TestInboxPutsMineFirst(t *testing.T) {
	w := kgovtest.New(t)
	mine, own := ask(w, "bot", "a"), ask(w, "ana", "b")
	w.Approve(ask(w, "bot", "c"), "ben")
	page := serve(w, "ana").enter().ok("inbox")
	listed := page.all(ticketLinks)
	require.Len(t, listed, 3)
	assert.EqualValues(t, mine, listed[0])
	assert.EqualValues(t, own, listed[1])
	assert.Equal(t, []string{"(1) Inbox · kgov"}, page.all(`<title>([^<]*)`))
}

func TestInboxSaysWhenItHasNotLookedAtAll(t *testing.T) {
	t.Parallel()
	w := kgovtest.New(t, kgovtest.Setting("max_open_tickets", "1000"))
	askMany(w, "ana", 500)
	mine := ask(w, "bot", "a")
	c := serve(w, "ana").enter()
	page := c.ok("inbox")
	assert.Contains(t, page.text(), "Newer open tickets are not counted here")
	assert.NotContains(t, page.text(), "Nothing waits for you")
	assert.Equal(t, []string{string(mine)}, c.ok(page.all(`rel="next" href="([^"]*)"`)[0]).all(ticketLinks))
}

func TestListsPageWithoutGaps(t *testing.T) {
	t.Parallel()
	var policies []statement.Change
	for i := range 101 {
		policies = append(policies, kgovtest.Policy(statement.PolicyID(fmt.Sprint("POL-", i)), `forbid (principal, action == Action::"x", resource);`)...)
	}
	w := kgovtest.New(t, agents(96), policies, kgovtest.Setting("max_open_tickets", "1000"))
	askMany(w, "bot", 101)
	c := serve(w, "ana").enter()
	for _, list := range []struct {
		path, pattern string
		rows          int
	}{
		{"inbox", ticketLinks, 101}, {"tickets", ticketLinks, 101}, {"tickets?status=open", ticketLinks, 101}, {"tickets?status=used", ticketLinks, 0},
		{"accounts", `href="account\?id=([^"]*)"`, 100}, {"accounts?from=N00009", `href="account\?id=([^"]*)"`, 6},
		{"policies", `href="policy\?id=([^"]*)"`, 101}, {"log", recordLinks, 102}, {"log?kind=request", recordLinks, 101},
	} {
		found := c.walk(list.path, list.pattern)
		assert.Len(t, found, list.rows, list.path)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(found))), list.rows, list.path)
		assert.LessOrEqual(t, len(c.ok(list.path).all(list.pattern)), 50)
	}
	assert.Contains(t, c.ok("inbox").text(), "Waiting for you 50+")
}

func TestLogFilters(t *testing.T) {
	w := kgovtest.New(t)
	id := ask(w, "bot", "a")
	w.Approve(id, "ben")
	w.Advance(72 * time.Hour)
	ask(w, "ben", "b") // after record 3, the first ticket's expiry
	c := serve(w, "ana").enter()
	last, err := w.Record(t.Context(), 4)
	require.NoError(t, err)
	day := last.Time.Format(time.DateOnly)
	for query, records := range map[string][]string{
		"account=acc-BEN": {"4", "2"}, "ticket=" + id.Short(): {"3", "2", "1"}, "kind=vote": {"2"}, "account=ACC-ben&kind=request": {"4"},
		"since=" + day + "&until=" + day: {"4", "3"}, "until=" + last.Time.AddDate(0, 0, -1).Format(time.DateOnly): {"2", "1", "0"}, "account=ACC-GUEST": nil,
	} {
		assert.Equal(t, records, c.ok("log?"+query).all(recordLinks), query)
	}
}

func TestAccountShowsItsKeys(t *testing.T) {
	spare := kgovtest.Key("spare")
	w := kgovtest.New(t, []statement.Change{{Op: statement.AddKey, Account: "ACC-ben", Key: kgovtest.Public(spare)}})
	w.Change(statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(spare.PublicKey())})
	text := serve(w, "ana").enter().ok("account?id=ACC-ben").text()
	assert.Contains(t, text, string(validation.Fingerprint(spare.PublicKey()))+"\nrevoked")
	assert.Contains(t, text, string(validation.Fingerprint(kgovtest.Key("ben").PublicKey()))+"\nactive")
}

func TestBadQueriesAreExplained(t *testing.T) {
	c := serve(kgovtest.New(t), "ana").enter()
	for path, status := range map[string]int{
		"ticket": http.StatusNotFound, "ticket?id=%1b<b>": http.StatusNotFound, "account?id=ACC-nobody": http.StatusNotFound,
		"policy?id=%ff": http.StatusNotFound, "record?seq=9": http.StatusNotFound, "log?account=ACC-nobody": http.StatusNotFound,
		"log?ticket=0": http.StatusNotFound, "elsewhere": http.StatusNotFound, "record?seq=-1": http.StatusBadRequest, "inbox?after=x": http.StatusBadRequest,
		"tickets?status=x": http.StatusBadRequest, "log?kind=x": http.StatusBadRequest, "log?since=soon": http.StatusBadRequest, "log?a=%zz": http.StatusBadRequest,
	} {
		page := c.get(path)
		assert.Equal(t, status, page.status, path)
		assert.Contains(t, page.text(), "Next: ", path)
		assert.NotContains(t, page.body, "\x1b")
	}
}
