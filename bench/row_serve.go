package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// judgeDecision reads kgov's answer as cheaply as OPA's is read.
func judgeDecision(q question, answer []byte) error {
	allowed := bytes.Contains(answer, []byte(`"decision":"allow"`))
	if !allowed && !bytes.Contains(answer, []byte(`"cause":"`+statement.CauseFallback+`"`)) {
		return errors.New("unexpected answer")
	}
	return q.judge(allowed, nil)
}

func (b *bench) servedDecisions() error {
	w, what := b.medium, fmt.Sprintf("Decisions from a server, %d connections, %s", writers, b.medium)
	opa, err := b.opaBinary()
	if err != nil {
		b.skip(what, "opa run --server", err)
		return nil
	}
	s, err := b.readOnlySite(w.shape())
	if err != nil {
		return err
	}
	if _, err := opaEval(s, opa, w); err != nil { // for the files that it writes
		return err
	}
	theirs, err := s.startDaemon(opa, "/health", func(address string) []string {
		// Its log of each request is off, and so is kgov's of each read. Only kgov checks a token.
		return []string{"run", "--server", "--addr", address, "--log-level=error", "--skip-version-check", "--optimize-store-for-read-speed", "../bench.rego", "../data.json"}
	})
	if err != nil {
		return err
	}
	defer theirs.stop()
	ours, err := s.serve()
	if err != nil {
		return err
	}
	defer ours.stop()
	bearer, err := ours.bearer(admin)
	if err != nil {
		return err
	}
	questions := w.questions(b.batch, w.accounts)
	var toKgov, toOPA [][]byte
	for _, q := range questions {
		toKgov = append(toKgov, spellPost("/v1/check", bearer, fmt.Appendf(nil, `{"as":%q,"request":{"action":%q,"resource":%q}}`, q.account, useAction, q.resource)))
		toOPA = append(toOPA, spellPost("/v1/data/bench/allow", "", fmt.Appendf(nil, `{"input":{"account":%q,"resource":%q}}`, q.account, q.resource)))
	}
	results, err := b.race(b.rounds,
		side{"kgov", func(int) (time.Duration, error) {
			return ours.load(toKgov, func(i int, answer []byte) error { return judgeDecision(questions[i], answer) })
		}},
		side{"OPA", func(int) (time.Duration, error) {
			return theirs.load(toOPA, func(i int, answer []byte) error {
				if !bytes.Contains(answer, fmt.Appendf(nil, `"result":%t`, questions[i].allowed)) {
					return errors.New("wrong answer")
				}
				return nil
			})
		}})
	if err != nil {
		return err
	}
	each, peer := results[0].median(), results[1].median()
	b.add(line{what: what, kgov: rate(each), beside: "`opa run --server`: " + rate(peer), result: times(ratio(peer, each)), must: verdict("2×", peer >= 2*each)})
	return nil
}

// timeWrites logs in at this server, and returns the median time for each write that load sends.
func (d *daemon) timeWrites(load func([][]byte, func(int, []byte) error) (time.Duration, error)) (_ time.Duration, err error) {
	questions, signers, bearers := d.medium.questions(d.batch, writers), writerSigners(), make([]string, writers)
	for i := range bearers {
		bearers[i], err = d.bearer(accountID(i))
		if err != nil {
			return 0, err
		}
	}
	results, err := d.race(d.rounds, side{"kgov", func(int) (time.Duration, error) {
		requests := make([][]byte, len(questions))
		err := d.withKernel(func(k *kernel.Kernel) error {
			return inParallel(runtime.GOMAXPROCS(0), len(questions), func(i int) error {
				q := questions[i]
				envelope, err := d.presign(k, signers[q.asker], q)
				if err != nil {
					return err
				}
				body, err := json.Marshal(envelope)
				requests[i] = spellPost("/v1/submit", bearers[q.asker]+"Idempotency-Key: "+strconv.Itoa(i)+"\r\n", body)
				return err
			})
		})
		if err != nil {
			return 0, err
		}
		return load(requests, func(i int, answer []byte) error { return judgeDecision(questions[i], answer) })
	}})
	if err != nil {
		return 0, err
	}
	return results[0].median(), nil
}

func (b *bench) servedWrites() error {
	s, err := b.writableSite(b.medium.shape())
	if err != nil {
		return err
	}
	before, err := s.ledger()
	if err != nil {
		return err
	}
	d, err := s.serve()
	if err != nil {
		return err
	}
	defer d.stop()
	each, err := d.timeWrites(d.load)
	if err != nil {
		return err
	}
	syncs, err := s.syncsSince(before, b.rounds*b.batch, 1)
	b.add(line{
		what: fmt.Sprintf("Signed writes to a server, %d connections, signed beforehand", writers),
		kgov: rate(each), must: verdict("5,000/s", each <= time.Second/5000),
	}.noting(syncs))
	return err
}

// servedWaiters times each vote from before it is prepared until its waiter has the ticket.
func (b *bench) servedWaiters() error {
	shape := b.small.shape()
	shape.tickets = 3 // which brings the policy that needs a vote
	s, err := b.writableSite(shape)
	if err != nil {
		return err
	}
	d, err := s.serve()
	if err != nil {
		return err
	}
	defer d.stop()
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	signers, voter := writerSigners(), d.client(signerOf(admin))
	tickets, heard := make([]statement.TicketID, b.waiters), make([]chan error, b.waiters)
	for i := range tickets {
		client := d.client(signers[i%writers])
		decision, err := client.Authorize(ctx, signers[i%writers], gatedRequest("waiting-"+strconv.Itoa(i)))
		if err := hasStatus(statement.Pending)(decision, err); err != nil {
			return err
		}
		tickets[i], heard[i] = decision.Ticket, make(chan error, 1)
		go func() {
			ticket, err := client.Wait(ctx, decision.Ticket)
			heard[i] <- hasStatus(statement.Approved)(kernel.Decision{Status: ticket.Status}, err)
		}()
	}
	if err := d.await("/metrics", fmt.Sprintf("kgov_waiting_calls %d\n", b.waiters)); err != nil {
		return err
	}
	time.Sleep(2 * time.Second) // for the looks that the last ticket set off
	before, _, err := d.usage()
	if err != nil {
		b.skip("Waiting clients", "/proc", err)
		return nil
	}
	time.Sleep(b.idle)
	after, _, _ := d.usage()
	var delays samples
	for i, id := range tickets {
		ticket, err := voter.Ticket(ctx, id)
		if err != nil {
			return err
		}
		began := time.Now()
		if err := hasStatus(statement.Approved)(voter.Vote(ctx, signerOf(admin), ticket, statement.Approve, "")); err != nil {
			return err
		}
		if err := <-heard[i]; err != nil {
			return err
		}
		delays = append(delays, time.Since(began))
	}
	slices.Sort(delays)
	_, peak, err := d.usage()
	busy, slowest := 100*ratio(after-before, b.idle), delays.quantile(1)
	b.add(line{
		what: count(b.waiters) + " clients wait on a server, and each gets a vote",
		kgov: fmt.Sprintf("%s%% of a core while they wait; heard in %s, at most %s", figure(busy), duration(delays.median()), duration(slowest)),
		must: verdict("under 1%", busy < 1) + "; " + verdict("100 ms", slowest <= 100*time.Millisecond),
	}.under(200, peak))
	return err
}
