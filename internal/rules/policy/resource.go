package policy

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The sandbox's proxy and the hooks write each host, file and tool in one way. A rule that
// writes it in another would never match what they ask.

// checkResources refuses a name that none of a rule's actions can have.
func (r *Rule) checkResources() error {
	checks := map[string]func(name string) error{
		statement.ActionConnect: checkHost, statement.ActionFetch: checkHost, statement.ActionRead: checkFile, statement.ActionWrite: checkFile,
		statement.ActionMCP: checkServerTool, statement.ActionTool: checkTool,
	}
	actions := r.onlyActions()
	if slices.ContainsFunc(actions, func(action string) bool { return checks[action] == nil }) {
		return nil
	}
	names, patterns := r.comparedWith(resourceTextPath)
	names = append(r.named(resourceType), names...)
	if len(actions) == 0 {
		return r.checkHoldsForFiles(append(names, patterns...))
	}
	for _, name := range names {
		fits := func(action string) bool { return checks[action](name) == nil }
		if !slices.ContainsFunc(actions, fits) {
			return checks[actions[0]](name)
		}
	}
	for _, pattern := range patterns {
		hasStart := func(start string) bool { return strings.HasPrefix(pattern, start) }
		if strings.Contains(pattern, "://") || slices.ContainsFunc([]string{"./", "~/", "mcp__"}, hasStart) {
			return never(`a resource is a path from the root, a bare host or SERVER/TOOL, as in "prod/*", "*.example.com" or "github/*"`, "no resource is like %q", pattern)
		}
	}
	return nil
}

// checkHoldsForFiles refuses a restriction on every action that names a file as only a shell would.
func (r *Rule) checkHoldsForFiles(names []string) error {
	for _, name := range names {
		if (r.Forbid || r.Approvals > 0) && (strings.HasPrefix(name, "./") || strings.HasPrefix(name, "~/")) {
			return never("write a path from the root, or the home folder out; if it is no file, name the action", "a path is never written %q", name)
		}
	}
	return nil
}

// checkNamesEntries refuses a permit that picks entries by context.resource. Only one that names an
// entry takes it from the others whom its signature lets run it.
func (r *Rule) checkNamesEntries() error {
	names, patterns := r.comparedWith(resourceTextPath)
	if r.Forbid || r.Approvals > 0 || len(names)+len(patterns) == 0 || len(r.Entries()) > 0 {
		return nil
	}
	actions := r.onlyActions()
	if only, _ := r.tree().Resource.(ast.ScopeTypeIs); only.Type == resourceType || actions != nil && !slices.Contains(actions, statement.ActionRun) {
		return nil // it never matches an entry
	}
	return fault.New(statement.ErrMalformed, `for an entry, write resource == Command::"NAME"; for anything else, name the action, or write resource is Resource`,
		"a permit that tests context.resource would leave a trusted entry open to everyone")
}

// comparedWith returns the texts that the rule compares an attribute with, and the patterns.
func (r *Rule) comparedWith(attribute string) (texts, patterns []string) {
	for _, test := range r.tests() {
		ast.Inspect(ast.NewNode(test), func(node ast.IsNode) bool {
			if like, isLike := node.(ast.NodeTypeLike); isLike && pathOf(like.Arg) == attribute {
				patterns = append(patterns, patternText(like.Value))
			}
			for _, pair := range equalities(node) {
				subject, value, _ := pathAndLiteral(pair)
				if text, isText := value.(types.String); isText && subject == attribute {
					texts = append(texts, string(text))
				}
			}
			return true
		})
	}
	return texts, patterns
}

// onlyActions returns the actions to which its scope, or one of its conditions, keeps a rule; or nil.
func (r *Rule) onlyActions() []string {
	for pending := r.tests(); len(pending) > 0; pending = pending[1:] {
		if parts, isAnd := partsOf(pending[0]); isAnd {
			pending = append(pending, parts...)
		} else if actions := actionsIn(pending[0]); actions != nil {
			return actions
		}
	}
	return nil
}

