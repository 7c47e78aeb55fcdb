package postgres

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// layout is that of schema.sql.
const layout = 1

// The tables' own ends are read with the head, so that an edit there shows at once.
const headQuery = `
	SELECT ` + unfitness + `, layout, store, database, key_check, size, root, files, stopped, left_to,
		(SELECT coalesce(max(position) + 1, 0) FROM kgov_records), (SELECT coalesce(max(change), 0) FROM kgov_files)
	FROM kgov_head`

func (d *DB) scanHead(row pgx.Row) (head shared.Head, err error) {
	var flaw string
	var itsLayout int
	var found identity
	var stopped, leftTo *string
	var records, files uint64
	err = row.Scan(&flaw, &itsLayout, &found.store, &found.database, &found.keyCheck, &head.Size, &head.Root, &head.Files, &stopped, &leftTo, &records, &files)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return head, edited("the log's head is gone")
	case err != nil:
		return head, err
	case flaw != "":
		return head, unfit(flaw)
	case itsLayout != layout:
		return head, unfit("layout")
	}
	s, err := d.recognize(found)
	if err != nil {
		return head, err
	}
	var trulyStopped, trulyLeft bool
	head.Database = found.database
	head.Stopped, trulyStopped = s.untagged(forStopped, stopped)
	head.LeftTo, trulyLeft = s.untagged(forLeftTo, leftTo)
	switch {
	case !trulyStopped:
		return head, edited("no server has set its head's `stopped`")
	case !trulyLeft:
		return head, edited("no server has set its head's `left_to`")
	case records != head.Size:
		return head, edited("its head counts %d records, and its table has %d", head.Size, records)
	case files != head.Files:
		return head, edited("its head counts %d changes to stored files, and its table has %d", head.Files, files)
	}
	return head, nil
}

// Head implements shared.Log.
func (d *DB) Head(ctx context.Context) (head shared.Head, err error) {
	err = d.call(ctx, d.log, briefTime, func(ctx context.Context) (err error) {
		head, err = d.scanHead(d.log.QueryRow(ctx, headQuery))
		return err
	})
	return head, err
}

// A page is the first rows of a query, up to the one that takes their size past a limit.
// PostgreSQL knows a value's size without reading it.
func page(columns, table, condition, order, content string) string {
	return `SELECT ` + columns + ` FROM (
		SELECT *, sum(octet_length(` + content + `)) OVER (ORDER BY ` + order + ` ROWS UNBOUNDED PRECEDING) - octet_length(` + content + `) AS before
		FROM ` + table + ` WHERE ` + condition + ` ORDER BY ` + order + ` LIMIT 1024
	) AS page WHERE before < 2 * 1024 * 1024 ORDER BY ` + order
}

// Records implements shared.Log.
func (d *DB) Records(ctx context.Context, from uint64) ([][]byte, error) {
	return d.records(ctx, from, "record", func(record []byte) []byte {
		hash := sha256.Sum256(record)
		return hash[:]
	})
}

// Hashes implements shared.Log.
func (d *DB) Hashes(ctx context.Context, from uint64) ([][]byte, error) {
	return d.records(ctx, from, "sha256(record)", func(hash []byte) []byte { return hash })
}

// records returns a column of the records from a position on, with none left out.
func (d *DB) records(ctx context.Context, from uint64, column string, hashOf func([]byte) []byte) ([][]byte, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	type row struct {
		Position   uint64
		Value, Tag []byte
	}
	rows, err := collect[row](ctx, d, d.log, bulkTime, page("position, "+column+", tag", "kgov_records", "position >= $1", "position", "record"), from)
	values := make([][]byte, len(rows))
	for i, record := range rows {
		position := from + uint64(i)
		if record.Position != position {
			return nil, edited("record %d is missing", position)
		}
		if !hmac.Equal(record.Tag, s.recordTag(position, hashOf(record.Value))) {
			return nil, edited("record %d is not as it was written", position)
		}
		values[i] = record.Value
	}
	return values, err
}

// Changes implements shared.Log.
func (d *DB) Changes(ctx context.Context, after uint64) ([]shared.Listed, error) {
	files, err := d.files(ctx, "true", "change", after)
	for _, file := range files {
		if file.Change <= after { // or an old row could undo a later one
			return nil, edited("change %d to stored files comes after change %d", file.Change, after)
		}
		after = file.Change
	}
	return files, err
}

// Listing implements shared.Log.
func (d *DB) Listing(ctx context.Context, after statement.Digest) ([]shared.Listed, error) {
	return d.files(ctx, `cardinality(holders) = 0 OR encode(sha256(content), 'hex') = digest`, "digest", string(after))
}

// files returns the stored files that follow a value in a column. Each must meet the condition intact.
func (d *DB) files(ctx context.Context, intact, column string, after any) ([]shared.Listed, error) {
	s, err := d.sealer(ctx)
	if err != nil {
		return nil, err
	}
	type row struct {
		shared.Listed
		Tag    []byte
		Intact bool
	}
	rows, err := collect[row](ctx, d, d.log, bulkTime, page("digest, change, holders, unneeded, tag, "+intact, "kgov_files", column+" > $1", column, "content"), after)
	files := make([]shared.Listed, len(rows))
	for i, file := range rows {
		if !file.Intact || !hmac.Equal(file.Tag, s.fileTag(file.Listed)) {
			return nil, edited("the stored file %.64q is not as it was stored", file.Digest)
		}
		files[i] = file.Listed
	}
	return files, err
}

// Contents implements shared.Log.
func (d *DB) Contents(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error) {
	type file struct {
		Digest  statement.Digest
		Content []byte
	}
	files, err := collect[file](ctx, d, d.log, bulkTime, `SELECT digest, content FROM kgov_files WHERE digest = ANY ($1) AND cardinality(holders) > 0`, digests)
	contents := make(map[statement.Digest][]byte, len(files))
	for _, one := range files {
		contents[one.Digest] = one.Content
	}
	return contents, err
}

// LastChange implements shared.Log.
func (d *DB) LastChange(ctx context.Context, digest statement.Digest) (change uint64, err error) {
	err = d.call(ctx, d.log, briefTime, func(ctx context.Context) error {
		return d.log.QueryRow(ctx, `SELECT coalesce(max(change), 0) FROM kgov_files WHERE digest = $1`, string(digest)).Scan(&change)
	})
	return change, err
}
