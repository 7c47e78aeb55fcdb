package web

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// A search shows a few things of each kind, and many if it is asked to.
const fewFound, manyFound = 6, 500

type foundView struct {
	kernel.Found
	// Record is the one whose number was typed.
	Record *recordRow
	Words  string
	// More links to the things that were left out, and Cut is set if even that could not show them all.
	More  string
	Cut   bool
	query search.Query
}

// Mark escapes a text, and marks the words in it.
func (f foundView) Mark(line string) template.HTML { return marked(line, f.query) }

// MarkCode is Mark for a line that is not prose.
func (f foundView) MarkCode(line string) template.HTML { return markedCode(line, f.query) }

// Excerpt is MarkCode for the part of a long text that has the words.
func (f foundView) Excerpt(long string) template.HTML {
	return f.MarkCode(text.Escape(f.query.Excerpt(long, 160)))
}

func (s *Server) search(v visit) error {
	words := v.typed("q")
	around, found := frame{Title: "Search", Section: "search"}, foundView{Words: words, query: search.Parse(words)}
	if found.query.Empty() {
		return s.page(v, http.StatusOK, around, view{"search", ""})
	}
	period, err := s.period(v)
	if err != nil {
		return err
	}
	around.Title = text.Gist(words, 60) + " · Search"
	page := s.begin(v, around, view{"search", words})
	if err := s.findThings(v, &found, period); err != nil {
		return page.end(err)
	}
	page.send(view{"found", found})
	next, err := s.sendRecords(page, kernel.LogFilter{Search: words}, period.Calendar)
	var rest pager
	if next != "" {
		rest.Next = "log" + address(url.Values{"q": {words}, "before": {next}, "back": {""}})
	}
	return page.end(err, view{"log-end", rest})
}

func (s *Server) findThings(v visit, found *foundView, p period) error {
	limit := fewFound
	if v.Form.Has("many") {
		limit = manyFound
	}
	all, err := s.kernel.Find(v.Context(), found.Words, limit+1)
	if err != nil {
		return err
	}
	found.Found, found.Cut = all.First(limit)
	if found.Cut && limit == fewFound {
		found.More, found.Cut = v.refiltered("many", "1"), false
	}
	position, numbered := recordNumber(found.Words)
	if !numbered {
		return nil
	}
	entry, err := s.kernel.Record(v.Context(), position)
	if err == nil {
		found.Record = new(newRecordRow(entry, search.Query{}, p.Calendar))
	} else if !errors.Is(err, kernel.ErrNotFound) {
		return err
	}
	return nil
}

// recordNumber reads "12", "#12" or "record 12".
func recordNumber(words string) (uint64, bool) {
	position, err := strconv.ParseUint(strings.TrimLeft(strings.TrimPrefix(strings.ToLower(words), "record"), " #"), 10, 64)
	return position, err == nil
}
