package policy

import (
	"strings"
	"unique"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The first character of an index key says what the rest is. An empty key
// stands for any resource, or any action.
const (
	// byName leaves the type out. A command and a resource of one name then find
	// each other's policies, and Cedar tells them apart.
	byName = "="
	// byWords is for a rule whose first test is of a command's leading words.
	byWords = "^"
	// forAnyone, before an action, files a restriction whoever it is for.
	forAnyone = "!"

	indexedWords = 3
)

// Index returns what the graph must find these rules under.
func Index(rules []*Rule) (index graph.PolicyIndex) {
	for _, rule := range rules {
		index.Scopes = append(index.Scopes, rule.scopes...)
		for _, scope := range rule.scopes {
			if rule.restrictsSome() {
				index.Scopes = append(index.Scopes, graph.Scope{Resource: scope.Resource, Action: forAnyone + scope.Action})
			}
		}
		for _, entity := range rule.entities {
			if !rule.Forbid && entity.Type == commandType && entity.ID != "" {
				index.Names = append(index.Names, string(entity.ID))
			}
		}
	}
	return index
}

// restrictsSome reports whether the rule stops or holds up some accounts and
// not others.
func (r *Rule) restrictsSome() bool { return r.personal && (r.Forbid || r.Approvals > 0) }

func (r *Rule) readScope() {
	tree := r.tree()
	principals := r.scopeKeys(tree.Principal, principalKey)
	actions := r.scopeKeys(tree.Action, func(action types.EntityUID) string { return string(action.ID) })
	resource := r.scopeKeys(tree.Resource, func(resource types.EntityUID) string { return byName + string(resource.ID) })[0]
	if keys := wordKeys(leadingWords(tree)); resource == "" && len(keys) > 0 {
		resource = keys[len(keys)-1]
	}
	r.personal = principals[0] != ""
	r.resourceType, r.plain = plainScope(tree)
	for _, action := range actions {
		r.scopes = append(r.scopes, graph.Scope{Resource: resource, Action: action, Principal: principals[0]})
	}
}

// plainScope reports whether fitting its index keys and its resource's type, if
// it has one, is all that it takes to match a rule.
func plainScope(tree *ast.Policy) (resource types.EntityType, plain bool) {
	switch scope := tree.Principal.(type) {
	case ast.ScopeTypeAll:
		plain = true
	case ast.ScopeTypeEq:
		plain = scope.Entity.Type == accountType
	case ast.ScopeTypeIn:
		plain = scope.Entity.Type == accountType || scope.Entity.Type == roleType
	}
	_, anyResource := tree.Resource.(ast.ScopeTypeAll)
	one, oneResource := tree.Resource.(ast.ScopeTypeEq)
	// All rules share the few types' names, so that comparing one fetches nothing.
	return unique.Make(one.Entity.Type).Value(), plain && (anyResource || oneResource) && len(tree.Conditions) == 0
}

// scopeKeys returns the index keys of one part of a scope. Only an action can
// have none, or several.
func (r *Rule) scopeKeys(scope ast.IsScopeNode, key func(types.EntityUID) string) []string {
	var named []types.EntityUID
	switch scope := scope.(type) {
	case ast.ScopeTypeEq:
		named = append(named, scope.Entity)
	case ast.ScopeTypeIn:
		named = append(named, scope.Entity)
	case ast.ScopeTypeIsIn:
		named = append(named, scope.Entity)
	case ast.ScopeTypeInSet:
		named = scope.Entities
	default:
		return []string{""}
	}
	r.entities = append(r.entities, named...)
	keys := make([]string, len(named))
	for i, entity := range named {
		keys[i] = key(entity)
	}
	return keys
}

func principalKey(entity types.EntityUID) string {
	if entity.Type == roleType {
		return string(graph.RoleNode(string(entity.ID)))
	}
	return string(entity.ID)
}

// leadingWords returns WORDS if the first thing that a rule's conditions
// evaluate is context.prefixes.contains("WORDS"). When that is false, nothing
// after it runs, so leaving the rule out hides neither a match nor an error.
func leadingWords(tree *ast.Policy) string {
	if len(tree.Conditions) == 0 || tree.Conditions[0].Condition != ast.ConditionWhen {
		return ""
	}
	first := tree.Conditions[0].Body
	for and, ok := first.(ast.NodeTypeAnd); ok; and, ok = first.(ast.NodeTypeAnd) {
		first = and.Left
	}
	contains, _ := first.(ast.NodeTypeContains)
	access, _ := contains.Left.(ast.NodeTypeAccess)
	variable, _ := access.Arg.(ast.NodeTypeVariable)
	literal, _ := contains.Right.(ast.NodeValue)
	words, _ := literal.Value.(types.String)
	if variable.Name != "context" || access.Value != prefixesAttribute {
		return ""
	}
	return string(words)
}

// wordKeys returns the keys for the first word of a line, the first two, and so on.
func wordKeys(line string) (keys []string) {
	words := strings.SplitN(line, " ", indexedWords+1)
	for n := 1; n <= min(len(words), indexedWords) && line != ""; n++ {
		key := byWords + strings.Join(words[:n], " ")
		if len(key) > statement.MaxNameBytes || strings.Contains(key, "\x00") {
			break
		}
		keys = append(keys, key)
	}
	return keys
}

// resourceKeys appends every key under which a rule for the query could be filed.
func (q Query) resourceKeys(keys []string) []string {
	keys = append(keys, "", byName+q.Resource)
	if q.Request.Command != nil {
		words := q.words()
		keys = append(keys, wordKeys(strings.Join(words[:min(len(words), indexedWords)], " "))...)
	}
	return keys
}
