package postgres_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

func TestAStoreMovesInAndBackWhole(t *testing.T) {
	s := newSite(t)
	ctx := t.Context()
	// Several pages of records, and more files than one step takes.
	var writers errgroup.Group
	for i := range 8 {
		writers.Go(func() error {
			return second(s.Authorize(ctx, key("ana"), kernel.Request{Action: "a", Resource: fmt.Sprint(i), Reason: "r", Params: map[string]string{"p": strings.Repeat("é", 200_000)}}))
		})
	}
	require.NoError(t, writers.Wait())
	var early []statement.Digest
	for range 3 {
		early = append(early, s.store(s.Kernel, "bot", bytes.Repeat([]byte(rand.Text()), 200_000)))
	}
	waiting := s.Ask("bot", publish).Ticket
	_, _, err := s.Compact(ctx)
	require.NoError(t, err)
	before := s.export(s.Kernel)

	first, other := s.first(), s.another()
	assert.Equal(t, before, s.export(other))
	lines := s.sql("SELECT convert_from(record, 'UTF8') FROM kgov_records ORDER BY position")
	assert.True(t, strings.HasPrefix(before, lines+"\n{\"end\":"), "the database has the export's bytes")

	s.approve(other, waiting)
	late := s.store(other, "bot", []byte("stored through another server"))
	s.store(first, "ana", []byte("stored through another server"))
	whole := s.export(other)

	// The file that takes the log back is behind, and has no server.
	behind := s.backup(first)
	s.ask(other, "one more")
	home := s.open(behind)
	require.NoError(t, home.Detach(ctx, s.connect()))
	assert.True(t, strings.HasPrefix(s.export(home), whole[:strings.LastIndex(whole, `{"end"`)]))
	assert.Contains(t, s.export(home), "one more")
	for _, digest := range append(early, late) {
		assert.True(t, s.has(home.As("ACC-bot"), digest))
	}
	assert.True(t, s.ask(home, publish.Resource).Allowed(), "an approval outlasts both moves")

	for _, k := range []*kernel.Kernel{first, other} {
		refused(t, second(k.Check(ctx, "ACC-bot", publish)), storage.ErrClosed, "has left this database")
	}
	assert.ErrorContains(t, s.open(s.DB).Detach(ctx, s.connect()), "has left this database", "two files cannot both take it")
	assert.ErrorContains(t, kernel.Build(ctx, s.newPath(), s.connect()), "has left this database")

	assert.ErrorContains(t, second(s.follow(behind)), "has left this database", "nor can the one that took it come back")

	s.schema = kgovtest.Database(t)
	require.NoError(t, second(s.follow(behind)), "it can move in again")
	assert.Equal(t, s.export(home), s.export(s.another()))
}

func TestADetachThatIsCutShortCanBeRunAgain(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.first().Close())
	s.sql(`CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.layout = 2; RETURN NEW; END'`,
		"CREATE TRIGGER spoil BEFORE UPDATE ON kgov_head FOR EACH ROW EXECUTE FUNCTION spoil()")
	require.ErrorContains(t, s.open(s.DB).Detach(t.Context(), s.connect()), "another release")
	refused(t, second(s.Authorize(t.Context(), key("bot"), publish)), kernel.ErrFollows, "a copy")
	require.Equal(t, "t", s.sql("DROP TRIGGER spoil ON kgov_head", "UPDATE kgov_head SET layout = 1 RETURNING left_to IS NOT NULL"))
	require.NoError(t, s.open(s.DB).Detach(t.Context(), s.connect()))
	s.Ask("bot", publish)
}

func TestAFileThatFollowsDoesNothingByItself(t *testing.T) {
	s := newSite(t)
	ctx, earlier := t.Context(), s.backup(s.Kernel)
	first := s.first()
	s.ask(first, "q3")
	for _, path := range []string{s.DB, s.backup(first)} {
		alone := s.open(path)
		for _, err := range []error{
			second(alone.Authorize(ctx, key("bot"), publish)), second(alone.Check(ctx, "ACC-bot", publish)), alone.CheckCurrent(ctx),
			alone.StoreFiles(ctx, "ACC-bot", [][]byte{{1}}), second(alone.Purge(ctx, kernel.PurgeOptions{})),
			second(kernel.Restore(ctx, path, path, kernel.AuditOptions{})), second(kernel.Restore(ctx, path, earlier, kernel.AuditOptions{})),
		} {
			refused(t, err, kernel.ErrFollows, "is a copy of a log in a database")
		}
		assert.Equal(t, s.export(first), s.export(alone))
	}
	_, _, err := s.Compact(ctx)
	require.NoError(t, err)
	s.ask(first, "after a compaction")
	refused(t, second(s.Authorize(ctx, key("bot"), publish)), kernel.ErrFollows, "a copy")
}

