package kernel_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

var permitAll = kgovtest.Policy("POL-all", `permit (principal, action, resource);`)

// forge prepares bot's request, alters it, and signs it with the named key.
func forge(w *kgovtest.World, name string, alter func(*statement.Statement)) statement.Envelope {
	w.T.Helper()
	unsigned, err := w.Prepare(w.T.Context(), "ACC-bot", statement.Body{Request: &publish})
	require.NoError(w.T, err)
	s, err := statement.Parse(unsigned)
	require.NoError(w.T, err)
	alter(s)
	unsigned, err = s.Marshal()
	require.NoError(w.T, err)
	envelope, err := validation.Sign(key(name), unsigned)
	require.NoError(w.T, err)
	return envelope
}

func TestAnInvalidEnvelopeWritesNothing(t *testing.T) {
	expiring, entriesOnly := addKey("bot", "expiring"), addKey("bot", "entries")
	expiring.Expires, entriesOnly.EntriesOnly = time.Now().UTC().Add(time.Hour).Truncate(time.Second), true
	w := kgovtest.New(t, kgovtest.Agent("gone"), []statement.Change{suspend("gone"), addKey("bot", "old"), revoke("old"), expiring, entriesOnly})
	w.Ask("bot", publish)
	w.Advance(25 * time.Hour) // not even the expiry that is now due is logged for a stranger
	as := func(id statement.AccountID) func(*statement.Statement) {
		return func(s *statement.Statement) { s.SignedBy = id }
	}
	good := forge(w, "bot", as("ACC-bot"))
	otherNamespace, err := sshsig.Sign(strings.NewReader(good.Statement), key("bot"), sshsig.HashSHA512, validation.EntryNamespace)
	require.NoError(t, err)

	for cause, envelope := range map[string]statement.Envelope{
		"the key belongs to ACC-bot": forge(w, "bot", as("ACC-ana")),
		"not an account here":        forge(w, "bot", as("ACC-Bot")),
		`"ACC-GUEST", which is not`:  forge(w, "bot", as(statement.Guest)),
		"is suspended": forge(w, "gone", func(s *statement.Statement) {
			s.SignedBy, s.Kind, s.Body = "ACC-gone", statement.KindChange, statement.Body{Change: &statement.Proposal{Changes: permitAll}}
		}),
		"is not enrolled":   forge(w, "stranger", as("ACC-bot")),
		"is revoked":        forge(w, "old", as("ACC-bot")),
		"expired at":        forge(w, "expiring", as("ACC-bot")),
		"tray entries only": forge(w, "entries", as("ACC-bot")),
		"is for the store":  forge(w, "bot", func(s *statement.Statement) { s.Store = statement.DigestOf(nil) }),
		"does not match":    {Statement: strings.Replace(good.Statement, "q3", "q4", 1), Signature: good.Signature},
		"did not verify":    {Statement: strings.TrimSpace(good.Statement), Signature: good.Signature},
		"namespace":         {Statement: good.Statement, Signature: string(sshsig.Armor(otherNamespace))},
		"no whole block":    {Statement: good.Statement},
	} {
		d, err := w.Submit(t.Context(), envelope)
		refused(t, err, kernel.ErrInvalid, cause)
		assert.False(t, d.Allowed())
		assert.NotEmpty(t, kernel.Hint(err), cause)
	}
	assert.EqualValues(t, 2, w.LogSize())
}

func TestSignedJSONHasOneMeaning(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	good := []byte(forge(w, "bot", func(*statement.Statement) {}).Statement)
	for name, edit := range map[string][2]string{
		"repeated field":    {`"resource":"q3"`, `"resource":"q3","resource":"q4"`},
		"case-varied field": {`"resource":"q3"`, `"resource":"q3","Resource":"q4"`},
		"unknown field":     {`"resource":"q3"`, `"resource":"q3","trusted":true`},
		"not UTF-8":         {`"q3"`, "\"q\xff\""},
		"lone surrogate":    {`"q3"`, `"\ud800"`},
		"two bodies":        {`"body":{`, `"body":{"withdraw":{"ticket":"x"},`},
		"wrong kind":        {`"kind":"request"`, `"kind":"vote"`},
		"later version":     {`"version":1`, `"version":2`},
		"trailing value":    {"}\n", "}{}"},
	} {
		envelope, err := validation.Sign(key("bot"), bytes.Replace(good, []byte(edit[0]), []byte(edit[1]), 1))
		require.NoError(t, err)
		_, err = w.Submit(t.Context(), envelope)
		assert.ErrorIs(t, err, kernel.ErrMalformed, name)
	}
	assert.EqualValues(t, 1, w.LogSize())
}

