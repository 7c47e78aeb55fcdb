package web

import (
	"bytes"
	"errors"
	"html/template"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/figures"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func (s *Server) parseTemplates() (*template.Template, error) {
	return template.New("").Funcs(linkFuncs()).Funcs(s.findingFuncs()).Funcs(template.FuncMap{
		"line": text.Line, "lines": text.Lines, "clip": text.Clip, "count": text.Count[int],
		"time": present.Time, "outcome": present.Outcome, "now": s.kernel.Now,
		"offer": offerValue, "code": code, "lineOf": lineOf,
		"uses": func(t graph.Ticket) string { return present.Uses(t, s.kernel.Now()) },
		"ago":  func(t time.Time) string { return present.Span(s.kernel.Now().Sub(t)) },
		"left": func(t graph.Ticket) string { return present.Span(t.Deadline().Sub(s.kernel.Now())) },
	}).ParseFS(files, "templates/*.html")
}

// findingFuncs are for the pages that list and sum up.
func (s *Server) findingFuncs() template.FuncMap {
	return template.FuncMap{
		"gist": text.Gist, "grouped": grouped[int], "position": grouped[uint64], "seconds": figures.Seconds,
		"keyLabel": present.KeyLabel, "policyGist": present.PolicyGist, "cedarLine": cedarLine,
		"state": present.State, "revised": present.Revised, "authorship": present.Authorship, "cedarAfter": present.CedarAfter,
		"status": func(t graph.Ticket) string { return present.Status(t, s.kernel.Now()) },
		"until":  func(t time.Time) string { return present.Span(t.Sub(s.kernel.Now())) },
	}
}

// A frame is what surrounds a page.
type frame struct {
	Title string
	// Section is the entry of the menu that the page belongs to.
	Section string
	// Pulse is what the page's script polls.
	Pulse string
	// Ticket is set on a ticket's page.
	Ticket statement.TicketID

	Project, ReadOnly, Token string
	Account                  statement.AccountID
	Shared                   bool
}

// A view is a template with the data that it takes.
type view struct {
	template string
	data     any
}

// send renders views whole before any of it is written. No handler holds the
// store by then, so a slow browser keeps no writer waiting.
func (s *Server) send(w http.ResponseWriter, status int, views ...view) {
	var page bytes.Buffer
	for _, v := range views {
		if err := s.templates.ExecuteTemplate(&page, v.template, v.data); err != nil {
			http.Error(w, "the page cannot be made: "+err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // a browser that has left needs no answer
}

func (s *Server) framed(v visit, f frame) frame {
	f.Project, f.Account, f.ReadOnly, f.Token = s.project, s.options.Account, s.readOnly(), v.session.token
	f.Shared = s.shared
	return f
}

func (s *Server) page(v visit, status int, f frame, body view) error {
	s.send(v.writer, status, view{"top", s.framed(v, f)}, body, view{template: "bottom"})
	return nil
}

// outside sends a page that says nothing about the store.
func (s *Server) outside(w http.ResponseWriter, status int, body view) {
	s.send(w, status, view{template: "outside"}, body, view{template: "bottom"})
}

// readOnly returns why no vote can be cast, or "".
func (s *Server) readOnly() string {
	if s.options.Signer != nil {
		return ""
	}
	return "Read-only: " + text.Escape(s.options.ReadOnly)
}

// A notice is a message and the next step, safe to show.
type notice struct {
	Text, Hint string
	Tone       present.Tone
}

func noticeOf(err error) *notice {
	return &notice{text.Escape(err.Error()), text.Escape(strings.ReplaceAll(kernel.Hint(err), "\n", "; ")), present.Removed}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, kernel.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, kernel.ErrMalformed):
		return http.StatusBadRequest
	case fault.IsAny(err, kernel.ErrRefused, kernel.ErrInvalid, kernel.ErrDuplicate, kernel.ErrUnchanged):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

func (s *Server) fail(v visit, err error) {
	status := statusOf(err)
	_ = s.page(v, status, frame{Title: http.StatusText(status)}, view{"failure", noticeOf(err)})
}

func malformed(hint, format string, args ...any) error {
	return fault.New(kernel.ErrMalformed, hint, format, args...)
}

// firstOf returns a list's first rows, and whether more follow.
func firstOf[T any](items iter.Seq2[T, error], limit int) (rows []T, more bool, err error) {
	for item, err := range items {
		if err != nil || len(rows) == limit {
			return rows, err == nil, err
		}
		rows = append(rows, item)
	}
	return rows, false, nil
}
