package policy

import (
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// This file reads Cedar's syntax tree in the terms that the checks of a rule share.

// The paths that the checks know by name.
const (
	principalPath    = "principal"
	actionPath       = "action"
	resourcePath     = "resource"
	kindPath         = "principal.kind"
	contextPath      = "context"
	paramsPath       = contextPath + "." + paramsAttribute
	programPath      = contextPath + ".program"
	resourceTextPath = contextPath + "." + resourceAttribute
	dirPath          = contextPath + ".dir"
	commandPath      = contextPath + ".command"
	prefixesPath     = contextPath + "." + prefixesAttribute
)

// pathOf returns, for example, "context.params.year", or "" for what is more than a
// variable and its attributes.
func pathOf(node ast.IsNode) string {
	switch node := node.(type) {
	case ast.NodeTypeVariable:
		return string(node.Name)
	case ast.NodeTypeAccess:
		if parent := pathOf(node.Arg); parent != "" {
			return parent + "." + string(node.Value)
		}
	}
	return ""
}

func literal[V types.Value](node ast.IsNode) (V, bool) {
	written, _ := node.(ast.NodeValue)
	value, ok := written.Value.(V)
	return value, ok
}

// patternText returns a pattern as it is written, without its quotes.
func patternText(pattern types.Pattern) string {
	return strings.Trim(string(pattern.MarshalCedar()), `"`)
}

// pathAndLiteral reads a pair of operands that are one of each, in either order.
func pathAndLiteral(pair ast.BinaryNode) (path string, value types.Value, ok bool) {
	if pathOf(pair.Left) == "" {
		pair.Left, pair.Right = pair.Right, pair.Left
	}
	path = pathOf(pair.Left)
	value, ok = literal[types.Value](pair.Right)
	return path, value, ok && path != ""
}

// equalities returns the pairs that one expression tests for being equal.
func equalities(node ast.IsNode) []ast.BinaryNode {
	switch node := node.(type) {
	case ast.NodeTypeEquals:
		return []ast.BinaryNode{node.BinaryNode}
	case ast.NodeTypeNotEquals:
		return []ast.BinaryNode{node.BinaryNode}
	case ast.NodeTypeContains:
		return pairedWith(node.Right, elementsOf(node.Left))
	}
	return nil
}

// elementsOf returns the elements of a set that is written out, or nil.
func elementsOf(node ast.IsNode) []ast.IsNode {
	set, _ := node.(ast.NodeTypeSet)
	return set.Elements
}

// oneOrMany returns the elements of a set that is written out, or else the node itself.
func oneOrMany(node ast.IsNode) []ast.IsNode {
	if set, isSet := node.(ast.NodeTypeSet); isSet {
		return set.Elements
	}
	return []ast.IsNode{node}
}

func pairedWith(left ast.IsNode, rights []ast.IsNode) (pairs []ast.BinaryNode) {
	for _, right := range rights {
		pairs = append(pairs, ast.BinaryNode{Left: left, Right: right})
	}
	return pairs
}

// tests returns all that must be true for the rule to match: its scope, written as
// conditions, and then its own.
func (r *Rule) tests() (tests []ast.IsNode) {
	tree := r.tree()
	tests = append(tests, scopeTest(principalPath, tree.Principal), scopeTest(actionPath, tree.Action), scopeTest(resourcePath, tree.Resource))
	for _, condition := range tree.Conditions {
		test := ast.NewNode(condition.Body)
		if condition.Condition == ast.ConditionUnless {
			test = ast.Not(test)
		}
		tests = append(tests, test.AsIsNode())
	}
	return tests
}

func scopeTest(name types.String, scope ast.IsScopeNode) ast.IsNode {
	variable, test := ast.NewNode(ast.NodeTypeVariable{Name: name}), ast.True()
	switch scope := scope.(type) {
	case ast.ScopeTypeEq:
		test = variable.Equal(ast.Value(scope.Entity))
	case ast.ScopeTypeIn:
		test = variable.In(ast.Value(scope.Entity))
	case ast.ScopeTypeIs:
		test = variable.Is(scope.Type)
	case ast.ScopeTypeIsIn:
		test = variable.IsIn(scope.Type, ast.Value(scope.Entity))
	case ast.ScopeTypeInSet:
		var members []ast.Node
		for _, entity := range scope.Entities {
			members = append(members, ast.Value(entity))
		}
		test = variable.In(ast.Set(members...))
	}
	return test.AsIsNode()
}
