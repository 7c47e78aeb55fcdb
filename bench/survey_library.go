package main

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// call is a probe of a kernel that stays open between rounds.
func call(name string, run func(*fixture, *kernel.Kernel) error) probe {
	nothing := func(*fixture, *kernel.Kernel) (struct{}, error) { return struct{}{}, nil }
	return callWith(name, nothing, func(f *fixture, k *kernel.Kernel, _ struct{}) error { return run(f, k) })
}

// callWith is call with an argument that is made off the clock.
func callWith[T any](name string, setUp func(*fixture, *kernel.Kernel) (T, error), run func(*fixture, *kernel.Kernel, T) error) probe {
	return probe{name, 21, func(f *fixture) (time.Duration, error) {
		k, err := f.kernel()
		if err != nil {
			return 0, err
		}
		argument, err := setUp(f, k)
		if err != nil {
			return 0, err
		}
		// Whether the file is still open from the last round depends on how slow the
		// other variants were. A read first puts all on the same footing.
		if _, err := k.Checkpoint(f.ctx); err != nil {
			return 0, err
		}
		return timed("kgov", func() error { return run(f, k, argument) })
	}}
}

// libraryProbes leaves the calls that go through a whole store to their commands.
func libraryProbes() []probe {
	own := ownQuestion()
	presigned := func(f *fixture, k *kernel.Kernel) (statement.Envelope, error) { return f.presign(k, f.requester, own) }
	grant := func(f *fixture) []statement.Change {
		return []statement.Change{{Op: statement.GrantRole, Account: accountID(2), Role: f.fresh()}}
	}
	return []probe{
		call("kernel.Find, Check, Close", func(f *fixture, _ *kernel.Kernel) error {
			return f.withKernel(func(k *kernel.Kernel) error { return mustAllow(k.Check(f.ctx, agent, own.request())) })
		}),
		call("Kernel.Check", func(f *fixture, k *kernel.Kernel) error { return mustAllow(k.Check(f.ctx, agent, own.request())) }),
		call("Kernel.Prepare", func(f *fixture, k *kernel.Kernel) error {
			_, err := k.Prepare(f.ctx, agent, statement.Body{Request: new(own.request())})
			return err
		}),
		callWith("Kernel.Submit", presigned, func(f *fixture, k *kernel.Kernel, envelope statement.Envelope) error {
			return mustAllow(k.Submit(f.ctx, envelope))
		}),
		call("Kernel.Authorize", func(f *fixture, k *kernel.Kernel) error {
			return mustAllow(k.Authorize(f.ctx, f.requester, own.request()))
		}),
		call("Kernel.Authorize, opening a ticket", func(f *fixture, k *kernel.Kernel) error {
			return hasStatus(statement.Pending)(k.Authorize(f.ctx, f.requester, gatedRequest(f.fresh())))
		}),
		call("Kernel.Gate", func(f *fixture, k *kernel.Kernel) error {
			return k.Gate(f.ctx, f.requester, own.request(), nil, func() error { return nil })
		}),
		callWith("Kernel.Ticket", (*fixture).pendingTicket, func(f *fixture, k *kernel.Kernel, opened kernel.Ticket) error {
			ticket, err := k.Ticket(f.ctx, opened.ID)
			return expect(ticket.Status == statement.Pending, err)
		}),
		callWith("Kernel.Vote", (*fixture).pendingTicket, func(f *fixture, k *kernel.Kernel, ticket kernel.Ticket) error {
			return hasStatus(statement.Approved)(k.Vote(f.ctx, f.approver, ticket, statement.Approve, ""))
		}),
		callWith("Kernel.Tickets, awaiting a vote", (*fixture).pendingTicket, func(f *fixture, k *kernel.Kernel, _ kernel.Ticket) error {
			return firstOf(1, k.Tickets(f.ctx, kernel.TicketFilter{Awaiting: admin}))
		}),
		call("Kernel.Tickets, first 10", func(f *fixture, k *kernel.Kernel) error { return firstOf(10, k.Tickets(f.ctx, kernel.TicketFilter{})) }),
		call("Kernel.Log, first 10", func(f *fixture, k *kernel.Kernel) error { return firstOf(10, k.Log(f.ctx, kernel.LogFilter{})) }),
		call("Kernel.Accounts, first 10", func(f *fixture, k *kernel.Kernel) error { return firstOf(10, k.Accounts(f.ctx, "")) }),
		call("Kernel.Policies, first 10", func(f *fixture, k *kernel.Kernel) error { return firstOf(10, k.Policies(f.ctx, "")) }),
		call("Kernel.Keys, first 10", func(f *fixture, k *kernel.Kernel) error { return firstOf(10, k.Keys(f.ctx)) }),
		call("Kernel.Intents, the first", func(f *fixture, k *kernel.Kernel) error { return firstOf(1, k.Intents(f.ctx, 0)) }),
		call("Kernel.Checkpoint", func(f *fixture, k *kernel.Kernel) error {
			checkpoint, err := k.Checkpoint(f.ctx)
			return expect(checkpoint.Size > 1, err)
		}),
		call("Kernel.Ingest", func(f *fixture, k *kernel.Kernel) error {
			ingested, err := k.Ingest(f.ctx, f.requester, statusFrame())
			return expect(len(ingested.Intents) == 1, err)
		}),
		call("Kernel.Plan", func(f *fixture, k *kernel.Kernel) error {
			plan, err := k.Plan(f.ctx, grant(f), kernel.PlanOptions{})
			return expect(len(plan.Diffs) > 0, err)
		}),
		call("Kernel.WhatIf", func(f *fixture, k *kernel.Kernel) error {
			decisions, err := k.WhatIf(f.ctx, grant(f), []kernel.Question{{Account: agent, Request: own.request()}})
			return expect(len(decisions) == 1 && decisions[0].Allowed(), err)
		}),
		call("Kernel.Propose", func(f *fixture, k *kernel.Kernel) error {
			return mustAllow(k.Propose(f.ctx, f.approver, "", statement.Change{
				Op: statement.PutAccount, Account: statement.AccountID("ACC-" + f.fresh()), Kind: statement.Agent,
			}))
		}),
		call("Tray.Verify", func(f *fixture, k *kernel.Kernel) error {
			trust, err := tray.Open(k).Verify(f.ctx, signedEntry)
			return expect(trust.Trusted(), err)
		}),
		call("Tray.Run", func(f *fixture, k *kernel.Kernel) error {
			result, err := tray.Open(k).Run(f.ctx, f.requester, signedEntry, tray.RunOptions{})
			return expect(result.Started && result.ExitCode == 0, err)
		}),
	}
}

func expect(right bool, err error) error {
	if err == nil && !right {
		return errors.New("wrong answer")
	}
	return err
}

func mustAllow(d kernel.Decision, err error) error {
	if err == nil && !d.Allowed() {
		return errors.New("not allowed: " + d.Reason)
	}
	return err
}

// firstOf reads n items of a list, which must have that many.
func firstOf[T any](n int, list iter.Seq2[T, error]) error {
	var read int
	for _, err := range list {
		if read++; err != nil || read == n {
			return err
		}
	}
	return fmt.Errorf("the list has %d items, not %d", read, n)
}
