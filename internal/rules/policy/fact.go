package policy

import (
	"fmt"
	"math"
	"slices"
	"strings"

	cedarast "github.com/cedar-policy/cedar-go/ast"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A fact is something that holds of a request, or does not, if a test is to come out
// a certain way.
type fact struct {
	subject  string
	relation relation
	value    types.Value
	holds    bool
	// from is the test. The fact is implied if it follows from that by what kgov knows.
	from    outcome
	implied bool
}

type relation int

const (
	isEqual relation = iota
	isAtMost
	hasMember
)

// An outcome is a test, and how it comes out.
type outcome struct {
	test   ast.IsNode
	passed bool
}

// String returns the test as Cedar. Only a whole policy can be printed, so it makes one.
func (o outcome) String() string {
	test := ast.NewNode(o.test)
	if !o.passed {
		test = ast.Not(test)
	}
	_, printed, _ := strings.Cut(string((*cedarast.Policy)(ast.Permit().When(test)).MarshalCedar()), "when { ")
	return "`" + strings.TrimSuffix(printed, " };") + "`"
}

// excludes reports whether a fact that holds leaves no room for another.
func (f fact) excludes(other fact) bool {
	if !f.holds || f.subject != other.subject {
		return false
	}
	n, isNumber := f.value.(types.Long)
	bound, _ := other.value.(types.Long)
	switch {
	case f.relation == isEqual && other.relation == isEqual:
		return f.value.Equal(other.value) != other.holds
	case f.relation == isEqual && other.relation == isAtMost:
		return isNumber && (n <= bound) != other.holds
	case f.relation != other.relation:
		return false
	case f.relation == isAtMost:
		return !other.holds && n <= bound
	case f.subject == prefixesPath && other.holds:
		return !startsWith(f.value, other.value) && !startsWith(other.value, f.value)
	}
	return !other.holds && f.value.Equal(other.value)
}

func startsWith(line, words types.Value) bool {
	return strings.HasPrefix(line.String()+" ", words.String()+" ")
}

// factsOf returns what follows if a test that has no parts comes out a certain way.
func factsOf(test ast.IsNode, passed bool) []fact {
	stated := statedBy(test)
	stated.holds = stated.holds == passed
	stated.from = outcome{test, passed}
	facts := []fact{stated}
	if follows, ok := stated.implies(); ok {
		follows.from, follows.implied = stated.from, true
		facts = append(facts, follows)
	}
	return facts
}

// statedBy returns the fact that a test states. One that is not understood is a subject
// of its own, which can clash only with the very same test.
func statedBy(test ast.IsNode) fact {
	var subject string
	var value types.Value
	var ok bool
	relation := isEqual
	switch test := test.(type) {
	case ast.NodeTypeEquals:
		subject, value, ok = pathAndLiteral(test.BinaryNode)
	case ast.NodeTypeIn:
		// Only a role has members. Anything else is only in itself.
		group, isEntity := literal[types.EntityUID](test.Right)
		subject, value, ok = pathOf(test.Left), group, isEntity
		if group.Type == roleType {
			relation = hasMember
		}
	case ast.NodeTypeContains:
		value, ok = literal[types.Value](test.Right)
		subject, relation = pathOf(test.Left), hasMember
	case ast.NodeTypeIs:
		if pathOf(test.Left) == resourcePath {
			typed := isRun(test.EntityType == commandType)
			typed.implied = true
			return typed
		}
	case ast.NodeTypeAccess:
		subject, value, ok = pathOf(test), types.True, true
	default:
		if bound, isBound := boundOf(test); isBound {
			return bound
		}
	}
	if !ok || subject == "" {
		return fact{subject: fmt.Sprintf("%#v", test), value: types.True, holds: true}
	}
	return fact{subject: subject, relation: relation, value: value, holds: true}
}

// boundOf reads a comparison with a number as "is at most", or as its opposite.
func boundOf(test ast.IsNode) (fact, bool) {
	// Each comparison is read as low <= high, or else as its opposite.
	var low, high ast.IsNode
	var holds bool
	switch test := test.(type) {
	case ast.NodeTypeLessThanOrEqual:
		low, high, holds = test.Left, test.Right, true
	case ast.NodeTypeGreaterThanOrEqual:
		low, high, holds = test.Right, test.Left, true
	case ast.NodeTypeGreaterThan:
		low, high = test.Left, test.Right
	case ast.NodeTypeLessThan:
		low, high = test.Right, test.Left
	}
	if n, ok := literal[types.Long](high); ok && pathOf(low) != "" {
		return fact{subject: pathOf(low), relation: isAtMost, value: n, holds: holds}, true
	}
	if n, ok := literal[types.Long](low); ok && pathOf(high) != "" && n > math.MinInt64 {
		return fact{subject: pathOf(high), relation: isAtMost, value: n - 1, holds: !holds}, true
	}
	return fact{}, false
}

func isRun(holds bool) fact {
	return fact{subject: actionPath, value: types.NewEntityUID(actionType, statement.ActionRun), holds: holds}
}

// implies returns what else kgov knows of a request with this fact.
func (f fact) implies() (fact, bool) {
	entity, _ := f.value.(types.EntityUID)
	attribute, inContext := strings.CutPrefix(f.subject, contextPath+".")
	switch {
	case !f.holds:
	case f.subject == resourcePath:
		return isRun(entity.Type == commandType), true
	case f.subject == principalPath && entity.Type == roleType && statement.BuiltInRole(string(entity.ID)):
		return fact{subject: kindPath, value: types.String(statement.Human), holds: true}, true
	case inContext && !strings.HasPrefix(f.subject, paramsPath) && !slices.Contains([]string{"on_behalf_of", effectsAttribute, paramNamesAttribute, resourceAttribute}, attribute):
		// All the rest is about a command, and is empty for any other request.
		empty := f.relation == isEqual && (f.value.Equal(types.String("")) || f.value.Equal(types.False))
		return isRun(true), !empty
	}
	return fact{}, false
}
