package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

type ticketView struct {
	present.Review
	// These are the parts of the review, as far as they fit.
	Asked, Files, Routine, Standing sheet

	Picture picture
	Ballot  ballot
	Receipt *receipt
	// Notice is why a vote was not cast, and Comment what came with it.
	Notice  *notice
	Comment string
	// Skipped is the record of the last ticket that was skipped, and Behind how many wait past it.
	Skipped uint64
	Behind  int
	// State is what the pulse would answer for the ticket as it is shown.
	State statement.Digest
}

// Omitted counts the lines that the page has no room for.
func (t ticketView) Omitted() int {
	return t.Asked.Omitted + t.Files.Omitted + t.Routine.Omitted + t.Standing.Omitted
}

// Whole reports whether the page has room for all that there is to read.
func (t ticketView) Whole() bool { return t.Omitted() == 0 && !t.Cut }

// Headline is repeated beside the buttons.
func (t ticketView) Headline() string {
	if t.Governance() {
		return t.Brief.String()
	}
	return present.Headline(t.Subject)
}

// Listed is the ticket as a list has it.
func (t ticketView) Listed() present.Listed {
	return present.Listed{Ticket: t.Ticket.Ticket, Unusable: t.Unusable}
}

// stateOf changes when a ticket gets or loses a vote or an obstacle, is used, or ends.
func stateOf(ticket present.Listed, votes []kernel.Vote) statement.Digest {
	state := fmt.Append(nil, ticket.State())
	if ticket.Lasting != nil {
		state = fmt.Append(state, " used ", ticket.Lasting.Used)
	}
	for _, vote := range votes {
		state = fmt.Append(state, " ", vote.Record, vote.Lapsed)
	}
	return statement.DigestOf(state)
}

// A pulse is how a ticket stands now, for a page that has been open a while.
type pulse struct {
	State statement.Digest `json:"state"`
	// Stop is why it can no longer be approved, if it cannot.
	Stop string `json:"stop,omitempty"`
}

// pulse tells a page that the session lasts, and how its ticket stands.
func (s *Server) pulse(v visit) error {
	id := statement.TicketID(v.FormValue("ticket"))
	if id.Check() != nil { // a page that shows no ticket asks too, to keep its session
		return nil
	}
	standing, err := s.kernel.Standing(v.Context(), id)
	if err != nil {
		return err
	}
	ticket := present.Listed{Ticket: standing.Ticket, Unusable: s.lookout.Watch(v.Context(), s.kernel, standing)}
	now := pulse{State: stateOf(ticket, standing.Votes)}
	if ticket.Unusable.Kind != "" {
		now.Stop = "This ticket cannot be used, since " + ticket.Unusable.Why + "."
	} else if !ticket.Status.Open() {
		now.Stop = "This ticket has ended. It is " + present.Status(ticket.Ticket, s.kernel.Now()) + "."
	}
	v.writer.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(v.writer, now) // a browser that has left needs no answer
	return nil
}

// typing is a person's activity, and has nothing to show.
func (*Server) typing(v visit) error {
	v.writer.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) review(v visit) (t ticketView, err error) {
	t.Skipped, err = v.position("skipped")
	if err != nil {
		return t, err
	}
	t.Review, err = present.NewReview(v.Context(), s.kernel, statement.TicketID(strings.TrimSpace(v.FormValue("id"))))
	if err != nil {
		return t, err
	}
	s.lookout.Note(t.Review)
	parts, room := t.Parts(), newRoom()
	t.Asked, t.Files, t.Routine, t.Standing = room.fit(parts.Asked), room.fit(parts.Files), room.fit(parts.Routine), room.fit(parts.Standing)
	t.State = stateOf(t.Listed(), t.Votes)
	return t, nil
}

func (s *Server) ticket(v visit) error {
	t, err := s.review(v)
	if err != nil {
		return err
	}
	if v.FormValue("id") != string(t.ID) { // only an ending of it was given
		return v.arriveAt(place{t.ID, t.Skipped}, nil)
	}
	t.Receipt = v.session.receipts.take(v.FormValue("receipt"))
	return s.showTicket(v, http.StatusOK, t)
}

func (s *Server) showTicket(v visit, status int, t ticketView) (err error) {
	t.Picture, err = draw(v.Context(), s.kernel, t.Review)
	if err != nil {
		return err
	}
	t.Ballot, err = s.ballot(v, t)
	if err != nil {
		return err
	}
	if t.Status.Open() {
		behind, err := s.waiting(v, place{t.ID, t.Record})
		if err != nil {
			return err
		}
		t.Behind = len(behind)
	}
	around := frame{Title: "Ticket " + t.ID.Short(), Section: "tickets", Pulse: "pulse?ticket=" + string(t.ID), Ticket: t.ID}
	return s.page(v, status, around, view{"ticket", t})
}
