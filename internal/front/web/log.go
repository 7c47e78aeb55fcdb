package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// failed is the one outcome that is no verdict.
const failed = "failed"

// A choice is one option of a select.
type choice struct{ Value, Label string }

func outcomes() []choice {
	return []choice{{string(statement.Allow), "allowed"}, {string(statement.NeedsApproval), "asked"}, {string(statement.Deny), "denied"}, {failed, "ran, and failed"}}
}

type logView struct {
	Query    url.Values
	Period   period
	Kinds    []statement.Kind
	Outcomes []choice
	Notice   *notice
}

// Narrowed counts the filters in use beside the words and the outcome.
func (l logView) Narrowed() (n int) {
	for _, name := range []string{"account", "policy", "entry", "ticket", "kind", "since", "until"} {
		if l.Query.Get(name) != "" {
			n++
		}
	}
	return n
}

func (s *Server) log(v visit) error {
	around, log := frame{Title: "Audit log", Section: "log"}, logView{Query: v.Form, Kinds: statement.Kinds(), Outcomes: outcomes()}
	var filter kernel.LogFilter
	var err error
	log.Period, err = s.period(v)
	if err == nil {
		filter, err = s.logFilter(v)
	}
	if err != nil { // said beside the form, which keeps what was typed
		log.Notice = noticeOf(err)
		return s.page(v, statusOf(err), around, view{"log", log})
	}
	filter.Since, filter.Until = log.Period.first, log.Period.last
	page := s.begin(v, around, view{"log", log})
	next, err := s.sendRecords(page, filter, log.Period.Calendar)
	return page.end(err, view{"log-end", v.pager("before", next)})
}

// logFilter refuses what it does not know, so that a misspelt account does not
// read as one that did nothing.
func (s *Server) logFilter(v visit) (filter kernel.LogFilter, err error) {
	filter.Search, filter.Entry, filter.Kind = v.typed("q"), strings.ToLower(v.typed("entry")), statement.Kind(v.typed("kind"))
	if filter.Kind != "" && !slices.Contains(statement.Kinds(), filter.Kind) {
		return filter, malformed("use one of "+text.Join(statement.Kinds()), "%q is not a kind of record", filter.Kind)
	}
	switch outcome := v.typed("decision"); {
	case outcome == failed:
		filter.Failed = true
	case outcome == "" || slices.Contains(statement.Verdicts(), statement.Verdict(outcome)):
		filter.Decision = statement.Verdict(outcome)
	default:
		return filter, malformed("use failed, or one of "+text.Join(statement.Verdicts()), "%q is not an outcome", outcome)
	}
	if id := v.typed("ticket"); id != "" {
		ticket, err := s.kernel.Standing(v.Context(), statement.TicketID(id))
		if err != nil {
			return filter, err
		}
		filter.Ticket = ticket.ID
	}
	if id := v.typed("policy"); id != "" {
		policy, err := s.findPolicy(v, id)
		if err != nil {
			return filter, err
		}
		filter.Policy = policy.ID
	}
	var badAccount error
	filter.Account, badAccount = s.accountFilter(v)
	filter.Before, err = v.position("before")
	return filter, cmp.Or(badAccount, err)
}

// accountFilter reads the query's account, if it has one.
func (s *Server) accountFilter(v visit) (statement.AccountID, error) {
	id := v.typed("account")
	if id == "" || statement.AccountID(id) == statement.Guest {
		return statement.AccountID(id), nil
	}
	member, err := s.findMember(v, id)
	return member.ID, err
}

// typed returns a value of the query, without the spaces that pasting adds.
func (v visit) typed(name string) string { return strings.TrimSpace(v.FormValue(name)) }

// intent leads to the record that holds one.
func (s *Server) intent(v visit) error {
	intent, err := s.kernel.Intent(v.Context(), statement.IntentID(v.typed("id")))
	if err == nil {
		http.Redirect(v.writer, v.Request, fmt.Sprint("record?seq=", intent.Record), http.StatusSeeOther)
	}
	return err
}
