package present

import (
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Authorship says who made a revision, when, and with whose consent.
func Authorship(r kernel.Revision) string {
	if r.Ticket == "" {
		return fmt.Sprintf("with the store itself, at %s (record 0)", Time(r.At))
	}
	line := fmt.Sprintf("by %s at %s", r.By, Time(r.At))
	if others := slices.DeleteFunc(slices.Clone(r.Approvers), func(id statement.AccountID) bool { return id == r.By }); len(others) > 0 {
		line += ", approved by " + text.Join(others)
	}
	return line + fmt.Sprintf(" (ticket %s, record %d)", r.Ticket.Short(), r.Record)
}

// Revised says what a revision changed, in a line for each of its first changes.
func Revised(r kernel.Revision) (lines []string) {
	const most = 20
	for _, c := range r.Changes[:min(len(r.Changes), most)] {
		line := c.Summary()
		if key, err := validation.ParseKeyLine(c.Key); err == nil {
			line = fmt.Sprintf("add key %s to %s", validation.Fingerprint(key), c.Account)
			if !c.Expires.IsZero() {
				line += " until " + Time(c.Expires)
			}
		}
		if c.Op == statement.PutAccount && c.Name != "" {
			line += ", named " + text.Quote(c.Name)
		}
		lines = append(lines, line)
	}
	if len(r.Changes) > most {
		lines = append(lines, "and "+text.Count(len(r.Changes)-most, "more change"))
	}
	return lines
}

// Revisions lists some, newest first.
func Revisions(revisions []kernel.Revision) (lines []Line) {
	for _, revision := range revisions {
		for _, line := range Revised(revision) {
			lines = append(lines, Line{Text: line, Tone: Strong})
		}
		lines = append(lines, Line{Text: "  " + Authorship(revision)})
		lines = append(lines, quotation(revision.Reason)...)
	}
	return lines
}

// CedarAfter returns a policy's text after one of its revisions; "" if that removed it.
func CedarAfter(r kernel.Revision) string {
	if len(r.Changes) == 0 {
		return ""
	}
	return r.Changes[len(r.Changes)-1].Cedar
}

// PolicyDiff shows how one of a policy's revisions, which are newest first, differs from
// the next in the list, or from nothing if it is the last.
func PolicyDiff(revisions []kernel.Revision, i int) []Row {
	linesAfter := func(i int) []string {
		if i == len(revisions) || CedarAfter(revisions[i]) == "" {
			return nil
		}
		return text.Lines(CedarAfter(revisions[i]))
	}
	return policyRows(linesAfter(i+1), linesAfter(i))
}
