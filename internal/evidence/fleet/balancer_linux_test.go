package fleet

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

func publishing(resource string) kernel.Request {
	return kernel.Request{Action: "report.publish", Resource: resource}
}

func TestATeamMovesToPostgresAndBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	first, other := f.servers[0], f.servers[1]
	f.Write("deploy.sh", "echo deployed\n")
	f.Kgov(75, "bot", "exec", "--", "sh", "deploy.sh")
	forgotten := &server{fleet: f, db: f.DB, socket: first.socket + "-alone"}
	forgotten.startWith()
	defer forgotten.kill()
	forgotten.awaitHealth()
	f.startAll()
	assert.Equal(t, 1, forgotten.awaitExit(), "a server that has only the file stops")

	title, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", first.process.Process.Pid))
	require.NoError(t, err)
	assert.Contains(t, string(title), "serve")
	assert.NotContains(t, string(title), password)
	assert.NotContains(t, f.Kgov(2, "", "serve", first.address()).Stderr, password)
	for _, misplaced := range [][]string{{"audit", "verify"}, {"db", "backup"}, {"serve", "--listen"}} {
		assert.NotContains(t, f.Kgov(1, "", append(misplaced, first.address())...).Stderr, password)
	}
	fileless := f.Command("", "serve", "-C", t.TempDir(), "--listen", "127.0.0.1:0", "--log", first.address())
	fileless.Env = append(fileless.Env, "KGOV_DB=")
	assert.Contains(t, kgovtest.Capture(t, fileless).Stderr, "name this server's file with --db")
	assert.Contains(t, f.Kgov(2, "", "serve", "--listen", "127.0.0.1:0", "--log", "").Stderr, "it is empty")
	for _, args := range [][]string{{"request", "a", "r"}, {"db", "purge"}, {"serve", "--listen", "127.0.0.1:0"}} {
		assert.Contains(t, f.Kgov(1, "bot", args...).Stderr, "is a copy of a log in a database")
	}
	assert.Contains(t, f.Kgov(0, "", "status").Stdout, "a server's copy of a log in a database")
	assert.Contains(t, f.Kgov(0, "", "status", "--format=json").Stdout, `"copy": true`)
	assert.NotContains(t, f.Kgov(0, "ana", "status", "--db", f.balancer.URL).Stdout, "copy")
	asStore := f.Kgov(1, "", "serve", "--listen", "127.0.0.1:0", "--db", first.address()).Stderr
	assert.Contains(t, asStore, "with --log")
	assert.NotContains(t, asStore, password)
	wrong := f.Kgov(1, "", "serve", "--db", filepath.Join(t.TempDir(), "new.db"), "--log", first.address(), "--listen", "127.0.0.1:0", "--store-id", "0123", "--log-key", first.keyFile())
	assert.Contains(t, wrong.Stderr, "not that of --store-id")

	// Each of a command's calls goes to the other server.
	linked := func(code int, name string, args ...string) string {
		output := f.Kgov(code, name, append([]string{"--db", f.balancer.URL}, args...)...)
		return output.Stdout + output.Stderr
	}
	listed, err := f.client("ana").ListTickets(t.Context(), kernel.TicketFilter{}, 1)
	require.NoError(t, err)
	ticket := string(listed.Items[0].ID)
	assert.Contains(t, linked(0, "ana", "ticket", "show", ticket), "echo deployed")
	linked(0, "ana", "ticket", "approve", ticket, "--yes")
	assert.Contains(t, linked(0, "ana", "audit", "verify"), "verified")

	require.NoError(t, f.client("bot").StoreFiles(t.Context(), "ACC-bot", [][]byte{[]byte("nothing needs this")}))
	assert.Contains(t, f.Kgov(0, "", "db", "purge", "--log", first.address()).Stdout, "dropped 1 stored file")
	_, err = f.client("bot", other).StoredFile(t.Context(), statement.DigestOf([]byte("nothing needs this")))
	require.ErrorIs(t, err, kernel.ErrNotStored)

	assert.Contains(t, f.Kgov(0, "", "db", "detach", "--yes", "--log="+first.address()).Stdout, "is a store of its own")
	for _, s := range f.servers {
		assert.Equal(t, 1, s.awaitExit())
	}
	assert.Contains(t, other.log.String(), "the log has left this database")
	assert.Contains(t, f.Kgov(0, "ana", "ticket", "show", ticket).Stdout, "echo deployed")
	assert.Equal(t, "deployed\n", f.Kgov(0, "bot", "exec", "--", "sh", "deploy.sh").Stdout)
	assert.Contains(t, f.Kgov(1, "", "db", "detach", "--yes", "--log", first.address()).Stderr, "follows no database")
}

