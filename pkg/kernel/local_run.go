package kernel

import (
	"context"
	"maps"
	"slices"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A finish mostly follows its start closely. So the search for one goes forwards through
// its account's finishes, a few positions at a time, and lets go of the store now and then.
const finishWindow, finishesPerView = 16, 1024

// findEnds gives each start that has finished its End.
func (f *file) findEnds(ctx context.Context, entries []LogEntry) error {
	starts := map[statement.AccountID]map[uint64]*LogEntry{}
	for i, entry := range entries {
		if entry.Verdict != statement.Allow || entry.Unfinished {
			continue
		}
		if starts[entry.Account] == nil {
			starts[entry.Account] = map[uint64]*LogEntry{}
		}
		starts[entry.Account][entry.Seq] = &entries[i]
	}
	for account, own := range starts {
		pass := endSearch{terms: LogFilter{Account: account, Kind: statement.KindFinish}.terms(), starts: own, open: slices.Sorted(maps.Keys(own))}
		for len(pass.open) > 0 {
			if err := f.view(ctx, pass.goOn); err != nil {
				return err
			}
		}
	}
	return nil
}

// An endSearch is one pass over an account's finishes, which serves all of its starts.
type endSearch struct {
	terms  []string
	starts map[uint64]*LogEntry
	// open has the positions of the starts from the first whose end is not yet found.
	open []uint64
	next uint64
}

func (s *endSearch) goOn(v view) error {
	size := v.log.Size()
	for work := 0; work < finishesPerView && len(s.open) > 0; work++ {
		from := max(s.next, s.open[0]+1)
		s.next = from + finishWindow
		for position := range v.log.Positions(from, s.next, s.terms) {
			work++
			entry, _ := readEntry(v.log, position)
			if entry.Kind == statement.KindFinish && s.starts[entry.Observation.Finish.Start] != nil {
				s.starts[entry.Observation.Finish.Start].End = &RunEnd{position, entry.Time, *entry.Observation.Finish}
			}
		}
		for len(s.open) > 0 && (s.starts[s.open[0]].End != nil || s.next >= size) {
			s.open = s.open[1:]
		}
	}
	return nil
}
