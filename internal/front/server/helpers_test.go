package server_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/front/server/servertest"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

var (
	key     = kgovtest.Key
	publish = kernel.Request{Action: "report.publish", Resource: "q3-secret-plan"}
)

// A team is a served world, with the agents bot and other.
type team struct {
	*kgovtest.World
	server *servertest.Server
	log    *kgovtest.Buffer
}

func newTeam(t *testing.T) *team { return newTeamAt(t, 0) }

func newTeamAt(t *testing.T, rate int) *team {
	w := &team{World: kgovtest.New(t, kgovtest.Agent("other")), log: new(kgovtest.Buffer)}
	w.server = servertest.Start(t, w.Kernel, func(url string) server.Options {
		var none *runner.Runner // as without --runner: its methods are there, and refuse
		return server.Options{URL: url, Rate: rate, More: none.Handlers, Logger: slog.New(slog.NewJSONHandler(w.log, nil))}
	})
	return w
}

func encode(t testing.TB, value any) string {
	body, err := json.Marshal(value)
	require.NoError(t, err)
	return string(body)
}

// post makes a call as a program with only the API's description would.
func (w *team) post(token, method, body string) (status int, answer string) {
	return w.send(http.MethodPost, "/v1/"+method, token, body)
}

func (w *team) send(verb, path, token, body string) (status int, answer string) {
	w.T.Helper()
	request, err := http.NewRequestWithContext(w.T.Context(), verb, w.server.URL+path, strings.NewReader(body))
	require.NoError(w.T, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.T, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(w.T, err)
	return response.StatusCode, string(content)
}

func result[T any](w *team, token, method string, in any) T {
	w.T.Helper()
	status, body := w.post(token, method, encode(w.T, in))
	require.Equal(w.T, http.StatusOK, status, body)
	var answer struct {
		Result T `json:"result"`
	}
	require.NoError(w.T, json.Unmarshal([]byte(body), &answer))
	return answer.Result
}

func (w *team) unsignedLogin() validation.Login {
	challenge := result[remote.Challenge](w, "", "challenge", remote.None{})
	return validation.Login{Server: w.server.URL, Store: challenge.Store, Challenge: challenge.Challenge}
}

func (w *team) signed(login validation.Login, signer ssh.Signer) validation.Login {
	login, err := login.SignedBy(signer)
	require.NoError(w.T, err)
	return login
}

func (w *team) token(name string) string {
	return result[remote.Token](w, "", "login", w.signed(w.unsignedLogin(), key(name))).Token
}

func (w *team) envelope(name string, request kernel.Request) statement.Envelope {
	unsigned, err := w.Prepare(w.T.Context(), kgovtest.ID(name), statement.Body{Request: &request})
	require.NoError(w.T, err)
	envelope, err := validation.Sign(key(name), unsigned)
	require.NoError(w.T, err)
	return envelope
}

// awaitMetric returns once the metrics have a line.
func (w *team) awaitMetric(line string) {
	w.T.Helper()
	require.Eventually(w.T, func() bool {
		_, metrics := w.send(http.MethodGet, "/metrics", "", "")
		return strings.Contains(metrics, "\n"+line+"\n")
	}, time.Minute, 10*time.Millisecond, line)
}

// calls returns a well-formed call of each method that needs a token. All of them are about
// bot, which has a ticket, a stored file and an unfinished start.
func (w *team) calls() map[string]string {
	const bot = "ACC-bot"
	ctx, file := w.T.Context(), []byte("q3-secret-plan, in full")
	w.Approve(w.Ask("bot", publish).Ticket, "ana")
	start := w.Ask("bot", publish)
	require.NoError(w.T, w.StoreFiles(ctx, bot, [][]byte{file}))
	ingested, err := w.Ingest(ctx, key("bot"), statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(`["INFORM","COMPLETED"]`)}})
	require.NoError(w.T, err)
	type m = map[string]any
	fingerprint, entry := validation.Fingerprint(key("bot").PublicKey()), statement.Entry{Name: "hello", Program: "true"}
	signedEntry := entry
	signedEntry.SignedBy = bot
	changes := kgovtest.Agent("new")
	calls := map[string]string{}
	for method, in := range (m{
		"prepare": kernel.Draft{As: bot, Body: statement.Body{Request: &publish}}, "submit": w.envelope("bot", publish),
		"submit_as_guest": publish, "submit_finish": statement.Finish{Start: start.Record, By: bot}, "submit_signed": signedEntry,
		"check": m{"as": bot, "request": publish}, "wait_for_record": 0, "wait_for_ticket": start.Ticket, "log_lines": 0,
		"missing_files": m{"subject": statement.Subject{Account: bot, Request: &publish}, "in_hand": [][]byte{file}}, "store_files": m{"as": bot, "contents": [][]byte{file}},
		"read_files": []statement.Digest{statement.DigestOf(file)}, "overview": m{},
		"governance": kernel.Selection{AllAccounts: true, AllPolicies: true}, "holder": fingerprint, "authenticate": fingerprint,
		"trust": entry, "entry_named": "hello", "plan": m{"changes": changes, "options": m{}},
		"what_if":       m{"changes": changes, "questions": []kernel.Question{{Account: bot, Request: publish}}},
		"neighbourhood": kernel.Around{Node: bot, Depth: 2, Limit: 50}, "standing": start.Ticket, "hindsight": start.Ticket, "record": start.Record,
		"intent": ingested.Intents[0].ID, "session": m{"account": bot, "name": "s"},
		"list_accounts": m{"start": "", "limit": 9}, "list_policies": m{"start": "", "limit": 9}, "list_roles": m{"start": "", "limit": 9},
		"list_tickets": m{"start": m{}, "limit": 9}, "list_records": m{"start": m{}, "limit": 99}, "list_intents": m{"start": 0, "limit": 9},
		"list_revisions": m{"start": m{"node": bot}, "limit": 9}, "list_asks": m{"start": kernel.Recent{}, "limit": 9}, "find": m{"start": "bot", "limit": 9},
		"list_holders": m{"start": m{"role": "admin"}, "limit": 9}, "list_expiries": m{"start": w.Now(), "limit": 9}, "count_decisions": kernel.Recent{},
		"runner_submit": w.envelope("bot", publish), "runner_follow": m{"run": start.Record, "offset": 0}, "runner_cancel": start.Record,
		"runner_fetch": m{"run": start.Record, "output": 0, "offset": 0}, "runner_list": m{},
		"prove_growth": m{"earlier": 1, "size": 2}, "cosigned_notes": m{},
	}) {
		calls[method] = encode(w.T, in)
	}
	return calls
}
