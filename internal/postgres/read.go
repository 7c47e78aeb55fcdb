package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// layout is that of schema.sql.
const layout = 1

// The tables' own ends are read with the head, so that an edit there shows at once.
const headQuery = `
	SELECT ` + unfitness + `, layout, database, size, root, files, coalesce(stopped, ''), coalesce(left_to, ''),
		(SELECT coalesce(max(position) + 1, 0) FROM kgov_records), (SELECT coalesce(max(change), 0) FROM kgov_files)
	FROM kgov_head`

func scanHead(row pgx.Row) (head shared.Head, err error) {
	var flaw string
	var itsLayout int
	var records, files uint64
	err = row.Scan(&flaw, &itsLayout, &head.Database, &head.Size, &head.Root, &head.Files, &head.Stopped, &head.LeftTo, &records, &files)
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && head.Database == "":
		return head, fault.New(shared.ErrDiverged, "", "the database was edited: the log's head is gone")
	case err != nil:
		return head, err
	case flaw != "":
		return head, unfit(flaw)
	case itsLayout != layout:
		return head, unfit("layout")
	case records != head.Size:
		return head, fault.New(shared.ErrDiverged, "", "the database was edited: its head counts %d records, and its table has %d", head.Size, records)
	case files != head.Files:
		return head, fault.New(shared.ErrDiverged, "", "the database was edited: its head counts %d changes to stored files, and its table has %d", head.Files, files)
	}
	return head, nil
}

// Head implements shared.Log.
func (d *DB) Head(ctx context.Context) (head shared.Head, err error) {
	err = d.call(ctx, d.log, briefTime, func(ctx context.Context) (err error) {
		head, err = scanHead(d.log.QueryRow(ctx, headQuery))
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

func collect[T any](ctx context.Context, d *DB, query string, from any, scan pgx.RowToFunc[T]) (items []T, err error) {
	err = d.call(ctx, d.log, bulkTime, func(ctx context.Context) (err error) {
		rows, _ := d.log.Query(ctx, query, from) // the rows repeat the error
		items, err = pgx.CollectRows(rows, scan)
		return err
	})
	return items, err
}

// Records implements shared.Log.
func (d *DB) Records(ctx context.Context, from uint64) ([][]byte, error) {
	return collect(ctx, d, page("record", "kgov_records", "position >= $1", "position", "record"), from, pgx.RowTo[[]byte])
}

// Sums implements shared.Log.
func (d *DB) Sums(ctx context.Context, from uint64) ([]shared.Sum, error) {
	query := page("position, sha256(record)", "kgov_records", "position >= $1", "position", "record")
	return collect(ctx, d, query, from, func(row pgx.CollectableRow) (sum shared.Sum, err error) {
		var hash []byte
		err = row.Scan(&sum.Position, &hash)
		copy(sum.Hash[:], hash)
		return sum, err
	})
}

// Changes implements shared.Log.
func (d *DB) Changes(ctx context.Context, after uint64) ([]shared.Listed, error) {
	return collect(ctx, d, page("digest, change, holders, unneeded, false", "kgov_files", "change > $1", "change", "content"), after, scanListed)
}

func scanListed(row pgx.CollectableRow) (file shared.Listed, err error) {
	err = row.Scan(&file.Digest, &file.Change, &file.Holders, &file.Unneeded, &file.Altered)
	return file, err
}

// Contents implements shared.Log.
func (d *DB) Contents(ctx context.Context, digests []statement.Digest) (map[statement.Digest][]byte, error) {
	type file struct {
		Digest  statement.Digest
		Content []byte
	}
	files, err := collect(ctx, d, `SELECT digest, content FROM kgov_files WHERE digest = ANY ($1) AND cardinality(holders) > 0`, digests, pgx.RowToStructByPos[file])
	contents := make(map[statement.Digest][]byte, len(files))
	for _, one := range files {
		contents[one.Digest] = one.Content
	}
	return contents, err
}

// Listing implements shared.Log.
func (d *DB) Listing(ctx context.Context, after statement.Digest) ([]shared.Listed, error) {
	const altered = `cardinality(holders) > 0 AND encode(sha256(content), 'hex') <> digest`
	query := page("digest, change, holders, unneeded, "+altered, "kgov_files", "digest > $1", "digest", "content")
	return collect(ctx, d, query, string(after), scanListed)
}

// LastChange implements shared.Log.
func (d *DB) LastChange(ctx context.Context, digest statement.Digest) (change uint64, err error) {
	err = d.call(ctx, d.log, briefTime, func(ctx context.Context) error {
		return d.log.QueryRow(ctx, `SELECT coalesce(max(change), 0) FROM kgov_files WHERE digest = $1`, string(digest)).Scan(&change)
	})
	return change, err
}
