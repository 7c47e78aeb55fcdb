package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

type logView struct {
	listing[kernel.LogEntry]
	Query  url.Values
	Kind   statement.Kind
	Kinds  []statement.Kind
	Notice *notice
}

func (s *Server) log(v visit) error {
	log, status := logView{Query: v.Form, Kind: statement.Kind(v.FormValue("kind")), Kinds: statement.Kinds()}, http.StatusOK
	filter, err := s.logFilter(v)
	var more bool
	if err == nil {
		log.Rows, more, err = firstOf(s.kernel.Log(v.Context(), filter), pageRows)
	}
	if err != nil { // said beside the form, which keeps what was typed
		log.Notice, status = noticeOf(err), statusOf(err)
	} else if more {
		log.Next = v.linkWith("before", fmt.Sprint(log.Rows[pageRows-1].Seq))
	}
	return s.page(v, status, frame{Title: "Audit log", Section: "log"}, view{"log", log})
}

// logFilter refuses what it does not know, so that a misspelt account does not
// read as one that did nothing.
func (s *Server) logFilter(v visit) (filter kernel.LogFilter, err error) {
	filter.Kind = statement.Kind(v.FormValue("kind"))
	if filter.Kind != "" && !slices.Contains(statement.Kinds(), filter.Kind) {
		return filter, malformed("use one of "+text.Join(statement.Kinds()), "%q is not a kind of record", filter.Kind)
	}
	if filter.Before, err = v.position("before"); err != nil {
		return filter, err
	}
	if filter.Since, err = v.day("since", 0); err != nil {
		return filter, err
	}
	if filter.Until, err = v.day("until", 24*time.Hour-time.Nanosecond); err != nil {
		return filter, err
	}
	if id := strings.TrimSpace(v.FormValue("ticket")); id != "" {
		ticket, err := s.kernel.Ticket(v.Context(), statement.TicketID(id))
		if err != nil {
			return filter, err
		}
		filter.Ticket = ticket.ID
	}
	filter.Account = statement.AccountID(strings.TrimSpace(v.FormValue("account")))
	if filter.Account == "" || filter.Account == statement.Guest {
		return filter, nil
	}
	member, err := s.findMember(v, filter.Account)
	filter.Account = member.ID
	return filter, err
}

// day reads a date from the query, and returns a moment that far into it.
func (v visit) day(name string, into time.Duration) (time.Time, error) {
	if v.FormValue(name) == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, v.FormValue(name))
	if err != nil {
		return day, malformed("write it like 2030-01-31", "%q is not a date", v.FormValue(name))
	}
	return day.Add(into), nil
}

type recordView struct {
	kernel.LogEntry
	Sheet sheet
}

func (s *Server) record(v visit) error {
	position, err := v.position("seq")
	if err != nil {
		return err
	}
	entry, err := s.kernel.Record(v.Context(), position)
	if err != nil {
		return err
	}
	record := recordView{entry, newSheet(present.Record(entry), fmt.Sprintf("kgov audit show %d", position))}
	return s.page(v, http.StatusOK, frame{Title: fmt.Sprintf("Record %d", position), Section: "log"}, view{"record", record})
}

// intent leads to the record that holds one.
func (s *Server) intent(v visit) error {
	intent, err := s.kernel.Intent(v.Context(), statement.IntentID(v.FormValue("id")))
	if err == nil {
		http.Redirect(v.writer, v.Request, fmt.Sprint("record?seq=", intent.Record), http.StatusSeeOther)
	}
	return err
}