func TestAProgramThatHadTheFileOpenBeforeItMovedStopsDeciding(t *testing.T) {
	s := newSite(t)
	require.NoError(t, second(s.Check(t.Context(), "ACC-bot", publish)))
	require.NoError(t, s.first().Close())
	require.NoError(t, second(s.another().Propose(t.Context(), key("ana"), "", statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})))
	refused(t, second(s.Check(t.Context(), "ACC-bot", publish)), kernel.ErrFollows, "a copy")
}

func TestServersThatStartAtOnceFillTheDatabaseOnce(t *testing.T) {
	s := newSite(t)
	digest := s.store(s.Kernel, "bot", []byte("a script"))
	s.Ask("bot", publish)
	var starting errgroup.Group
	var servers []*kernel.Kernel
	for _, path := range []string{s.backup(s.Kernel), s.backup(s.Kernel), s.DB} {
		db := s.connect()
		k := s.open(path)
		servers = append(servers, k)
		starting.Go(func() error { return k.Follow(t.Context(), db) })
	}
	require.NoError(t, starting.Wait())
	for i, k := range servers {
		s.ask(k, fmt.Sprint(i))
	}
	for _, k := range servers {
		assert.Equal(t, s.export(servers[0]), s.export(k))
		assert.True(t, s.has(k.Client, digest))
	}
}

func TestAFillThatIsCutLeavesOnePlaceToWrite(t *testing.T) {
	for name, cut := range map[string]pgtest.Cut{"half-way": pgtest.CutRequest, "at its commit": pgtest.CutAnswer} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			proxy := s.proxy()
			db := connect(t, s.schema.URLThrough(proxy.Folder), s.schema.Key)
			proxy.CutNext(cut)
			require.Error(t, s.open(s.DB).Follow(t.Context(), db))
			tables := s.sql("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()")
			_, err := s.Authorize(t.Context(), key("bot"), publish)
			if cut == pgtest.CutRequest {
				assert.Equal(t, "0", tables)
				require.NoError(t, err)
			} else {
				refused(t, err, kernel.ErrFollows, "a copy")
			}
			s.ask(s.first(), "q4")
			assert.Equal(t, s.export(s.Kernel), s.export(s.another()))
		})
	}
}

// fatal is a log whose filling its server does not survive.
type fatal struct{ shared.Log }

func (f fatal) Fill(ctx context.Context, store statement.Digest, batches iter.Seq2[shared.Batch, error]) (shared.Head, bool, error) {
	return f.Log.Fill(ctx, store, func(yield func(shared.Batch, error) bool) {
		for batch, err := range batches {
			yield(batch, err)
			runtime.Goexit()
		}
	})
}

func TestAServerThatDiesWhileItFillsStartsAgain(t *testing.T) {
	s := newSite(t)
	db, dying, died := s.connect(), s.open(s.DB), make(chan struct{})
	go func() {
		defer close(died)
		_ = dying.Follow(t.Context(), fatal{db})
	}()
	<-died
	refused(t, second(s.Authorize(t.Context(), key("bot"), publish)), kernel.ErrFollows, "a copy")
	require.ErrorIs(t, second(db.Head(t.Context())), shared.ErrEmpty)
	s.ask(s.first(), "q3")
	assert.Equal(t, s.export(s.Kernel), s.export(s.another()))
}

