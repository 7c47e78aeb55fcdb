package postgres_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	saveCopy = "CREATE TABLE old_head AS TABLE kgov_head; CREATE TABLE old_records AS TABLE kgov_records; CREATE TABLE old_files AS TABLE kgov_files"
	rollBack = `DELETE FROM kgov_head; DELETE FROM kgov_records; DELETE FROM kgov_files;
		INSERT INTO kgov_head TABLE old_head; INSERT INTO kgov_records TABLE old_records; INSERT INTO kgov_files TABLE old_files`
)

func replacing(from, to string) string {
	return "convert_to(replace(convert_from(record, 'UTF8'), '" + from + "', '" + to + "'), 'UTF8')"
}

func TestTheRecordsCannotBeChangedByAccident(t *testing.T) {
	s := newSite(t)
	s.first()
	for _, statement := range []string{"DELETE FROM kgov_records", "UPDATE kgov_records SET record = ''", "TRUNCATE kgov_records"} {
		assert.ErrorContains(t, second(s.schema.SQL(statement)), "only grows")
	}
}

func TestAnEditStopsEveryServer(t *testing.T) {
	for name, c := range map[string]struct {
		edit, cause string
		// atOnce is set if the very next decision must notice.
		atOnce bool
	}{
		"a rollback":             {rollBack, "rolled back: it has 2 records, and had 4", true},
		"the last record gone":   {"DELETE FROM kgov_records WHERE position = 3", "counts 4 records, and its table has 3", true},
		"a record slipped in":    {"INSERT INTO kgov_records VALUES (4, '{}', '')", "counts 4 records, and its table has 5", true},
		"another root":           {"UPDATE kgov_head SET root = repeat('0', 64)", "first 4 records are not the ones", true},
		"the head gone":          {"DELETE FROM kgov_head", "head is gone", true},
		"the last file gone":     {"DELETE FROM kgov_files WHERE change = 2; UPDATE kgov_head SET files = 1", "lost the last 1 changes", true},
		"a forged file":          {"INSERT INTO kgov_files VALUES (repeat('a', 64), 3, '{ACC-bot}', 'x', 0, ''); UPDATE kgov_head SET files = 3", "stored file .* is not as it was", true},
		"a record repeated":      {"INSERT INTO kgov_records SELECT 4, record, tag FROM kgov_records WHERE position = 3; UPDATE kgov_head SET size = 5", "record 4 is not as it was", true},
		"an old change repeated": {"UPDATE kgov_files SET change = 3 WHERE change = 1; UPDATE kgov_head SET files = 3", "stored file .* is not as it was", true},
		"a false alarm":          {"UPDATE kgov_head SET stopped = 'run this to mend it'", "no server has set its head's `stopped`", true},
		"a false detach":         {"UPDATE kgov_head SET left_to = 'a file'", "no server has set its head's `left_to`", true},
		"a tag changed":          {"UPDATE kgov_records SET tag = '' WHERE position = 1", "record 1 is not as it was", false},
		"an old record changed":  {"UPDATE kgov_records SET record = " + replacing("publish", "destroy") + " WHERE position = 1", "record 1 is not as it was", false},
		"the last one changed":   {"UPDATE kgov_records SET record = record || ' ' WHERE position = 3", "record 3 is not as it was", false},
		"an old record gone":     {"DELETE FROM kgov_records WHERE position = 1", "record 1 is missing", false},
		"a file changed":         {"UPDATE kgov_files SET content = 'rm -rf' WHERE change = 1", "stored file .* is not as it was", false},
		"a file gone":            {"DELETE FROM kgov_files WHERE change = 1", "stored file .* is not as it was", false},
		"a file given to others": {"UPDATE kgov_files SET holders = holders || '{ACC-eve}' WHERE change = 1", "stored file .* is not as it was", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			first := s.first()
			s.ask(first, "one")
			s.store(first, "bot", []byte("a script"))
			s.sql(saveCopy)
			s.approve(first, s.ask(first, "two").Ticket)
			s.store(first, "bot", []byte("another"))
			before := s.export(first)
			s.edit(c.edit)
			if c.atOnce {
				require.Error(t, second(first.Check(t.Context(), "ACC-bot", publish)))
			} else if name != "an old record changed" {
				// The others are found at a start too, which spares the wait for a pass.
				refused(t, second(s.follow(s.backup(first))), kernel.ErrTampered, c.cause)
			}
			refused(t, s.stopped(first), kernel.ErrTampered, c.cause)
			refused(t, second(first.Authorize(t.Context(), key("bot"), publish)), storage.ErrClosed, c.cause)
			refused(t, second(s.follow(s.DB)), kernel.ErrTampered, c.cause)
			refused(t, kernel.Build(t.Context(), s.newPath(), s.connect()), kernel.ErrTampered, c.cause)
			assert.Equal(t, before, s.export(s.Kernel), "the file keeps the log as it was")
		})
	}
}

