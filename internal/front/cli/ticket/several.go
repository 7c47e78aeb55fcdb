package ticket

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// findAll looks up every ticket first, so that a slip in one id stops all of them.
func findAll(s *session.Session, k *kernel.Client, ids []string) (tickets []kernel.Ticket, err error) {
	if s.Prepare && len(ids) > 1 {
		return nil, exit.Usagef("--prepare takes one ticket at a time")
	}
	for _, id := range ids {
		ticket, err := k.Ticket(s.Ctx, statement.TicketID(id))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(tickets, func(other kernel.Ticket) bool { return other.ID == ticket.ID }) {
			tickets = append(tickets, ticket)
		}
	}
	return tickets, nil
}

// sendOnEach signs one statement about each ticket, with one passphrase. Of several, one
// that is refused or declined does not stop the rest, and decides the exit code.
func sendOnEach(s *session.Session, k *kernel.Client, ids []string, bodyFor func(kernel.Ticket) (statement.Body, error)) error {
	tickets, err := findAll(s, k, ids)
	if err != nil {
		return err
	}
	key := sync.OnceValues(func() (*validation.KeyFile, error) { return s.PersonKey(k) })
	send := func(ticket kernel.Ticket) error {
		body, err := bodyFor(ticket)
		if err != nil {
			return err
		}
		if s.Prepare {
			return propose.PrintPrepared(s, k, body)
		}
		if s.Inside() && body.Withdraw != nil {
			return withdrawInside(s, k, body, len(ids) > 1 && s.Structured())
		}
		signer, err := key()
		if err != nil {
			return err
		}
		decision, err := propose.SendWith(s, k, signer, body)
		if body.Vote != nil && body.Vote.Stance != statement.Approve {
			defer noteStillAllowed(s, k, ticket.ID)
		}
		if err != nil || len(ids) > 1 && s.Structured() {
			return err
		}
		return Report(s, k, body, decision)
	}
	if len(ids) == 1 {
		return send(tickets[0])
	}
	var failed error
	for i, ticket := range tickets {
		if i > 0 && !s.Yes {
			s.DiscardTypeAhead() // an answer must follow its question
		}
		switch err := send(ticket); {
		case errors.Is(err, terminal.ErrDeclined):
			s.Complain(ticket.ID.Short()+": "+err.Error(), "")
			failed = cmp.Or[error](failed, exit.Code(exit.Error))
		case fault.IsAny(err, kernel.ErrRefused, kernel.ErrMalformed) && !errors.Is(err, kernel.ErrCapped):
			s.Complain(ticket.ID.Short()+": "+err.Error(), kernel.Hint(err))
			failed = exit.Code(exit.Denied)
		case err != nil:
			return err
		}
	}
	return cmp.Or(emitAll(s, k, tickets), failed)
}

func noteStillAllowed(s *session.Session, k *kernel.Client, id statement.TicketID) {
	if note := present.StillAllowed(s.Ctx, k, id); note != "" {
		s.Err.Say(present.Warning, "note: "+note)
	}
}

// emitAll prints several tickets as they now stand, as one result for a program.
func emitAll(s *session.Session, k *kernel.Client, tickets []kernel.Ticket) (err error) {
	if !s.Structured() {
		return nil
	}
	for i, ticket := range tickets {
		tickets[i], err = k.Ticket(s.Ctx, ticket.ID)
		if err != nil {
			return err
		}
	}
	return s.Emit(map[string][]kernel.Ticket{"tickets": tickets}, nil)
}

// withdrawInside has a sandbox's broker sign for the requester.
func withdrawInside(s *session.Session, k *kernel.Client, body statement.Body, quiet bool) error {
	signer, err := s.Requester(k)
	if err != nil {
		return err
	}
	decision, err := k.Send(s.Ctx, signer, body)
	if err != nil || quiet {
		return err
	}
	return Report(s, k, body, decision)
}
