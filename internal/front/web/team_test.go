package web_test

import (
	"bytes"
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/web"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/softkey"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// An office is a world with its team's inbox, and a passkey for ben.
type office struct {
	*kgovtest.World
	server *httptest.Server
	origin statement.Origin
	team   atomic.Pointer[web.Team]
	logged bytes.Buffer
	phone  softkey.Key
}

func newOffice(t *testing.T) *office {
	o := &office{World: kgovtest.New(t)}
	o.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { o.team.Load().ServeHTTP(w, r) }))
	t.Cleanup(o.server.Close)
	o.origin = statement.Origin(strings.Replace(o.server.URL, "127.0.0.1", "localhost", 1))
	o.restart()
	o.phone = softkey.New(t, o.origin)
	o.Change(o.phone.Enrol("ACC-ben"))
	return o
}

func (o *office) restart() {
	team, err := web.NewTeam(o.T.Context(), o.Client, web.TeamOptions{URL: o.server.URL, Logger: slog.New(slog.NewTextHandler(&o.logged, nil))})
	require.NoError(o.T, err)
	o.team.Store(team)
}

func (o *office) stranger() *client { return stranger(o.T, string(o.origin)+"/") }

func (c *client) post(path string, form url.Values, headers ...string) reply {
	c.t.Helper()
	return c.send(http.MethodPost, path, form, headers...)
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

func (r reply) hidden() url.Values {
	form := url.Values{}
	for _, field := range r.all(`type="hidden" name="(\w+" value="[^"]*)"`) {
		name, value, _ := strings.Cut(field, `" value="`)
		form.Set(name, value)
	}
	return form
}

// answer does what the page's script does.
func (o *office) answer(page reply, key softkey.Key, account statement.AccountID) url.Values {
	o.T.Helper()
	challenges := page.all(`data-challenge="([^"]*)"`)
	require.Len(o.T, challenges, 1, page.text())
	challenge, err := base64.RawURLEncoding.DecodeString(challenges[0])
	require.NoError(o.T, err)
	assertion, err := key.Assert(challenge)
	require.NoError(o.T, err)
	form, handle := page.hidden(), "12345678"+string(account)
	form.Set("user", encode([]byte(handle[:min(len(handle), 64)])))
	form.Set("authenticator", encode(assertion.AuthenticatorData))
	form.Set("client", encode(assertion.ClientData))
	form.Set("signature", encode(assertion.Signature))
	return form
}

func (o *office) tryPasskey(key softkey.Key, account statement.AccountID) (*client, reply) {
	c := o.stranger()
	return c, c.post("login", o.answer(c.get("/"), key, account))
}

func (o *office) onPhone() *client {
	o.T.Helper()
	c, r := o.tryPasskey(o.phone, "ACC-ben")
	require.Equal(o.T, http.StatusOK, r.status, r.text())
	return c
}

// link signs a link's statement with any key, as a client that skips its own checks would.
func (o *office) link(key ssh.Signer, as statement.AccountID, body statement.Body) url.Values {
	unsigned, err := o.Prepare(o.T.Context(), "ACC-ana", body)
	require.NoError(o.T, err)
	envelope, err := validation.Sign(key, bytes.Replace(unsigned, []byte(`"signed_by":"ACC-ana`), []byte(`"signed_by":"`+as), 1))
	require.NoError(o.T, err)
	return url.Values{"code": {envelope.LinkCode()}}
}

func (o *office) loginLink(name string) url.Values {
	return o.link(kgovtest.Key(name), kgovtest.ID(name), statement.Body{Login: &statement.Login{Origin: o.origin}})
}

func (o *office) invitation(name string) url.Values {
	return o.link(kgovtest.Key(name), kgovtest.ID(name), statement.Body{Invitation: &statement.Invitation{Account: "ACC-cy", Origin: o.origin}})
}

func (o *office) byLink(name string) *client {
	c := o.stranger()
	require.Equal(o.T, http.StatusOK, c.post("enter", o.loginLink(name)).status)
	return c
}

// shutOut tries every page and form.
func shutOut(t *testing.T, c *client, id statement.TicketID, form url.Values) {
	t.Helper()
	var replies []reply
	for _, page := range []string{"inbox", "inbox-now", "pulse", "tickets", "ticket", "accounts", "account", "policies", "policy", "log", "record", "search", "overview", "always", "key", "role", "other"} {
		replies = append(replies, c.get(page+"?id="+string(id)))
	}
	for _, page := range []string{"vote", "sign", "revoke", "always", "lock"} {
		replies = append(replies, c.post(page, form))
	}
	for _, r := range replies {
		assert.Equal(t, http.StatusForbidden, r.status)
		assert.NotRegexp(t, `\bACC-|shop|secret-plan`, r.body) // a challenge in base64 can have "AAACC-"
	}
}

func revoking(key ssh.Signer) statement.Change {
	return statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(key.PublicKey())}
}

