package postgres

import (
	"context"
	"crypto/sha256"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
)

const (
	// nudgeTime is how often a turn that is still being worked on tells the database so.
	nudgeTime = time.Second
	// bytesPerInsert keeps each message far below PostgreSQL's limit.
	bytesPerInsert = 16 << 20
)

// A turn is a transaction that has locked the head.
type turn struct {
	db    *DB
	head  shared.Head
	began time.Time

	mu    sync.Mutex
	nudge *time.Timer
	// conn is nil once the turn has ended.
	conn *pgxpool.Conn
}

// Turn implements shared.Log.
func (d *DB) Turn(ctx context.Context) (shared.Turn, error) {
	t := &turn{db: d}
	if err := d.call(ctx, d.log, briefTime, t.begin); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began, t.nudge = time.Now(), time.AfterFunc(nudgeTime, t.keepAlive)
	return t, nil
}

func (t *turn) begin(ctx context.Context) (err error) {
	t.conn, err = t.db.log.Acquire(ctx)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`BEGIN`)
	batch.Queue(`SELECT FROM kgov_head FOR UPDATE`)
	// This is a statement of its own, so that it sees the commit that the lock waited for.
	batch.Queue(headQuery).QueryRow(func(row pgx.Row) (err error) {
		t.head, err = t.db.scanHead(row)
		return err
	})
	err = t.conn.SendBatch(ctx, &batch).Close()
	if err != nil {
		t.conn.Release() // the pool closes a connection that is in a transaction
	}
	return err
}

// keepAlive lets a large change set be folded, while a server that has frozen loses its turn.
func (t *turn) keepAlive() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn == nil || time.Since(t.began) > bulkTime {
		return
	}
	ctx, cancel := context.WithTimeout(t.db.life, briefTime)
	defer cancel()
	if t.conn.Ping(ctx) == nil { // if not, Append fails too
		t.nudge.Reset(nudgeTime)
	}
}

func (t *turn) Head() shared.Head { return t.head }

func (t *turn) Append(ctx context.Context, batch shared.Batch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.end()
	var statements pgx.Batch
	queueAppend(&statements, t.db.joined.Load(), t.head.Position, batch)
	statements.Queue(notifyQuery, topicLog, t.db.id)
	statements.Queue(`COMMIT`)
	bounded, cancel := context.WithTimeout(ctx, timeToSend(batch))
	defer cancel()
	connection := t.conn.Conn().PgConn()
	_ = takeWarning(connection) // an earlier one says nothing of this commit
	err := t.conn.SendBatch(bounded, &statements).Close()
	return t.db.outcome(ctx, fault.Combine(err, takeWarning(connection)))
}

func timeToSend(batch shared.Batch) time.Duration {
	const slowestBytesASecond = 2 << 20
	size := 0
	for _, record := range batch.Records {
		size += len(record)
	}
	for _, file := range batch.Files {
		size += len(file.Content)
	}
	return briefTime + time.Duration(size/slowestBytesASecond)*time.Second
}

// queueAppend fails its transaction unless the log is at the position before. A record's position is
// its key, and the head's size cannot be null.
func queueAppend(statements *pgx.Batch, s *sealer, before shared.Position, batch shared.Batch) {
	after := batch.After(before)
	statements.Queue(`
		UPDATE kgov_head SET root = $5, files = $6,
			size = CASE WHEN size = $1 AND root = $2 AND files = $3 AND stopped IS NULL AND left_to IS NULL THEN $4::bigint END`,
		before.Size, string(before.Root), before.Files, after.Size, string(after.Root), after.Files)
	tags := make([][]byte, len(batch.Records))
	for i, record := range batch.Records {
		hash := sha256.Sum256(record)
		tags[i] = s.recordTag(before.Size+uint64(i), hash[:])
	}
	for first := 0; first < len(batch.Records); {
		end := first
		for size := 0; end < len(batch.Records) && size < bytesPerInsert; end++ {
			size += len(batch.Records[end])
		}
		statements.Queue(`
			INSERT INTO kgov_records (position, record, tag)
			SELECT $1::bigint + n - 1, record, tag FROM unnest($2::bytea[], $3::bytea[]) WITH ORDINALITY AS given (record, tag, n)`,
			before.Size+uint64(first), batch.Records[first:end], tags[first:end])
		first = end
	}
	for i, file := range batch.Files {
		file.Change = before.Files + uint64(i) + 1
		statements.Queue(`
			INSERT INTO kgov_files (digest, change, holders, content, unneeded, tag) VALUES ($1, $2, coalesce($3::text[], '{}'), coalesce($4::bytea, ''), $5, $6)
			ON CONFLICT (digest) DO UPDATE SET change = excluded.change, holders = excluded.holders, unneeded = excluded.unneeded, tag = excluded.tag,
				content = CASE WHEN $4 IS NULL AND cardinality(excluded.holders) > 0 THEN kgov_files.content ELSE excluded.content END`,
			string(file.Digest), file.Change, file.Holders, file.Content, file.Unneeded, s.fileTag(file.Listed))
	}
}

func (t *turn) Release() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn == nil {
		return nil
	}
	defer t.end()
	ctx, cancel := context.WithTimeout(t.db.life, briefTime)
	defer cancel()
	_, err := t.conn.Exec(ctx, `ROLLBACK`)
	return t.db.outcome(t.db.life, err)
}

func (t *turn) end() {
	t.nudge.Stop()
	t.conn.Release()
	t.conn = nil
}

// Stop implements shared.Log.
func (d *DB) Stop(ctx context.Context, cause string) error {
	return d.setOnce(ctx, forStopped, strings.ToValidUTF8(cause, "\uFFFD"))
}

// Leave implements shared.Log.
func (d *DB) Leave(ctx context.Context, to string) error { return d.setOnce(ctx, forLeftTo, to) }

// setOnce sets the column of the head that is named for a purpose.
func (d *DB) setOnce(ctx context.Context, p purpose, value string) error {
	s, err := d.sealer(ctx)
	if err != nil {
		return err
	}
	return d.call(ctx, d.log, briefTime, func(ctx context.Context) error {
		return d.log.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			var statements pgx.Batch
			statements.Queue(`UPDATE kgov_head SET `+string(p)+` = coalesce(`+string(p)+`, $1)`, s.tagged(p, value))
			statements.Queue(notifyQuery, topicLog, d.id)
			err := conn.SendBatch(ctx, &statements).Close()
			return fault.Combine(err, takeWarning(conn.Conn().PgConn()))
		})
	})
}
