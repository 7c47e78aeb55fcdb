package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A ballot is the vote form.
type ballot struct {
	Approve, Reject, Retract bool
	// Once is what approving a request allows, and Offers are the other ways to say yes.
	Once   string
	Offers []present.Offer
	// Refusal is why no vote is offered on an open ticket.
	Refusal string
	// Hindrance is why a ticket that waits for this person cannot be approved here.
	Hindrance *notice

	Account statement.AccountID
	Digest  statement.Digest
	Token   string
}

// ballot offers the votes that the kernel would take.
func (s *Server) ballot(v visit, t ticketView) (ballot, error) {
	if !t.Status.Open() {
		return ballot{}, nil
	}
	if s.options.Signer == nil {
		return ballot{Refusal: s.readOnly()}, nil
	}
	awaited, err := s.kernel.Awaits(v.Context(), t.Ticket.Ticket, s.options.Account)
	if err != nil {
		return ballot{}, err
	}
	_, voted := t.voteOf(s.options.Account)
	b := ballot{Account: s.options.Account, Digest: t.Digest, Token: v.session.token, Reject: true, Retract: voted}
	if !awaited {
		// Preparing a vote signs nothing, and gives the rules' own words for a refusal.
		_, err := s.kernel.Prepare(v.Context(), b.Account, t.VoteBody(statement.Reject, ""))
		if fault.IsAny(err, kernel.ErrRefused, kernel.ErrInvalid) {
			b.Reject, b.Refusal, err = false, text.Escape(err.Error()), nil
		}
		return b, err
	}
	if hindrance := t.checkApproval(); hindrance != nil {
		if t.Unusable.Kind == "" { // which the page starts with
			b.Hindrance = noticeOf(hindrance)
		}
		return b, nil
	}
	b.Approve = true
	offers, err := present.Offers(v.Context(), s.kernel, t.Ticket)
	if len(offers) > 0 {
		b.Once, b.Offers = offers[0].Allows[0], offers[1:]
	}
	return b, err
}

func (t ticketView) checkApproval() error {
	if err := t.CheckApproval(nil); err != nil || t.Whole() {
		return err
	}
	return fault.New(kernel.ErrRefused, "run `kgov ticket approve "+t.ID.Short()+"` at a terminal", "the ticket is too long for a page to show whole, so it cannot be approved here")
}

func (t ticketView) voteOf(account statement.AccountID) (kernel.Vote, bool) {
	i := slices.IndexFunc(t.Votes, func(vote kernel.Vote) bool { return vote.Account == account })
	if i < 0 {
		return kernel.Vote{}, false
	}
	return t.Votes[i], true
}

// An answer is what a form asks to have signed.
type answer struct {
	stance  statement.Stance
	comment string
	// offer, if set, is the offerValue of the way to approve.
	offer string
}

func (v visit) answer() answer {
	a := answer{statement.Stance(v.PostFormValue("stance")), strings.TrimSpace(strings.ReplaceAll(v.PostFormValue("comment"), "\r\n", "\n")), v.PostFormValue("offer")}
	if v.PostForm.Has("offer") {
		a.stance = statement.Approve
	}
	return a
}

// offerValue names an offer in the form by all that it says. A policy's id is its text's digest.
func offerValue(offer present.Offer) string {
	return string(statement.DigestOf([]byte(strings.Join(offer.Allows, "\n")))) + " " + offer.Label
}

func (s *Server) vote(v visit) error {
	// A form that is sent twice must find its first vote cast.
	v.session.voting.Lock()
	defer v.session.voting.Unlock()
	t, err := s.review(v)
	if err != nil {
		return err
	}
	chosen := v.answer()
	if last := v.session.last.Load(); last != nil && last.repeatedBy(chosen, t, s.options.Account) {
		return s.moveOn(v, *last)
	}
	body, err := s.bodyOf(v, t, chosen)
	form := signedForm{From: t.ID, Skipped: t.Skipped, Answer: chosen.digest()}
	if body.Vote != nil {
		form.Stance = body.Vote.Stance
	}
	var decision kernel.Decision
	if err == nil {
		decision, err = s.kernel.Send(v.Context(), s.options.Signer, body)
	}
	if waiting, waits := errors.AsType[*draft](err); waits {
		waiting.form = form
		return err
	}
	if err != nil {
		// The ticket is shown again as it now is, with the comment kept.
		t.Notice, t.Comment = noticeOf(fault.Wrap(err, "Your vote was not cast")), v.PostFormValue("comment")
		return s.showTicket(v, statusOf(err), t)
	}
	s.options.Announce(fmt.Sprintf("signed %s (record %d)", chosen.about(t.ID), decision.Record))
	return s.moveOn(v, v.session.noteSigned(form, decision))
}

