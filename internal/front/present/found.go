package present

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Found lists what a search found beside records.
func Found(found kernel.Found, now time.Time) (f Fields) {
	f.Add("Tickets", Plain, each(found.Tickets, func(t graph.Ticket) string {
		return fmt.Sprintf("%s  %s  %s  %s", t.ID.Short(), State(t), t.Requester, text.Clip(t.Brief.String(), 80))
	})...)
	f.Add("Accounts", Plain, each(found.Accounts, func(a graph.Account) string {
		return strings.TrimSpace(fmt.Sprintf("%s  %s, %s  %s", a.ID, a.Kind, a.Status, text.Clip(text.Line(a.Name), 80)))
	})...)
	f.Add("Roles", Plain, found.Roles...)
	f.Add("Keys", Plain, each(found.Keys, func(key graph.Key) string {
		return fmt.Sprintf("%s  %s  %s  %s", key.Fingerprint, key.Account, KeyState(key, now), KeyLabel(key))
	})...)
	f.Add("Policies", Plain, each(found.Policies, func(p graph.Policy) string { return string(p.ID) + "  " + PolicyGist(p, 80) })...)
	return f
}

func each[T any](items []T, line func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, line(item))
	}
	return lines
}

// PolicyGist puts the start of a policy's text on one line.
func PolicyGist(p graph.Policy, limit int) string {
	if p.Removed {
		return "(removed)"
	}
	return text.Escape(text.Clip(strings.Join(strings.Fields(p.Cedar), " "), limit))
}

// Remark returns the words that came with a record: a vote's comment, or else a reason.
// They are not escaped.
func Remark(e kernel.LogEntry) string {
	switch subject := e.Subject(); {
	case e.Statement != nil && e.Statement.Body.Vote != nil:
		return e.Statement.Body.Vote.Comment
	case subject.Request != nil || subject.Proposal != nil:
		return subject.Reason()
	}
	return ""
}

// FoundIn quotes the parts of a record that have a search's words, where its row does not show them.
func FoundIn(e kernel.LogEntry, query search.Query, row ...string) (quotes []string) {
	if query.Empty() {
		return nil
	}
	texts, ids := e.Texts()
	for _, other := range query.Elsewhere(strings.Join(row, "\n"), slices.Concat(texts, ids)) {
		quotes = append(quotes, text.Quote(query.Excerpt(other, 60)))
	}
	return quotes
}
