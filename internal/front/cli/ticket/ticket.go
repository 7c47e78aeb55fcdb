// Package ticket holds the commands that show tickets and vote on them.
package ticket

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov ticket".
func Command(s *session.Session) *cobra.Command {
	return spec.Group("ticket", "See and vote on what waits for approval",
		listCommand(s),
		spec.New(s, spec.Spec{
			Use: "show ID", Short: "Show all that a ticket asks for, and where it stands",
			Long: `ID is the whole id, or any ending that only one ticket has. Scripts, input and
diffs come from stored files, and never from the workspace. At a terminal that
they do not fit, they go through $PAGER, or else less.`,
			Example:  "kgov ticket show 5e1c09af",
			Complete: []complete.Completer{complete.Tickets},
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				review, err := present.NewReview(s.Ctx, k, statement.TicketID(args[0]))
				if err != nil {
					return err
				}
				return s.Emit(review, func() { propose.Show(s, s.Out, review.Fields()) })
			}),
		}),
		filesCommand(s),
		reviewCommand(s),
		approveCommand(s),
		voteCommand(s, statement.Reject, "Reject tickets"),
		voteCommand(s, statement.Retract, "Take back your vote on open tickets"),
		withdrawCommand(s),
		waitCommand(s), runCommand(s))
}

type listedTicket struct {
	present.Listed
	Summary string `json:"summary"`
}

func (t listedTicket) row(now time.Time) []string {
	approvals := t.Approvals.String()
	if t.Unusable.Kind != "" { // since no count would be enough
		approvals = text.Clip(t.Unusable.Why, 60)
	} else if uses := present.Uses(t.Ticket, now); uses != "" {
		approvals += "; " + uses
	}
	return []string{t.ID.Short(), t.State(), approvals, string(t.Requester), present.Span(now.Sub(t.OpenedAt)), text.Clip(t.Summary, 80), text.Gist(t.Brief.Reason, 60)}
}

func listCommand(s *session.Session) *cobra.Command {
	var page output.Paging
	var status, requester string
	var times input.Times
	command := spec.New(s, spec.Spec{
		Use: "list", Short: "List tickets, newest first", Example: "kgov ticket list --status pending\nkgov ticket list --account ACC-bot --since 7d --all",
		Run: s.WithClient(func(k *kernel.Client, _ []string) (err error) {
			filter := kernel.TicketFilter{Open: status == "open", Requester: statement.AccountID(requester), Before: page.Before}
			if status != "" && !filter.Open {
				filter.Status = statement.TicketStatus(status)
				if !slices.Contains(statement.TicketStatuses(), filter.Status) {
					return exit.Usagef("--status must be open or one of %s, not %q", text.Join(statement.TicketStatuses()), status)
				}
			}
			if err := s.CheckAccountFilter(k, filter.Requester); err != nil {
				return err
			}
			now := k.Now()
			filter.Since, filter.Until, err = times.Read(now)
			if err != nil {
				return err
			}
			return output.Listing[listedTicket]{
				Key: "tickets", Headings: []string{"TICKET", "STATUS", "APPROVALS", "ASKED BY", "AGE", "FOR", "REASON"}, Prose: "REASON",
				Paging: &page, Position: func(t listedTicket) uint64 { return t.Record },
				Row: func(t listedTicket) []string { return t.row(now) },
			}.Print(s.Output, output.MapEach(present.WithObstacles(s.Ctx, k, k.ListedTickets(s.Ctx, filter)), func(t present.Listed) listedTicket {
				return listedTicket{t, t.Brief.String()}
			}))
		}),
	})
	command.Flags().StringVar(&status, "status", "", "only those with this `STATUS`: open, "+text.Join(statement.TicketStatuses()))
	command.Flags().StringVar(&requester, "account", "", "only those that this `ACC-ID` opened")
	spec.OnlyOnce(command, "status", "account")
	times.AddFlags(command)
	output.PagingFlags(command, &page)
	return command
}

// Report says what a vote or a withdrawal did, and where its ticket then stands.
func Report(s *session.Session, k *kernel.Client, body statement.Body, decision kernel.Decision) error {
	ticket, err := k.Ticket(s.Ctx, decision.Ticket)
	if err != nil {
		return err
	}
	return s.Emit(ticket, func() {
		s.Out.Sayf("%s %s: %s", present.Did(body), ticket.ID.Short(), text.Clip(ticket.Brief.String(), 80))
		if followed := present.Followed(body, ticket.Ticket); followed != "" {
			s.Out.Sayf("%s", followed)
		}
	})
}