func TestAFileWithRecordsOfItsOwnCannotJoin(t *testing.T) {
	s := newSite(t)
	older, forked, longer := s.backup(s.Kernel), s.backup(s.Kernel), s.backup(s.Kernel)
	s.ask(s.open(forked), "on its own")
	for _, resource := range []string{"a", "b", "c"} {
		s.ask(s.open(longer), resource)
	}
	s.ask(s.first(), "q3")
	for _, path := range []string{forked, longer, kgovtest.New(t).DB} {
		k, err := s.follow(path)
		refused(t, err, kernel.ErrWouldLose, "has records that the database lacks")
		s.ask(k, "it is left as it was")
	}
	k, err := s.follow(older)
	require.NoError(t, err)
	assert.Equal(t, s.export(s.Kernel), s.export(k))
	assert.FileExists(t, older+".replaced")
}

func TestAServersFileIsNotGivenUpForADatabaseThatHasLess(t *testing.T) {
	s := newSite(t)
	older, first := s.backup(s.Kernel), s.first()
	s.ask(first, "q3")
	require.NoError(t, first.Close())
	s.schema = kgovtest.Database(t)
	require.NoError(t, second(s.follow(older)))
	_, err := s.follow(s.DB)
	refused(t, err, kernel.ErrWouldLose, "has followed another database")
	assert.Contains(t, kernel.Hint(err), "keep the servers' files")
}

func TestALostDatabaseComesBackOnlyByARestore(t *testing.T) {
	s := newSite(t)
	first := s.first()
	s.approve(first, s.ask(first, "q3").Ticket)
	digest := s.store(first, "bot", []byte("a script"))
	s.sql("DROP SCHEMA "+s.schema.Name+" CASCADE", "CREATE SCHEMA "+s.schema.Name)
	refused(t, s.stopped(first), kernel.ErrTampered, "lost the whole log, of 3 records")
	refused(t, second(s.follow(s.DB)), kernel.ErrTampered, "the database is empty")

	moved := s.newPath()
	require.NoError(t, os.Rename(s.DB, moved))
	require.NoError(t, second(kernel.Restore(t.Context(), s.DB, moved, kernel.AuditOptions{})))
	s.first()
	other := s.another()
	assert.True(t, s.has(other.Client, digest))
	assert.False(t, s.ask(other, "q3").Allowed(), "the ticket may have been spent in what was lost")
}

func TestCapsAndPurgesOfStoredFilesAreTheLogs(t *testing.T) {
	s := newSite(t, kgovtest.Setting("stored_bytes", "3000"), kgovtest.Agent("other"))
	first, other := s.first(), s.another()
	content := bytes.Repeat([]byte("a"), 2000)
	digest := s.store(first, "bot", content)
	require.ErrorIs(t, other.StoreFiles(t.Context(), "ACC-bot", [][]byte{content[1:]}), kernel.ErrCapped)
	assert.False(t, s.has(first.As("ACC-other"), digest))
	s.store(other, "other", content)
	assert.True(t, s.has(first.As("ACC-other"), digest))
	assert.True(t, s.has(s.another().As("ACC-other"), digest))

	away := s.backup(first)
	require.NoError(t, second(other.Purge(t.Context(), kernel.PurgeOptions{})))
	assert.False(t, s.has(first.Client, digest))
	assert.Equal(t, "0", s.sql("SELECT sum(octet_length(content)) FROM kgov_files"))
	s.store(first, "other", content)
	back, err := s.follow(away)
	require.NoError(t, err)
	assert.False(t, s.has(back.As("ACC-bot"), digest))
	s.store(back, "bot", content[1:])
}

func TestAFileThatIsStoredAgainThroughOneServerIsSparedByAll(t *testing.T) {
	s := newSite(t)
	first, other := s.first(), s.another()
	sweepAfter := func(days int) {
		s.Advance(time.Duration(days) * 24 * time.Hour)
		_, _, err := first.Compact(t.Context())
		require.NoError(t, err)
	}
	spared, forgotten := s.store(first, "bot", []byte("wanted again")), s.store(other, "bot", []byte("forgotten"))
	sweepAfter(2)
	s.Advance(9 * 24 * time.Hour)
	s.store(other, "bot", []byte("wanted again"))
	sweepAfter(0)
	for _, k := range []*kernel.Kernel{first, other, s.another()} {
		assert.True(t, s.has(k.Client, spared))
		assert.False(t, s.has(k.Client, forgotten))
	}
}
