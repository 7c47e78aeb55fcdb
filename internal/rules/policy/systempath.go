package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A program that PATH finds has its bare name in a policy, however it was typed. So a test
// for "/usr/bin/curl" passes only where another curl comes first, and restricts almost nothing.

// systemFolders are on nearly everyone's PATH.
var systemFolders = []string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/usr/local/sbin/", "/opt/homebrew/bin/"}

// checkSystemPaths refuses a rule that holds a program back by such a path alone. One that
// frees a program by it is left be, since that can only allow too little.
func (r *Rule) checkSystemPaths() error {
	var restricted []string
	for _, test := range r.tests() {
		eachProgram(test, true, func(program string, makesMatch bool) {
			// A permit that asks for approvals both frees and restricts.
			if makesMatch == r.Forbid || r.Approvals > 0 {
				restricted = append(restricted, program)
			}
		})
	}
	for _, program := range restricted {
		folder, name := path.Split(program)
		if !slices.Contains(systemFolders, folder) || slices.Contains(restricted, name) {
			continue
		}
		meaning := fmt.Sprintf("write %q, or test for both", name)
		if name == "" {
			meaning = "name each program, or test context.effects"
		}
		return fault.New(statement.ErrMalformed, meaning,
			"this would seldom match: a program that is on PATH goes by its bare name, even if it is typed as %q", program)
	}
	return nil
}

// eachProgram visits the programs that a test looks for. makesMatch says whether the test's
// being true counts towards the rule's matching, or against it.
func eachProgram(test ast.IsNode, makesMatch bool, visit func(program string, makesMatch bool)) {
	switch test := test.(type) {
	case ast.NodeTypeNot:
		eachProgram(test.Arg, !makesMatch, visit)
	case ast.NodeTypeNotEquals:
		eachProgram(ast.NodeTypeEquals(test), !makesMatch, visit)
	case ast.NodeTypeIfThenElse:
		eachProgram(test.If, !makesMatch, visit)
		for _, part := range []ast.IsNode{test.If, test.Then, test.Else} {
			eachProgram(part, makesMatch, visit)
		}
	default:
		parts, _ := partsOf(test)
		for _, part := range parts {
			eachProgram(part, makesMatch, visit)
		}
		if program := programOf(test); parts == nil && program != "" {
			visit(program, makesMatch)
		}
	}
}

// programOf returns the first word with which one comparison tests a command, or "".
func programOf(test ast.IsNode) string {
	var subject string
	var value types.Value
	switch test := test.(type) {
	case ast.NodeTypeEquals:
		subject, value, _ = pathAndLiteral(test.BinaryNode)
	case ast.NodeTypeContains:
		subject, value, _ = pathAndLiteral(test.BinaryNode)
	case ast.NodeTypeLike:
		start, _, _ := strings.Cut(strings.Trim(string(test.Value.MarshalCedar()), `"`), "*")
		subject, value = pathOf(test.Arg), types.String(start)
	}
	line, _ := value.(types.String)
	if !slices.Contains([]string{programPath, commandPath, prefixesPath}, subject) {
		return ""
	}
	program, _, _ := strings.Cut(string(line), " ")
	return program
}
