package web_test

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/front/web"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

const idle = 15 * time.Minute

// A site is a running server.
type site struct {
	*web.Server
	t      testing.TB
	mu     sync.Mutex
	events []string
}

// serve starts the inbox of the named person, or a read-only one for "".
func serve(w *kgovtest.World, name string) *site {
	s := &site{t: w.T}
	options := web.Options{ReadOnly: "no key is named", Idle: idle, Announce: func(event string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, event)
	}}
	if name != "" {
		options.Account, options.Signer = kgovtest.ID(name), kgovtest.Key(name)
	}
	var err error
	s.Server, err = web.Listen(w.T.Context(), w.Client, options)
	require.NoError(w.T, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(ctx) }()
	w.T.Cleanup(func() {
		stop()
		require.NoError(w.T, <-ended)
	})
	return s
}

func (s *site) announced() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.events, "\n")
}

func (s *site) enter() *client { return enter(s.t, s.NewLink()) }

// A client keeps cookies and follows redirects, as a browser does.
type client struct {
	t    testing.TB
	http *http.Client
	home *url.URL
}

func stranger(t testing.TB, home string) *client {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	parsed, err := url.Parse(home)
	require.NoError(t, err)
	return &client{t, &http.Client{Jar: jar, Transport: &http.Transport{}}, parsed}
}

func enter(t testing.TB, link string) *client {
	t.Helper()
	c := stranger(t, link)
	c.home = c.resolve(strings.TrimPrefix(c.ok(link).header.Get("Refresh"), "0; url="))
	return c
}

func (c *client) resolve(path string) *url.URL {
	resolved, err := c.home.Parse(path)
	require.NoError(c.t, err)
	return resolved
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request, with headers given as name, value, name, value.
func (c *client) send(method, path string, form url.Values, headers ...string) reply {
	c.t.Helper()
	request, err := http.NewRequest(method, c.resolve(path).String(), strings.NewReader(form.Encode()))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := c.http.Do(request)
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (c *client) get(path string, headers ...string) reply {
	c.t.Helper()
	return c.send(http.MethodGet, path, nil, headers...)
}

func (c *client) ok(path string) reply {
	c.t.Helper()
	r := c.get(path)
	require.Equal(c.t, http.StatusOK, r.status, r.body)
	return r
}

func (c *client) ticket(id statement.TicketID) reply {
	c.t.Helper()
	return c.ok("ticket?id=" + string(id))
}

// ballot returns what the ticket's page would send.
func (c *client) ballot(id statement.TicketID, stance statement.Stance) url.Values {
	c.t.Helper()
	form := url.Values{"stance": {string(stance)}}
	for _, field := range c.ticket(id).all(`type="hidden" name="(\w+" value="[^"]*)"`) {
		name, value, _ := strings.Cut(field, `" value="`)
		form.Set(name, value)
	}
	return form
}

func (c *client) vote(form url.Values, headers ...string) reply {
	c.t.Helper()
	return c.send(http.MethodPost, "vote", form, headers...)
}

// walk follows a list's pages to the end, and returns what matches on each.
func (c *client) walk(path, pattern string) (found []string) {
	c.t.Helper()
	for {
		page := c.ok(path)
		found = append(found, page.all(pattern)...)
		next := page.all(`rel="next" href="([^"]*)"`)
		if len(next) == 0 {
			return found
		}
		following, err := c.resolve(path).Parse(next[0])
		require.NoError(c.t, err)
		path = following.String()
	}
}

// all returns the first group of every match.
func (r reply) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (r reply) text() string {
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(r.body, ""))
}

func (r reply) stances() []string {
	return slices.Sorted(slices.Values(r.all(`name="stance" value="(\w+)"`)))
}

// shows returns the ticket whose page this is, or "".
func (r reply) shows() string { return strings.Join(r.all(`id="ticket" data-id="([^"]*)"`), "") }

// rows returns the lines of files, each after its number and sign.
func (r reply) rows() (rows []string) {
	for _, row := range regexp.MustCompile(`data-gutter="([^"]*)" data-sign="([^"]*)">(.*)</div>`).FindAllStringSubmatch(r.body, -1) {
		rows = append(rows, reply{body: row[1] + row[2] + row[3]}.text())
	}
	return rows
}

// ask opens a ticket for the named account.
func ask(w *kgovtest.World, name, resource string) statement.TicketID {
	w.T.Helper()
	decision := w.Ask(name, kernel.Request{Action: "object.delete", Resource: resource})
	require.Equal(w.T, statement.NeedsApproval, decision.Verdict, decision.Reason)
	return decision.Ticket
}

// propose opens a governance ticket as ben, in a world with a quorum of two.
func propose(w *kgovtest.World, reason string, changes ...statement.Change) statement.TicketID {
	w.T.Helper()
	decision, err := w.Propose(w.T.Context(), kgovtest.Key("ben"), reason, changes...)
	require.NoError(w.T, err)
	require.Equal(w.T, statement.Pending, decision.Status)
	return decision.Ticket
}

// askMany opens tickets side by side, so that they share commits.
func askMany(w *kgovtest.World, name string, n int) {
	var writers errgroup.Group
	writers.SetLimit(256)
	key := kgovtest.Key(name)
	for i := range n {
		writers.Go(func() error {
			_, err := w.Authorize(w.T.Context(), key, kernel.Request{Action: "object.delete", Resource: fmt.Sprint(i)})
			return err
		})
	}
	require.NoError(w.T, writers.Wait())
}

func agents(n int) (changes []statement.Change) {
	for i := range n {
		changes = append(changes, statement.Change{Op: statement.PutAccount, Account: kgovtest.ID(fmt.Sprintf("n%06d", i)), Kind: statement.Agent})
	}
	return changes
}
