package web

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// inboxReach is how many open tickets one page of the inbox looks through. Each
// has to be decided afresh, and the page is asked for again and again.
const inboxReach = 500

type inboxView struct {
	Account      statement.AccountID
	Mine, Others []graph.Ticket
	// MoreOthers is set if Others was cut short.
	MoreOthers bool
	// Next links to the open tickets that this page did not look at, and Later
	// is set on a page reached that way.
	Next  string
	Later bool
}

// Title puts the count where a tab in the background shows it.
func (i inboxView) Title() string {
	if len(i.Mine) == 0 {
		return "Inbox"
	}
	return fmt.Sprintf("(%s) Inbox", i.Count())
}

// Count says how many tickets wait, as far as this page knows.
func (i inboxView) Count() string {
	if i.Next != "" {
		return fmt.Sprintf("%d+", len(i.Mine))
	}
	return strconv.Itoa(len(i.Mine))
}

func (s *Server) readInbox(v visit) (inboxView, error) {
	before, err := v.position("before")
	if err != nil {
		return inboxView{}, err
	}
	filter := kernel.TicketFilter{Open: true, Voter: s.options.Account, Before: before}
	open, more, err := firstOf(s.kernel.ListedTickets(v.Context(), filter), inboxReach)
	if err != nil {
		return inboxView{}, err
	}
	inbox := inboxView{Account: s.options.Account, Later: before > 0}
	for _, listed := range open {
		if listed.Awaited && len(inbox.Mine) == pageRows {
			more = true
			break
		}
		switch {
		case listed.Awaited:
			inbox.Mine = append(inbox.Mine, listed.Ticket)
		case len(inbox.Others) == pageRows:
			inbox.MoreOthers = true
		default:
			inbox.Others = append(inbox.Others, listed.Ticket)
		}
		before = listed.Record
	}
	if more {
		inbox.Next = v.linkWith("before", fmt.Sprint(before))
	}
	return inbox, nil
}

func (s *Server) inbox(v visit) error {
	inbox, err := s.readInbox(v)
	if err != nil {
		return err
	}
	return s.page(v, http.StatusOK, frame{Title: inbox.Title(), Section: "inbox", Pulse: "inbox-now?" + v.Form.Encode()}, view{"inbox", inbox})
}

// inboxNow is the part of the inbox that its script keeps fresh.
func (s *Server) inboxNow(v visit) error {
	inbox, err := s.readInbox(v)
	if err == nil {
		s.send(v.writer, http.StatusOK, view{"inbox-now", inbox})
	}
	return err
}

// position reads a log position from the query; zero if it is absent.
func (v visit) position(name string) (uint64, error) {
	if v.FormValue(name) == "" {
		return 0, nil
	}
	position, err := strconv.ParseUint(v.FormValue(name), 10, 64)
	if err != nil {
		return 0, malformed("the audit log shows the numbers", "%q is not the number of a record", v.FormValue(name))
	}
	return position, nil
}
