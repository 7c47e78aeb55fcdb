package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A commandTest compares a command's first words, or its folder, with a line, or with a pattern that begins with it.
type commandTest struct {
	subject, line string
	pattern       *types.Pattern
}

// covers reports whether the test finds a command that begins with a line.
func (t commandTest) covers(line string) bool {
	program, _, _ := strings.Cut(line, " ")
	if t.pattern != nil {
		return t.pattern.Match(types.String(line)) || t.pattern.Match(types.String(program))
	}
	return strings.HasPrefix(line+" ", t.line+" ")
}

// checkWords refuses what is written as for another tool's rules. A line's globs are expanded before it is decided.
func (t commandTest) checkWords() error {
	switch {
	case t.pattern != nil:
	case t.subject == dirPath && strings.Contains(t.line, "*"):
		return fault.New(statement.ErrMalformed, fmt.Sprintf("write `context.dir like %q`", t.line), "this would miss what it means: == compares a folder whole, and * in it is no pattern")
	case t.subject == programPath && strings.Contains(t.line, " ") && !strings.Contains(t.line, "/"):
		return never(fmt.Sprintf("write `context.prefixes.contains(%q)`", t.line), "%s is one word", programPath)
	case t.subject == prefixesPath && strings.HasSuffix(t.line, "*"):
		return fault.New(statement.ErrMalformed, fmt.Sprintf("write %q, which covers any further words; or test context.command with like", strings.TrimRight(t.line, " :*")),
			"this would miss what it means: a prefix is compared whole, and * in it is no pattern")
	case t.subject == programPath && strings.Contains(t.line, "*"), t.subject == prefixesPath && strings.Contains(t.line, " * "):
		return fault.New(statement.ErrMalformed, "test context.program or context.command with like", "this would miss what it means: %q is compared whole, and * in it is no pattern", t.line)
	}
	return nil
}

// checkRestrictions refuses a policy that holds a command back by a test which next to no command passes. One
// that frees a command by such a test is left be, since that can only allow too little.
func checkRestrictions(rules []*Rule) error {
	restrictions := make([][]commandTest, len(rules))
	for i, r := range rules {
		for _, test := range r.tests() {
			eachProgram(test, true, func(found commandTest, makesMatch bool) {
				// A permit that asks for approvals both frees and restricts.
				if makesMatch == r.Forbid || r.Approvals > 0 {
					restrictions[i] = append(restrictions[i], found)
				}
			})
		}
	}
	covered := func(r *Rule, line string) bool {
		for i, other := range rules {
			_, forAll := other.tree().Principal.(ast.ScopeTypeAll)
			sameAskers := forAll || other.tree().Principal == r.tree().Principal
			if sameAskers && slices.ContainsFunc(restrictions[i], func(test commandTest) bool { return test.subject != dirPath && test.covers(line) }) {
				return true
			}
		}
		return false
	}
	for i, r := range rules {
		for _, test := range restrictions[i] {
			if err := test.checkWords(); err != nil {
				return r.errorAt(err)
			}
			program, _, _ := strings.Cut(test.line, " ")
			// A program that PATH finds goes by its bare name, so its path passes only where another comes first.
			name, isSystems := statement.SystemProgram(program)
			bare := name + test.line[len(program):]
			if !isSystems || test.subject == dirPath || name != "" && covered(r, bare) {
				continue
			}
			if test.pattern != nil {
				bare = strings.TrimPrefix(patternText(*test.pattern), strings.TrimSuffix(program, name))
			}
			meaning := fmt.Sprintf("write %q, which covers that path too", bare)
			if name == "" {
				meaning = "name each program, or test context.effects"
			}
			return r.errorAt(fault.New(statement.ErrMalformed, meaning,
				"this would miss a program that is on PATH, which goes by its bare name even if it is typed as %q", program))
		}
	}
	return nil
}

// eachProgram visits the programs that a test looks for. makesMatch says whether the test's
// being true counts towards the rule's matching, or against it.
func eachProgram(test ast.IsNode, makesMatch bool, visit func(found commandTest, makesMatch bool)) {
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
		if found, ok := commandTestOf(test); parts == nil && ok {
			visit(found, makesMatch)
		}
	}
}

func commandTestOf(test ast.IsNode) (found commandTest, ok bool) {
	var subject string
	var value types.Value
	switch test := test.(type) {
	case ast.NodeTypeEquals:
		subject, value, _ = pathAndLiteral(test.BinaryNode)
	case ast.NodeTypeContains:
		subject, value, _ = pathAndLiteral(test.BinaryNode)
	case ast.NodeTypeLike:
		start, _, _ := strings.Cut(patternText(test.Value), "*")
		subject, value, found.pattern = pathOf(test.Arg), types.String(start), &test.Value
	}
	line, isText := value.(types.String)
	found.subject, found.line = subject, string(line)
	return found, isText && slices.Contains([]string{programPath, commandPath, prefixesPath, dirPath}, subject)
}