func (a answer) digest() statement.Digest {
	return statement.DigestOf(fmt.Appendf(nil, "%q %q %q", a.stance, a.comment, a.offer))
}

func (a answer) about(id statement.TicketID) string {
	if _, label, offered := strings.Cut(a.offer, " "); offered {
		return fmt.Sprintf("to allow %s %s", id, label)
	}
	return fmt.Sprintf("a vote to %s %s", a.stance, id)
}

// A signedForm is what a session remembers of a form that was signed, or waits to be.
type signedForm struct {
	// From and Skipped are its place. A form from any other page has none.
	From    statement.TicketID `json:"from,omitempty"`
	Skipped uint64             `json:"skipped,omitzero"`
	Answer  statement.Digest   `json:"answer,omitempty"`
	// Stance is empty if it proposed a change.
	Stance statement.Stance `json:"stance,omitempty"`
	// About is the ticket that was voted on or proposed, and Record where the log has that.
	About  statement.TicketID `json:"about,omitempty"`
	Record uint64             `json:"record,omitzero"`
}

func (s *session) noteSigned(form signedForm, decision kernel.Decision) signedForm {
	form.About, form.Record = decision.Ticket, decision.Record
	s.last.Store(&form)
	return form
}

// repeatedBy reports whether a form asks for just this again, and its voter has done
// nothing else about the ticket since.
func (f signedForm) repeatedBy(chosen answer, t ticketView, voter statement.AccountID) bool {
	standing, _ := t.voteOf(voter)
	// A count that is met and has not moved the ticket takes a fresh vote.
	takesFreshVote := t.Status == statement.Pending && t.Approvals.Met()
	return f.From == t.ID && f.Answer == chosen.digest() && max(standing.Record, t.Withheld[voter]) <= f.Record && !takesFreshVote
}

// bodyOf returns what to sign, only over a subject that the form's page showed.
func (s *Server) bodyOf(v visit, t ticketView, chosen answer) (statement.Body, error) {
	switch {
	case s.options.Signer == nil:
		return statement.Body{}, fault.New(kernel.ErrRefused, "vote with `kgov ticket approve` or `kgov ticket reject`", "this session is read-only")
	case statement.Digest(v.PostFormValue("digest")) != t.Subject.Digest():
		return statement.Body{}, fault.New(kernel.ErrRefused, "read it again below", "the ticket is not the one that the page showed")
	case chosen.stance != statement.Approve:
		return t.VoteBody(chosen.stance, chosen.comment), nil
	}
	if err := t.checkApproval(); err != nil || !v.PostForm.Has("offer") {
		return t.VoteBody(statement.Approve, chosen.comment), err
	}
	offers, err := present.Offers(v.Context(), s.kernel, t.Ticket)
	if err != nil {
		return statement.Body{}, err
	}
	for _, offer := range offers {
		switch {
		case offerValue(offer) != chosen.offer: // it must still be on offer in the same words
		case offer.Lasting != nil:
			return t.LastingBody(*offer.Lasting, chosen.comment), nil
		case offer.Always != nil:
			return statement.Body{Change: &statement.Proposal{Changes: []statement.Change{offer.Always.Change}, Base: offer.Always.Base, Reason: chosen.comment}}, nil
		}
	}
	return statement.Body{}, fault.New(kernel.ErrRefused, "read it again below", "what the page offered is no longer on offer")
}

// moveOn says what was signed about a ticket, and leads to the next one. It stays where
// there is more to decide: after a retraction, or a policy that has yet to get its quorum.
func (s *Server) moveOn(v visit, form signedForm) error {
	standing, err := s.kernel.Standing(v.Context(), form.About)
	if err != nil {
		return err
	}
	done, from := receiptFor(form, standing.Ticket), place{form.From, form.Skipped}
	if form.Stance == statement.Reject || form.Stance == statement.Retract {
		if note := present.StillAllowed(v.Context(), s.kernel, form.About); note != "" {
			done.Followed, done.Tone = strings.TrimSpace(done.Followed+" But "+note), present.Warning
		}
	}
	switch {
	case form.From == "":
		return v.arriveAt(place{ticket: form.About}, done)
	case form.Stance == "" && standing.Status.Open(), form.Stance == statement.Retract:
		return v.arriveAt(from, done)
	}
	return s.goOn(v, from, done)
}
