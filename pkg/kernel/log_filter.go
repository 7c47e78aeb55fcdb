package kernel

import (
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// A LogFilter chooses records. Its zero value chooses all that the caller may read.
type LogFilter struct {
	Account statement.AccountID `json:"account,omitempty"`
	// Ticket is a whole id.
	Ticket statement.TicketID `json:"ticket,omitempty"`
	Kind   statement.Kind     `json:"kind,omitempty"`
	Since  time.Time          `json:"since,omitzero"`
	Until  time.Time          `json:"until,omitzero"`
	// From is the lowest Seq to choose.
	From uint64 `json:"from,omitzero"`
	// Before continues a list after the entry with this Seq.
	Before uint64 `json:"before,omitzero"`

	// The log has no index for the rest, so a page may be empty and not be the last.

	// Decision is that of a request, or of frames that asked to run an entry.
	Decision statement.Verdict `json:"decision,omitempty"`
	// Failed chooses the starts of runs that ended badly.
	Failed bool `json:"failed,omitzero"`
	// Policy chooses what that policy decided.
	Policy statement.PolicyID `json:"policy,omitempty"`
	// Entry chooses the records that ask for, vote on, sign, adopt or revoke a tray entry.
	Entry string `json:"entry,omitempty"`
	// Search has words that must all be in a record's Texts, in any letter case. Double
	// quotes keep words together. A run that failed counts as having the word "failed".
	Search string `json:"search,omitempty"`
}

// Scans reports whether the filter asks for anything that the log has no index for.
func (f LogFilter) Scans() bool {
	return f.Decision != "" || f.Failed || f.Policy != "" || f.Entry != "" || f.Search != ""
}

// MaxSearchBytes bounds the words of a search.
const MaxSearchBytes = 1 << 10

func checkWords(all ...string) error {
	for _, words := range all {
		if len(words) > MaxSearchBytes {
			return fault.New(ErrMalformed, "give a few of the words", "the search is %d bytes long; the limit is %d", len(words), MaxSearchBytes)
		}
	}
	return nil
}

// terms are what the log's index knows of the filter.
func (f LogFilter) terms() []string {
	terms := []string{string(f.Ticket), strings.TrimSpace(string(f.Account) + " " + string(f.Kind))}
	return slices.DeleteFunc(terms, func(term string) bool { return term == "" })
}

// sieve passes every record that chooses could, except those of frames: what they say
// and were answered is in the graph.
func (f LogFilter) sieve(query search.Query) *search.Sieve {
	if f.Failed {
		f.Decision = statement.Allow
	}
	return query.Sieve(string(f.Decision), string(f.Policy), f.Entry)
}

// chooses tests all that the index does not, but for how a run ended.
func (f LogFilter) chooses(e LogEntry, intents []Intent, query search.Query) bool {
	switch {
	case e.Time.Before(f.Since), !f.Until.IsZero() && e.Time.After(f.Until): // the index knows only the minute
	case f.Decision != "" && e.Decided() != f.Decision:
	case f.Failed && e.Verdict != statement.Allow:
	case f.Policy != "" && !slices.Contains(e.Policies, f.Policy):
	case f.Entry != "" && !slices.Contains(e.Entries(), f.Entry):
	case query.Empty():
		return true
	default:
		texts, ids := e.Texts()
		for _, intent := range intents { // the entry has only the start of each
			texts = append(texts, strings.Join(vqx.Names(intent.Said), " "))
		}
		return query.Matches(texts, ids)
	}
	return false
}
