package fleet

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// These tests edit the database as someone would who has its credential, and not the servers' key.

// logIn returns a login that has been used at a server, and its caller.
func (s *server) logIn(name string) (validation.Login, caller) {
	s.T.Helper()
	challenge, err := remote.GetChallenge.Call(s.T.Context(), caller{server: s}, remote.None{})
	require.NoError(s.T, err)
	login, err := validation.Login{Server: s.balancer.URL, Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(key(name))
	require.NoError(s.T, err)
	token, err := remote.LogIn.Call(s.T.Context(), caller{server: s}, login)
	require.NoError(s.T, err)
	return login, caller{s, token.Token}
}

func (s *server) awaitLog(text string, times int) {
	s.T.Helper()
	require.Eventually(s.T, func() bool { return strings.Count(s.log.String(), text) >= times }, patience, 10*time.Millisecond, text)
}

func TestAWriterCannotPoseAsAnAccountInTheAPI(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	f.startAll()
	ctx := t.Context()
	login, bot := f.servers[0].logIn("bot")

	row, err := hex.DecodeString(f.sql("SELECT encode(value, 'hex') FROM kgov_agreed WHERE name = 'secret of stamps'"))
	require.NoError(t, err)
	_, content, _ := strings.Cut(bot.token, ".")
	content = strings.Replace(content, hexOf(string(validation.Fingerprint(key("bot").PublicKey()))), hexOf(string(validation.Fingerprint(key("ana").PublicKey()))), 1)
	mac := hmac.New(sha256.New, row)
	mac.Write([]byte(content))
	forged := hex.EncodeToString(mac.Sum(nil)) + "." + content
	f.sql("DELETE FROM kgov_claims", "INSERT INTO kgov_claims VALUES (sha256('token "+forged+"'), 'infinity')")
	for _, s := range f.servers {
		reply, err := caller{s, forged}.post(ctx, "overview", []byte("{}"))
		require.NoError(t, err)
		assert.Equal(t, http.StatusUnauthorized, reply.Status)
		assert.ErrorIs(t, second(remote.LogIn.Call(ctx, caller{server: s}, login)), kernel.ErrDuplicate, "its row is gone, and the challenge stays used")
	}

	f.servers[1].kill()
	for _, value := range []string{"'a secret that the writer knows'", "(SELECT value FROM kgov_agreed WHERE name = 'start of the inbox')"} {
		f.sql("UPDATE kgov_agreed SET value = " + value + " WHERE name = 'secret of stamps'")
		assert.Contains(t, f.servers[1].refusal(), `the row "secret of stamps" of kgov_agreed is not as it was written`)
	}
}

// browse asks one server for a page of the inbox, or posts a form to it. It follows no redirect.
func (s *server) browse(page string, cookie *http.Cookie, form url.Values) (status int, body string, set []*http.Cookie) {
	s.T.Helper()
	origin, err := kernel.InboxOrigin(s.balancer.URL)
	require.NoError(s.T, err)
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodGet, string(origin)+page, strings.NewReader(form.Encode()))
	require.NoError(s.T, err)
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", string(origin))
	}
	if cookie != nil {
		request.AddCookie(cookie)
	}
	carrier := s.carrier()
	defer func() { _ = carrier.Close() }()
	response, err := carrier.Transport.RoundTrip(request)
	require.NoError(s.T, err)
	defer func() { _ = response.Body.Close() }()
	var read bytes.Buffer
	require.NoError(s.T, second(read.ReadFrom(response.Body)))
	return response.StatusCode, read.String(), response.Cookies()
}