func suspending(name string) statement.Change {
	return statement.Change{Op: statement.SuspendAccount, Account: kgovtest.ID(name)}
}

func TestTeamLetsInOnlyPeopleWhoStand(t *testing.T) {
	o := newOffice(t)
	id := ask(o.World, "bot", "secret-plan")
	ballot := o.onPhone().ballot(id, statement.Approve)
	shutOut(t, o.stranger(), id, ballot)
	assert.Equal(t, http.StatusForbidden, o.stranger().get("inbox", "Cookie", "kgov-team=").status)

	keys := map[string]softkey.Key{"eve": softkey.New(t, o.origin), "bot": softkey.New(t, o.origin), "cy": softkey.New(t, o.origin), "ben": o.phone}
	o.Change(keys["bot"].Enrol("ACC-bot"), keys["cy"].Enrol("ACC-cy"))
	o.Change(suspending("cy"), revoking(o.phone), revoking(kgovtest.Key("ben")))
	for name, why := range map[string]string{"eve": "enrolled here|no account here", "bot": "is an agent", "cy": "is suspended", "ben": "is revoked"} {
		o.Advance(time.Minute)
		c, byPasskey := o.tryPasskey(keys[name], kgovtest.ID(name))
		for _, r := range []reply{byPasskey, c.post("enter", o.loginLink(name)), c.post("invite", o.invitation(name))} {
			assert.Equal(t, http.StatusForbidden, r.status, name)
			assert.Regexp(t, why, r.text())
		}
		shutOut(t, c, id, ballot)
	}
	assert.Empty(t, o.Show(id).Votes)
}

func TestTeamSessionsEnd(t *testing.T) {
	for name, end := range map[string]func(*office, *client){
		"a revoked key": func(o *office, _ *client) { o.Change(revoking(o.phone)) },
		"a suspension":  func(o *office, _ *client) { o.Change(suspending("ben")) },
		"one that was lifted": func(o *office, _ *client) {
			o.Change(suspending("ben"))
			o.Change(statement.Change{Op: statement.ResumeAccount, Account: "ACC-ben"})
		},
		"an idle hour, with the page polling": func(o *office, c *client) {
			o.Advance(59 * time.Minute)
			c.ok("pulse")
			o.Advance(time.Minute)
		},
		"twelve busy hours": func(o *office, c *client) {
			for range 24 {
				c.ok("inbox")
				o.Advance(30 * time.Minute)
			}
		},
		"logging out, with the cookie kept": func(_ *office, c *client) {
			kept := c.http.Jar.Cookies(c.home)
			c.post("lock", c.ok("inbox").hidden())
			c.http.Jar.SetCookies(c.home, kept)
		},
		"too many newer ones": func(o *office, _ *client) {
			for range 16 {
				o.byLink("ben")
			}
		},
		"a restart": func(o *office, _ *client) { o.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t)
			id, c := ask(o.World, "bot", "secret-plan"), o.onPhone()
			signed := o.answer(c.vote(c.ballot(id, statement.Approve)), o.phone, "ACC-ben")
			end(o, c)
			shutOut(t, c, id, signed)
			assert.Empty(t, o.Show(id).Votes)
		})
	}
}