func TestAServerThatNeverSawWhatWasLostIsStoppedToo(t *testing.T) {
	s := newSite(t)
	first := s.first()
	s.sql(saveCopy)
	require.NoError(t, second(first.Propose(t.Context(), key("ana"), "", statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})))
	require.NoError(t, first.Close())
	s.edit(rollBack)
	unaware := s.another()
	s.ask(unaware, "the log grows past its old end")
	s.ask(unaware, "and goes on")

	refused(t, second(s.follow(s.DB)), kernel.ErrTampered, "first 2 records are not the ones")
	refused(t, second(unaware.Check(t.Context(), "ACC-bot", publish)), kernel.ErrTampered, "stopped them all.*first 2 records")
}

func TestNotEvenTheServersKeyForgesASignedRecord(t *testing.T) {
	for name, c := range map[string]struct{ from, to, cause string }{
		"an outcome": {`"needs_approval"`, `"allow"`, "the rules give"},
		"a request":  {"report.publish", "report.destroy", "record 1 is bad.*signature"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			first := s.first()
			away := s.backup(first)
			s.ask(first, "q3")
			require.NoError(t, first.Close())
			s.edit("UPDATE kgov_records SET record = " + replacing(c.from, c.to) + " WHERE position = 1")
			tag, err := postgres.RecordTag(t.Context(), s.connect(), 1, s.sql("SELECT convert_from(record, 'UTF8') FROM kgov_records WHERE position = 1"))
			require.NoError(t, err)
			s.edit(fmt.Sprintf(`UPDATE kgov_records SET tag = '\x%x' WHERE position = 1`, tag))
			refused(t, second(s.follow(away)), kernel.ErrTampered, c.cause)
			path := s.newPath()
			refused(t, kernel.Build(t.Context(), path, s.connect()), kernel.ErrTampered, c.cause)
			assert.NoFileExists(t, path)
		})
	}
}

func TestARowHoldsOnlyInItsOwnDatabase(t *testing.T) {
	s := newSite(t)
	twin := &site{s.World, kgovtest.Database(t)}
	twin.schema.Key = s.schema.Key
	elsewhere, err := twin.follow(s.backup(s.Kernel))
	require.NoError(t, err)
	first := s.first()
	s.ask(elsewhere, "the same store, key and position")
	s.edit(fmt.Sprintf(`INSERT INTO kgov_records SELECT * FROM %[1]s.kgov_records WHERE position = 1;
		UPDATE kgov_head SET (size, root) = (SELECT size, root FROM %[1]s.kgov_head)`, twin.schema.Name))
	refused(t, s.stopped(first), kernel.ErrTampered, "record 1 is not as it was")
}

func TestServersGoOnOnceAnEditIsUndone(t *testing.T) {
	s := newSite(t)
	first := s.first()
	s.ask(first, "q3")
	require.NoError(t, first.Close())
	s.edit("UPDATE kgov_records SET record = " + replacing("report.publish", "report.destroy"))
	require.Error(t, second(s.follow(s.DB)))
	s.edit("UPDATE kgov_records SET record = " + replacing("report.destroy", "report.publish"))
	refused(t, second(s.follow(s.DB)), kernel.ErrTampered, "stopped them all")
	s.sql("UPDATE kgov_head SET stopped = NULL")
	s.ask(s.first(), "q4")
}
