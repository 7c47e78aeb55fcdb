package kernel

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A view keeps writers out, so one that goes through the log stops after about this many
// bytes, which take a few milliseconds.
const bytesPerView = 2 << 20

// workToSkip is in bytes too. In a compacted store, reaching a record can mean unpacking
// those beside it.
func workToSkip(records uint64) int {
	const usualBytes, mostInAPack = 1 << 10, 256
	return usualBytes * int(min(records, mostInAPack))
}

func (l local) Record(ctx context.Context, position uint64) (LogEntry, error) {
	entries := make([]LogEntry, 1)
	err := l.read(ctx, l.caller, func(v view) error {
		entry, ok := readEntry(v.log, position)
		v.complete(&entry)
		if !ok || !l.mayRead(v, entry.Account) {
			return fault.New(ErrNotFound, "`kgov audit log` lists the records", "there is no record %d", position)
		}
		if entry.Kind == statement.KindIngest {
			entry.Intents = briefIntents(v.intentsOf(position))
		}
		entries[0] = entry
		return nil
	})
	if err == nil {
		err = l.findEnds(ctx, entries)
	}
	return entries[0], err
}

// A candidate is a record that a filter may choose. It is decoded with no lock held,
// since one large change set can take most of a second.
type candidate struct {
	position uint64
	line     []byte
	intents  []Intent
}

func (l local) ListRecords(ctx context.Context, filter LogFilter, limit int) (page Page[LogEntry], err error) {
	if err := checkWords(filter.Search, string(filter.Decision), string(filter.Policy), filter.Entry); err != nil {
		return page, err
	}
	// That a run failed is not in its start, and is known only once that is completed.
	whole := search.Parse(filter.Search)
	query, saysFailed := whole.Without("failed")
	var candidates []candidate
	err = l.read(ctx, cmp.Or(filter.Account, l.caller), func(v view) error {
		if !l.mayRead(v, everyone) {
			filter.Account = l.caller
		}
		candidates, page.Before = v.candidates(filter, filter.sieve(query), max(limit, 1))
		return nil
	})
	if err != nil {
		return page, err
	}
	for _, c := range candidates {
		entry, err := parseEntry(c.position, c.line)
		if err != nil {
			return page, err
		}
		entry.Intents = briefIntents(c.intents)
		if filter.chooses(entry, c.intents, query) {
			page.Items = append(page.Items, entry)
		}
	}
	if err := l.completeAll(ctx, page.Items); err != nil {
		return page, err
	}
	page.Items = slices.DeleteFunc(page.Items, func(e LogEntry) bool {
		return !e.Failed() && (filter.Failed || saysFailed && !whole.Matches(e.Texts()))
	})
	return page, nil
}

// candidates returns up to limit records that pass the sieve, and where it stopped if that
// was short of the end. It only ever stops at a record that the index chose, so an agent
// learns no position but its own.
func (v view) candidates(filter LogFilter, sieve *search.Sieve, limit int) (found []candidate, before uint64) {
	from, to := v.log.Span(filter.Since, filter.Until)
	from = max(from, filter.From)
	if filter.Before > 0 {
		to = min(to, filter.Before)
	}
	// The first record is never a batch, so zero can mean that there is none.
	batchBefore := func(position uint64) uint64 {
		return cmp.Or(take(v.log.Positions(from, position, []string{string(statement.KindIngest)}), 1)...)
	}
	// An upgrade is found by a word that its record does not hold. A log has one for each release at most.
	var upgrades []uint64
	if filter.Search != "" {
		upgrades = slices.Collect(v.log.Positions(from, to, []string{string(statement.KindUpgrade)}))
	}
	batch, work, last := batchBefore(to), 0, to
	for position, line := range v.log.Backward(from, to, filter.terms()) {
		if batch > position {
			batch = batchBefore(position + 1)
		}
		c := candidate{position: position}
		if batch == position {
			c.intents = v.intentsOf(position)
		}
		if len(c.intents) > 0 || slices.Contains(upgrades, position) || sieve.Passes(line) {
			c.line = bytes.Clone(line)
			found = append(found, c)
		}
		work += len(line) + workOn(c.intents) + workToSkip(last-position-1)
		last = position
		// A caller with no words to sift by counts on a whole page.
		if len(found) == limit || work >= bytesPerView && filter.Scans() {
			return found, position
		}
	}
	return found, 0
}

func parseEntry(position uint64, line []byte) (LogEntry, error) {
	record, err := statement.ParseRecord(line)
	if err != nil {
		return LogEntry{}, unreadableRecord(position, err)
	}
	entry := LogEntry{Seq: position, Time: record.Time, Observation: record.Observation, Outcome: record.Outcome}
	if record.Observation == nil {
		entry.Statement, err = statement.Parse([]byte(record.Statement))
		if err != nil {
			return LogEntry{}, unreadableRecord(position, err)
		}
		entry.Kind, entry.Account = entry.Statement.Kind, entry.Statement.SignedBy
		return entry, nil
	}
	entry.Kind, err = record.Observation.Check()
	switch {
	case err != nil:
		return LogEntry{}, unreadableRecord(position, err)
	case entry.Kind == statement.KindGuest:
		entry.Account = statement.Guest
	case entry.Kind == statement.KindSigned:
		entry.Account = record.Observation.Signed.SignedBy
	}
	return entry, nil
}

func unreadableRecord(position uint64, cause error) error {
	return fault.New(storage.ErrDamaged, "run `kgov audit verify`", "record %d cannot be read: %v", position, cause)
}

func readEntry(log audit.Log, position uint64) (LogEntry, bool) {
	line, ok := log.Record(position)
	if !ok {
		return LogEntry{}, false
	}
	entry, err := parseEntry(position, line)
	if err != nil {
		storage.Abort("%v", err)
	}
	return entry, true
}

// complete adds what only a finish's start and the graph can tell.
func (v view) complete(entry *LogEntry) {
	if entry.Kind == statement.KindFinish {
		start, _ := readEntry(v.log, entry.Observation.Finish.Start)
		entry.Account, entry.Ticket = start.Account, start.Ticket
		if start.Verdict == statement.Allow {
			entry.Ran = new(start.Subject().Brief())
		}
	} else if entry.Verdict == statement.Allow {
		_, entry.Unfinished = v.Graph.Run(entry.Seq)
	}
}

func (f *file) completeAll(ctx context.Context, entries []LogEntry) error {
	if len(entries) == 0 {
		return nil
	}
	err := f.view(ctx, func(v view) error {
		for i := range entries {
			v.complete(&entries[i])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return f.findEnds(ctx, entries)
}

// indexTerms returns what the log files a record under.
func indexTerms(result governor.Result) []string {
	terms := append(make([]string, 0, 3+len(result.Tickets)), string(result.Kind))
	if result.Account != "" {
		terms = append(terms, string(result.Account), string(result.Account)+" "+string(result.Kind))
	}
	for _, ticket := range result.Tickets {
		terms = append(terms, string(ticket))
	}
	return terms
}
