package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// openStatus stands for both pending and approved.
const openStatus statement.TicketStatus = "open"

func listedStatuses() []statement.TicketStatus {
	return []statement.TicketStatus{openStatus, statement.Used, statement.Rejected, statement.Withdrawn, statement.Expired}
}

// A chip is one of a row of links that narrow a page.
type chip struct {
	Label, Link string
	Current     bool
}

type historyView struct {
	Rows   []present.Listed
	Pager  pager
	Query  url.Values
	Period period
	Chips  []chip
	Notice *notice
}

// tickets is the history of all tickets.
func (s *Server) tickets(v visit) error {
	history, status := historyView{Query: v.Form}, http.StatusOK
	history.Chips = []chip{{"all", v.refiltered("status", ""), v.typed("status") == ""}}
	for _, listed := range listedStatuses() {
		history.Chips = append(history.Chips, chip{string(listed), v.refiltered("status", string(listed)), v.typed("status") == string(listed)})
	}
	if err := s.readHistory(v, &history); err != nil { // said beside the form, which keeps what was typed
		history.Notice, status = noticeOf(err), statusOf(err)
	}
	return s.page(v, status, frame{Title: "Tickets", Section: "tickets"}, view{"history", history})
}

func (s *Server) readHistory(v visit, history *historyView) (err error) {
	history.Period, err = s.period(v)
	if err != nil {
		return err
	}
	filter := kernel.TicketFilter{Since: history.Period.first, Until: history.Period.last}
	switch status := statement.TicketStatus(v.typed("status")); {
	case status == openStatus:
		filter.Open = true
	case status == "" || slices.Contains(listedStatuses(), status):
		filter.Status = status
	default:
		return malformed("use one of "+text.Join(listedStatuses()), "%q is not a status to list", status)
	}
	filter.Requester, err = s.accountFilter(v)
	if err != nil {
		return err
	}
	filter.Before, err = v.position("before")
	if err != nil {
		return err
	}
	rows, more, err := firstOf(s.kernel.ListedTickets(v.Context(), filter), pageRows)
	next := ""
	if more {
		next = fmt.Sprint(rows[pageRows-1].Record)
	}
	history.Rows, history.Pager = s.rowsOf(v, rows), v.pager("before", next)
	return err
}
