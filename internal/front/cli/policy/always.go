package policy

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func alwaysCommand(s *session.Session) *cobra.Command {
	return spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "always TICKET", Short: "Propose a policy that permits what a ticket asked for",
		Long:    "The ticket may have ended. \"kgov overview\" lists those that are asked most.",
		Example: "kgov policy always 5e1c09af", Complete: []complete.Completer{complete.Tickets},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			ticket, err := k.Ticket(s.Ctx, statement.TicketID(args[0]))
			if err != nil {
				return err
			}
			always, err := k.AlwaysLike(s.Ctx, ticket)
			if err != nil {
				return err
			}
			var f present.Fields
			f.Add("Ticket", present.Plain, ticket.ID.Short()+" is "+present.Status(ticket.Ticket, k.Now()))
			f.Add("Always", present.Warning, present.AlwaysAllows(ticket.Requester, always)...)
			s.Err.Fields(f)
			return propose.Changes(s, k, always.Change)
		}),
	}))
}
