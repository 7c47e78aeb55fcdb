package policy

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
)

// Parsing a policy takes many times as long as reading it, and each command is a new
// process. So where the index leaves many policies, those that plainly do not apply are
// passed over unparsed. Cedar evaluates a rule's tests in order, and stops at the first
// that is false: if none before it can fail, leaving the rule out hides neither a match nor
// an error. Whatever a screen does not understand, it leaves to Cedar.

// A screen has the opening of each statement of a policy. The zero screen rules nothing out.
type screen struct {
	openings []opening
	// entities is no less than the number of accounts and roles that any statement names.
	entities int
}

// An opening is the simple tests with which a statement's conditions begin.
type opening struct {
	tests []simpleTest
	// numeric is the policy's text, if the statement might treat a parameter as a number.
	numeric string
}

// A simpleTest compares one attribute with texts that are written out.
type simpleTest struct {
	// The attribute is the principal's kind, a parameter, or else one of the context.
	attribute       types.String
	isKind, isParam bool

	operator operator
	texts    []types.Value
	pattern  types.Pattern
}

type operator int

const (
	has operator = iota
	isOneOf
	holdsOneOf
	isLike
)

// rulesOut reports whether no statement can match the query, or fail on it.
func (s screen) rulesOut(e *evaluation) bool {
	if e.forAnyone && tooManyPersonas(1+s.entities, s.entities) {
		return false // such a rule counts as matching, whatever its tests
	}
	for i := range s.openings {
		if !s.openings[i].isFalse(e) {
			return false
		}
	}
	return len(s.openings) > 0
}

func (o *opening) isFalse(e *evaluation) bool {
	if o.numeric != "" {
		// A parameter that is no number fails such a statement before any of its tests.
		for name := range e.query.Request.Params {
			if strings.Contains(o.numeric, name) {
				return false
			}
		}
	}
	for i := range o.tests {
		mayPass, mayFail := o.tests[i].try(e)
		if mayFail || !mayPass {
			return !mayFail
		}
	}
	return false
}

// try says whether the test may be true, and whether Cedar may fail on it.
func (t *simpleTest) try(e *evaluation) (mayPass, mayFail bool) {
	var value types.Value
	switch {
	case t.isKind && e.forAnyone:
		return true, t.operator == holdsOneOf || t.operator == has
	case t.isKind:
		value = types.String(e.query.Account.Kind)
	case t.isParam:
		if written, given := e.query.Request.Params[string(t.attribute)]; given {
			value = types.String(written)
		}
	default:
		value, _ = e.context().Get(t.attribute)
	}
	switch t.operator {
	case has:
		record, isRecord := value.(types.Record)
		_, found := record.Get(t.texts[0].(types.String))
		return found, !isRecord
	case holdsOneOf:
		set, isSet := value.(types.Set)
		return slices.ContainsFunc(t.texts, set.Contains), !isSet
	}
	text, isText := value.(types.String)
	if t.operator == isLike {
		return t.pattern.Match(text), !isText
	}
	return isText && slices.Contains(t.texts, value), !isText
}
