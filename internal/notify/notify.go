// Package notify tells webhooks, ntfy and Slack that a ticket waits, and how it ended.
//
// Each receiver has a follower of its own, which reads the log from a saved position
// and moves that only once the receiver has answered. So the log is the only queue,
// nothing that decides waits for a receiver, and a crash repeats a message at worst.
//
// Start at [Start]. follower.go finds the events, and deliver.go sends them.
package notify

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Options say whom to tell, and how.
type Options struct {
	Receivers []Receiver
	// Folder keeps each receiver's position, and the signing secrets that are made here.
	Folder string
	// Peers, if set, are the other servers of the log. They keep those in common, and one of
	// them at a time tells each receiver.
	Peers peers.Group
	// Link returns the address of a ticket's page, which must let nobody in. It may be nil.
	Link   func(statement.TicketID) string
	Logger *slog.Logger
	// Timeout is how long a receiver has to answer: 15 seconds, if it is zero.
	Timeout time.Duration
}

// Start returns once every receiver has a saved position, so that no later ticket can
// be missed. They are told in the background until ctx ends or stop is called.
func Start(ctx context.Context, k *kernel.Client, options Options) (stop func(), err error) {
	if len(options.Receivers) == 0 {
		return func() {}, nil
	}
	err = atomicfile.MkdirAll(options.Folder)
	if err != nil {
		return nil, fault.WithHint(fault.Wrap(err, "making the folder for notifications"), "let this user write beside the store")
	}
	options.Timeout = cmp.Or(options.Timeout, 15*time.Second)

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
	}
	for _, receiver := range options.Receivers {
		f, err := newFollower(ctx, k, receiver, options)
		if err != nil {
			stop()
			return nil, fault.Wrap(err, receiver.String())
		}
		running.Go(func() { f.run(ctx) })
	}
	return stop, nil
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
