package postgres_test

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestMain(m *testing.M) { kgovtest.Main(m) }

// patience is for a machine that is very busy. No test waits it out and passes.
const patience = 2 * time.Minute

var (
	publish = kernel.Request{Action: "report.publish", Resource: "q3"}
	key     = kgovtest.Key
	quiet   = slog.New(slog.DiscardHandler)
)

func second[T any](_ T, err error) error { return err }

// A site is a world and a database for it.
type site struct {
	*kgovtest.World
	schema pgtest.Schema
}

func newSite(t *testing.T, more ...[]statement.Change) *site {
	t.Parallel()
	return &site{kgovtest.New(t, more...), kgovtest.Database(t)}
}

func (s *site) sql(statements ...string) string {
	s.T.Helper()
	rows, err := s.schema.SQL(statements...)
	require.NoError(s.T, err)
	return rows
}

// edit is sql by someone who gets round the trigger.
func (s *site) edit(statements string) {
	s.T.Helper()
	s.sql("SET session_replication_role = replica", statements)
}

func connect(t testing.TB, address, keyFile string) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), address, postgres.KeyFile(keyFile), quiet)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func (s *site) connect() *postgres.DB { return connect(s.T, s.schema.URL(), s.schema.Key) }

func (s *site) newPath() string { return filepath.Join(s.T.TempDir(), "store.db") }

func (s *site) open(path string) *kernel.Kernel {
	s.T.Helper()
	k, err := kernel.Open(path, kernel.WithClock(s.Now))
	require.NoError(s.T, err)
	s.T.Cleanup(func() { require.NoError(s.T, k.Close()) })
	return k
}

// follow returns a server's kernel on a file that exists.
func (s *site) follow(path string) (*kernel.Kernel, error) {
	db := s.connect()
	k := s.open(path)
	return k, k.Follow(s.T.Context(), db)
}

// first returns the kernel of the server that has the world's own file.
func (s *site) first() *kernel.Kernel {
	s.T.Helper()
	k, err := s.follow(s.DB)
	require.NoError(s.T, err)
	return k
}

// another returns the kernel of a new server.
func (s *site) another() *kernel.Kernel { return s.anotherAt(s.schema.URL()) }

func (s *site) anotherAt(address string) *kernel.Kernel {
	s.T.Helper()
	db, path := connect(s.T, address, s.schema.Key), s.newPath()
	require.NoError(s.T, kernel.Build(s.T.Context(), path, db))
	k := s.open(path)
	require.NoError(s.T, k.Follow(s.T.Context(), db))
	return k
}

func (s *site) backup(k *kernel.Kernel) string {
	path := s.newPath()
	require.NoError(s.T, k.Backup(s.T.Context(), path))
	return path
}

func (s *site) ask(k *kernel.Kernel, resource string) kernel.Decision {
	s.T.Helper()
	decision, err := k.Authorize(s.T.Context(), key("bot"), kernel.Request{Action: publish.Action, Resource: resource})
	require.NoError(s.T, err)
	return decision
}

func (s *site) approve(k *kernel.Kernel, id statement.TicketID) {
	s.T.Helper()
	ticket, err := k.Ticket(s.T.Context(), id)
	require.NoError(s.T, err)
	require.NoError(s.T, second(k.Vote(s.T.Context(), key("ana"), ticket, statement.Approve, "")))
}

func (s *site) store(k *kernel.Kernel, name string, content []byte) statement.Digest {
	s.T.Helper()
	require.NoError(s.T, k.StoreFiles(s.T.Context(), kgovtest.ID(name), [][]byte{content}))
	return statement.DigestOf(content)
}

func (s *site) has(k *kernel.Client, digest statement.Digest) bool {
	s.T.Helper()
	found, err := k.ReadFiles(s.T.Context(), []statement.Digest{digest})
	require.NoError(s.T, err)
	return len(found) == 1
}

// export audits a store that has caught up, and returns its export.
func (s *site) export(k *kernel.Kernel) string {
	s.T.Helper()
	var out bytes.Buffer
	require.NoError(s.T, second(k.Overview(s.T.Context())))
	require.NoError(s.T, second(k.Audit(s.T.Context(), kernel.AuditOptions{})))
	require.NoError(s.T, second(k.Export(s.T.Context(), &out, nil)))
	return out.String()
}

// stopped waits until a server has stopped by itself, and returns why.
func (s *site) stopped(k *kernel.Kernel) error {
	ctx, cancel := context.WithTimeout(s.T.Context(), patience)
	defer cancel()
	return k.WaitForStop(ctx)
}

func refused(t testing.TB, err, kind error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	require.Regexp(t, cause, err.Error())
	require.NotEmpty(t, kernel.Hint(err))
}