func TestAWriterCannotPoseAsAPersonInTheInbox(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	f.startAll()
	origin, err := kernel.InboxOrigin(f.balancer.URL)
	require.NoError(t, err)
	enter := func() (url.Values, *http.Cookie) {
		link, err := f.client("ana").LoginLink(t.Context(), key("ana"), origin)
		require.NoError(t, err)
		_, code, _ := strings.Cut(link, "#")
		form := url.Values{"code": {code}}
		_, body, cookies := f.servers[0].browse("/enter", nil, form)
		require.Len(t, cookies, 1, body)
		return form, cookies[0]
	}
	everywhere := func(cookie *http.Cookie, want int, why string) {
		t.Helper()
		for _, s := range f.servers {
			status, _, _ := s.browse("/inbox", cookie, nil)
			assert.Equal(t, want, status, why)
		}
	}
	link, cookie := enter()
	everywhere(cookie, http.StatusOK, "a true session")
	assert.NotContains(t, f.dump("kgov_claims"), hexOf("ACC-ana"))
	f.sql("CREATE TABLE old_sessions AS SELECT * FROM kgov_claims WHERE note IS NOT NULL",
		"INSERT INTO kgov_claims SELECT sha256('session chosen'), until, note FROM old_sessions")
	everywhere(&http.Cookie{Name: cookie.Name, Value: "chosen"}, http.StatusForbidden, "a session under the writer's cookie")

	_, another := enter()
	f.sql("UPDATE kgov_claims SET note = (SELECT note FROM old_sessions) WHERE note IS NOT NULL")
	everywhere(another, http.StatusForbidden, "one session in the place of another")

	_, page, _ := f.servers[0].browse("/inbox", cookie, nil)
	_, token, _ := strings.Cut(page, `name="token" value="`)
	token, _, _ = strings.Cut(token, `"`)
	status, _, _ := f.servers[0].browse("/lock", cookie, url.Values{"token": {token}})
	require.Equal(t, http.StatusSeeOther, status)
	f.sql("DELETE FROM kgov_claims", "INSERT INTO kgov_claims TABLE old_sessions")
	everywhere(cookie, http.StatusForbidden, "a session that has logged out, and is put back")
	for _, s := range f.servers {
		_, body, _ := s.browse("/enter", nil, link)
		assert.Contains(t, body, "works once")
	}
}

func TestAWriterCannotReadOrChangeWhatServersPassOn(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	f.withRunner()
	f.trust("deploy", "echo what it printed; echo what it built > out.txt\n", "out.txt")
	f.startAll()
	const forgedRow = `was refused","table":"kgov_questions"`
	ctx, owner, relay := t.Context(), f.servers[0], f.servers[1]
	onAnswer := func(body string) {
		f.sql("CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+body+"; RETURN NEW; END $$",
			"CREATE OR REPLACE TRIGGER meddle BEFORE UPDATE OF answer ON kgov_questions FOR EACH ROW EXECUTE FUNCTION meddle()")
	}
	f.sql("CREATE TABLE overheard AS TABLE kgov_questions")
	onAnswer("INSERT INTO overheard SELECT NEW.*")
	result, err := tray.Open(f.client("bot", owner)).Run(ctx, key("bot"), "deploy", tray.RunOptions{Stdout: new(buffer)})
	require.NoError(t, err)
	_, bot := relay.logIn("bot")
	start := protocol.Position{Run: result.Decision.Record}
	progress, err := protocol.Follow.Call(ctx, bot, start)
	require.NoError(t, err)
	require.Equal(t, "what it printed\n", string(progress.Pieces[0].Bytes))
	require.NoError(t, second(protocol.Cancel.Call(ctx, bot, start.Run)))
	for _, plain := range []string{"ACC-bot", "out.txt", "exit_code", "pieces"} {
		assert.NotContains(t, f.dump("overheard"), hexOf(plain))
	}

	for attempt, answer := range map[string]string{
		"one of the writer's own":   `'{"result":{"next":0,"end":{"started":true,"exit_code":0}}}'`,
		"an earlier answer":         "(SELECT answer FROM overheard ORDER BY until LIMIT 1)",
		"the question, turned back": "NEW.question",
		"the answer, cut short":     "substr(NEW.answer, 1, octet_length(NEW.answer) - 1)",
		"that nobody has the run":   "''",
	} {
		onAnswer("NEW.answer = " + answer)
		assert.ErrorIs(t, second(protocol.Follow.Call(ctx, bot, start)), storage.ErrBusy, attempt)
	}
	relay.awaitLog(forgedRow, 5)

	// The calls that were overheard, the cancel among them, go to both servers again: as they were, and then as new ones.
	f.sql("DROP TRIGGER meddle ON kgov_questions")
	for id, refusal := range map[string]string{"id": "it is old, or has come before", "id || '-new'": forgedRow} {
		before := []int{strings.Count(owner.log.String(), refusal), strings.Count(relay.log.String(), refusal)}
		f.sql("INSERT INTO kgov_questions (id, server, question, until) SELECT "+id+", a.server, question, 'infinity' FROM overheard, kgov_answerers a", "NOTIFY kgov, 'question'")
		for i, s := range f.servers {
			s.awaitLog(refusal, before[i]+2)
		}
	}
	assert.Equal(t, "0", f.sql("SELECT count(answer) FROM kgov_questions"))
}

