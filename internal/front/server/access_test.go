package server_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/front/server/servertest"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestEveryMethodRefusesWhoeverHasNoGoodToken(t *testing.T) {
	w := newTeam(t)
	calls := w.calls()
	elsewhere := &team{World: w.World, server: servertest.Start(t, w.Kernel, nil)}
	expired := w.token("ana")
	w.Advance(server.TokenLife)
	good := w.token("ana")
	tokens := map[string]string{
		"no token": "", "nonsense": "a.b.c", "expired": expired, "another server's": elsewhere.token("ana"),
		"a challenge": w.unsignedLogin().Challenge, "altered": good + "A",
		"suspended agent": w.token("bot"), "suspended person": w.token("cy"), "revoked key": w.token("ben"),
	}
	w.Change(
		statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"}, statement.Change{Op: statement.SuspendAccount, Account: "ACC-cy"},
		statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(key("ben").PublicKey())})
	before := w.LogSize()
	for who, token := range tokens {
		for method, body := range calls {
			status, answer := w.post(token, method, body)
			assert.Equal(t, http.StatusUnauthorized, status, "%s: %s", who, method)
			assert.NotContains(t, answer, `"result"`)
		}
	}
	assert.Equal(t, before, w.LogSize())
	for _, name := range []string{"bot", "cy", "ben", "stranger"} {
		status, _ := w.post("", "login", encode(t, w.signed(w.unsignedLogin(), key(name))))
		assert.Equal(t, http.StatusForbidden, status, name)
	}
	status, _ := w.post(good, "overview", "{}")
	assert.Equal(t, http.StatusOK, status)
}

func TestAnotherAgentLearnsAndChangesNothing(t *testing.T) {
	w := newTeam(t)
	calls, token := w.calls(), w.token("other")
	before := w.LogSize()
	// These answer, with what is the caller's own or everybody's.
	answering := strings.Fields("overview trust wait_for_record read_files list_tickets list_records list_intents prove_growth cosigned_notes")
	for method, body := range calls {
		status, answer := w.post(token, method, body)
		if status != http.StatusOK {
			assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, status, "%s: %s", method, answer)
		} else {
			assert.Contains(t, answering, method)
			assert.NotContains(t, answer, "ACC-bot", method)
		}
		assert.NotContains(t, answer, "secret-plan", method)
		assert.NotContains(t, answer, "cTMtc2VjcmV0LXBsYW4", "%s gives the file, in base64", method)
	}
	assert.Equal(t, before, w.LogSize())
}

func TestAPersonReadsEverythingAndMakesNoUnsignedWriteForAnother(t *testing.T) {
	w := newTeam(t)
	token := w.token("ben")
	for method, body := range w.calls() {
		want := http.StatusOK
		if method == "store_files" || strings.HasPrefix(method, "submit_") || strings.HasPrefix(method, "runner_") {
			want = http.StatusForbidden
		}
		status, answer := w.post(token, method, body)
		assert.Equal(t, want, status, "%s: %s", method, answer)
	}
}

func TestALoginWorksOnceAndOnlyHere(t *testing.T) {
	w := newTeam(t)
	try := func(login validation.Login) int {
		status, _ := w.post("", "login", encode(t, login))
		return status
	}
	login := w.signed(w.unsignedLogin(), key("ana"))
	require.Equal(t, http.StatusOK, try(login))
	assert.Equal(t, http.StatusConflict, try(login), "replayed")

	login.Challenge = w.unsignedLogin().Challenge
	assert.Equal(t, http.StatusForbidden, try(login), "an old signature")

	login = w.unsignedLogin()
	login.Server = "https://another.invalid"
	login = w.signed(login, key("ana"))
	assert.Equal(t, http.StatusForbidden, try(login), "made for another server")
	login.Server = w.server.URL
	assert.Equal(t, http.StatusForbidden, try(login), "and then renamed")

	login = w.unsignedLogin()
	login.Store = statement.DigestOf(nil)
	assert.Equal(t, http.StatusForbidden, try(w.signed(login, key("ana"))), "made for another store")

	login = w.unsignedLogin()
	asStatement, err := validation.Sign(key("ana"), login.Message())
	require.NoError(t, err)
	login.Signature = asStatement.Signature
	assert.Equal(t, http.StatusForbidden, try(login), "in the namespace of statements")

	login.Challenge = w.token("bot")
	assert.Equal(t, http.StatusConflict, try(w.signed(login, key("ana"))), "a token for a challenge")

	login = w.signed(w.unsignedLogin(), key("ana"))
	w.Advance(server.ChallengeLife)
	assert.Equal(t, http.StatusConflict, try(login), "expired")
}

