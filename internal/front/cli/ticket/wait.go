package ticket

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

func waitCommand(s *session.Session) *cobra.Command {
	var timeout time.Duration
	command := spec.New(s, spec.Spec{
		Use: "wait ID", Short: "Wait until a ticket is decided",
		Long:    "Exits 0 once it is approved or used, 77 if it ends otherwise or can take no\napproval, and 75 on a timeout. A rejection is printed with its comment.",
		Example: "kgov ticket wait 5e1c09af --timeout 10m", Complete: []complete.Completer{complete.Tickets},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			ticket, err := k.Ticket(s.Ctx, statement.TicketID(args[0]))
			if err != nil {
				return err
			}
			obstacle := obstacleOf(s.Ctx, s, k, ticket)
			if ticket.Status == statement.Pending && obstacle.Kind == "" {
				if ticket, err = wait(s, k, ticket.ID, timeout); err != nil {
					return err
				}
				obstacle = obstacleOf(s.Ctx, s, k, ticket)
			}
			return reportWait(s, k, ticket, obstacle)
		}),
	})
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `DURATION`")
	return command
}

// wait returns a ticket once it is settled or stale, or the time is up.
func wait(s *session.Session, k *kernel.Client, id statement.TicketID, timeout time.Duration) (kernel.Ticket, error) {
	ctx, stop := context.WithCancel(s.Ctx)
	defer stop()
	if timeout > 0 {
		defer time.AfterFunc(timeout, stop).Stop()
	}
	defer tray.WatchStale(ctx, stop, func(ctx context.Context) string {
		now, err := k.Ticket(ctx, id) // a vote for any contents may have come
		if err != nil {
			return ""
		}
		return obstacleOf(ctx, s, k, now).Why
	})()
	settled, err := k.Wait(ctx, id)
	if errors.Is(err, context.Canceled) {
		return k.Ticket(s.Ctx, id)
	}
	return settled, err
}

func obstacleOf(ctx context.Context, s *session.Session, k *kernel.Client, ticket kernel.Ticket) present.Obstacle {
	if !s.Inside() {
		return present.ObstacleOf(ctx, k, ticket)
	}
	// Files look different from in here.
	if b, err := s.Broker(); err == nil {
		if why := boundary.Staleness(ctx, b, ticket); why != "" {
			return present.Obstacle{Kind: "stale", Why: text.Escape(why)}
		}
	}
	return present.Obstacle{}
}

func reportWait(s *session.Session, k *kernel.Client, ticket kernel.Ticket, obstacle present.Obstacle) error {
	result := struct {
		kernel.Ticket
		Unusable present.Obstacle `json:"unusable,omitzero"`
	}{ticket, obstacle}
	err := s.Emit(result, func() {
		if obstacle.Kind != "" {
			s.Out.Sayf("%s is %s, but cannot be used: %s", ticket.ID, ticket.Status, obstacle.Why)
			s.Out.Sayf("  next: %s", obstacle.Next(ticket.Requester))
			return
		}
		s.Out.Sayf("%s is %s", ticket.ID, present.Status(ticket.Ticket, k.Now()))
		if ticket.Status == statement.Rejected {
			s.Out.SayProse(present.Plain, "  "+ticket.Ending)
		}
	})
	switch {
	case err != nil || ticket.Status == statement.Approved || ticket.Status == statement.Used:
		return err
	case ticket.Today.Verdict == statement.Deny:
		output.Decision(s.Err, ticket.Today)
	case ticket.Status == statement.Pending && obstacle.Kind == "":
		return exit.Code(exit.NeedsApproval)
	}
	return exit.Code(exit.Denied)
}
