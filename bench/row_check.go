package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
)

// An engine answers questions by their number, in this process.
type engine struct {
	name    string
	allowed func(i int) (bool, error)
}

func kgovEngine(ctx context.Context, k *kernel.Kernel, questions []question) engine {
	return engine{"kgov", func(i int) (bool, error) {
		return allowedBy(k.Check(ctx, questions[i].account, questions[i].request()))
	}}
}

// answer goes through the questions from one on, round and round, until done says
// to stop. It returns how many it answered.
func (e engine) answer(questions []question, from int, done func(answered int) bool) (n int, err error) {
	const stride = 20 // keeps the cost of done out of the figure
	for ; n == 0 || n%stride != 0 || !done(n); n++ {
		i := (from + n) % len(questions)
		if err := questions[i].judge(e.allowed(i)); err != nil {
			return n, err
		}
	}
	return n, nil
}

// side answers for a slice of time each round, but at most all questions once.
func (e engine) side(questions []question, slice time.Duration) side {
	var next int
	return side{e.name, func(int) (time.Duration, error) {
		var n int
		took, err := timed(e.name, func() (err error) {
			start := time.Now()
			n, err = e.answer(questions, next, func(n int) bool { return n >= len(questions) || time.Since(start) > slice })
			return err
		})
		next += n
		return took / time.Duration(max(n, 1)), err
	}}
}

// raceEngines returns each engine's median and the time of its first pass, which
// warms it up.
func (b *bench) raceEngines(questions []question, engines ...engine) (medians, first []time.Duration, err error) {
	runtime.GC()
	var sides []side
	for _, e := range engines {
		took, err := e.side(questions, 10*b.slice).turn(0)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", e.name, err)
		}
		first, sides = append(first, took), append(sides, e.side(questions, b.slice))
	}
	results, err := b.race(b.rounds, sides...)
	for _, result := range results {
		medians = append(medians, result.median())
	}
	return medians, first, err
}

func (b *bench) checkInProcess() error {
	for _, w := range b.workloads() {
		s, err := b.readOnlySite(w.shape())
		if err != nil {
			return err
		}
		if err := s.withKernel(func(k *kernel.Kernel) error { return b.checkBesidePeers(k, w) }); err != nil {
			return err
		}
	}
	return nil
}

// checkBesidePeers takes the peers one at a time, so that none pays for
// collecting another's heap.
func (b *bench) checkBesidePeers(k *kernel.Kernel, w workload) error {
	questions := w.questions(b.questions, w.accounts)
	what, ours := "`Kernel.Check`, "+w.String(), kgovEngine(b.ctx, k, questions)
	if err := b.checkBesideOPA(what, ours, w, questions); err != nil {
		return err
	}
	for _, load := range []func(workload, []question) (engine, error){casbinEngine, cedarEngine} {
		peer, err := load(w, questions)
		if err != nil {
			return err
		}
		medians, _, err := b.raceEngines(questions, ours, peer)
		if err != nil {
			return err
		}
		b.add(faster(what, medians[0], peer.name, medians[1]))
	}
	return nil
}

func (b *bench) checkBesideOPA(what string, ours engine, w workload, questions []question) error {
	plain, plainErr := opaEngine(b.ctx, w, questions, false)
	parsed, parsedErr := opaEngine(b.ctx, w, questions, true)
	if err := errors.Join(plainErr, parsedErr); err != nil {
		return err
	}
	medians, first, err := b.raceEngines(questions, ours, plain, parsed)
	if err != nil {
		return err
	}
	best := plain
	if medians[2] < medians[1] {
		best = parsed
	}
	b.add(fasterBy(3, 6, what, medians[0], best.name, min(medians[1], medians[2])).noting("first pass " + duration(first[0])))
	return nil
}

// checkCommands returns `kgov check` for each round's question.
func (s *site) checkCommands(questions []question) func(round int) command {
	return func(round int) command {
		q := questions[round]
		c := command{program: s.kgov, dir: s.root, args: []string{"check", "--as", string(q.account), useAction, q.resource}, want: "permitted by"}
		if !q.allowed {
			c.exit, c.want = exitDenied, "no policy permits it"
		}
		return c
	}
}

func (b *bench) checkProcess() error {
	what := "`kgov check`, whole process, " + b.medium.String()
	opa, err := b.opaBinary()
	if err != nil {
		b.skip(what, "`opa eval`", err)
		return nil
	}
	s, err := b.readOnlySite(b.medium.shape())
	if err != nil {
		return err
	}
	eval, err := opaEval(s, opa, b.medium)
	if err != nil {
		return err
	}
	questions := b.medium.questions(b.processes, b.medium.accounts)
	results, err := b.race(b.processes, b.processSide("kgov", s.checkCommands(questions)),
		b.processSide("opa", func(round int) command { return eval(questions[round]) }))
	if err != nil {
		return err
	}
	b.add(fasterBy(7, 10, what, results[0].median(), "`opa eval`", results[1].median()))
	return nil
}

func (b *bench) checkLargeStore() error {
	large, largeErr := b.readOnlySite(b.longLog())
	small, smallErr := b.readOnlySite(b.small.shape())
	if err := errors.Join(largeErr, smallErr); err != nil {
		return err
	}
	onLarge := large.checkCommands(b.large.questions(b.processes, b.large.accounts))
	onSmall := small.checkCommands(b.small.questions(b.processes, b.small.accounts))
	results, err := b.race(b.processes, b.processSide("large", onLarge), b.processSide("small", onSmall))
	if err != nil {
		return err
	}
	var highest megabytes
	for round := range b.rounds {
		_, peak, err := b.runWithPeak(onLarge(round))
		if err != nil {
			return err
		}
		highest = max(highest, peak)
	}
	growth := ratio(results[0].median(), results[1].median())
	b.add(line{
		what: fmt.Sprintf("`kgov check`, whole process, %s, %s records", b.large, count(b.records)),
		kgov: duration(results[0].median()), beside: fmt.Sprintf("itself at %s: %s", b.small, duration(results[1].median())),
		result: times(growth) + " the time", must: verdict("within 1.3×", growth <= 1.3), aim: verdict("1.1×", growth <= 1.1),
	}.under(30, highest))
	return nil
}