func TestARepeatedStatementIsNeverASecondAllow(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	envelope := forge(w, "bot", func(*statement.Statement) {})
	first, err := w.Submit(t.Context(), envelope)
	require.NoError(t, err)
	require.True(t, first.Allowed())

	// Spacing and signatures can vary; the statement's id cannot.
	respaced, err := validation.Sign(key("bot"), []byte(" "+envelope.Statement))
	require.NoError(t, err)
	for _, repeat := range []statement.Envelope{envelope, respaced} {
		second, err := w.Submit(t.Context(), repeat)
		require.ErrorIs(t, err, kernel.ErrDuplicate)
		assert.False(t, second.Allowed())
		assert.Equal(t, first.Record, second.Record)
	}
}

func TestClocksMayDifferALittle(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	shifted := func(by time.Duration) (statement.Envelope, string) {
		var issued time.Time
		envelope := forge(w, "bot", func(s *statement.Statement) {
			s.IssuedAt, s.ExpiresAt = s.IssuedAt.Add(by), s.ExpiresAt.Add(by)
			issued = s.IssuedAt
		})
		return envelope, issued.Format(time.RFC3339)
	}
	envelope, _ := shifted(10 * time.Second)
	_, err := w.Submit(t.Context(), envelope)
	require.NoError(t, err)

	envelope, issued := shifted(3 * time.Hour)
	_, err = w.Submit(t.Context(), envelope)
	refused(t, err, kernel.ErrRefused, "issued at "+issued+", and the store's clock says 2")
	envelope, _ = shifted(-25 * time.Hour)
	_, err = w.Submit(t.Context(), envelope)
	refused(t, err, kernel.ErrRefused, "expired at")
}

func TestAStatementPinsAnyEarlierHead(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	early := forge(w, "bot", func(*statement.Statement) {})
	w.Ask("bot", publish)
	_, err := w.Submit(t.Context(), early)
	require.NoError(t, err)
	for _, alter := range []func(*statement.Statement){
		func(s *statement.Statement) { s.Head.Size-- },
		func(s *statement.Statement) { s.Head.Size += 5 },
		func(s *statement.Statement) { s.Head.Size = 0 },
	} {
		_, err = w.Submit(t.Context(), forge(w, "bot", alter))
		refused(t, err, kernel.ErrRefused, "a history of")
	}
}

func TestAnotherProcessesRevocationIsSeenByTheNextCheck(t *testing.T) {
	w := kgovtest.New(t, permitAll)
	entry := running(signed(t, "ben", statement.Entry{Name: "test", Program: "make"}))
	for _, step := range []struct {
		request kernel.Request
		args    []string
	}{
		{entry, []string{"key", "revoke", string(revoke("ben").Fingerprint)}},
		{publish, []string{"policy", "remove", "POL-all"}},
	} {
		require.True(t, check(w, "bot", step.request).Allowed())
		admin := w.Command("ana", step.args...)
		require.NoError(t, admin.Start())
		done := make(chan error)
		go func() { done <- admin.Wait() }()
		// The caches stay hot and the file stays leased until the very moment.
		for waiting := true; waiting; {
			select {
			case err := <-done:
				require.NoError(t, err)
				waiting = false
			default:
				check(w, "bot", step.request)
			}
		}
		assert.False(t, check(w, "bot", step.request).Allowed())
	}
}

func TestMain(m *testing.M) { kgovtest.Main(m) }

func TestASignedEntryCannotBeLoggedAsAnotherProgram(t *testing.T) {
	w := kgovtest.New(t)
	for _, alter := range []func(*statement.Command){
		func(c *statement.Command) { c.Path = "/tmp/rm" },
		func(c *statement.Command) { c.Program = "rm" },
		func(c *statement.Command) { c.Dir = "elsewhere" },
	} {
		request := running(signed(t, "ana", statement.Entry{Name: "build", Program: "make"}))
		alter(request.Command)
		_, err := w.Authorize(t.Context(), key("bot"), request)
		assert.ErrorIs(t, err, kernel.ErrMalformed)
	}
}

func TestALaterReleasesLogIsNotCalledTampering(t *testing.T) {
	w := kgovtest.New(t)
	var export strings.Builder
	_, err := w.Export(t.Context(), &export, nil)
	require.NoError(t, err)
	_, err = kernel.VerifyExport(t.Context(), strings.NewReader(strings.Replace(export.String(), `"rules":2`, `"novel":1,"rules":3`, 1)), kernel.AuditOptions{})
	assert.ErrorIs(t, err, statement.ErrNewerRules)
	assert.NotErrorIs(t, err, kernel.ErrTampered)
}
