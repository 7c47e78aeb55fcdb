package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// How long files are compared with the workspace before an answer: for a person, and for a
// page's script, which takes up what is left.
const (
	glance    = 300 * time.Millisecond
	closeLook = 3 * time.Second
)

// A place is where a person is in the queue.
type place struct {
	ticket statement.TicketID
	// after is the record of the last ticket that they skipped. The queue goes on from there.
	after uint64
}

// openTickets returns up to inboxReach open tickets, oldest first, and whether there are more.
func (s *Server) openTickets(v visit, after uint64, patience time.Duration) ([]kernel.ListedTicket, bool, error) {
	page, err := s.kernel.ListTickets(v.Context(), kernel.TicketFilter{Queue: true, Voter: s.options.Account, After: after}, inboxReach)
	s.lookout.Look(v.Context(), s.kernel, page.Items, patience)
	return page.Items, page.After > 0, err
}

func (s *Server) listed(ticket kernel.ListedTicket) present.Listed {
	return present.Listed{Ticket: ticket.Ticket, Unusable: s.lookout.Obstacle(ticket)}
}

// rowsOf returns tickets with their obstacles, for a list.
func (s *Server) rowsOf(v visit, tickets []kernel.ListedTicket) (rows []present.Listed) {
	s.lookout.Look(v.Context(), s.kernel, tickets, glance)
	for _, ticket := range tickets {
		rows = append(rows, s.listed(ticket))
	}
	return rows
}

// waiting returns the tickets of the queue past a place, as far as a page of the inbox reaches.
func (s *Server) waiting(v visit, from place) (ids []statement.TicketID, err error) {
	open, _, err := s.openTickets(v, from.after, glance)
	for _, ticket := range open {
		if ticket.Awaited && ticket.ID != from.ticket && s.listed(ticket).Unusable.Kind == "" {
			ids = append(ids, ticket.ID)
		}
	}
	return ids, err
}

// next leads to the oldest ticket that waits, past those that were skipped.
func (s *Server) next(v visit) error {
	after, err := v.position("after")
	if err != nil {
		return err
	}
	return s.goOn(v, place{after: after}, nil)
}

// goOn leads to the next ticket, or at the end of the queue to the inbox.
func (s *Server) goOn(v visit, from place, done *receipt) error {
	ids, err := s.waiting(v, from)
	if err != nil {
		return err
	}
	to := place{}
	if len(ids) > 0 {
		to = place{ids[0], from.after}
	}
	return v.arriveAt(to, done)
}

// arriveAt redirects to a place; to the inbox, if it has no ticket. Only the page at this
// very address shows the receipt, so that it cannot land in another tab.
func (v visit) arriveAt(to place, done *receipt) error {
	address, query := "inbox", url.Values{}
	if to.ticket != "" {
		address = "ticket"
		query.Set("id", string(to.ticket))
	}
	if to.after > 0 {
		query.Set("skipped", strconv.FormatUint(to.after, 10))
	}
	if done != nil {
		v.session.receipts.keep(done)
		query.Set("receipt", done.Key)
	}
	http.Redirect(v.writer, v.Request, strings.TrimSuffix(address+"?"+query.Encode(), "?"), http.StatusSeeOther)
	return nil
}
