package present

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const contextLines = 3

// unified yields the hunks of a unified diff.
func unified(old, next document) iter.Seq[sourceLine] {
	before, after := slices.Collect(strings.Lines(old.text)), slices.Collect(strings.Lines(next.text))
	edits := editsBetween(before, after)
	return func(yield func(sourceLine) bool) {
		for rest := edits; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Start-rest[n-1].End <= 2*contextLines {
				n++
			}
			if !yieldHunk(rest[:n], before, after, yield) {
				return
			}
			rest = rest[n:]
		}
	}
}

// editsBetween gives up early on files that differ a lot, and then more shows as changed.
func editsBetween(before, after []string) []lcs.Diff {
	everything := []lcs.Diff{{End: len(before), ReplEnd: len(after)}}
	if (len(before) == 0) != (len(after) == 0) {
		return everything // the search is slowest where there is nothing to find
	}
	edits := lcs.DiffLines(before, after)
	if !accountsForAll(edits, before, after) {
		return everything
	}
	return edits
}

// accountsForAll checks that the files agree outside the edits. An approval rests on
// that, so it is not left to a heuristic.
func accountsForAll(edits []lcs.Diff, before, after []string) bool {
	i, j := 0, 0
	for _, e := range edits {
		inOrder := i <= e.Start && e.Start <= e.End && e.End <= len(before) && j <= e.ReplStart && e.ReplStart <= e.ReplEnd && e.ReplEnd <= len(after)
		if !inOrder || !slices.Equal(before[i:e.Start], after[j:e.ReplStart]) {
			return false
		}
		i, j = e.End, e.ReplEnd
	}
	return slices.Equal(before[i:], after[j:])
}

func yieldHunk(edits []lcs.Diff, before, after []string, yield func(sourceLine) bool) bool {
	span := func(sign string, lines []string, from, to int) bool {
		for i := from; i < to; i++ {
			if !yield(sourceLine{i + 1, sign, lines[i]}) {
				return false
			}
		}
		return true
	}
	first, last := edits[0], edits[len(edits)-1]
	lead, trail := min(contextLines, first.Start), min(contextLines, len(before)-last.End)
	head := fmt.Sprintf("@@ -%s +%s @@\n", lineRange(first.Start-lead, last.End+trail), lineRange(first.ReplStart-lead, last.ReplEnd+trail))
	if !yield(sourceLine{text: head}) {
		return false
	}
	at := first.ReplStart - lead
	for _, e := range edits {
		if !span(" ", after, at, e.ReplStart) || !span("-", before, e.Start, e.End) || !span("+", after, e.ReplStart, e.ReplEnd) {
			return false
		}
		at = e.ReplEnd
	}
	return span(" ", after, at, at+trail)
}

// lineRange writes a range as diff does: an empty one goes by the line before it.
func lineRange(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}
