package postgres

import (
	"context"
	"crypto/rand"
	_ "embed"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/pkg/statement"
)

//go:embed schema.sql
var schema string

// The lock, whose number spells "kgov", makes a second server wait for the first one's commit.
// Reading a large store can keep the transaction idle for longer than a turn may be.
const beginFill = `
	SET LOCAL idle_in_transaction_session_timeout = '1min';
	SELECT pg_advisory_xact_lock(x'6b676f76'::integer, hashtext(coalesce(current_schema(), '')))`

// Fill implements shared.Log. The tables are made in the same transaction, so a server that is
// killed half-way leaves nothing.
func (d *DB) Fill(ctx context.Context, store statement.Digest, batches iter.Seq2[shared.Batch, error]) (head shared.Head, filled bool, err error) {
	const hint = "the user must be able to create tables and functions in the first schema of its search_path"
	tx, err := d.log.Begin(ctx)
	if err != nil {
		return head, false, explain(err, "")
	}
	defer func() { _ = tx.Rollback(ctx) }()
	created, err := createTables(ctx, tx)
	if err != nil {
		return head, false, explain(err, hint)
	}
	if !created {
		_ = tx.Rollback(ctx)
		head, err = d.Head(ctx)
		return head, false, err
	}
	// Only now, so that of servers that start together, only the one that fills makes a key.
	if err := d.key.create(); err != nil {
		return head, false, err
	}
	head.Database = rand.Text()
	s, err := newSealer(d.key, string(store), head.Database)
	if err != nil {
		return head, false, err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO kgov_head (store, database, key_check) VALUES ($1, $2, $3)`, s.store, s.database, s.keyCheck); err != nil {
		return head, false, explain(err, hint)
	}
	for batch, err := range batches {
		if err != nil {
			return head, false, err
		}
		var statements pgx.Batch
		queueAppend(&statements, s, head.Position, batch)
		if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
			return head, false, explain(err, "nothing was kept, so start the server again")
		}
		head.Position = batch.After(head.Position)
	}
	if err := tx.Commit(ctx); err != nil {
		return head, false, fault.As(shared.ErrInDoubt, "", explain(err, "start the server again, which finds out whether the database was filled"))
	}
	d.joined.CompareAndSwap(nil, s)
	d.logger.Info("the database was filled from the store", "records", head.Size, "stored_files", head.Files,
		"key_file", string(d.key), "next", "give every other server a copy of that key, and keep one safe")
	return head, true, nil
}

func createTables(ctx context.Context, tx pgx.Tx) (created bool, err error) {
	if _, err := tx.Exec(ctx, beginFill); err != nil {
		return false, err
	}
	var exists bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'kgov_head')`).Scan(&exists)
	if err != nil || exists {
		return false, err
	}
	_, err = tx.Exec(ctx, schema)
	return err == nil, err
}
