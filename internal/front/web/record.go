package web

import (
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// namesInRow bounds the policies, and the entries, that one row links to.
const namesInRow = 4

// A recordRow is a record in a list.
type recordRow struct {
	kernel.LogEntry
	Result          present.Line
	When            string
	Summary, Remark template.HTML
	FoundIn         []template.HTML
	ShownPolicies   []statement.PolicyID
	ShownEntries    []string
	MorePolicies    bool
}

func newRecordRow(e kernel.LogEntry, query search.Query, c calendar.Calendar) recordRow {
	summary, remark, entries := text.Clip(present.Summary(e), 160), text.Gist(present.Remark(e), 200), e.Entries()
	row := recordRow{
		LogEntry: e, Result: present.Result(e), When: c.Time(e.Time), Summary: markedCode(summary, query), Remark: marked(remark, query),
		ShownPolicies: e.Policies[:min(len(e.Policies), namesInRow)], ShownEntries: entries[:min(len(entries), namesInRow)], MorePolicies: len(e.Policies) > namesInRow,
	}
	shown := []string{summary, remark, string(e.Kind), string(e.Account), present.Outcome(e), text.Join(row.ShownPolicies), text.Join(row.ShownEntries)}
	for _, quote := range present.FoundIn(e, query, shown...) {
		row.FoundIn = append(row.FoundIn, markedCode(quote, query))
	}
	return row
}

// marked escapes a short text, and marks the words that were searched for.
func marked(line string, query search.Query) template.HTML {
	var markup strings.Builder
	for _, piece := range query.Pieces(line) {
		if piece.Found {
			markup.WriteString("<mark>" + template.HTMLEscapeString(piece.Text) + "</mark>")
		} else {
			markup.WriteString(template.HTMLEscapeString(piece.Text))
		}
	}
	return template.HTML(markup.String())
}

// markedCode is marked for a line that is not prose.
func markedCode(line string, query search.Query) template.HTML {
	return template.HTML(readable(string(marked(line, query)), false))
}

// listEnd is what a list of records says once it has stopped looking.
type listEnd struct {
	Rows int
	// Whole is set if it has reached the end of what it was to look through, and Later if it
	// did not start at the top.
	Whole, Later bool
}

// sendRecords sends one page of records as they are found, and returns where the next begins.
func (s *Server) sendRecords(page *stream, filter kernel.LogFilter, c calendar.Calendar) (next string, err error) {
	query, end := search.Parse(filter.Search), listEnd{Later: filter.Before > 0}
	page.send(view{template: "records"})
	defer func() { page.send(view{"records-end", end}) }()
	var last uint64
	for found, err := range s.kernel.LogPages(page.visit.Context(), filter) {
		if err != nil {
			return "", err
		}
		var rows []view
		for _, entry := range found.Items[:min(len(found.Items), pageRows-end.Rows)] {
			rows, last = append(rows, view{"record-row", newRecordRow(entry, query, c)}), entry.Seq
		}
		end.Rows += len(rows)
		// Whether a search has one more could take as long to learn as all of it.
		if end.Rows == pageRows && (len(rows) < len(found.Items) || found.Before > 0 && filter.Scans()) {
			page.send(rows...)
			return fmt.Sprint(last), nil
		}
		if len(rows) > 0 || page.quiet() {
			page.send(append(rows, view{"looking", found.Before})...)
		}
	}
	end.Whole = true
	return "", nil
}

type recordView struct {
	present.Story
	Result present.Line
	Sheet  sheet
	// Decided is the record in which its policies decided.
	Decided kernel.LogEntry
	// Changed has some of what its ticket changed.
	Changed []graph.NodeID
	// Earlier and Later link to its neighbours.
	Earlier, Later string
}

func (s *Server) record(v visit) error {
	position, err := v.position("seq")
	if err != nil {
		return err
	}
	story, err := present.NewStory(v.Context(), s.kernel, position)
	if err != nil {
		return err
	}
	checkpoint, err := s.kernel.Checkpoint(v.Context())
	if err != nil {
		return err
	}
	record := recordView{Story: story, Result: present.Result(story.LogEntry), Sheet: newSheet(story.Fields(), fmt.Sprintf("kgov audit show %d", position)), Decided: story.LogEntry}
	if story.Start != nil {
		record.Decided = *story.Start
	}
	record.Changed, err = s.changedBy(v, story.Ticket)
	if err != nil {
		return err
	}
	if position > 0 {
		record.Earlier = fmt.Sprint("record?seq=", position-1)
	}
	if position+1 < checkpoint.Size {
		record.Later = fmt.Sprint("record?seq=", position+1)
	}
	return s.page(v, http.StatusOK, frame{Title: fmt.Sprintf("Record %d", position), Section: "log"}, view{"record", record})
}

// changedBy returns the first of the things with a page that a ticket changed.
func (s *Server) changedBy(v visit, ticket statement.TicketID) (changed []graph.NodeID, err error) {
	const most = 12
	if ticket == "" {
		return nil, nil
	}
	around, err := s.kernel.Neighbourhood(v.Context(), kernel.Around{Node: string(ticket), Depth: 1, Limit: most, Edges: []graph.EdgeType{graph.EdgeModified}})
	for _, edge := range around.Edges {
		if pageOf(string(edge.To)) != "" {
			changed = append(changed, edge.To)
		}
	}
	return changed, err
}
