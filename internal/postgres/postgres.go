// Package postgres keeps a log, its stored files and what its servers have in common in
// PostgreSQL. Start at [Open]. Only kgovd links it.
//
// It seals all that it stores with a key that the database never sees, and returns nothing that
// fails its seal (seal.go). It holds no rule: see package shared for the log, and package peers for the rest.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// briefTime bounds a call that moves little, and bulkTime one that can move the largest record.
	briefTime = 10 * time.Second
	bulkTime  = 2 * time.Minute
	// poolSize is enough for each of a follower's goroutines to have a connection.
	poolSize = 4

	undefinedTable = "42P01"
)

// A DB is a shared.Log and a peers.Group.
type DB struct {
	config *pgxpool.Config
	// log serves the log, and side all else, so that a flood of logins holds up no decision.
	log, side *pgxpool.Pool
	key       KeyFile
	// joined is nil until the database has been filled, or its head read.
	joined atomic.Pointer[sealer]
	// id names this process to the other servers.
	id     string
	logger *slog.Logger
	// trouble is when a failure was last logged, until a call has worked again.
	trouble atomic.Pointer[time.Time]

	wakers  wakers
	jobs    jobs
	spent   spent
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
}

// Open connects to the database at a URL, and refuses one that cannot keep what it commits.
// Neither its errors nor its logger get the URL's password. The key is read once the database has a
// log, and is made by Fill if there is none.
func Open(ctx context.Context, address string, key KeyFile, logger *slog.Logger) (*DB, error) {
	config, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	d := &DB{config: config, key: key, id: rand.Text(), logger: logger, jobs: jobs{held: map[string]bool{}}, spent: spent{until: map[string]time.Time{}}}
	d.life, d.end = context.WithCancel(context.WithoutCancel(ctx))
	d.log, err = pgxpool.NewWithConfig(d.life, config)
	if err != nil {
		return nil, err
	}
	d.side, err = pgxpool.NewWithConfig(d.life, config.Copy())
	if err != nil {
		d.log.Close()
		return nil, err
	}
	if err := d.log.Ping(ctx); err != nil {
		d.Close()
		return nil, explain(err, "check --log, and that the database is up")
	}
	d.wakers.appended = d.wakers.add(topicLog)
	d.working.Go(d.listen)
	d.working.Go(d.keepTidy)
	return d, nil
}

// Close ends every duty and connection.
func (d *DB) Close() {
	d.end()
	d.working.Wait()
	d.log.Close()
	d.side.Close()
}

// call runs something that may be run twice, since the first try can meet a connection that
// died while it lay in the pool.
func (d *DB) call(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, fn func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := fn(bounded)
	if ofConnection(err) && ctx.Err() == nil {
		pool.Reset()
		if bounded.Err() == nil {
			err = fn(bounded)
		}
	}
	return d.outcome(ctx, err)
}

// get runs a statement beside the log, which returns one row.
func (d *DB) get(ctx context.Context, into any, query string, args ...any) error {
	return d.call(ctx, d.side, briefTime, func(ctx context.Context) error { return d.side.QueryRow(ctx, query, args...).Scan(into) })
}

// collect runs a statement, and returns a struct for each of its rows.
func collect[Row any](ctx context.Context, d *DB, pool *pgxpool.Pool, limit time.Duration, query string, args ...any) (all []Row, err error) {
	err = d.call(ctx, pool, limit, func(ctx context.Context) (err error) {
		rows, _ := pool.Query(ctx, query, args...) // the rows repeat the error
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
		return err
	})
	return all, err
}

// exec runs a statement beside the log, and reports whether it changed a row.
func (d *DB) exec(ctx context.Context, query string, args ...any) (changed bool, err error) {
	err = d.call(ctx, d.side, briefTime, func(ctx context.Context) error {
		tag, err := d.side.Exec(ctx, query, args...)
		changed = tag.RowsAffected() > 0
		return err
	})
	return changed, err
}

// lasting reports whether an error is this package's own verdict, which no other try would change.
func lasting(err error) bool {
	return errors.Is(err, shared.ErrDiverged) || errors.Is(err, shared.ErrCannotJoin)
}

// ofConnection reports whether another connection might fare better.
func ofConnection(err error) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return err != nil && !lasting(err) && (!answered || refusal.SeverityUnlocalized != "ERROR")
}

// outcome gives an error its kind. It logs trouble now and then, since callers only hear that the server is busy.
func (d *DB) outcome(ctx context.Context, err error) error {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		if d.trouble.Load() != nil && d.trouble.Swap(nil) != nil {
			d.logger.Info("the database answers again")
		}
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case lasting(err):
		return err
	case answered && refusal.Code == undefinedTable:
		return fault.As(shared.ErrEmpty, "", explain(err, ""))
	}
	err = explain(err, "")
	last := d.trouble.Load()
	if (last == nil || time.Since(*last) > briefTime) && d.trouble.CompareAndSwap(last, new(time.Now())) {
		d.logger.Error("the database cannot be used", "cause", err.Error(), "next", fault.Hint(err))
	}
	return fault.As(storage.ErrBusy, "", fault.As(shared.ErrUnavailable, "", err))
}

// explain keeps only an error's words, on one line: pgx's errors hold the whole configuration.
func explain(err error, hint string) error {
	if flaw, ok := errors.AsType[unfit](err); ok {
		return fault.WithHint(errors.New(flaw.Error()), flaw.hint())
	}
	plain := errors.New("the database: " + strings.Join(strings.Fields(err.Error()), " "))
	if hint == "" {
		return plain
	}
	return fault.WithHint(plain, hint)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
