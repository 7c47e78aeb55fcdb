package kernel_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
