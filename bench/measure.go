package main

import (
	"context"
	"fmt"
	"math"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A side is kgov or a peer. Its turn returns the time of one operation, and an
// error for any wrong answer.
type side struct {
	name string
	turn func(round int) (time.Duration, error)
}

// samples are one side's times, in rising order.
type samples []time.Duration

// quantile goes by nearest rank, so it is always a time that was measured.
func (s samples) quantile(q float64) time.Duration {
	return s[int(math.Ceil(q*float64(len(s))))-1]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// race gives the sides a turn each, round after round, so that a drift in the
// machine's speed falls on all alike.
func (b *bench) race(rounds int, sides ...side) ([]samples, error) {
	return b.raceWithin(math.MaxInt64, rounds, sides...)
}

// raceWithin is race, but a side drops out once its turns have used up the
// budget. It gets ten times that for the three turns that a median needs.
func (b *bench) raceWithin(budget time.Duration, rounds int, sides ...side) ([]samples, error) {
	results, spent := make([]samples, len(sides)), make([]time.Duration, len(sides))
	for round := range rounds {
		for n := range sides {
			i := (n + round) % len(sides) // nobody is always first
			if spent[i]/10 > budget || spent[i] > budget && len(results[i]) >= 3 {
				continue
			}
			start := time.Now()
			took, err := sides[i].turn(round)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", sides[i].name, err)
			}
			results[i], spent[i] = append(results[i], took), spent[i]+time.Since(start)
		}
		if err := b.ctx.Err(); err != nil {
			return nil, err
		}
	}
	for _, result := range results {
		slices.Sort(result)
	}
	return results, nil
}

// timed runs in-process work, labelled with its side for a CPU profile.
func timed(name string, work func() error) (took time.Duration, err error) {
	pprof.Do(context.Background(), pprof.Labels("side", name), func(context.Context) {
		start := time.Now()
		err = work()
		took = time.Since(start)
	})
	return took, err
}

// inParallel does jobs 0 to n-1, and stops at the first error.
func inParallel(goroutines, n int, job func(i int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := job(i); err != nil {
					next.Store(int64(n))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
