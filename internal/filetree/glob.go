package filetree

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxChoices bounds the commas and the ** of a glob, which multiply its work.
const maxChoices = 8

// CheckGlob refuses a glob that is not valid, or has too many choices. Field is where an entry has it.
func CheckGlob(field, glob string) error {
	choices := strings.Count(glob, "**")
	if strings.Contains(glob, "{") {
		choices += strings.Count(glob, ",")
	}
	if glob == "" || !doublestar.ValidatePattern(glob) || choices > maxChoices {
		return fault.New(statement.ErrMalformed, `globs use *, **, ?, [abc] and {a,b}, and \ makes the next character plain`,
			"%s: %q is not a valid glob with at most %d choices", field, glob, maxChoices)
	}
	return nil
}

// A Remainder is what a glob still asks of the paths in a folder: globs with no braces,
// in order. Two folders with equal remainders match the same names.
type Remainder []string

// RemainderOf returns a valid glob's remainder at the top.
func RemainderOf(glob string) Remainder {
	var depth, open int
	var inClass bool
	var cuts []int
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			depth++
			if depth == 1 {
				open = i
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			var all Remainder
			from := open
			for _, cut := range append(cuts, i) {
				all = append(all, RemainderOf(glob[:open]+glob[from+1:cut]+glob[i+1:])...)
				from = cut
			}
			return all
		}
	}
	return Remainder{glob}
}

// In returns the remainder in a folder, which is given by its path from here.
func (r Remainder) In(folder string) Remainder {
	for name := range strings.SplitSeq(folder, "/") {
		var next Remainder
		for _, glob := range r {
			first, rest, more := strings.Cut(glob, "/")
			for first == "**" { // it takes this folder, or leaves it to what follows
				next = append(next, glob)
				glob = rest
				first, rest, more = strings.Cut(glob, "/")
			}
			if more && doublestar.MatchUnvalidated(first, name) {
				next = append(next, rest)
			}
		}
		slices.Sort(next)
		r = slices.Compact(next)
	}
	return r
}

// EitherWay returns patterns for the paths in a folder that may or may not be a root. They
// match at least what these do, whether a path is read from that folder or from the top.
func (patterns Patterns) EitherWay(folder string) Patterns {
	if patterns.Match(folder) {
		return Patterns{"*"}
	}
	return patterns.rebased(folder, true)
}

// BothWays is EitherWay that matches at most what these do on both readings.
func (patterns Patterns) BothWays(folder string) Patterns { return patterns.rebased(folder, false) }

// rebased reads both ways each pattern that pulls in the wanted direction. Of the others
// it keeps only those that hold at any depth.
func (patterns Patterns) rebased(folder string, more bool) (result Patterns) {
	for _, pattern := range patterns {
		glob, exception := strings.CutPrefix(pattern, "!")
		wanted, whole := exception != more, strings.Trim(glob, "/")
		isName := !strings.Contains(glob, "/")
		if wanted || isName || strings.HasPrefix(whole, "**/") {
			result = append(result, pattern)
		}
		if !wanted || isName {
			continue
		}
		for _, rest := range RemainderOf(whole).In(folder) {
			if rest != whole {
				result = append(result, strings.TrimSuffix(pattern, glob)+"/"+rest)
			}
		}
	}
	return result
}