func TestTeamTakesALoginOnceAndInTime(t *testing.T) {
	o := newOffice(t)
	proofs := map[string]func() url.Values{
		"login": func() url.Values { return o.answer(o.stranger().get("/"), o.phone, "ACC-ben") },
		"enter": func() url.Values { return o.loginLink("ben") },
	}
	for page, prove := range proofs {
		try := func(form url.Values) int { return o.stranger().post(page, form).status }
		form := prove()
		assert.Equal(t, http.StatusOK, try(form), page)
		assert.Equal(t, http.StatusForbidden, try(form), "%s, replayed", page)
		o.Advance(time.Second)
		o.restart()
		assert.Equal(t, http.StatusForbidden, try(form), "%s, replayed after a restart", page)
		form = prove()
		o.Advance(10 * time.Minute)
		assert.Equal(t, http.StatusForbidden, try(form), "%s, expired", page)
	}

	unverified, otherPort, direct := o.phone, o.phone, o.phone
	unverified.Flags, otherPort.Origin, direct.ClientData = 0x01, "http://localhost:1", ""
	for _, key := range []softkey.Key{unverified, otherPort, direct} {
		_, r := o.tryPasskey(key, "ACC-ben")
		assert.Equal(t, http.StatusForbidden, r.status)
	}
	for _, form := range []url.Values{
		o.invitation("ben"), o.link(kgovtest.Key("ben"), "ACC-ben", statement.Body{Login: &statement.Login{Origin: "https://other.example"}}),
		o.link(direct, "ACC-ben", statement.Body{Login: &statement.Login{Origin: o.origin}}),
	} {
		assert.Equal(t, http.StatusForbidden, o.stranger().post("enter", form).status)
	}
	code := o.loginLink("ben").Get("code")
	for _, damaged := range []string{"", "%", code[:len(code)/2], code[:len(code)-80]} {
		assert.Contains(t, o.stranger().post("enter", url.Values{"code": {damaged}}).text(), "cut short or damaged")
	}
}

func TestTeamFindsAnAccountWithALongID(t *testing.T) {
	o := newOffice(t)
	name, key := strings.Repeat("n", 60), softkey.New(t, o.origin)
	o.Change(append(append(kgovtest.Human(name+"a"), kgovtest.Human(name+"b")...), key.Enrol(kgovtest.ID(name+"b")))...)
	_, r := o.tryPasskey(key, kgovtest.ID(name+"b"))
	assert.Contains(t, r.text(), "ACC-"+name+"b")
}

func TestTeamVotesOnlyWithASignatureOverThatVote(t *testing.T) {
	o := newOffice(t)
	id, c := ask(o.World, "bot", "q3"), o.onPhone()
	prompt := func(stance statement.Stance) reply { return c.vote(c.ballot(id, stance)) }
	rejection := o.answer(prompt(statement.Reject), o.phone, "")
	page := prompt(statement.Approve)
	assert.Contains(t, c.post("sign", rejection).text(), "no longer waits")
	rejection.Set("draft", page.hidden().Get("draft"))
	unverified := o.phone
	unverified.Flags = 0x01
	for _, form := range []url.Values{page.hidden(), rejection, o.answer(page, unverified, ""), o.answer(page, softkey.New(t, o.origin), "")} {
		assert.Equal(t, http.StatusConflict, c.post("sign", form).status)
	}
	late := o.answer(page, o.phone, "")
	o.Advance(10 * time.Minute)
	assert.Contains(t, c.post("sign", late).text(), "no longer waits")
	require.Empty(t, o.Show(id).Votes)

	approval := o.answer(prompt(statement.Approve), o.phone, "")
	assert.Contains(t, c.post("sign", approval).text(), "is approved")
	size := o.LogSize()
	assert.Equal(t, http.StatusConflict, c.post("sign", approval).status, "a replay")
	assert.Equal(t, size, o.LogSize())
	assert.Equal(t, validation.Fingerprint(o.phone.Public), o.Show(id).Votes[0].Key)

	assert.Contains(t, o.logged.String(), `msg="inbox: signed" account=ACC-ben`)
	for _, secret := range []string{approval.Get("token"), c.http.Jar.Cookies(c.home)[0].Value} {
		assert.NotContains(t, o.logged.String(), secret)
	}
}

