// Package policy is kgov's use of Cedar: it parses policies with their approval
// annotations, validates and indexes them, and finds those that match a request.
package policy

import (
	"slices"
	"strconv"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cockroachdb/errors"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The entity types of the schema.
const (
	accountType  types.EntityType = "Account"
	roleType     types.EntityType = "Role"
	actionType   types.EntityType = "Action"
	commandType  types.EntityType = "Command"
	resourceType types.EntityType = "Resource"
)

// maxNodes bounds one statement's expressions, and with that their nesting.
const maxNodes = 4096

// A Rule is one permit or forbid statement.
type Rule struct {
	Forbid bool
	// Approvals is how many holders of the role From must approve.
	Approvals int
	From      string
	// ReadsExtraArgs is set if its conditions look at context.extra_args.
	ReadsExtraArgs bool

	cedar      *cedar.Policy
	scopes     []graph.Scope
	entities   []types.EntityUID
	attributes []string
}

// Parse reads a policy's statements and their annotations. Replays run it, so
// it must accept for ever what it accepts today; Validate is free to tighten.
func Parse(source string) ([]*Rule, error) {
	list, err := cedar.NewPolicyListFromBytes("", []byte(source))
	if err != nil {
		return nil, fault.As(statement.ErrMalformed, "`kgov policy schema` shows what a policy can say", syntaxError(err))
	}
	if len(list) == 0 {
		return nil, fault.New(statement.ErrMalformed, "to drop a policy, run `kgov policy remove POL-ID`", "the policy has no permit or forbid")
	}
	rules := make([]*Rule, len(list))
	for i, parsed := range list {
		rule := &Rule{Forbid: parsed.Effect() == cedar.Forbid, cedar: parsed}
		if err := errors.CombineErrors(rule.readAnnotations(), rule.readBody()); err != nil {
			return nil, rule.errorAt(err)
		}
		rules[i] = rule
	}
	return rules, nil
}

// Index returns what the graph must find these rules under.
func Index(rules []*Rule) (index graph.PolicyIndex) {
	for _, rule := range rules {
		index.Scopes = append(index.Scopes, rule.scopes...)
		for _, entity := range rule.entities {
			if !rule.Forbid && entity.Type == commandType && entity.ID != "" {
				index.Names = append(index.Names, string(entity.ID))
			}
		}
	}
	return index
}

func (r *Rule) tree() *ast.Policy { return (*ast.Policy)(r.cedar.AST()) }

func (r *Rule) readAnnotations() error {
	const hint = `a permit takes @approvals("2") and @from("role"); any statement takes @id and @doc`
	for _, annotation := range r.tree().Annotations {
		value := string(annotation.Value)
		switch annotation.Key {
		case "approvals":
			n, err := strconv.Atoi(value)
			if err != nil || n < 1 || n > statement.MaxApprovals || strconv.Itoa(n) != value {
				return fault.New(statement.ErrMalformed, "to need no approval, leave the annotation out",
					"@approvals(%q) must be a whole number from 1 to %d", value, statement.MaxApprovals)
			}
			r.Approvals = n
		case "from":
			if err := statement.CheckRole(value); err != nil {
				return err
			}
			r.From = value
		case "id", "doc":
		default:
			return fault.New(statement.ErrMalformed, hint, "@%s is not an annotation that kgov knows", annotation.Key)
		}
	}
	switch {
	case r.Approvals == 0 && r.From != "":
		return fault.New(statement.ErrMalformed, hint, "@from needs @approvals beside it")
	case r.Approvals > 0 && r.Forbid:
		return fault.New(statement.ErrMalformed, hint, "a forbid cannot be approved, so it takes no @approvals")
	case r.From == "":
		r.From = statement.RoleAdmin
	}
	return nil
}

// readBody notes the rule's scopes, and every entity and attribute that it names.
func (r *Rule) readBody() error {
	tree := r.tree()
	for _, principal := range r.scopeKeys(tree.Principal, principalKey) {
		for _, action := range r.scopeKeys(tree.Action, idKey) {
			for _, resource := range r.scopeKeys(tree.Resource, resourceKey) {
				r.scopes = append(r.scopes, graph.Scope{Resource: resource, Action: action, Principal: principal})
			}
		}
	}
	nodes := 0
	for _, condition := range tree.Conditions {
		ast.Inspect(ast.NewNode(condition.Body), func(node ast.IsNode) bool {
			switch node := node.(type) {
			case ast.NodeValue:
				if entity, ok := node.Value.(types.EntityUID); ok {
					r.entities = append(r.entities, entity)
				}
			case ast.NodeTypeAccess:
				r.attributes = append(r.attributes, string(node.Value))
			case ast.NodeTypeHas:
				r.attributes = append(r.attributes, string(node.Value))
			}
			nodes++
			return nodes <= maxNodes
		})
	}
	if nodes > maxNodes {
		return fault.New(statement.ErrMalformed, "split it into several statements", "the statement has more than %d terms", maxNodes)
	}
	r.ReadsExtraArgs = slices.Contains(r.attributes, extraArgsAttribute)
	for _, entity := range r.entities {
		if err := checkEntity(entity); err != nil {
			return err
		}
	}
	return nil
}

// scopeKeys returns the index keys of one part of a scope; "" stands for any.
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

func idKey(entity types.EntityUID) string { return string(entity.ID) }

func principalKey(entity types.EntityUID) string {
	if entity.Type == roleType {
		return string(graph.RoleNode(string(entity.ID)))
	}
	return string(entity.ID)
}

// resourceKey leaves the type out. A command and a resource of one name then
// find each other's policies, and Cedar tells them apart.
func resourceKey(entity types.EntityUID) string { return "=" + string(entity.ID) }

// checkEntity refuses a name that nothing can have: a forbid on it would be
// stored and never match.
func checkEntity(entity types.EntityUID) error {
	id := string(entity.ID)
	switch entity.Type {
	case accountType:
		return statement.AccountID(id).Check()
	case roleType:
		return statement.CheckRole(id)
	case actionType:
		return statement.CheckAction(id)
	case commandType:
		if id == "" {
			return nil
		}
		return statement.CheckEntryName(id)
	case resourceType:
		return (&statement.Request{Action: "any", Resource: id}).Check()
	}
	return fault.New(statement.ErrMalformed, "use Account, Role, Action, Command or Resource", "%s is not an entity type", entity.Type)
}
