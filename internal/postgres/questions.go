package postgres

import (
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Servers reach each other only through the database, so they need no addresses or certificates
// for that. A question is a row for each server that is asked, which writes its answer there.

// questionTime is longer than any answer waits for news.
const questionTime = 30 * time.Second

// alive gives every server the time to come back after the database has restarted.
const alive = `greatest(until, pg_postmaster_start_time() + $1::interval) > clock_timestamp()`

// Answer implements peers.Group.
func (d *DB) Answer(ctx context.Context, answer func(context.Context, []byte) []byte) error {
	if err := d.showAlive(ctx); err != nil {
		return err
	}
	d.working.Go(func() {
		for sleep(d.life, renewTime) {
			_ = d.showAlive(d.life) // a failure is logged, and the next try may work
		}
		leaving, cancel := context.WithTimeout(context.Background(), renewTime)
		defer cancel()
		_, _ = d.exec(leaving, `DELETE FROM kgov_answerers WHERE server = $1`, d.id)
	})
	asked := d.wakers.add(topicQuestion)
	d.working.Go(func() {
		for doze(d.life, asked) {
			for _, q := range d.takeQuestions() {
				d.working.Go(func() { d.reply(q, answer) })
			}
		}
	})
	return nil
}

// showAlive renews this server's lease, and those of its jobs.
func (d *DB) showAlive(ctx context.Context) error {
	_, err := d.exec(ctx, `
		WITH renewed AS (UPDATE kgov_jobs SET until = clock_timestamp() + $2::interval WHERE id = ANY ($3))
		INSERT INTO kgov_answerers (server, until) VALUES ($1, clock_timestamp() + $2::interval)
		ON CONFLICT (server) DO UPDATE SET until = excluded.until`, d.id, leaseTime, d.jobs.ids())
	d.jobs.renewed(err == nil)
	return err
}

type question struct {
	ID      string
	Content []byte
}

// takeQuestions reports no failure. Whoever asked gives up in time, and asks again.
func (d *DB) takeQuestions() (taken []question) {
	_ = d.call(d.life, d.side, briefTime, func(ctx context.Context) (err error) {
		rows, _ := d.side.Query(ctx, `UPDATE kgov_questions SET taken = true WHERE server = $1 AND NOT taken RETURNING id, question`, d.id)
		taken, err = pgx.CollectRows(rows, pgx.RowToStructByPos[question])
		return err
	})
	return taken
}

func (d *DB) reply(q question, answer func(context.Context, []byte) []byte) {
	ctx, cancel := context.WithTimeout(d.life, questionTime)
	defer cancel()
	content := answer(ctx, q.Content)
	_, _ = d.exec(ctx, `WITH answered AS (UPDATE kgov_questions SET answer = coalesce($3::bytea, '') WHERE id = $1 AND server = $2) `+notifyQuery, q.ID, d.id, content)
}

// Ask implements peers.Group.
func (d *DB) Ask(ctx context.Context, content []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		id, deadline := rand.Text(), time.Now().Add(questionTime)
		answered := d.wakers.add(id)
		defer d.wakers.remove(id)
		defer func() { _, _ = d.exec(d.life, `DELETE FROM kgov_questions WHERE id = $1`, id) }() // or it goes when its time is up
		awaited, err := d.put(ctx, id, content)
		for err == nil && len(awaited) > 0 {
			if !doze(ctx, answered) {
				err = ctx.Err()
				break
			}
			var answers [][]byte
			answers, awaited, err = d.answersTo(ctx, id, awaited)
			for _, answer := range answers {
				if !yield(answer, nil) {
					return
				}
			}
			if len(awaited) > 0 && time.Now().After(deadline) {
				err = fault.New(storage.ErrBusy, "try again", "another server has not answered")
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// put returns the servers that it has asked.
func (d *DB) put(ctx context.Context, id string, content []byte) (asked []string, err error) {
	err = d.get(ctx, &asked, `
		WITH asked AS (
			INSERT INTO kgov_questions (id, server, question, until)
			SELECT $2, server, $3, clock_timestamp() + $4::interval FROM kgov_answerers WHERE server <> $5 AND `+alive+`
			ON CONFLICT (id, server) DO UPDATE SET until = excluded.until RETURNING server
		) SELECT array_agg(server) FROM asked`, leaseTime, id, content, 2*questionTime, d.id)
	if err == nil && len(asked) > 0 {
		_, err = d.exec(ctx, notifyQuery, topicQuestion, d.id)
	}
	return asked, err
}

// answersTo returns what some servers have answered, and those of the others that are still alive.
func (d *DB) answersTo(ctx context.Context, id string, servers []string) (answers [][]byte, awaited []string, err error) {
	type row struct {
		Server string
		Answer []byte
		Alive  bool
	}
	var found []row
	err = d.call(ctx, d.side, briefTime, func(ctx context.Context) (err error) {
		rows, _ := d.side.Query(ctx, `
			SELECT server, answer, server IN (SELECT server FROM kgov_answerers WHERE `+alive+`)
			FROM kgov_questions WHERE id = $2 AND server = ANY ($3)`, leaseTime, id, servers)
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[row])
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if len(found) < len(servers) { // a crash empties the table
		return nil, nil, fault.New(storage.ErrBusy, "try again", "the database has lost a question to another server")
	}
	for _, one := range slices.DeleteFunc(found, func(one row) bool { return one.Answer == nil && !one.Alive }) {
		if one.Answer == nil {
			awaited = append(awaited, one.Server)
		} else {
			answers = append(answers, one.Answer)
		}
	}
	return answers, awaited, nil
}