func TestTeamLinksOnlyRead(t *testing.T) {
	o := newOffice(t)
	id, c := ask(o.World, "bot", "q3"), o.byLink("ben")
	assert.Contains(t, c.ok("inbox").text(), "Waiting for you 1")
	assert.Empty(t, c.ticket(id).stances())
	assert.NotContains(t, c.ok("account?id=ACC-ben").body, "Revoke")
	form := o.onPhone().ballot(id, statement.Approve)
	form.Set("token", c.ok("inbox").hidden().Get("token"))
	form.Set("key", string(validation.Fingerprint(o.phone.Public)))
	size := o.LogSize()
	for _, page := range []string{"vote", "sign", "revoke"} {
		assert.Equal(t, http.StatusConflict, c.post(page, form).status, page)
	}
	assert.Equal(t, size, o.LogSize())
}

func TestTeamRevokesALostPhone(t *testing.T) {
	o := newOffice(t)
	lost := softkey.New(t, o.origin)
	o.Change(append(kgovtest.Setting("quorum", "2"), lost.Enrol("ACC-ben"))...)
	finder, _ := o.tryPasskey(lost, "ACC-ben")
	finder.ok("inbox")
	c := o.onPhone()
	revoke := func(key ssh.Signer) string {
		form := c.ok("account?id=ACC-ben").hidden()
		form.Set("key", string(validation.Fingerprint(key.PublicKey())))
		return c.post("sign", o.answer(c.post("revoke", form), o.phone, "")).text()
	}
	assert.Contains(t, revoke(lost), "The change is applied")
	assert.Equal(t, http.StatusForbidden, finder.get("inbox").status)
	assert.Contains(t, revoke(kgovtest.Key("cy")), "It still waits for approvals")
}

func TestTeamWarnsOfTheRevocationThatEndsGovernance(t *testing.T) {
	o := newOffice(t)
	o.Change(revoking(kgovtest.Key("ben")))
	o.Change(kgovtest.Setting("quorum", "3")...)
	c := o.onPhone()
	form := c.ok("account?id=ACC-ben").hidden()
	form.Set("key", string(validation.Fingerprint(o.phone.Public)))
	assert.Regexp(t, "(?s)This ends governance for good.*governance could never change again", c.post("revoke", form).text())
}

func TestTeamGivesAnInvitationNoMoreTimeThanItSays(t *testing.T) {
	o := newOffice(t)
	link, err := o.InvitationLink(t.Context(), kgovtest.Key("ana"), statement.Invitation{Account: "ACC-cy", Origin: o.origin}, time.Minute)
	require.NoError(t, err)
	_, code, _ := strings.Cut(link, "#")
	form := url.Values{"code": {code}}
	assert.Contains(t, o.stranger().post("invite", form).text(), "invites you")
	o.Advance(2 * time.Minute)
	assert.Contains(t, o.stranger().post("invite", form).text(), "expired")
}

func TestTeamTakesAnInvitationOnceAndInTime(t *testing.T) {
	o := newOffice(t)
	c, form := o.stranger(), o.invitation("ana")
	proof := func(key softkey.Key) url.Values {
		form.Set("key", encode(key.SPKI))
		return o.answer(c.post("invite-key", form), key, "")
	}
	assert.Contains(t, c.post("invite", form).text(), "ACC-ana invites you to vote as ACC-cy")
	assert.Contains(t, c.post("invite-key", form).text(), "not an ES256 passkey")
	key := softkey.New(t, o.origin)
	first, second := proof(key), proof(softkey.New(t, o.origin))
	assert.Contains(t, c.post("invite-proof", first).text(), validation.Fingerprint(key.Public))
	_, r := o.tryPasskey(key, "ACC-cy")
	assert.Equal(t, http.StatusForbidden, r.status, "it is only proposed")

	size := o.LogSize()
	o.restart()
	for _, r := range []reply{c.post("invite", form), c.post("invite-key", form), c.post("invite-proof", second)} {
		assert.Equal(t, http.StatusForbidden, r.status)
		assert.Contains(t, r.text(), "the invitation was used")
	}
	assert.Equal(t, http.StatusForbidden, c.post("invite-proof", first).status)
	assert.Equal(t, http.StatusForbidden, c.post("invite", o.loginLink("ana")).status)
	assert.Equal(t, size, o.LogSize())

	// The ticket of the first has run out by then, and no record says so yet.
	form = o.invitation("ana")
	o.Advance(30 * 24 * time.Hour)
	assert.Contains(t, c.post("invite", form).text(), "expired")
}

