package kernel

import (
	"context"
	"time"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file says which stored files are needed, and when the others are swept away.

const (
	// sweepWait is how long a step that nobody asked for waits for the store.
	sweepWait = 50 * time.Millisecond
	// stepsAtCap are taken for an account that would otherwise be refused.
	stepsAtCap = 200
	// These count against a step, for reading a ticket and for reading its record.
	ticketCost, subjectCost = 4, 20
)

// sweepInPassing takes one step, if one is due. It follows the end of a run, when no
// decision waits for this process, and reports nothing.
func (f *file) sweepInPassing(ctx context.Context) {
	if !f.sweeping.TryLock() {
		return
	}
	defer f.sweeping.Unlock()
	ctx, cancel := context.WithTimeout(ctx, sweepWait)
	defer cancel()
	_ = f.sweep(ctx, 1)
}

// sweep takes steps while they are due, up to a limit. Others get their turn between them.
func (f *file) sweep(ctx context.Context, steps int) error {
	for range steps {
		due := false
		err := f.view(ctx, func(v view) error {
			due = v.files().SweepDue(v.Now)
			return nil
		})
		if err != nil || !due {
			return err
		}
		if err := f.update(ctx, view.sweepStep); err != nil {
			return err
		}
	}
	return nil
}

func (v view) sweepStep() error {
	if !v.files().SweepDue(v.Now) {
		return nil // another process has ended the round
	}
	sweep, begins := v.files().Sweep(v.Now)
	if begins || sweep.Tickets.KeepDays != v.Graph.Settings().KeepDays {
		v.startOnTickets(sweep)
	}
	if v.markTickets(sweep) && sweep.Walk() {
		sweep.Judge()
	} else {
		sweep.Pause()
	}
	return nil
}

// startOnTickets leaves out the tickets before the oldest that the last round needed.
func (v view) startOnTickets(sweep *stored.Sweep) {
	settings, size, from := v.Graph.Settings(), v.log.Size(), sweep.Tickets.Oldest
	if settings.KeepDays != sweep.Tickets.KeepDays {
		from = 0 // a longer time makes them needed again
	}
	sweep.Tickets = stored.TicketProgress{From: from, Before: size, Later: size, Oldest: size, KeepDays: settings.KeepDays}
	sweep.KeepTree(settings.FirstTree)
}

// markTickets reports whether it has seen every ticket, up to the newest.
func (v view) markTickets(sweep *stored.Sweep) (done bool) {
	progress := &sweep.Tickets
	for {
		for ticket := range v.Graph.Tickets(graph.AllTickets, progress.Before) {
			if ticket.Record < progress.From {
				break
			}
			if sweep.Spent() {
				return false
			}
			v.markTicket(sweep, ticket)
			progress.Before = ticket.Record
		}
		if progress.Later == v.log.Size() {
			progress.From = progress.Before
			return true
		}
		progress.From, progress.Before, progress.Later = progress.Later, v.log.Size(), v.log.Size()
	}
}

// markTicket keeps all that a ticket shows, and all that its changes are shown against.
func (v view) markTicket(sweep *stored.Sweep, ticket graph.Ticket) {
	sweep.Spend(ticketCost)
	if !v.needsFiles(ticket) {
		return
	}
	sweep.Tickets.Oldest = min(sweep.Tickets.Oldest, ticket.Record)
	keepSubject(sweep, v.subjectOf(ticket))
	if earlier, _ := v.baseOf(ticket); earlier != nil {
		keepSubject(sweep, *earlier)
	}
}

// needsFiles holds for an open ticket, and for a time after the end of one that was approved. An
// auditor may want to read that, and the command's next ticket shows what has changed since.
func (v view) needsFiles(ticket graph.Ticket) bool {
	wasApproved := ticket.Status == statement.Used || !ticket.UseBy.IsZero() || ticket.Lasting != nil
	return ticket.Status.Open() || wasApproved && v.Now.Before(ticket.ClosedAt.AddDate(0, 0, v.Graph.Settings().KeepDays))
}

func keepSubject(sweep *stored.Sweep, subject statement.Subject) {
	sweep.Spend(subjectCost)
	for _, need := range filetree.NamedBy(subject) {
		sweep.Keep(need.Digest)
	}
	if request := subject.Request; request != nil && request.Command != nil && request.Command.Bound != nil {
		sweep.KeepTree(request.Command.Bound.Tree)
	}
}
