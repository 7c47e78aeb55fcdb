package web

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// inboxReach is how many open tickets one page of the inbox looks through. Each
// has to be decided afresh, and the page is asked for again and again.
const inboxReach = 500

type inboxView struct {
	Account statement.AccountID
	// Mine wait for the account's vote, and Unusable for nobody's. All are oldest first.
	Mine, Unusable, Others []present.Listed
	// MoreOthers is set if Unusable or Others was cut short.
	MoreOthers bool
	// Next links to the open tickets that this page did not look at, and After
	// is where a page that was reached that way starts.
	Next    string
	After   uint64
	Receipt *receipt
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

func (s *Server) readInbox(v visit, patience time.Duration) (inboxView, error) {
	after, err := v.position("after")
	if err != nil {
		return inboxView{}, err
	}
	open, more, err := s.openTickets(v, after, patience)
	inbox := inboxView{Account: s.options.Account, After: after}
	for _, ticket := range open {
		listed, section := s.listed(ticket), &inbox.Others
		if listed.Unusable.Kind != "" {
			section = &inbox.Unusable
		} else if ticket.Awaited {
			section = &inbox.Mine
		}
		if len(*section) < pageRows {
			*section = append(*section, listed)
		} else if section == &inbox.Mine {
			more = true
			break
		} else {
			inbox.MoreOthers = true
		}
		after = ticket.Record
	}
	if more {
		inbox.Next = fmt.Sprint("?after=", after)
	}
	return inbox, err
}

func (s *Server) inbox(v visit) error {
	inbox, err := s.readInbox(v, glance)
	if err != nil {
		return err
	}
	inbox.Receipt = v.session.receipts.take(v.FormValue("receipt"))
	return s.page(v, http.StatusOK, frame{Title: inbox.Title(), Section: "inbox", Pulse: "inbox-now?after=" + v.FormValue("after")}, view{"inbox", inbox})
}

// inboxNow is the part of the inbox that its script keeps fresh.
func (s *Server) inboxNow(v visit) error {
	inbox, err := s.readInbox(v, closeLook)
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