func TestAWriterCannotAddAnUnsignedRecord(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2, kgovtest.Policy("POL-read", `permit (principal, action == Action::"read", resource);`))
	ctx, start := t.Context(), f.Ask("bot", kernel.Request{Action: "read", Resource: "q3"})

	// The writer has read the log, and has the rules work out a false outcome that follows from it.
	path := filepath.Join(t.TempDir(), "own.db")
	require.NoError(t, f.Backup(ctx, path))
	own, err := kernel.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, own.Close()) }()
	require.NoError(t, own.Finish(ctx, start, 0, nil))
	var export bytes.Buffer
	require.NoError(t, second(own.Export(ctx, &export, nil)))
	after, err := own.Checkpoint(ctx)
	require.NoError(t, err)

	f.startAll()
	f.sql(fmt.Sprintf(`INSERT INTO kgov_records SELECT position + 1, '\x%s', tag FROM kgov_records WHERE position = %d; UPDATE kgov_head SET size = %d, root = '%s'`,
		hexOf(strings.Split(export.String(), "\n")[after.Size-1]), start.Record, after.Size, after.Root))
	f.allStopFor(fmt.Sprintf("record %d is not as it was written", after.Size-1))
	entry, err := f.Record(ctx, start.Record)
	require.NoError(t, err)
	assert.True(t, entry.Unfinished)
}

func (f *fleet) allStopFor(cause string) {
	f.T.Helper()
	for _, s := range f.servers {
		assert.Equal(f.T, 1, s.awaitExit())
		assert.Regexp(f.T, `"msg":"stopping for good","cause":".*`+cause, s.log.String())
	}
}

func TestAWriterCannotHaveAStoredFileDropped(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	script := []byte("a script")
	require.NoError(t, f.StoreFiles(t.Context(), "ACC-bot", [][]byte{script}))
	f.startAll()
	f.sql("UPDATE kgov_files SET holders = '{}', content = '', change = 2; UPDATE kgov_head SET files = 2")
	f.allStopFor("the stored file .* is not as it was stored")
	require.NoError(t, second(f.StoredFile(t.Context(), statement.DigestOf(script))))
}

func TestAWriterCannotReadOrChangeWhatNotificationsNeed(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 1)
	f.withReceiver()
	f.startAll()
	only := f.servers[0]
	only.kill()
	secrets, err := filepath.Glob(filepath.Join(workspace.HostFolder(f.DB), "notify", "*.secret"))
	require.NoError(t, err)
	secret, err := os.ReadFile(secrets[0])
	require.NoError(t, err)
	assert.NotContains(t, f.dump("kgov_agreed"), hexOf("whsec_"))
	// The file is named by a digest of the receiver's URL, against which guesses can be tried.
	_, digest, _ := strings.Cut(strings.TrimSuffix(filepath.Base(secrets[0]), ".secret"), "-")
	assert.NotContains(t, f.sql("SELECT string_agg(name, ' ') FROM (SELECT name FROM kgov_agreed UNION SELECT name FROM kgov_duties) AS names"), digest)

	f.sql(`UPDATE kgov_duties SET until = '-infinity', state = '{"next":1000}'`)
	assert.Regexp(t, `(?s)of kgov_duties is not as it was written.*delete it`, only.refusal())
	f.sql("UPDATE kgov_agreed SET value = convert_to('whsec_' || repeat('A', 44), 'UTF8') WHERE name IN (SELECT 'secret of ' || name FROM kgov_duties)")
	assert.Regexp(t, `(?s)of kgov_agreed is not as it was written.*delete it`, only.refusal())

	f.sql("DELETE FROM kgov_agreed", "DELETE FROM kgov_duties")
	f.startAll()
	kept, err := os.ReadFile(secrets[0])
	require.NoError(t, err)
	assert.Equal(t, secret, kept)
}
