package postgres

import (
	"context"
	"crypto/sha256"
	"time"
)

// tidyTime is how often rows whose time is up are removed.
const tidyTime = time.Minute

// get runs a statement beside the log, which returns one row.
func (d *DB) get(ctx context.Context, into any, query string, args ...any) error {
	return d.call(ctx, d.side, briefTime, func(ctx context.Context) error { return d.side.QueryRow(ctx, query, args...).Scan(into) })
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

// Agree implements peers.Group.
func (d *DB) Agree(ctx context.Context, name string, proposal []byte) (agreed []byte, err error) {
	err = d.get(ctx, &agreed, `
		INSERT INTO kgov_agreed (name, value) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = kgov_agreed.value RETURNING value`, name, proposal)
	return agreed, err
}

func hashOf(name string) []byte {
	hash := sha256.Sum256([]byte(name))
	return hash[:]
}

// Claim implements peers.Group. If its answer is lost, the claim counts as another's.
func (d *DB) Claim(ctx context.Context, name string, life time.Duration) (first bool, err error) {
	return d.exec(ctx, `INSERT INTO kgov_claims (hash, until) VALUES ($1, clock_timestamp() + $2::interval) ON CONFLICT DO NOTHING`, hashOf(name), life)
}

// Claimed implements peers.Group.
func (d *DB) Claimed(ctx context.Context, name string) (claimed bool, err error) {
	err = d.get(ctx, &claimed, `SELECT EXISTS (SELECT FROM kgov_claims WHERE hash = $1)`, hashOf(name))
	return claimed, err
}

// Note implements peers.Group.
func (d *DB) Note(ctx context.Context, name string, value []byte) error {
	_, err := d.exec(ctx, `UPDATE kgov_claims SET note = $2 WHERE hash = $1`, hashOf(name), value)
	return err
}

// Noted implements peers.Group.
func (d *DB) Noted(ctx context.Context, name string) (value []byte, err error) {
	err = d.get(ctx, &value, `SELECT (SELECT note FROM kgov_claims WHERE hash = $1)`, hashOf(name))
	return value, err
}

// Unclaim implements peers.Group.
func (d *DB) Unclaim(ctx context.Context, name string) error {
	_, err := d.exec(ctx, `DELETE FROM kgov_claims WHERE hash = $1`, hashOf(name))
	return err
}

// A claim outlasts its life by more than servers' clocks should ever differ.
const tidyQuery = `
	DELETE FROM kgov_claims WHERE until < now() - interval '15 minutes';
	DELETE FROM kgov_answerers WHERE until < now() - interval '1 day';
	DELETE FROM kgov_questions WHERE until < now()`

func (d *DB) keepTidy() {
	for sleep(d.life, tidyTime) {
		_, _ = d.exec(d.life, tidyQuery) // what stays goes the next time
	}
}
