package policy

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
)

// readScreen reads the screen of a policy that Parse has accepted.
func readScreen(source string) (s screen) {
	all, ok := appendTokens(make(tokens, 0, 96), source)
	if !ok {
		return screen{}
	}
	for len(all) > 0 {
		end, brace := slices.Index(all, ";"), slices.Index(all, "{")
		if brace < 1 || brace > end || all[brace-1] != "when" {
			return screen{}
		}
		conditions := all[brace+1 : end]
		next := opening{tests: conditions.openingTests()}
		if slices.ContainsFunc(conditions, isArithmetic) {
			next.numeric = source
		}
		s.openings = append(s.openings, next)
		all = all[end+1:]
	}
	s.entities = strings.Count(source, "::")
	return s
}

// tokens are names, numbers, texts with their quotes, and single signs.
type tokens []string

// appendTokens gives up on escapes, and on all else that Cedar might divide otherwise.
func appendTokens(all tokens, source string) (_ tokens, ok bool) {
	for source != "" {
		size := 1
		switch first := source[0]; {
		case first == ' ' || first == '\n' || first == '\t' || first == '\r':
			source = source[1:]
			continue
		case strings.HasPrefix(source, "//"):
			_, source, _ = strings.Cut(source, "\n")
			continue
		case first == '"':
			size = 2 + strings.IndexByte(source[1:], '"')
			if size < 2 || strings.IndexByte(source[:size], '\\') >= 0 {
				return nil, false
			}
		case isWordByte(first):
			for size < len(source) && isWordByte(source[size]) {
				size++
			}
		case strings.IndexByte("()[]{}.,;:@=!&|<>+-*", first) < 0:
			return nil, false
		}
		all, source = append(all, source[:size]), source[size:]
	}
	return all, true
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_'
}

func isArithmetic(token string) bool { return strings.IndexByte("0123456789<>+-*", token[0]) >= 0 }

// openingTests returns the simple tests at the start of a condition, if all of them must be true.
func (t tokens) openingTests() (tests []simpleTest) {
	if t.hasAlternatives() {
		return nil
	}
	for more := true; more; {
		test, ok := t.simpleTest()
		more = t.take("&", "&")
		if !ok || !more && !t.take("}") {
			break
		}
		tests = append(tests, test)
	}
	return tests
}

// hasAlternatives reports whether the first condition has an "or" outside all brackets.
func (t tokens) hasAlternatives() bool {
	depth := 0
	for _, token := range t {
		switch token[0] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if depth < 0 || depth == 0 && token == "|" {
			return depth == 0
		}
	}
	return true
}

func (t *tokens) simpleTest() (test simpleTest, ok bool) {
	if t.take("[") {
		test.operator = isOneOf
		ok = t.texts(&test) && t.take("]", ".", "contains", "(") && t.attribute(&test) && t.take(")")
		return test, ok
	}
	if !t.attribute(&test) {
		return test, false
	}
	switch {
	case t.take("=", "="):
		test.operator = isOneOf
		ok = t.text(&test)
	case t.take(".", "contains", "("):
		test.operator = holdsOneOf
		ok = t.text(&test) && t.take(")")
	case t.take(".", "containsAny", "(", "["):
		test.operator = holdsOneOf
		ok = t.texts(&test) && t.take("]", ")")
	case t.take("like"):
		test.operator = isLike
		ok = t.text(&test)
		if ok {
			test.pattern = patternOf(test.texts[0].(types.String))
		}
	case t.take("has"):
		test.operator = has
		name := t.name()
		if name != "" {
			test.texts = []types.Value{name}
		}
		ok = name != "" || t.text(&test)
	}
	return test, ok
}

func (t *tokens) attribute(test *simpleTest) bool {
	switch {
	case t.take("principal", ".", "kind"):
		test.isKind = true
		return true
	case t.take("context", ".", paramsAttribute, "."):
		test.isParam = true
	case !t.take("context", "."):
		return false
	}
	test.attribute = t.name()
	return test.attribute != ""
}

// take moves past some tokens, if they come next.
func (t *tokens) take(want ...string) bool {
	if len(*t) < len(want) || !slices.Equal((*t)[:len(want)], want) {
		return false
	}
	*t = (*t)[len(want):]
	return true
}

func (t *tokens) name() (name types.String) {
	if len(*t) > 0 && isWordByte((*t)[0][0]) {
		name, *t = types.String((*t)[0]), (*t)[1:]
	}
	return name
}

// text adds the next token to a test's texts, if it is one.
func (t *tokens) text(test *simpleTest) bool {
	if len(*t) == 0 || (*t)[0][0] != '"' {
		return false
	}
	test.texts, *t = append(test.texts, types.String(strings.Trim((*t)[0], `"`))), (*t)[1:]
	return true
}

func (t *tokens) texts(test *simpleTest) bool {
	for t.text(test) {
		if !t.take(",") {
			return true
		}
	}
	return false
}

func patternOf(written types.String) types.Pattern {
	var components []any
	for i, literal := range strings.Split(string(written), "*") {
		if i > 0 {
			components = append(components, types.Wildcard{})
		}
		components = append(components, literal)
	}
	return types.NewPattern(components...)
}
