// Package policy is kgov's use of Cedar: it parses policies with their approval
// annotations, validates and indexes them, and finds those that match a request.
package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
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
	// Once keeps any approval of what it matches from lasting.
	Once bool
	// Run is where what it permits may run, if it says.
	Run statement.RunMode
	// These are set if its conditions look at context.extra_args, and at context.env.
	ReadsExtraArgs, ReadsEnv bool

	// plain and resourceType spare asking Cedar what the index has shown.
	plain        bool
	resourceType types.EntityType
	cedar        *cedar.Policy
	scopes       []graph.Scope
	entities     []types.EntityUID
	attributes   []string
	// numbers are the parameters that it treats as whole numbers.
	numbers []string
	// personal is set if the rule depends on who asks.
	personal bool
}

// Parse reads a policy's statements and their annotations. Replays run it, so
// it must accept for ever what it accepts today; Validate is free to tighten.
func Parse(source string) ([]*Rule, error) {
	if err := checkShape(source); err != nil {
		return nil, err
	}
	list, err := cedar.NewPolicyListFromBytes("", []byte(source))
	if err != nil {
		return nil, fault.As(statement.ErrMalformed, "", syntaxError(source, err))
	}
	if len(list) == 0 {
		return nil, remedy.To(remedy.RemovePolicy).Errorf(statement.ErrMalformed, "the policy has no permit or forbid")
	}
	rules := make([]*Rule, len(list))
	for i, parsed := range list {
		rule := &Rule{Forbid: parsed.Effect() == cedar.Forbid, cedar: parsed}
		if err := fault.Combine(rule.readAnnotations(), rule.readBody()); err != nil {
			return nil, rule.errorAt(err)
		}
		rules[i] = rule
	}
	return rules, nil
}

// Roles returns the roles that the rule tests a principal for.
func (r *Rule) Roles() []string { return r.named(roleType) }

// Entries returns the tray entries that the rule names.
func (r *Rule) Entries() []string { return r.named(commandType) }

func (r *Rule) named(kind types.EntityType) (names []string) {
	for _, entity := range r.entities {
		if entity.Type == kind {
			names = append(names, string(entity.ID))
		}
	}
	return names
}

// NamesResource reports whether the rule names a resource outright.
func (r *Rule) NamesResource(name string) bool {
	return slices.Contains(r.entities, types.NewEntityUID(resourceType, types.String(name)))
}

// CheckAccounts refuses a rule that names an account in the wrong case. No account can
// ever have that spelling.
func (r *Rule) CheckAccounts(g *graph.Graph) error {
	for _, entity := range r.entities {
		if entity.Type != accountType {
			continue
		}
		named := statement.AccountID(entity.ID)
		meant := statement.Guest
		if account, exists := g.AccountLike(named); exists {
			meant = account.ID
		}
		if meant != named && strings.EqualFold(string(meant), string(named)) {
			return r.errorAt(never("did you mean "+string(meant)+"?", "no account is spelled %s", named))
		}
	}
	return nil
}

func (r *Rule) tree() *ast.Policy { return (*ast.Policy)(r.cedar.AST()) }

func (r *Rule) readAnnotations() error {
	const hint = `a permit takes @approvals("2"), @from("role"), @once and @run("unconfined"); any statement takes @id and @doc`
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
		case "run":
			r.Run = statement.RunMode(value)
			if r.Forbid || r.Run != statement.RunSandbox && r.Run != statement.RunUnconfined {
				return fault.New(statement.ErrMalformed, hint, "@run goes on a permit, and says sandbox or unconfined")
			}
		case "once":
			if r.Forbid || value != "" {
				return fault.New(statement.ErrMalformed, hint, "@once goes on a permit, and takes no value")
			}
			r.Once = true
		case "id", "doc":
		default:
			return fault.New(statement.ErrMalformed, hint, "@%s is not an annotation that kgov knows", annotation.Key)
		}
	}
	switch {
	case r.Approvals == 0 && r.From != "":
		return fault.New(statement.ErrMalformed, hint, "@from needs @approvals beside it")
	case r.Approvals == 0 && r.Once:
		return fault.New(statement.ErrMalformed, hint, "@once needs @approvals beside it")
	case r.Approvals > 0 && r.Forbid:
		return fault.New(statement.ErrMalformed, hint, "a forbid cannot be approved, so it takes no @approvals")
	case r.From == "":
		r.From = statement.RoleAdmin
	}
	return nil
}

// readBody notes the rule's scope, and every entity and attribute that it names.
func (r *Rule) readBody() error {
	tree := r.tree()
	r.readScope()
	nodes := 0
	for _, condition := range tree.Conditions {
		ast.Inspect(ast.NewNode(condition.Body), func(node ast.IsNode) bool {
			switch node := node.(type) {
			case ast.NodeValue:
				if entity, ok := node.Value.(types.EntityUID); ok {
					r.entities = append(r.entities, entity)
				}
			case ast.NodeTypeVariable:
				r.personal = r.personal || node.Name == "principal"
			case ast.NodeTypeAccess:
				// A parameter may be called env too.
				variable, _ := node.Arg.(ast.NodeTypeVariable)
				r.ReadsEnv = r.ReadsEnv || variable.Name == "context" && node.Value == envAttribute
				r.attributes = append(r.attributes, string(node.Value))
			case ast.NodeTypeHas:
				r.attributes = append(r.attributes, string(node.Value))
			}
			r.numbers = append(r.numbers, numericParameters(node)...)
			nodes++
			return nodes <= maxNodes
		})
	}
	if nodes > maxNodes {
		return fault.New(statement.ErrMalformed, "split it into several statements", "the statement has more than %d terms", maxNodes)
	}
	r.numbers = slices.Compact(slices.Sorted(slices.Values(r.numbers)))
	r.ReadsExtraArgs = slices.Contains(r.attributes, extraArgsAttribute)
	for _, entity := range r.entities {
		if err := checkEntity(entity); err != nil {
			return err
		}
	}
	return nil
}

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
