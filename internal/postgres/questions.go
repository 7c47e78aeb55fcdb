package postgres

import (
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Servers reach each other only through the database, so they need no addresses or certificates
// for that. A question is a row for each server that is asked, which writes its answer there.
// Each has a random id, so its answers pass for those of no other.

// questionTime is longer than any answer waits for news.
const questionTime = 30 * time.Second

// questionLife is how long a question may take to arrive, by the clocks of two servers.
const questionLife = questionTime + clockMargin

// alive gives every server the time to come back after the database has restarted.
const alive = `greatest(until, pg_postmaster_start_time() + $1::interval) > clock_timestamp()`

// Answer implements peers.Group.
func (d *DB) Answer(ctx context.Context, answer func(context.Context, []byte) []byte) error {
	s, err := d.sealer(ctx)
	if err != nil {
		return err
	}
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
			// If this fails, whoever asked gives up in time, and asks again.
			taken, _ := collect[question](d.life, d, d.side, briefTime,
				`UPDATE kgov_questions SET taken = true WHERE server = $1 AND NOT taken RETURNING id, question`, d.id)
			for _, q := range taken {
				d.working.Go(func() { d.reply(s, q, answer) })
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
	ID     string
	Sealed []byte
}

// reply answers a question once, and not if it is this server's own or was kept back for long.
func (d *DB) reply(s *sealer, q question, answer func(context.Context, []byte) []byte) {
	timed, genuine := s.decrypt(q.Sealed, forQuestion, q.ID)
	if !genuine {
		d.logForged("kgov_questions")
		return
	}
	until, content := cutTime(timed)
	if time.Now().After(until) || !d.spent.add(s.tag(forQuestion, q.ID), until) {
		d.logger.Error("a call from another server was refused", "cause", "it is old, or has come before", "next", "check the servers' clocks, and who can write the database")
		return
	}
	ctx, cancel := context.WithTimeout(d.life, questionTime)
	defer cancel()
	sealed := s.encrypt(answer(ctx, content), forAnswer, q.ID, d.id)
	_, _ = d.exec(ctx, `WITH answered AS (UPDATE kgov_questions SET answer = $3 WHERE id = $1 AND server = $2) `+notifyQuery, q.ID, d.id, sealed)
}

// Ask implements peers.Group.
func (d *DB) Ask(ctx context.Context, content []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s, err := d.sealer(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		id, deadline := rand.Text(), time.Now().Add(questionTime)
		answered := d.wakers.add(id)
		defer d.wakers.remove(id)
		defer func() { _, _ = d.exec(d.life, `DELETE FROM kgov_questions WHERE id = $1`, id) }() // or it goes when its time is up
		awaited, err := d.put(ctx, s, id, content)
		for err == nil && len(awaited) > 0 {
			if !doze(ctx, answered) {
				err = ctx.Err()
				break
			}
			var answers [][]byte
			answers, awaited, err = d.answersTo(ctx, s, id, awaited)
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
func (d *DB) put(ctx context.Context, s *sealer, id string, content []byte) (asked []string, err error) {
	until := time.Now().Add(questionLife)
	d.spent.add(s.tag(forQuestion, id), until) // so that it cannot be turned back on this server
	err = d.get(ctx, &asked, `
		WITH asked AS (
			INSERT INTO kgov_questions (id, server, question, until)
			SELECT $2, server, $3, clock_timestamp() + $4::interval FROM kgov_answerers WHERE server <> $5 AND `+alive+`
			ON CONFLICT (id, server) DO UPDATE SET until = excluded.until RETURNING server
		) SELECT array_agg(server) FROM asked`, leaseTime, id, s.encrypt(withTime(until, content), forQuestion, id), questionLife, d.id)
	if err == nil && len(asked) > 0 {
		_, err = d.exec(ctx, notifyQuery, topicQuestion, d.id)
	}
	return asked, err
}

// answersTo returns what some servers have answered, and those of the others that are still alive.
func (d *DB) answersTo(ctx context.Context, s *sealer, id string, servers []string) (answers [][]byte, awaited []string, err error) {
	type row struct {
		Server string
		Answer []byte
		Alive  bool
	}
	rows, err := collect[row](ctx, d, d.side, briefTime, `
		SELECT server, answer, server IN (SELECT server FROM kgov_answerers WHERE `+alive+`)
		FROM kgov_questions WHERE id = $2 AND server = ANY ($3)`, leaseTime, id, servers)
	if err != nil {
		return nil, nil, err
	}
	for _, server := range slices.Compact(slices.Sorted(slices.Values(servers))) {
		i := slices.IndexFunc(rows, func(one row) bool { return one.Server == server })
		switch {
		case i < 0: // a crash empties the table
			return nil, nil, fault.New(storage.ErrBusy, "try again", "the database has lost a question to another server")
		case rows[i].Answer != nil:
			answer, genuine := s.decrypt(rows[i].Answer, forAnswer, id, server)
			if !genuine {
				d.logForged("kgov_questions")
				return nil, nil, fault.New(storage.ErrBusy, "try again, and tell the server's operator", "another server's answer was changed in the database")
			}
			answers = append(answers, answer)
		case rows[i].Alive:
			awaited = append(awaited, server)
		}
	}
	return answers, awaited, nil
}
