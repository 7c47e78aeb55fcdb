package ticket

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

type approveFlags struct {
	voteFlags
	length time.Duration
	terms  statement.Lasting
	always bool
}

func approveCommand(s *session.Session) *cobra.Command {
	var flags approveFlags
	var command *cobra.Command
	command = spec.WithPrepare(s, spec.New(s, spec.Spec{
		Use: "approve ID...", Short: "Approve tickets",
		Long: `Each is shown and confirmed in turn. An approval is for one use, unless it is
--lasting. --always casts no vote: it shows a policy that permits the same request
from the same account, and proposes that.`,
		Example: `kgov ticket approve 5e1c09af 77d0a2c4
kgov ticket approve 5e1c09af --lasting 2h --uses 10 --any-args
kgov ticket approve 5e1c09af --always`,
		Complete: []complete.Completer{complete.Tickets},
		Run: s.WithClient(func(k *kernel.Client, ids []string) error {
			terms, err := flags.lasting(s, command.Flags().Changed)
			if err != nil {
				return err
			}
			if flags.always {
				s.Reason = flags.comment
				return proposeAlways(s, k, ids)
			}
			return approve(s, k, ids, flags.voteFlags, terms)
		}),
	}))
	flags.addTo(command)
	command.Flags().DurationVar(&flags.length, "lasting", 0, "allow it again and again for this `DURATION`, up to the setting max_lasting")
	command.Flags().IntVar(&flags.terms.Uses, "uses", 0, "with --lasting, allow at most `N` uses")
	command.Flags().BoolVar(&flags.terms.AnyArgs, "any-args", false, "with --lasting, allow further arguments that widen neither its reach nor its effects")
	command.Flags().BoolVar(&flags.terms.AnyContent, "any-content", false, "with --lasting, allow any contents of its files and input; this takes the admins' quorum")
	command.Flags().BoolVar(&flags.always, "always", false, "propose a policy that permits it from now on")
	return command
}

// lasting checks the flags, and returns the terms that they give; nil for one use.
func (f *approveFlags) lasting(s *session.Session, given func(flag string) bool) (*statement.Lasting, error) {
	switch {
	case !given("lasting") && slices.ContainsFunc([]string{"uses", "any-args", "any-content"}, given):
		return nil, exit.Usagef("--uses, --any-args and --any-content go with --lasting")
	case !given("lasting"):
		return nil, f.check(s)
	case f.always:
		return nil, exit.Usagef("--lasting and --always do not go together")
	case f.length < time.Second || f.length%time.Second != 0:
		return nil, exit.Usagef("--lasting takes a length of time in whole seconds, such as 30m or 8h")
	case given("uses") && f.terms.Uses < 1:
		return nil, exit.Usagef("--uses must be 1 or more; leave it out to allow any number")
	}
	f.terms.Seconds = int64(f.length / time.Second)
	return &f.terms, cmp.Or(f.terms.Check(), f.check(s))
}

func approval(ticket kernel.Ticket, terms *statement.Lasting, comment string) statement.Body {
	if terms == nil {
		return ticket.VoteBody(statement.Approve, comment)
	}
	return ticket.LastingBody(*terms, comment)
}

func approve(s *session.Session, k *kernel.Client, ids []string, flags voteFlags, terms *statement.Lasting) error {
	if s.Prepare && !flags.noFiles {
		tickets, err := findAll(s, k, ids)
		if err != nil {
			return err
		}
		body := approval(tickets[0], terms, flags.comment)
		if err := present.CheckVote(s.Ctx, k, body.Vote); err != nil {
			return err
		}
		return printWithFiles(s, k, tickets[0], body)
	}
	return sendOnEach(s, k, ids, func(ticket kernel.Ticket) (statement.Body, error) {
		body := approval(ticket, terms, flags.comment)
		if _, err := body.Check(); err != nil || !ticket.Status.Open() {
			return body, err
		}
		if !s.Prepare {
			if err := confirmApproval(s, k, ticket.ID, terms); err != nil || s.Yes {
				return body, err
			}
		}
		return body, present.CheckVote(s.Ctx, k, body.Vote) // files may change while a person reads
	})
}

func confirmApproval(s *session.Session, k *kernel.Client, id statement.TicketID, terms *statement.Lasting) error {
	review, err := present.NewReview(s.Ctx, k, id)
	if err != nil {
		return err
	}
	if proposal := review.Subject.Proposal; !s.Yes || proposal == nil || len(proposal.Changes) <= propose.ShownChanges {
		propose.Show(s, s.Err, review.Fields())
	}
	if err := review.CheckApproval(terms); err != nil {
		return err
	}
	var beside present.Fields
	if !s.Yes {
		beside = present.Reminder(review.Subject, review.Contents)
	}
	if terms != nil {
		beside.Add("Your terms", present.Warning, present.Terms(review.Subject, *terms)...)
	}
	s.Err.Fields(beside)
	return s.Confirm("Approve?")
}

// proposeAlways proposes the policies for some tickets as one change set.
func proposeAlways(s *session.Session, k *kernel.Client, ids []string) error {
	tickets, err := findAll(s, k, ids)
	if err != nil {
		return err
	}
	var changes []statement.Change
	var shown present.Fields
	var base uint64
	for _, ticket := range tickets {
		always, err := k.Always(s.Ctx, ticket)
		if err != nil {
			return fault.Wrap(err, ticket.ID.Short())
		}
		changes, base = append(changes, always.Change), cmp.Or(base, always.Base)
		shown = append(shown, present.Changes([]statement.Change{always.Change})...)
		shown.Add("Always", present.Warning, present.AlwaysAllows(ticket.Requester, always)...)
	}
	propose.Show(s, s.Err, shown)
	if !s.Prepare {
		if err := s.Confirm("Propose this?"); err != nil {
			return err
		}
	}
	return propose.SendChanges(s, k, changes, base)
}
