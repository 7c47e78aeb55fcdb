package reach

import (
	"fmt"
	"path"
	"strings"
	"unicode/utf8"
)

// quoteGlob makes text match only itself.
func quoteGlob(text string) string {
	var quoted strings.Builder
	for i := range len(text) {
		if strings.IndexByte(`\*?[]`, text[i]) >= 0 {
			quoted.WriteByte('\\')
		}
		quoted.WriteByte(text[i])
	}
	return quoted.String()
}

// wildcards reports whether a pattern has * or ?, and whether it has a [set].
func wildcards(pattern string) (plain, sets bool) {
	lastClose := strings.LastIndexByte(pattern, ']')
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?':
			plain = true
		case '[':
			sets = sets || i < lastClose
		}
	}
	return plain, sets
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

// mayMatch reports whether a change at name could add to what a pattern matches.
func mayMatch(pattern, name string) bool {
	patterns, names := strings.Split(pattern, "/"), strings.Split(name, "/")
	for i := range min(len(patterns), len(names)) {
		if !matches(strings.ReplaceAll(patterns[i], "?", "*"), names[i]) {
			return false
		}
	}
	return true
}

// glob returns the words that a pattern matches in dir. It widens where shells or
// locales would differ, and where the pattern leaves the workspace.
func (a *analysis) glob(dir, pattern string) []word {
	found := []string{""}
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		plain, sets := wildcards(segment)
		if sets || plain && segment[0] == '.' && matches(segment, "..") {
			a.widen("shells differ on the pattern %.60s", pattern)
		}
		var next []string
		for _, folder := range found {
			if plain || sets {
				next = append(next, a.matchIn(dir, folder, segment)...)
			} else {
				next = append(next, folder+unescape(segment, ""))
			}
			if len(next) > maxMatches || !a.spend(1) {
				a.doubt("%.60s matches too many files", pattern)
				return nil
			}
		}
		if i < len(segments)-1 {
			for j := range next {
				next[j] += "/"
			}
		}
		found = next
	}

	var words []word
	for _, name := range found {
		folder, last := path.Split(name)
		p, located := a.locate(dir, literal(folder+"."))
		if located && (last == "" && a.disk.isFolder(p.real) || last != "" && a.disk.exists(path.Join(p.real, last))) {
			words = append(words, literal(name))
		}
	}
	for i := range words {
		words[i].matches = len(words)
		if strings.HasPrefix(words[i].text, "-") {
			a.doubt("%.60s matches a name that looks like an option", pattern)
		}
	}
	whole := path.Clean(join(quoteGlob(dir), pattern))
	a.touch(listing, whole)
	return words
}

func (a *analysis) matchIn(dir, folder, segment string) (names []string) {
	p, found := a.locate(dir, literal(folder+"."))
	if !found {
		return nil
	}
	entries, err := a.disk.list(p.real)
	if err != nil || len(p.links) > 0 {
		a.widen("what %.60s matches is not known", folder+segment)
	}
	if !a.spend(len(entries) * (1 + len(segment)/bytesPerStep) / 8) {
		return nil
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.Contains(segment, "?") && utf8.RuneCountInString(name) != len(name) {
			a.widen("shells differ on the pattern %.60s", segment)
		}
		if (name[0] != '.' || segment[0] == '.') && matches(strings.ReplaceAll(segment, "[!", "[^"), name) {
			names = append(names, folder+name)
		}
	}
	return names
}

// bindMatches binds what globs matched, so that one match more or fewer shows.
func (a *analysis) bindMatches(dir string, words []word) {
	for _, w := range words {
		if w.matches == 0 {
			continue
		}
		p, found := a.locate(dir, w)
		if found {
			a.bind(p)
		}
	}
}

// noteRemovedMatches is bindMatches for rm, to which only their names matter.
func (a *analysis) noteRemovedMatches(dir string, words []word) {
	for _, w := range words {
		if name := path.Clean(join(dir, w.text)); w.matches > 0 && a.disk.holds(name) {
			a.removedMatches[a.disk.name(name)] = true
		}
	}
}

// RemovalState returns the names that rm's globs match, if they match any.
func (r Result) RemovalState() []State {
	var text []byte
	for _, name := range r.removedMatches {
		text = fmt.Appendln(text, quoted(name))
	}
	if text == nil {
		return nil
	}
	return []State{{Name: "what its globs remove", Text: text}}
}