func TestTeamRefusesOtherSites(t *testing.T) {
	o := newOffice(t)
	id, c := ask(o.World, "bot", "q3"), o.onPhone()
	form := o.answer(c.vote(c.ballot(id, statement.Approve)), o.phone, "")
	for _, page := range []string{"login", "enter", "invite", "invite-key", "invite-proof", "vote", "sign", "revoke", "lock"} {
		for _, r := range []reply{c.post(page, form, "Sec-Fetch-Site", "same-site"), c.post(page, form, "Origin", "https://other.example")} {
			assert.Contains(t, r.body, "cross-origin request", page)
		}
	}
	form.Set("token", o.onPhone().ok("inbox").hidden().Get("token"))
	for _, page := range []string{"vote", "sign", "revoke", "lock"} {
		assert.Contains(t, c.post(page, form).body, "not from this session", page)
	}
	assert.Empty(t, o.Show(id).Votes)

	for _, r := range []reply{c.ok("inbox"), c.ok("invite"), o.stranger().ok("/")} {
		assert.Contains(t, r.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
		assert.Equal(t, "no-store", r.header.Get("Cache-Control"))
	}
	assert.Equal(t, http.StatusMisdirectedRequest, c.get("inbox", "Host", "other.example").status)
	assert.Contains(t, c.ok(o.server.URL+"/inbox").text(), "Waiting for you", "127.0.0.1 leads to localhost")

	c = o.stranger()
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{"//other.example/log": "/log", `/\other.example`: "/inbox", "https://other.example": "/inbox", "/ticket?id=1": "/ticket?id=1"} {
		form := o.loginLink("ben")
		form.Set("next", next)
		assert.Equal(t, want, c.post("enter", form).header.Get("Location"))
	}
}

func TestTeamCookieOverHTTPS(t *testing.T) {
	o := newOffice(t)
	o.origin = "https://kgov.example"
	team, err := web.NewTeam(t.Context(), o.Client, web.TeamOptions{URL: string(o.origin)})
	require.NoError(t, err)
	request, answer := httptest.NewRequest(http.MethodPost, "https://kgov.example:443/enter", strings.NewReader(o.loginLink("ben").Encode())), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	team.ServeHTTP(answer, request)
	assert.Regexp(t, `^__Host-kgov-team=\w{26}; Path=/; HttpOnly; Secure; SameSite=Lax$`, answer.Header().Get("Set-Cookie"))
}

func TestTeamLimits(t *testing.T) {
	o := newOffice(t)
	ana, ben, c := o.byLink("ana"), o.byLink("ben"), o.stranger()
	assert.Contains(t, c.post("enter", url.Values{"code": {strings.Repeat("A", 65<<10)}}).text(), "too large")
	refusedAfter := func(try func() reply) (n int) {
		o.Advance(time.Minute)
		for ; n < 2000 && try().status != http.StatusTooManyRequests; n++ {
		}
		assert.NotEmpty(t, try().header.Get("Retry-After"))
		return n
	}
	assert.Equal(t, 60, refusedAfter(func() reply { return c.post("login", nil) }))
	assert.Equal(t, http.StatusForbidden, c.post("login", nil, "X-Forwarded-For", "127.0.0.1, 192.0.2.1").status, "a local proxy's other visitor")
	assert.Equal(t, 1200, refusedAfter(func() reply { return ana.get("pulse") }))
	ben.ok("inbox")
	o.byLink("cy")
}

func TestOnlyPeopleMakeLinks(t *testing.T) {
	o := newOffice(t)
	_, err := o.LoginLink(t.Context(), kgovtest.Key("bot"), o.origin)
	assert.ErrorIs(t, err, kernel.ErrInvalid)
	for args, why := range map[string]string{
		"ACC-bot --url https://kgov.example": "is an agent", "ACC-eve --url https://kgov.example": "no account",
		"ACC-ben --url https://192.0.2.1": "make no passkey", "ACC-ben --url http://kgov.example": "plain HTTP",
		"ACC-ben": "--url", "ACC-ben --url https://kgov.example --expires 200h": "--expires",
	} {
		output := kgovtest.Capture(t, o.Command("ana", append([]string{"account", "invite"}, strings.Fields(args)...)...))
		assert.NotZero(t, output.Code, args)
		assert.Empty(t, output.Stdout, args)
		assert.Contains(t, output.Stderr, why)
	}
}
