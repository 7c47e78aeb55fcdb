package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file finds the tests that no request can pass. Cedar's validator lets them by,
// since they are well typed, and a forbid that rests on one forbids nothing.

// checkTests refuses such a test wherever it stands. Under an "or" it is half of a rule
// that does nothing, and under "unless" an exception that is never made.
func (r *Rule) checkTests() (err error) {
	for _, test := range r.tests() {
		ast.Inspect(ast.NewNode(test), func(node ast.IsNode) bool {
			if err == nil {
				err = checkTest(node)
			}
			return err == nil
		})
	}
	return err
}

func never(meaning, format string, args ...any) error {
	return fault.New(statement.ErrMalformed, meaning, "this can never match: %s", fmt.Sprintf(format, args...))
}

func checkTest(node ast.IsNode) error {
	switch node := node.(type) {
	case ast.NodeTypeIn:
		return checkIn(node.Left, node.Right)
	case ast.NodeTypeIs:
		return checkType(pathOf(node.Left), node.EntityType, "")
	case ast.NodeTypeIsIn:
		return fault.Combine(checkType(pathOf(node.Left), node.EntityType, ""), checkIn(node.Left, node.Entity))
	case ast.NodeTypeHas:
		return checkHas(pathOf(node.Arg), string(node.Value))
	case ast.NodeTypeHasTag:
		return never("test a role with `principal in Role::\"NAME\"`", "nothing has tags")
	case ast.NodeTypeLike:
		if subject := pathOf(node.Arg); subject == dirPath && strings.HasPrefix(patternText(node.Value), "./") {
			return never("leave out the ./", "%s never begins with ./", subject)
		}
		if pathOf(node.Arg) == kindPath && !slices.ContainsFunc(kinds(), func(kind string) bool { return node.Value.Match(types.String(kind)) }) {
			return never("the kinds are "+strings.Join(kinds(), ", "), "no kind of account is like %s", node.Value.MarshalCedar())
		}
	}
	for _, pair := range append(equalities(node), memberships(node)...) {
		if subject, value, ok := pathAndLiteral(pair); ok {
			if err := checkValue(subject, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// memberships pairs a set with each value that one expression looks for in it.
func memberships(node ast.IsNode) []ast.BinaryNode {
	var pair ast.BinaryNode
	switch node := node.(type) {
	case ast.NodeTypeContains:
		return []ast.BinaryNode{node.BinaryNode}
	case ast.NodeTypeContainsAny:
		pair = node.BinaryNode
	case ast.NodeTypeContainsAll:
		pair = node.BinaryNode
	default:
		return nil
	}
	return append(pairedWith(pair.Left, elementsOf(pair.Right)), pairedWith(pair.Right, elementsOf(pair.Left))...)
}

func checkIn(member, groups ast.IsNode) error {
	if role, _ := literal[types.EntityUID](member); role.Type == roleType && pathOf(groups) == principalPath {
		return never("write `principal in "+role.String()+"`", "a principal is in a role, and no role is in a principal")
	}
	for _, node := range oneOrMany(groups) {
		group, isEntity := literal[types.EntityUID](node)
		if !isEntity || group.Type == roleType && pathOf(member) == principalPath {
			continue
		}
		if err := checkType(pathOf(member), group.Type, group.ID); err != nil {
			return err
		}
	}
	return nil
}

// checkType refuses a type that a variable never has. The id may be empty.
func checkType(variable string, claimed types.EntityType, id types.String) error {
	holder := map[types.EntityType]string{accountType: principalPath, actionType: actionPath, commandType: resourcePath, resourceType: resourcePath}[claimed]
	if holder == variable || !slices.Contains([]string{principalPath, actionPath, resourcePath}, variable) {
		return nil
	}
	entity := types.NewEntityUID(claimed, cmp.Or(id, "NAME")).String()
	meaning := "write `" + holder + " == " + entity + "`"
	switch {
	case claimed == roleType:
		meaning = "for those who hold the role, write `principal in " + entity + "`"
	case holder == "":
		meaning = "the types are Account, Role, Action, Command and Resource; test an account's kind with principal.kind"
	}
	return never(meaning, "the %s is no %s", variable, claimed)
}

func checkHas(subject, name string) error {
	switch {
	case subject == contextPath && !slices.Contains(contextAttributes(), name):
		meaning := "for a parameter, write `context.params has " + name + "`; the context has " + strings.Join(contextAttributes(), ", ")
		if meant := similar(name, contextAttributes()); meant != "" {
			meaning = "did you mean `context." + meant + "`? It is always there, so it needs no has"
		}
		return never(meaning, "the context has no %q", name)
	case subject == principalPath && name != "kind":
		return never("a principal has only kind; test a role with `principal in Role::\"NAME\"`", "the principal has no %q", name)
	case subject == actionPath || subject == resourcePath:
		return never("for a parameter, write `context.params has "+name+"`", "the %s has no attributes", subject)
	case subject == paramsPath:
		request := statement.Request{Action: "any", Resource: "any", Params: map[string]string{name: ""}}
		return fault.Wrap(request.Check(), "this can never match")
	}
	return nil
}

// checkValue refuses a value that a subject never is or, if it is a set, never holds.
func checkValue(subject string, value types.Value) error {
	if entity, isEntity := value.(types.EntityUID); isEntity {
		return checkType(subject, entity.Type, entity.ID)
	}
	written, isText := value.(types.String)
	if !isText {
		return nil // the schema judges it
	}
	s := string(written)
	switch subject {
	case principalPath:
		return never(fmt.Sprintf("write `principal == Account::%q`, or `principal in Role::%[1]q`", s), "the principal is no text")
	case actionPath:
		return never(fmt.Sprintf("write `action == Action::%q`", s), "the action is no text")
	case resourcePath:
		return never(fmt.Sprintf("write `resource == Command::%q`, or `resource == Resource::%[1]q`", s), "the resource is no text")
	case kindPath:
		return checkOneOf(subject, s, kinds())
	case contextPath + "." + effectsAttribute:
		return checkOneOf(subject, s, statement.Effects())
	case contextPath + "." + envAttribute:
		return fault.Wrap(statement.CheckVariable(s), "this can never match: context.env holds names")
	case prefixesPath:
		return checkLine(subject, s, maxPrefixWords)
	}
	if s == "" {
		return nil // which is what a field holds where it does not apply
	}
	switch subject {
	case commandPath:
		return checkLine(subject, s, len(s))
	case programPath:
		return checkProgram(s)
	case "context.on_behalf_of":
		return fault.Wrap(statement.AccountID(s).Check(), "this can never match")
	case dirPath: // one outside the workspace is absolute
		if clean := path.Clean(s); clean != s {
			return never(fmt.Sprintf("write the folder from the workspace root, like %q", clean), "context.dir is never written %q", s)
		}
	}
	return nil
}

func kinds() []string { return []string{string(statement.Human), string(statement.Agent), "guest"} }

func checkOneOf[S ~string](subject, written string, all []S) error {
	if slices.Contains(all, S(written)) {
		return nil
	}
	meaning := "use one of " + text.Join(all)
	if meant := similar(written, all); meant != "" {
		meaning = fmt.Sprintf("did you mean %q?", meant)
	}
	return never(meaning, "%s is never %q", subject, written)
}

// similar returns the name that differs from what was written only by case or an ending.
func similar[S ~string](written string, names []S) S {
	written = strings.ToLower(strings.ReplaceAll(written, "-", "_"))
	for _, name := range names {
		if len(written) > 2 && (strings.HasPrefix(string(name), written) || strings.HasPrefix(written, string(name))) {
			return name
		}
	}
	return ""
}

// checkLine refuses words that are not spaced and quoted as a policy is given them.
func checkLine(subject, line string, mostWords int) error {
	words := splitLine(line)
	for i, word := range words {
		if i == 0 {
			if err := checkProgram(word); err != nil {
				return err
			}
		}
		words[i] = delimit(word)
	}
	switch given := strings.Join(words, " "); {
	case len(words) == 0:
		return never("give the program's name, at least", "%s never holds %q", subject, line)
	case len(words) > mostWords:
		return never("test context.command with like", "%s holds at most %d words", subject, mostWords)
	case given != line:
		return never(fmt.Sprintf("did you mean %q?", given), "%s has one space between words, and quotes only those with a space or a quote", subject)
	}
	return nil
}

// checkProgram refuses a relative path that does not start as a workspace's program does.
func checkProgram(name string) error {
	first, _, isPath := strings.Cut(name, "/")
	if !isPath || first == "" || first == "." || first == statement.UnknownDir || strings.Contains(first, ":") {
		return nil
	}
	return never(fmt.Sprintf("write the workspace's own from its root, like %q", "."+path.Clean("/"+name)), "no program is written %q", name)
}

// splitLine undoes the joining of delimited words.
func splitLine(line string) (words []string) {
	var word strings.Builder
	quoted, begun := false, false
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == ' ' && !quoted:
			if begun {
				words = append(words, word.String())
			}
			word.Reset()
			begun = false
			continue
		case quoted && strings.HasPrefix(line[i:], escapedQuote):
			word.WriteByte('\'')
			i += len(escapedQuote) - 1
		case line[i] == '\'':
			quoted = !quoted
		default:
			word.WriteByte(line[i])
		}
		begun = true
	}
	if begun {
		words = append(words, word.String())
	}
	return words
}