func TestServersStopAndSayWhy(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 2)
	f.startAll()
	f.sql("CREATE TABLE old_head AS TABLE kgov_head")
	require.NoError(t, second(f.client("bot").Authorize(t.Context(), key("bot"), publishing("q3"))))
	f.sql("SET session_replication_role = replica", "DELETE FROM kgov_records WHERE position = 1; DELETE FROM kgov_head; INSERT INTO kgov_head TABLE old_head")
	for _, s := range f.servers {
		assert.Equal(t, 1, s.awaitExit())
		assert.Regexp(t, `"msg":"stopping for good","cause":".*rolled back: it has 1 records, and had 2`, s.log.String())
	}
}

// A caller is one token's way to one server.
type caller struct {
	*server
	token string
}

func (c caller) post(ctx context.Context, method string, body []byte) (remote.Reply, error) {
	carrier := c.carrier()
	defer func() { _ = carrier.Close() }()
	return carrier.Carry(ctx, remote.Post{Method: method, Body: body, Token: c.token})
}

func (c caller) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	reply, err := c.post(ctx, method, body)
	return reply.Body, err
}

func TestALoginIsGoodAtEveryServerAndOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 3)
	f.startAll()
	ctx := t.Context()
	challenge, err := remote.GetChallenge.Call(ctx, caller{server: f.servers[0]}, remote.None{})
	require.NoError(t, err)
	login, err := validation.Login{Server: f.balancer.URL, Store: challenge.Store, Challenge: challenge.Challenge}.SignedBy(key("bot"))
	require.NoError(t, err)
	token, err := remote.LogIn.Call(ctx, caller{server: f.servers[1]}, login)
	require.NoError(t, err)
	require.ErrorIs(t, second(remote.LogIn.Call(ctx, caller{server: f.servers[2]}, login)), kernel.ErrDuplicate)

	everywhere := func(token string, status int) {
		t.Helper()
		for _, s := range f.servers {
			reply, err := caller{s, token}.post(ctx, "overview", []byte("{}"))
			require.NoError(t, err)
			assert.Equal(t, status, reply.Status, "%s", reply.Body)
		}
	}
	everywhere(token.Token, http.StatusOK)

	revoke := statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(key("bot").PublicKey())}
	require.NoError(t, second(f.client("ana").Propose(ctx, key("ana"), "", revoke)))
	everywhere(token.Token, http.StatusUnauthorized)
}

func TestOneServerNotifiesAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 3)
	hooks := f.withReceiver()

	// What a server told before it had a database is not told again.
	alone := f.servers[0]
	alone.startWith()
	alone.awaitHealth()
	early := f.Ask("bot", publishing("early")).Ticket
	want := []string{hooks.await(t, early).header.Get("webhook-id")}
	require.Eventually(t, func() bool {
		files, _ := filepath.Glob(filepath.Join(workspace.HostFolder(f.DB), "notify", "*.json"))
		position, _ := os.ReadFile(files[0])
		return bytes.Contains(position, []byte(early))
	}, patience, 20*time.Millisecond)
	alone.kill()

	f.startAll()
	tell := func(through *server) delivery {
		before := f.sql("SELECT octet_length(state) FROM kgov_duties")
		decision, err := f.client("bot", through).Authorize(t.Context(), key("bot"), publishing(fmt.Sprint(len(want))))
		require.NoError(t, err)
		told := hooks.await(t, decision.Ticket)
		want = append(want, told.header.Get("webhook-id"))
		// The position is saved after the answer, and has each open ticket.
		require.Eventually(t, func() bool {
			return f.sql(fmt.Sprintf("SELECT octet_length(state) >= %s + %d FROM kgov_duties", before, len(decision.Ticket))) == "t"
		}, patience, 20*time.Millisecond)
		return told
	}
	require.Equal(t, "0", tell(f.servers[1]).from)

	// An owner that is frozen loses the duty, and tells nothing when it wakes.
	require.NoError(t, f.servers[0].process.Process.Signal(syscall.SIGSTOP))
	owner := tell(f.servers[2]).from
	require.NoError(t, f.servers[0].process.Process.Signal(syscall.SIGCONT))
	require.NotEqual(t, "0", owner)
	require.Equal(t, owner, tell(f.servers[0]).from)

	f.servers[owner[0]-'0'].kill()
	require.NotEqual(t, owner, tell(f.servers[0]).from)

	// A file that takes the log back also gets the secret, and tells what the servers had not.
	for _, s := range f.servers {
		s.kill()
	}
	moved := f.servers[1]
	moved.db = filepath.Join(t.TempDir(), "new.db")
	f.Kgov(0, "", "db", "detach", "--yes", "--db", moved.db, "--log", moved.address(), "--log-key", alone.keyFile())
	f.Kgov(0, "bot", "ticket", "withdraw", string(early), "--db", moved.db)
	moved.startWith()
	want = append(want, string(early)+"_withdrawn")
	require.Eventually(t, func() bool { return len(hooks.all()) >= len(want) }, patience, 20*time.Millisecond)

	secrets, err := filepath.Glob(filepath.Join(workspace.HostFolder(f.servers[2].db), "notify", "*.secret"))
	require.NoError(t, err)
	secret, err := os.ReadFile(secrets[0])
	require.NoError(t, err)
	verifier, err := standardwebhooks.NewWebhook(strings.TrimSpace(string(secret)))
	require.NoError(t, err)
	var got []string
	for _, told := range hooks.all() {
		require.NoError(t, verifier.Verify(told.body, told.header), "every server signs alike")
		got = append(got, told.header.Get("webhook-id"))
	}
	assert.Equal(t, want, got)
}

