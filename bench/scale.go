package main

import "time"

// A scale is every size and repeat count of a run.
type scale struct {
	small, medium, large workload
	// records is the length of the long log, and keys the larger number of keys.
	records, keys int
	// enrolled is how many accounts the larger of two audited change sets has.
	enrolled int

	// An in-process side runs for a slice of time in each round.
	rounds    int
	slice     time.Duration
	questions int
	// processes is how often a short command runs, and longRuns a slow one.
	processes, longRuns int
	// starts is how often a program runs that only starts and ends.
	starts int
	// batch is how many signed writes, or verifications, make a round.
	batch int
	// treeFiles is the size of a workspace that is bound treeRuns times, and
	// buildBytes that of its build folder.
	treeFiles, treeRuns int
	buildBytes          int64
	// waiters wait on a server for the time idle, which takes in a renewal of each wait.
	waiters int
	idle    time.Duration
	// builds is how often a program is built in the sandbox, and outside.
	builds int

	// The survey's large stores.
	roles, unscoped, tickets, entries, pinned, arguments int
	// patience is the time after which the survey stops repeating a call.
	patience time.Duration
}

func fullScale() scale {
	return scale{
		small: workload{100, 10}, medium: workload{10_000, 1_000}, large: workload{100_000, 10_000},
		records: 1_000_000, keys: 10_000, enrolled: 500_000,
		rounds: 7, slice: 200 * time.Millisecond, questions: 100_000,
		processes: 300, longRuns: 3, starts: 2_000, batch: 16_000,
		treeFiles: 50_000, treeRuns: 21, buildBytes: 10e9, builds: 15,
		waiters: 1_000, idle: time.Minute,
		roles: 1_000, unscoped: 2_000, tickets: 100_000, entries: 1_000, pinned: 10_000, arguments: 2_000,
		patience: 60 * time.Millisecond,
	}
}

func quickScale() scale {
	return scale{
		small: workload{100, 10}, medium: workload{300, 30}, large: workload{3_000, 300},
		records: 2_000, keys: 200, enrolled: 2_000,
		rounds: 3, slice: 10 * time.Millisecond, questions: 1_000,
		processes: 10, longRuns: 1, starts: 10, batch: 500,
		treeFiles: 200, treeRuns: 3, buildBytes: 100e6, builds: 1,
		waiters: 50, idle: time.Second,
		roles: 20, unscoped: 50, tickets: 200, entries: 30, pinned: 200, arguments: 50,
		patience: time.Millisecond,
	}
}

func (s scale) workloads() []workload { return []workload{s.small, s.medium, s.large} }

func (s scale) longLog() shape {
	long := s.large.shape()
	long.records = s.records
	return long
}

func (s scale) keyShapes() []shape {
	return []shape{{workload: s.medium, keys: 10}, {workload: workload{s.keys, s.medium.policies}, keys: s.keys}}
}

// shapes lists every store that a row uses.
func (s scale) shapes() []shape {
	shapes := s.keyShapes()
	for _, w := range s.workloads() {
		shapes = append(shapes, w.shape())
	}
	for _, v := range s.variants() {
		shapes = append(shapes, v.shape)
	}
	return append(shapes, s.longLog())
}