func TestALoginMadeForAnotherLocalAddressIsRefused(t *testing.T) {
	w := newTeam(t)
	try := func(name string) (int, string) {
		login := w.unsignedLogin()
		login.Server = name
		return w.post("", "login", encode(t, w.signed(login, key("ana"))))
	}
	for host, want := range map[string]int{"localhost": http.StatusOK, "127.0.0.1": http.StatusOK, "[::1]": http.StatusForbidden} {
		status, _ := try(strings.Replace(w.server.URL, "localhost", host, 1))
		assert.Equal(t, want, status, host)
	}

	const public = "https://kgov.invalid"
	w.server = servertest.Start(t, w.Kernel, func(string) server.Options { return server.Options{URL: public} })
	status, answer := try(w.server.URL)
	assert.Equal(t, http.StatusForbidden, status)
	assert.Contains(t, answer, "kgov link "+public)
	status, _ = try(public)
	assert.Equal(t, http.StatusOK, status)
}

func TestAClientLogsInAgainWhenItsTokenExpires(t *testing.T) {
	w := newTeam(t)
	client := w.server.Client(key("bot"))
	for range 2 {
		_, err := client.Authorize(t.Context(), key("bot"), publish)
		require.NoError(t, err)
		w.Advance(time.Hour)
	}
	assert.Equal(t, 2, strings.Count(w.log.String(), `"msg":"login"`))
	_, err := client.Authorize(t.Context(), nil, publish)
	assert.ErrorContains(t, err, "no guest")
	_, err = w.server.Link(key("ana")).As(kgovtest.ID("bot"), nil).Overview(t.Context())
	assert.ErrorIs(t, err, kernel.ErrRefused, "a person's key must not serve where an agent's was meant")
}

func TestTheLogAndTheMetricsHoldNoSecret(t *testing.T) {
	w := newTeam(t)
	token := w.token("bot")
	for method, body := range w.calls() {
		w.post(token, method, body)
	}
	w.post(token, "secret-plan", "{}")
	w.send(http.MethodGet, "/invite/secret-plan?token="+token, "", "")
	w.awaitMetric(`kgov_calls_total{method="unknown",status="404"} 1`)
	_, metrics := w.send(http.MethodGet, "/metrics", "", "")
	assert.Contains(t, metrics, `kgov_decisions_total{decision="needs_approval"} 1`)
	assert.NotContains(t, metrics, "ACC-")
	assert.Contains(t, w.log.String(), `"method":"submit","account":"ACC-bot","status":200`)
	for _, secret := range []string{token[:32], "secret-plan", "SSH SIGNATURE"} {
		assert.NotContains(t, metrics+w.log.String(), secret)
	}

	proxied := &team{World: w.World, server: servertest.Start(t, w.Kernel, func(string) server.Options { return server.Options{URL: "https://kgov.invalid"} })}
	status, _ := proxied.send(http.MethodGet, "/metrics", "", "")
	assert.Equal(t, http.StatusForbidden, status, "behind a proxy, everybody comes from loopback")
	status, _ = proxied.send(http.MethodGet, "/healthz", "", "")
	assert.Equal(t, http.StatusOK, status)
}

func TestAReadThatWaitedPastARevocationIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		storeCloses bool
		status      int
	}{
		"the store says so":         {false, http.StatusUnauthorized},
		"the store cannot be asked": {true, http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			w := &team{World: kgovtest.New(t)}
			served, err := kernel.OpenWorkspace(w.Workspace())
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, served.Close()) })
			slow := remote.Method[remote.None, string](remote.RunnerFollow)
			more := func(graph.Account) []remote.Handler {
				return []remote.Handler{slow.Handle(remote.SmallBody, func(context.Context, remote.None) (string, error) {
					w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
					time.Sleep(10 * time.Millisecond)
					if c.storeCloses {
						assert.NoError(t, served.Close())
					}
					return "what came later", nil
				})}
			}
			w.server = servertest.Start(t, served, func(url string) server.Options { return server.Options{URL: url, More: more} })
			status, answer := w.post(w.token("bot"), remote.RunnerFollow, "{}")
			assert.Equal(t, c.status, status)
			assert.NotContains(t, answer, "what came later")
		})
	}
}
