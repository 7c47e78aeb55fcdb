package main

import (
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/zqk-governance/kgov/internal/kgovtest/pgtest"
)

// withDatabase runs a PostgreSQL with its default settings. That is in the system's temporary
// folder, since under root it runs as a user who cannot reach the benchmark's.
func (b *bench) withDatabase(what string, measure func(pgtest.Schema) error) error {
	if _, err := exec.LookPath(pgtest.Program()); err != nil {
		b.skip(what, "PostgreSQL", err)
		return nil
	}
	cluster, err := pgtest.Launch("")
	if err != nil {
		return err
	}
	schema, err := cluster.NewSchema()
	if err == nil {
		err = measure(schema)
	}
	return errors.Join(err, cluster.Remove())
}

// serveShared starts a server of a database, on a file that need not exist.
func (s *site) serveShared(schema pgtest.Schema, db string) (*daemon, error) {
	return s.startDaemon(s.kgov, "/healthz", func(address string) []string {
		return []string{"serve", "--listen", address, "--rate", "1000000", "--db", db, "--log", schema.URL(), "--log-key", schema.Key}
	})
}

// loadBoth sends every other request to each server, on half of the connections, and returns the time for each.
func loadBoth(servers [2]*daemon, requests [][]byte, judge func(i int, answer []byte) error) (time.Duration, error) {
	var halves [2][][]byte
	for i, request := range requests {
		halves[i%2] = append(halves[i%2], request)
	}
	began := time.Now()
	err := inParallel(2, 2, func(half int) error {
		_, err := servers[half].loadOn(writers/2, halves[half], func(i int, answer []byte) error { return judge(2*i+half, answer) })
		return err
	})
	return time.Since(began) / time.Duration(len(requests)), err
}

func (b *bench) sharedWrites() error {
	what := fmt.Sprintf("Signed writes through two servers on PostgreSQL, %d connections, signed beforehand", writers)
	return b.withDatabase(what, func(schema pgtest.Schema) (err error) {
		s, err := b.writableSite(b.medium.shape())
		if err != nil {
			return err
		}
		var servers [2]*daemon
		for i, db := range []string{s.db, s.file("second.db")} {
			servers[i], err = s.serveShared(schema, db)
			if err != nil {
				return err
			}
			defer servers[i].stop()
		}
		if err := s.writeThroughBoth(what, schema, servers); err != nil {
			return err
		}
		return s.checkThroughBoth(servers)
	})
}

// sharedLedger counts the database's records, and the commits that added them.
func sharedLedger(schema pgtest.Schema) (l ledger, err error) {
	counts, err := schema.SQL("SELECT count(*) || ' ' || count(DISTINCT xmin::text) FROM kgov_records")
	if err == nil {
		_, err = fmt.Sscan(counts, &l.records, &l.commits)
	}
	return l, err
}

func (s *site) writeThroughBoth(what string, schema pgtest.Schema, servers [2]*daemon) error {
	before, err := sharedLedger(schema)
	if err != nil {
		return err
	}
	each, err := servers[0].timeWrites(func(requests [][]byte, judge func(int, []byte) error) (time.Duration, error) {
		return loadBoth(servers, requests, judge)
	})
	if err != nil {
		return err
	}
	after, err := sharedLedger(schema)
	if err != nil {
		return err
	}
	added := after.records - before.records
	if added != s.rounds*s.batch {
		return fmt.Errorf("%d writes logged %d records", s.rounds*s.batch, added)
	}
	s.add(line{what: what, kgov: rate(each), must: verdict("3,000/s", each <= time.Second/3000)}.
		noting(figure(float64(added)/float64(after.commits-before.commits)) + " records a commit"))
	return nil
}

func (s *site) checkThroughBoth(servers [2]*daemon) error {
	bearer, err := servers[0].bearer(admin)
	if err != nil {
		return err
	}
	questions := s.medium.questions(s.batch, s.medium.accounts)
	var requests [][]byte
	for _, q := range questions {
		requests = append(requests, spellPost("/v1/check", bearer, fmt.Appendf(nil, `{"as":%q,"request":{"action":%q,"resource":%q}}`, q.account, useAction, q.resource)))
	}
	results, err := s.race(s.rounds, side{"kgov", func(int) (time.Duration, error) {
		return loadBoth(servers, requests, func(i int, answer []byte) error { return judgeDecision(questions[i], answer) })
	}})
	if err == nil {
		s.add(line{what: "Decisions through the same two, each after a look at the database", kgov: rate(results[0].median())})
	}
	return err
}

// sharedJoin times each server from its start until it is healthy.
func (b *bench) sharedJoin() error {
	const most = 1.25
	shape := b.medium.shape()
	shape.records = b.records / 5
	what := "A new server catches up with " + count(shape.records) + " signed records, one run"
	return b.withDatabase(what, func(schema pgtest.Schema) error {
		s, err := b.writableSite(shape)
		if err != nil {
			return err
		}
		audit, _, err := b.run(s.command(admin, `"graph_compared": true`, "audit", "verify", "--format=json"))
		if err != nil {
			return err
		}
		began := time.Now()
		first, err := s.serveShared(schema, s.db)
		if err != nil {
			return err
		}
		fill := time.Since(began)
		first.stop()
		size, err := schema.SQL("SELECT pg_total_relation_size('kgov_records') / count(*) FROM kgov_records")
		if err != nil {
			return err
		}
		b.add(line{what: "The first server fills PostgreSQL with " + count(shape.records) + " records", kgov: duration(fill)}.noting(size + " bytes each there"))

		began = time.Now()
		second, err := s.serveShared(schema, s.file("second.db"))
		if err != nil {
			return err
		}
		defer second.stop()
		join := time.Since(began)
		joined := line{
			what: what, kgov: duration(join), beside: "`audit verify`: " + duration(audit), result: times(ratio(join, audit)) + " the time",
			must: verdict(fmt.Sprintf("at most %g×", most), ratio(join, audit) <= most),
		}
		if _, peak, err := second.usage(); err == nil {
			joined = joined.noting(peak.String())
		}
		b.add(joined)

		// Its first pass has not begun, and comes to this record last.
		began = time.Now()
		if _, err := schema.SQL("SET session_replication_role = replica", "UPDATE kgov_records SET record = record || ' ' WHERE position = (SELECT size - 1 FROM kgov_head)"); err != nil {
			return err
		}
		if err := second.process.Wait(); err == nil || b.ctx.Err() != nil {
			return errors.New("the server did not stop for the edit")
		}
		b.add(line{what: "An edit of the record that it compares last stops it", kgov: duration(time.Since(began))})
		return nil
	})
}
