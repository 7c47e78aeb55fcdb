package filetree

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Matcher is Patterns made ready for a walk of many names. It rules most names
// out by their plain text, and tries a glob only on the rest.
type Matcher struct {
	// byEnd has, in order, the rules that can match a name with that last byte.
	byEnd [256][]*rule
}

type rule struct {
	glob             string
	exception, whole bool // whole is set if the glob is of a path, not of a name
	// A name that matches starts with head, ends with tail, and contains inner.
	head, tail, inner string
}

// Matcher prepares the patterns.
func (patterns Patterns) Matcher() *Matcher {
	m := new(Matcher)
	for _, pattern := range patterns {
		r := ruleOf(pattern)
		for end := range m.byEnd {
			if r.tail == "" || r.tail[len(r.tail)-1] == byte(end) {
				m.byEnd[end] = append(m.byEnd[end], r)
			}
		}
	}
	return m
}

func ruleOf(pattern string) *rule {
	glob, exception := strings.CutPrefix(pattern, "!")
	r := &rule{glob: strings.Trim(glob, "/"), exception: exception, whole: strings.Contains(glob, "/")}
	last := r.glob[strings.LastIndexByte(r.glob, '/')+1:]
	// To a glob, U+FFFD stands for any byte that is not UTF-8.
	if strings.ContainsAny(r.glob, "[{\\\uFFFD") || strings.Contains(last, "**") {
		return r
	}
	plain := strings.Split(strings.ReplaceAll(last, "?", "*"), "*")
	r.head, r.tail = plain[0], plain[len(plain)-1]
	if len(plain) > 2 {
		r.inner = plain[1]
	}
	return r
}

// Match is Patterns.MatchItself of prefix+name. The prefix is empty or ends in a slash.
func (m *Matcher) Match(prefix, name string) (matched bool) {
	for _, r := range m.byEnd[name[len(name)-1]] {
		if matched != r.exception || !strings.HasPrefix(name, r.head) || !strings.HasSuffix(name, r.tail) || !strings.Contains(name, r.inner) {
			continue
		}
		subject := name
		if r.whole {
			subject = prefix + name
		}
		if doublestar.MatchUnvalidated(r.glob, subject) {
			matched = !r.exception
		}
	}
	return matched
}

// MatchPath is Patterns.Match.
func (m *Matcher) MatchPath(path string) bool {
	at := 0
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && m.Match(path[:at], name) {
			return true
		}
		at += len(name) + 1
	}
	return false
}
