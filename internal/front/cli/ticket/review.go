package ticket

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func reviewCommand(s *session.Session) *cobra.Command {
	var follow bool
	command := spec.New(s, spec.Spec{
		Use: "review", Short: "Go through the tickets that wait for your vote",
		Long: `Oldest first, at a terminal. The passphrase is asked for once, and each vote is
signed over exactly what was shown. A request can be approved once, for an hour or
always, where the rules allow that.`,
		Example: "kgov ticket review\nkgov ticket review --follow",
		Run: s.WithClient(func(k *kernel.Client, _ []string) error {
			key, err := s.PersonKey(k)
			if err != nil {
				return err
			}
			me, err := k.AccountOf(s.Ctx, key.PublicKey())
			if err != nil {
				return err
			}
			r := reviewer{Session: s, k: k, key: key, me: me.ID}
			if follow {
				err = r.follow()
			} else {
				err = r.once()
			}
			if errors.Is(err, errQuit) {
				return nil
			}
			return err
		}),
	})
	command.Flags().BoolVar(&follow, "follow", false, "stay, and ring the terminal's bell for new ones")
	return command
}

// A reviewer is one person at a terminal, with their key.
type reviewer struct {
	*session.Session
	k   *kernel.Client
	key *validation.KeyFile
	me  statement.AccountID
	// answered is set once a line may have been typed that is not for the next ticket.
	answered bool
}

var errQuit = errors.New("the person has quit")

func (r *reviewer) once() error {
	waiting, err := present.Waiting(r.Ctx, r.k, r.me)
	switch {
	case err != nil:
		return err
	case len(waiting) == 0:
		return r.Emit(map[string][]string{"tickets": nil}, func() { r.Out.Sayf("nothing waits for %s", r.me) })
	case r.Keyboard() == nil:
		return noTerminal()
	}
	return r.goThrough(waiting)
}

// follow asks about each ticket when it starts to wait. One that is skipped stays so.
func (r *reviewer) follow() error {
	if r.Keyboard() == nil {
		return noTerminal()
	}
	var offered []statement.TicketID
	for idle := false; ; {
		before, err := r.k.Checkpoint(r.Ctx)
		if err != nil {
			return err
		}
		waiting, err := present.Waiting(r.Ctx, r.k, r.me)
		if err != nil {
			return err
		}
		fresh := slices.DeleteFunc(slices.Clone(waiting), func(id statement.TicketID) bool { return slices.Contains(offered, id) })
		offered = waiting
		if len(fresh) > 0 {
			if idle {
				r.Err.Raw("\a")
			}
			idle = false
			err = r.goThrough(fresh)
		} else {
			if !idle {
				r.Err.Sayf("waiting for tickets for %s; Ctrl-C stops", r.me)
			}
			idle, r.answered = true, true
			_, err = r.k.WaitForRecord(r.Ctx, before.Size)
		}
		if err != nil && !errors.Is(err, kernel.ErrNotFound) { // which a restore causes
			return err
		}
	}
}

// noTerminal is the answer even with --yes, which never approves what nobody has looked at.
func noTerminal() error {
	return fault.WithHint(errors.New("review asks about each ticket, and there is no terminal to ask at"),
		"use `kgov ticket list --status pending`, then `kgov ticket approve ID --yes`")
}

