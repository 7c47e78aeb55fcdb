package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func (b *bench) signedWrites() error {
	questions, signers := b.medium.questions(b.batch, writers), writerSigners()
	submit, verify, syncs, err := b.raceWrites(func(k *kernel.Kernel) (time.Duration, error) {
		envelopes := make([]statement.Envelope, len(questions))
		err := inParallel(runtime.GOMAXPROCS(0), len(questions), func(i int) (err error) {
			envelopes[i], err = b.presign(k, signers[questions[i].asker], questions[i])
			return err
		})
		if err != nil {
			return 0, err
		}
		return timed("kgov", func() error {
			return inParallel(writers, len(questions), func(i int) error {
				return questions[i].judge(allowedBy(k.Submit(b.ctx, envelopes[i])))
			})
		})
	})
	if err != nil {
		return err
	}
	b.add(shareOf(40, 60, fmt.Sprintf("Signed writes from %d goroutines: `Submit`, signed beforehand", writers), submit, verify).noting(syncs))

	authorize, verify, syncs, err := b.raceWrites(func(k *kernel.Kernel) (time.Duration, error) {
		return timed("kgov", func() error { return authorizeAll(b.ctx, k, signers, questions) })
	})
	if err != nil {
		return err
	}
	b.add(share("The same through `Authorize`, which also signs", authorize, verify).noting(syncs))
	return nil
}

func (b *bench) presign(k *kernel.Kernel, signer ssh.Signer, q question) (statement.Envelope, error) {
	unsigned, err := k.Prepare(b.ctx, q.account, statement.Body{Request: new(q.request())})
	if err != nil {
		return statement.Envelope{}, err
	}
	return validation.Sign(signer, unsigned)
}

// raceWrites returns the time for each write and for each bare verification.
func (b *bench) raceWrites(writeBatch func(*kernel.Kernel) (time.Duration, error)) (write, verify time.Duration, syncs string, err error) {
	s, err := b.writableSite(b.medium.shape())
	if err != nil {
		return 0, 0, "", err
	}
	before, err := s.ledger()
	if err != nil {
		return 0, 0, "", err
	}
	var results []samples
	err = s.withKernel(func(k *kernel.Kernel) (err error) {
		results, err = b.race(b.rounds, side{"kgov", func(int) (time.Duration, error) { return writeBatch(k) }}, verifications(b.batch))
		return err
	})
	if err != nil {
		return 0, 0, "", err
	}
	syncs, err = s.syncsSince(before, b.rounds*b.batch, 1)
	return results[0].median() / time.Duration(b.batch), results[1].median(), syncs, err
}

func (b *bench) writeUnderLoad() error {
	s, err := b.writableSite(b.medium.shape())
	if err != nil {
		return err
	}
	request := s.command(agent, "permitted by", "request", useAction, resourceName(0))
	err = s.whileChecking("`kgov request`", func(*kernel.Kernel, int) (time.Duration, error) {
		took, _, err := b.run(request)
		return took, err
	})
	if err != nil {
		return err
	}
	// The embedder's loop never asks about the last account, whose answer changes.
	last := b.medium.accounts - 1
	own := kernel.Request{Action: useAction, Resource: resourceName(resourceOf(b.medium.roleOf(last)))}
	return s.whileChecking("`kgov account suspend` or `resume`", func(k *kernel.Kernel, round int) (time.Duration, error) {
		verb := []string{"suspend", "resume"}[round%2]
		took, _, err := b.run(s.command(admin, "", "account", verb, string(accountID(last))))
		if err != nil {
			return 0, err
		}
		decision, err := k.Check(b.ctx, accountID(last), own)
		if err == nil && decision.Allowed() != (verb == "resume") {
			err = fmt.Errorf("the check after a %s is stale: %s", verb, decision.Reason)
		}
		return took, err
	})
}

// whileChecking times a command while this process checks in a tight loop.
func (s *site) whileChecking(what string, write func(embedder *kernel.Kernel, round int) (time.Duration, error)) error {
	before, err := s.ledger()
	if err != nil {
		return err
	}
	questions := s.medium.questions(s.questions, s.medium.accounts-1)
	var results []samples
	var checks int
	var looped time.Duration
	err = s.withKernel(func(k *kernel.Kernel) (err error) {
		var stop atomic.Bool
		var embedder errgroup.Group
		embedder.Go(func() (err error) {
			looped, err = timed("kgov", func() (err error) {
				checks, err = kgovEngine(s.ctx, k, questions).answer(questions, 0, func(int) bool { return stop.Load() })
				return err
			})
			return err
		})
		results, err = s.race(s.processes, side{"kgov", func(round int) (time.Duration, error) { return write(k, round) }})
		stop.Store(true)
		return errors.Join(err, embedder.Wait())
	})
	if err != nil {
		return err
	}
	syncs, err := s.syncsSince(before, s.processes, 1)
	if err != nil {
		return err
	}
	p99 := results[0].quantile(0.99)
	s.add(line{
		what: what + " while an embedder checks in a tight loop", kgov: "p99 " + duration(p99) + ", median " + duration(results[0].median()),
		beside: "the embedder's checks: " + rate(looped/time.Duration(checks)), must: verdict("p99 under 25 ms", p99 < 25*time.Millisecond),
	}.noting(syncs))
	return nil
}
