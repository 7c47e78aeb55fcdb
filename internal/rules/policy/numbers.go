package policy

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// A request's parameters are text, and Cedar cannot turn text into a number. So a rule
// that compares a parameter with a number, or does sums with it, is given it as one.

// numericParameters returns the parameters that one expression treats as numbers.
func numericParameters(node ast.IsNode) (names []string) {
	operands := numericOperands(node)
	for _, compared := range equalities(node) {
		if isNumber(compared.Left) || isNumber(compared.Right) {
			operands = append(operands, compared.Left, compared.Right)
		}
	}
	for _, operand := range operands {
		access, _ := operand.(ast.NodeTypeAccess)
		if pathOf(access.Arg) == paramsPath {
			names = append(names, string(access.Value))
		}
	}
	return names
}

// numericOperands returns the operands of an operator that takes only numbers.
func numericOperands(node ast.IsNode) []ast.IsNode {
	var pair ast.BinaryNode
	switch node := node.(type) {
	case ast.NodeTypeLessThan:
		pair = node.BinaryNode
	case ast.NodeTypeLessThanOrEqual:
		pair = node.BinaryNode
	case ast.NodeTypeGreaterThan:
		pair = node.BinaryNode
	case ast.NodeTypeGreaterThanOrEqual:
		pair = node.BinaryNode
	case ast.NodeTypeAdd:
		pair = node.BinaryNode
	case ast.NodeTypeSub:
		pair = node.BinaryNode
	case ast.NodeTypeMult:
		pair = node.BinaryNode
	case ast.NodeTypeNegate:
		return []ast.IsNode{node.Arg}
	default:
		return nil
	}
	return []ast.IsNode{pair.Left, pair.Right}
}

func isNumber(node ast.IsNode) bool {
	switch node.(type) {
	case ast.NodeTypeAdd, ast.NodeTypeSub, ast.NodeTypeMult, ast.NodeTypeNegate:
		return true
	}
	_, isLong := literal[types.Long](node)
	return isLong
}

// withNumbers returns a context in which the named parameters are numbers. It takes
// one spelling for each: whoever acts on "0100" or "1e3" may read it otherwise than
// kgov would, and to pass over such a value would let it slip past a forbid.
func withNumbers(context types.Record, params map[string]string, names []string) (types.Record, Failure) {
	if !slices.ContainsFunc(names, func(name string) bool { _, given := params[name]; return given }) {
		return context, Failure{}
	}
	attributes := context.Map()
	values := attributes[paramsAttribute].(types.Record).Map()
	for _, name := range names {
		written, given := params[name]
		if !given {
			continue
		}
		n, err := strconv.ParseInt(written, 10, 64)
		if err != nil || strconv.FormatInt(n, 10) != written {
			return context, Failure{Error: fmt.Sprintf("it compares %s as a whole number, and %.40q is not a plain one", name, written), NotANumber: name}
		}
		values[types.String(name)] = types.Long(n)
	}
	attributes[paramsAttribute] = types.NewRecord(values)
	return types.NewRecord(attributes), Failure{}
}
