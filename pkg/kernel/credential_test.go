package kernel_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// token is made from parts, so that no file holds one.
var token = "gh" + "p_" + string(digestOf("token"))[:36]

func TestACredentialNeverReachesTheLog(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	ctx, before := t.Context(), w.LogSize()
	carrying := running(statement.Entry{Program: "gh"})
	carrying.Command.Carried = map[string]string{"GH_HOST": token}
	for where, request := range map[string]kernel.Request{
		"argument 2":           running(statement.Entry{Program: "curl", Argv: []string{"-H", "Authorization: Bearer " + token[4:]}}),
		"argument 1":           running(signed(t, "ana", statement.Entry{Name: "gh", Program: "gh"}), token),
		`variable "API_TOKEN"`: running(signed(t, "bot", statement.Entry{Name: "up", Program: "make", Env: map[string]string{"API_TOKEN": token[4:]}})),
		`variable "GH_HOST"`:   carrying,
		`parameter "key"`:      {Action: "a", Resource: "r", Params: map[string]string{"key": token}},
		"the reason":           {Action: "a", Resource: "r", Reason: "with " + token},
	} {
		bodies := []statement.Body{{Request: &request}}
		if request.Command != nil && request.Resource != "" {
			bodies = append(bodies, statement.Body{Ingest: &statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(`["REQUEST"]`)}, About: &request}})
		}
		failures := []error{second(w.Authorize(ctx, nil, request))}
		for _, body := range bodies {
			failures = append(failures, second(w.Prepare(ctx, "ACC-bot", body)), second(w.Submit(ctx, unprepared(w, body))))
		}
		for _, err := range failures {
			refused(t, err, kernel.ErrMalformed, where)
			assert.NotContains(t, err.Error()+kernel.Hint(err), token[4:])
		}
		assert.NotEqual(t, statement.Deny, check(w, "bot", request).Verdict, "a check logs nothing, so it refuses nothing")
	}
	assert.Equal(t, before, w.LogSize())
	file, err := os.ReadFile(w.DB)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(file, []byte(token[4:])))
}

// unprepared signs a body of bot's that the store has not seen.
func unprepared(w *kgovtest.World, body statement.Body) statement.Envelope {
	w.T.Helper()
	other, err := w.Prepare(w.T.Context(), "ACC-bot", statement.Body{Request: &publish})
	require.NoError(w.T, err)
	s, err := statement.Parse(other)
	require.NoError(w.T, err)
	s.Body = body
	s.Kind, err = body.Check()
	require.NoError(w.T, err)
	unsigned, err := s.Marshal()
	require.NoError(w.T, err)
	envelope, err := validation.Sign(key("bot"), unsigned)
	require.NoError(w.T, err)
	return envelope
}

func TestWhatIsVouchedForMayLookLikeACredential(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	entry := statement.Entry{Name: "scan", Program: "grep", Argv: []string{token}, Env: map[string]string{"API_TOKEN": token}}
	assert.True(t, w.Ask("bot", running(signed(t, "ana", entry))).Allowed())
	require.ErrorIs(t, second(w.Authorize(t.Context(), key("bot"), running(entry))), kernel.ErrMalformed)
	adoption := statement.Proposal{Changes: []statement.Change{{Op: statement.AdoptEntry, Entry: &entry}}, NotSecret: true}
	require.NoError(t, second(w.Send(t.Context(), key("ana"), statement.Body{Change: &adoption})))
	assert.True(t, w.Ask("bot", running(entry)).Allowed())

	assert.Contains(t, w.Kgov(1, "bot", "request", "a", "r", "--param", "key="+token).Stderr, "--not-secret")
	w.Kgov(0, "bot", "request", "a", "r", "--param", "key="+token, "--not-secret")

	w.Kgov(0, "ana", "tray", "add", "greet", "--", "echo")
	frame := filepath.Join(t.TempDir(), "frame.json")
	require.NoError(t, os.WriteFile(frame, []byte(`["REQUEST","PEER","EXECUTE"]`), 0o600))
	ingest := []string{"ingest", "--codec", "json", "--entry", "greet", "--reason", "with " + token, frame}
	assert.Contains(t, w.Kgov(1, "bot", ingest...).Stderr, "--not-secret")
	w.Kgov(0, "bot", append(ingest, "--not-secret")...)
}

func TestAnAdoptionKeepsACredentialOutOfTheLog(t *testing.T) {
	w := kgovtest.New(t)
	ctx, before := t.Context(), w.LogSize()
	changes := []statement.Change{
		{Op: statement.AdoptEntry, Entry: &statement.Entry{Name: "plain", Program: "true"}},
		{Op: statement.AdoptEntry, Entry: &statement.Entry{Name: "login", Program: "gh", Argv: []string{token}}},
	}
	genesis := statement.Genesis{Project: "shop", Changes: append(kgovtest.Human("ana", statement.RoleAdmin), changes...)}
	for _, err := range []error{
		second(w.Propose(ctx, key("ana"), "", changes...)),
		second(w.Submit(ctx, unprepared(w, statement.Body{Change: &statement.Proposal{Changes: changes}}))),
		second(kernel.Create(ctx, w.DB+"-new", genesis)),
	} {
		refused(t, err, kernel.ErrMalformed, "the entry login: argument 1")
		assert.NotContains(t, err.Error(), token[4:])
	}
	assert.Equal(t, before, w.LogSize())
}