func (r *reviewer) goThrough(ids []statement.TicketID) error {
	for i, id := range ids {
		r.Err.Say(present.Strong, fmt.Sprintf("── %d of %d ──", i+1, len(ids)))
		err := r.decide(id)
		if errors.Is(err, kernel.ErrRefused) { // someone else got there first
			r.Complain(err.Error(), kernel.Hint(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *reviewer) decide(id statement.TicketID) error {
	review, err := present.NewReview(r.Ctx, r.k, id)
	if err != nil {
		return err
	}
	if review.Status != statement.Pending {
		r.Err.Sayf("%s is %s by now", id, review.Status)
		return nil
	}
	if review.Unusable.Kind != "" {
		r.Err.Sayf("%s cannot be used by now: %s", id, review.Unusable.Why)
		return nil
	}
	var offers []present.Offer
	if review.Unreadable == "" {
		offers, err = present.Offers(r.Ctx, r.k, review.Ticket)
		if err != nil {
			return err
		}
	}
	if r.answered {
		r.DiscardTypeAhead() // an answer must follow its question
	}
	r.answered = true
	propose.Show(r.Session, r.Err, review.Fields())
	r.Err.Fields(slices.Concat(present.Reminder(review.Subject, review.Contents), present.OfferFields(offers)))
	choices := r.choices(review, offers)
	for {
		answer, err := r.Ask(question(choices))
		if err != nil {
			return errQuit
		}
		i := slices.IndexFunc(choices, func(c choice) bool { return slices.Contains(c.answers, strings.ToLower(answer)) })
		if i < 0 {
			continue
		}
		if err := choices[i].act(); !errors.Is(err, errChooseAgain) {
			return err
		}
	}
}

// A choice is one answer to the prompt.
type choice struct {
	label   string
	answers []string
	act     func() error
}

var errChooseAgain = errors.New("the person has thought better of it")

func question(choices []choice) string {
	labels := make([]string, len(choices))
	for i, c := range choices {
		labels[i] = c.label
	}
	last := len(labels) - 1
	return strings.Join(labels[:last], ", ") + " or " + labels[last] + "?"
}

func (r *reviewer) choices(review present.Review, offers []present.Offer) (choices []choice) {
	approveOn := func(terms *statement.Lasting) func() error {
		return func() error { return r.vote(approval(review.Ticket, terms, "")) }
	}
	if review.Governance() && review.Unreadable == "" {
		choices = append(choices, choice{"[a]pprove", []string{"a", "approve"}, approveOn(nil)})
	}
	for _, offer := range offers {
		switch {
		case offer.Always != nil:
			choices = append(choices, choice{"al[w]ays", []string{"w", "always"}, func() error { return r.propose(review.ID, *offer.Always) }})
		case offer.Lasting != nil:
			choices = append(choices, choice{"[f]" + offer.Label[1:], []string{"f", "h", "hour", offer.Label}, approveOn(offer.Lasting)})
		default:
			choices = append(choices, choice{"[a]pprove once", []string{"a", "approve", "o", "once"}, approveOn(nil)})
		}
	}
	return append(choices,
		choice{"[r]eject", []string{"r", "reject"}, func() error { return r.reject(review.Ticket) }},
		choice{"[s]kip", []string{"s", "skip"}, func() error { return nil }},
		choice{"[q]uit", []string{"q", "quit"}, func() error { return errQuit }})
}

func (r *reviewer) reject(ticket kernel.Ticket) error {
	comment, err := r.Ask("Why (optional)?")
	if err != nil {
		return err
	}
	return r.vote(ticket.VoteBody(statement.Reject, comment))
}

func (r *reviewer) vote(body statement.Body) error {
	if err := present.CheckVote(r.Ctx, r.k, body.Vote); err != nil {
		return err
	}
	decision, err := r.k.Send(r.Ctx, r.key, body)
	if err != nil {
		return err
	}
	return Report(r.Session, r.k, body, decision)
}

func (r *reviewer) propose(id statement.TicketID, always kernel.Always) error {
	changes := []statement.Change{always.Change}
	r.Err.Fields(present.Changes(changes))
	if err := r.Confirm("Propose this?"); errors.Is(err, terminal.ErrDeclined) {
		return errChooseAgain
	} else if err != nil {
		return err
	}
	if err := present.CheckAlways(r.Ctx, r.k, id); err != nil {
		return err
	}
	decision, err := r.k.Send(r.Ctx, r.key, statement.Body{Change: &statement.Proposal{Changes: changes, Base: always.Base}})
	err = propose.ReportChange(r.Session, decision, err)
	if errors.Is(err, exit.Code(exit.NeedsApproval)) { // the other admins have yet to vote
		r.Err.Sayf("the request still waits, until the policy has its quorum")
		return errChooseAgain
	}
	return err
}