// actionsIn returns the actions that pass a test which is only about actions, or nil.
func actionsIn(test ast.IsNode) (actions []string) {
	if parts, isAnd := partsOf(test); parts != nil && !isAnd {
		for _, part := range parts {
			more := actionsIn(part)
			if more == nil {
				return nil
			}
			actions = append(actions, more...)
		}
		return actions
	}
	var pair ast.BinaryNode
	switch test := test.(type) {
	case ast.NodeTypeEquals:
		pair = test.BinaryNode
	case ast.NodeTypeIn:
		pair = test.BinaryNode
	}
	subject, value, _ := pathAndLiteral(pair)
	if action, isEntity := value.(types.EntityUID); isEntity && subject == actionPath {
		return []string{string(action.ID)}
	}
	return nil
}

func checkHost(name string) error {
	if address, _, hasSlash := strings.Cut(name, "/"); strings.Contains(name, "*") || hasSlash && isAddress(address) {
		return never(`name each host, or write a pattern as in context.resource like "*.example.com"`, "a host is compared whole, and %q is no pattern or range", name)
	}
	if meant := bareHost(name); meant != name {
		return never(fmt.Sprintf("write %q; a port or a URL is in context.params", meant), "a host is never written %q", name)
	}
	return nil
}

func isAddress(written string) bool {
	_, err := netip.ParseAddr(written)
	return err == nil
}

func bareHost(written string) string {
	if address, err := netip.ParseAddr(written); err == nil {
		return address.Unmap().String()
	}
	if _, rest, hasScheme := strings.Cut(written, "://"); hasScheme {
		written = rest
	}
	if parsed, err := url.Parse("//" + strings.TrimSpace(written)); err == nil {
		written = parsed.Hostname()
	}
	return strings.ToLower(strings.Trim(written, "."))
}

func checkFile(name string) error {
	switch clean := path.Clean(name); {
	case strings.Contains(name, "*") || strings.HasSuffix(name, "/") && name != "/":
		return never(`for a folder's files, write a pattern as in context.resource like "keys/*"`, "a path is compared whole, and %q stands for no other", name)
	case strings.HasPrefix(name, "~/"):
		return never("write the home folder out", "a path is never written %q", name)
	case clean != name:
		return never(fmt.Sprintf("write %q", clean), "a path is never written %q", name)
	}
	return nil
}

func checkServerTool(name string) error {
	if server, tool, isJoined := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__"); isJoined && !strings.Contains(name, "/") {
		return never(fmt.Sprintf("write %q", server+"/"+tool), "an MCP tool is never written %q", name)
	}
	if !strings.Contains(name, "/") || strings.Contains(name, "*") {
		return never(`write "SERVER/TOOL"; for all of a server's tools, test context.params.server`, "an MCP tool is never written %q", name)
	}
	return nil
}

// checkTool knows the commonest of the tools whose calls are asked for as another action.
func checkTool(name string) error {
	action := map[string]string{
		"Bash": statement.ActionRun, "run_shell_command": statement.ActionRun, "WebFetch": statement.ActionFetch,
		"Read": statement.ActionRead, "Grep": statement.ActionRead, "Glob": statement.ActionRead, "read_file": statement.ActionRead,
		"Write": statement.ActionWrite, "Edit": statement.ActionWrite, "apply_patch": statement.ActionWrite, "write_file": statement.ActionWrite,
	}[name]
	if strings.HasPrefix(name, "mcp__") {
		action = statement.ActionMCP
	}
	if action != "" {
		return never(fmt.Sprintf("write `action == Action::%q`", action), "a call of %s is never a %s", name, statement.ActionTool)
	}
	return nil
}

// Paths returns the paths and patterns that a rule about files alone names, and those that it tests context.dir for.
func (r *Rule) Paths() (files, folders []string) {
	actions := r.onlyActions()
	aboutFiles := len(actions) > 0 && !slices.ContainsFunc(actions, func(action string) bool {
		return action != statement.ActionRead && action != statement.ActionWrite
	})
	if aboutFiles {
		names, patterns := r.comparedWith(resourceTextPath)
		files = slices.Concat(r.named(resourceType), names, patterns)
	}
	names, patterns := r.comparedWith(dirPath)
	return files, slices.Concat(names, patterns)
}
