package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An alwaysView offers to make a policy of what a ticket asked for.
type alwaysView struct {
	Ticket kernel.Ticket
	Always kernel.Always
	Status string
	Allows []string
	// Digest is that of the policy's text, so that no other can be signed in its place.
	Digest statement.Digest

	Account                 statement.AccountID
	Token, ReadOnly, Reason string
	Notice                  *notice
}

func (s *Server) draftAlways(v visit) (a alwaysView, err error) {
	a.Ticket, err = s.kernel.Ticket(v.Context(), statement.TicketID(v.typed("id")))
	if err != nil {
		return a, err
	}
	a.Always, err = s.kernel.AlwaysLike(v.Context(), a.Ticket)
	a.Status, a.Allows = present.Status(a.Ticket.Ticket, s.kernel.Now()), present.AlwaysAllows(a.Ticket.Requester, a.Always)
	a.Digest, a.Reason = statement.DigestOf([]byte(a.Always.Change.Cedar)), strings.TrimSpace(strings.ReplaceAll(v.PostFormValue("reason"), "\r\n", "\n"))
	a.Account, a.Token, a.ReadOnly = s.options.Account, v.session.token, s.readOnly()
	return a, err
}

func (s *Server) showAlways(v visit, status int, a alwaysView) error {
	return s.page(v, status, frame{Title: "Make it a policy", Section: "overview"}, view{"always", a})
}

func (s *Server) always(v visit) error {
	a, err := s.draftAlways(v)
	if err != nil {
		return err
	}
	return s.showAlways(v, http.StatusOK, a)
}

// proposeAlways signs the proposal of the policy that the page showed, and goes to its ticket.
func (s *Server) proposeAlways(v visit) error {
	a, err := s.draftAlways(v)
	if err != nil {
		return err
	}
	decision, err := s.signAlways(v, a)
	if _, waits := errors.AsType[*draft](err); waits {
		return err
	}
	if err != nil { // shown again as it now is, with the reason kept
		a.Notice = noticeOf(fault.Wrap(err, "Nothing was proposed"))
		return s.showAlways(v, statusOf(err), a)
	}
	s.options.Announce(fmt.Sprintf("signed a proposal of %s (record %d)", a.Always.Change.Policy, decision.Record))
	return s.moveOn(v, signedForm{About: decision.Ticket})
}

func (s *Server) signAlways(v visit, a alwaysView) (kernel.Decision, error) {
	switch {
	case s.options.Signer == nil:
		return kernel.Decision{}, fault.New(kernel.ErrRefused, "run `kgov policy always "+a.Ticket.ID.Short()+"`", "this session is read-only")
	case statement.Digest(v.PostFormValue("digest")) != a.Digest:
		return kernel.Decision{}, fault.New(kernel.ErrRefused, "read it again below", "the policy is no longer the one that the page showed")
	}
	proposal := statement.Proposal{Changes: []statement.Change{a.Always.Change}, Base: a.Always.Base, Reason: a.Reason}
	return s.kernel.Send(v.Context(), s.options.Signer, statement.Body{Change: &proposal})
}