func TestNoFreeTextTakesACredentialToTheLog(t *testing.T) {
	w := kgovtest.New(t)
	ticket := w.Show(w.Ask("bot", publish).Ticket)
	ctx, before := t.Context(), w.LogSize()
	changing := func(change statement.Change) statement.Body {
		return statement.Body{Change: &statement.Proposal{Changes: []statement.Change{change}}}
	}
	asking := func(request kernel.Request) statement.Body { return statement.Body{Request: &request} }
	noting := func(notes statement.Notes) statement.Body {
		request := running(statement.Entry{Program: "make"})
		request.Notes = &notes
		return asking(request)
	}
	reasoned := changing(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	reasoned.Change.Reason = "it printed " + token
	for where, body := range map[string]statement.Body{
		"the reason":                reasoned,
		"the comment":               ticket.VoteBody(statement.Reject, "use "+token),
		"an account's id":           changing(statement.Change{Op: statement.PutAccount, Account: statement.AccountID("ACC-" + token), Kind: statement.Agent}),
		"the name of ACC-new":       changing(statement.Change{Op: statement.PutAccount, Account: "ACC-new", Kind: statement.Agent, Name: token}),
		"a role":                    changing(statement.Change{Op: statement.GrantRole, Account: "ACC-bot", Role: token}),
		"a key's comment":           changing(statement.Change{Op: statement.AddKey, Account: "ACC-bot", Key: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key("new").PublicKey()))) + " " + token}),
		"the policy POL-new":        changing(statement.Change{Op: statement.PutPolicy, Policy: "POL-new", Cedar: "// " + token + "\nforbid (principal, action, resource);"}),
		"a setting's value":         changing(statement.Change{Op: statement.SetSetting, Name: "volatile", Value: token}),
		"the action":                asking(kernel.Request{Action: token, Resource: "r"}),
		"the name of a variable":    asking(running(statement.Entry{Program: "gh", Secrets: []string{token}})),
		"the name of the branch":    noting(statement.Notes{Branch: token}),
		"the name of an attachment": noting(statement.Notes{Attachments: []statement.Attachment{{Name: token, SHA256: digestOf("plan")}}}),
		"the session's name":        {Ingest: &statement.Ingest{Codec: "json", Mode: "bootstrap", Session: token, Frames: [][]byte{[]byte(`["PING"]`)}}},
		"the offer":                 {Negotiate: &statement.Negotiation{Session: "chat", Offer: `{"name":"` + token + `"}`}},
	} {
		t.Run(where, func(t *testing.T) {
			for _, err := range []error{second(w.Send(ctx, key("ana"), body)), second(w.Prepare(ctx, "ACC-ana", body)), second(w.Submit(ctx, unprepared(w, body)))} {
				refused(t, err, kernel.ErrMalformed, where+" holds what looks like a GitHub token")
				assert.NotContains(t, err.Error()+kernel.Hint(err), token[4:])
				assert.Equal(t, body.Change != nil || body.Request != nil, strings.Contains(kernel.Hint(err), "--not-secret"), "a hint offers only what exists")
			}
		})
	}
	assert.Equal(t, before, w.LogSize())
	genesis := statement.Genesis{Project: token, Changes: kgovtest.Human("ana", statement.RoleAdmin)}
	refused(t, second(kernel.Create(ctx, w.DB+"-new", genesis)), kernel.ErrMalformed, "the project's name")
}

func TestAProposerMayVouchForWhatLooksLikeACredential(t *testing.T) {
	w := kgovtest.New(t)
	id := "ACC-" + token
	for _, args := range [][]string{
		{"account", "add", id, "--kind", "agent"},
		{"agent", "add", "ACC-new", "--reason", token},
		{"config", "set", "volatile", token},
	} {
		assert.Contains(t, w.Kgov(1, "ana", args...).Stderr, "--not-secret")
		w.Kgov(0, "ana", append(args, "--not-secret")...)
	}
	w.Kgov(0, "ana", "account", "suspend", id)

	ticket := w.Ask("bot", kernel.Request{Action: "a", Resource: token, NotSecret: true}).Ticket
	assert.Contains(t, w.Kgov(1, "ana", "policy", "always", string(ticket), "--yes").Stderr, "--not-secret")
	w.Kgov(0, "ana", "policy", "always", string(ticket), "--yes", "--not-secret")

	ticket = w.Ask("bot", publish).Ticket
	assert.Contains(t, w.Kgov(1, "ana", "ticket", "reject", string(ticket), "--reason", token).Stderr, "other words")
	w.Kgov(0, "ana", "ticket", "reject", string(ticket))
}

func TestAFailureIsLoggedWithoutItsCredential(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	ctx := t.Context()
	const withheld = "left out, as it seems to hold a GitHub token"
	lastError := func() string {
		entry, err := w.Record(ctx, w.LogSize()-1)
		require.NoError(t, err)
		return entry.Observation.Finish.Error
	}
	// The second is clipped in the middle of the token.
	for _, lead := range []int{0, statement.MaxNameBytes/4 - 25} {
		failure := errors.New(strings.Repeat("x", lead) + " " + token)
		require.ErrorIs(t, w.Gate(ctx, key("bot"), publish, nil, func() error { return failure }), failure)
		assert.Equal(t, withheld, lastError())
	}
	require.NoError(t, w.SubmitFinish(ctx, statement.Finish{Start: w.Ask("bot", publish).Record, By: "ACC-bot", ExitCode: 1, Error: token}))
	assert.Equal(t, withheld, lastError())
}