// A watcher calls then once it has been given "ready".
type watcher struct {
	buffer
	once sync.Once
	then func()
}

func (w *watcher) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("ready")) {
		defer w.once.Do(w.then)
	}
	return w.buffer.Write(p)
}

func TestTheRunnerRefusesADatabaseThatItsCommandsCouldWrite(t *testing.T) {
	t.Parallel()
	schema := kgovtest.OwnDatabase(t)
	require.NoError(t, schema.Cluster.RestartOnLoopback())
	f := newFleet(t, schema, 1)
	f.withRunner()
	only := f.servers[0]
	only.start() // by the socket
	assert.Equal(t, 1, only.awaitExit())
	assert.Regexp(t, `lets them in at 127.0.0.1:\d+ with no password`, only.log.String())
	f.Ask("bot", publishing("the store has not moved"))

	schema.Cluster.Stop()
	rules := "local all all trust\nhost all all all scram-sha-256\n"
	require.NoError(t, os.WriteFile(filepath.Join(schema.Cluster.Data(), "pg_hba.conf"), []byte(rules), 0o600))
	require.NoError(t, schema.Cluster.Start())
	f.startAll()
}

func TestARunIsReachedThroughAnyServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, kgovtest.Database(t), 3, kgovtest.Agent("other"))
	f.withRunner()
	f.trust("deploy", "echo ready $TOKEN; echo built > out.txt\n", "out.txt")
	f.trust("linger", "echo ready; sleep 600\n")
	f.startAll()
	ctx := t.Context()

	var printed buffer
	result, err := tray.Open(f.client("bot")).Run(ctx, key("bot"), "deploy", tray.RunOptions{Stdout: &printed})
	require.NoError(t, err)
	assert.Equal(t, "ready ***\n", printed.String())
	assert.FileExists(t, filepath.Join(f.Root, "out.txt"))
	for _, s := range f.servers {
		progress, err := protocol.Follow.Call(ctx, f.client("ana", s), protocol.Position{Run: result.Decision.Record})
		require.NoError(t, err)
		assert.Equal(t, "ready ***\n", string(progress.Pieces[0].Bytes))
		listed, err := protocol.List.Call(ctx, f.client("bot", s), remote.None{})
		require.NoError(t, err)
		assert.Len(t, listed, 1)

		require.ErrorIs(t, second(protocol.Fetch.Call(ctx, f.client("ana", s), protocol.Part{Run: result.Decision.Record})), kernel.ErrRefused)
		require.ErrorIs(t, second(protocol.Follow.Call(ctx, f.client("other", s), protocol.Position{Run: result.Decision.Record})), kernel.ErrNotFound)
		listed, err = protocol.List.Call(ctx, f.client("other", s), remote.None{})
		require.NoError(t, err)
		assert.Empty(t, listed)
	}

	// longRun starts one on the first server, and returns it with its requester gone.
	longRun := func() uint64 {
		following, leave := context.WithCancel(ctx)
		defer leave()
		result, _ := tray.Open(f.client("bot", f.servers[0])).Run(following, key("bot"), "linger", tray.RunOptions{Stdout: &watcher{then: leave}})
		require.True(t, result.Decision.Allowed(), result.Decision.Reason)
		return result.Decision.Record
	}
	endOf := func(run uint64, through *server) *protocol.End {
		client := f.client("bot", through)
		for at := (protocol.Position{Run: run}); ; {
			progress, err := protocol.Follow.Call(ctx, client, at)
			require.NoError(t, err)
			if progress.End != nil {
				return progress.End
			}
			at.Offset = progress.Next
		}
	}
	run := longRun()
	require.NoError(t, second(protocol.Cancel.Call(ctx, f.client("bot", f.servers[1]), run)))
	assert.True(t, endOf(run, f.servers[2]).Cancelled)

	run = longRun()
	f.sql("INSERT INTO kgov_jobs SELECT 'moved', 'another name', state, '-infinity' FROM kgov_jobs LIMIT 1")
	f.servers[0].kill()
	end := endOf(run, f.servers[1])
	assert.Equal(t, statement.NoExitCode, end.ExitCode)
	assert.Contains(t, end.Error, "its outcome is unknown")
	assert.Contains(t, f.servers[1].log.String()+f.servers[2].log.String(), `was refused","table":"kgov_jobs"`, "a copy of a job does not pass for one")
	assert.NotContains(t, f.servers[1].log.String()+f.servers[2].log.String(), fmt.Sprintf(`"a run starts","run":%d,`, run))
}
