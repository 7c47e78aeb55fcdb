package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/schema"
	"github.com/cedar-policy/cedar-go/x/exp/schema/validate"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const schemaTemplate = `entity Role;
entity Account in [Role] {
  kind: String,             // "human", "agent" or "guest"
};
entity Command;             // a trusted tray entry by name; any other is Command::""
entity Resource;

// Every action has this context. A field that does not apply is empty.
type Context = {
  program: String,          // "go"; a workspace's own is "./go"
  prefixes: Set<String>,    // "go", "go test", "go test ./..." (up to 32 words)
  command: String,          // the whole command line, for use with like
  args: Set<String>,
  extra_args: Set<String>,  // those added to an entry's own
  dir: String,              // from the workspace root; "." is the root
  env: Set<String>,         // names of the variables set, passed or carried
  effects: Set<String>,     // what the command may do: "reads", "writes", "network"...
  brokered: Bool,           // kgov runs it for a caller who could not, as over MCP
  resource: String,         // the resource's name, for use with like
  trusted: Bool,            // the entry is signed or adopted
  on_behalf_of: String,     // the person whom the principal claims to act for
  param_names: Set<String>, // which parameters there are
  // A parameter is a Long in a statement that compares it with a number.
  params: { %s},
};

action run appliesTo { principal: Account, resource: Command, context: Context };
action %s appliesTo { principal: Account, resource: Resource, context: Context };
`

// anyAction stands for the actions that embedders choose, when a policy names
// none. No real action can have this name.
const anyAction = "any other action"

// Schema returns the Cedar schema as it is published.
func Schema() string {
	return schemaFor(nil, []string{"any parameter"}, nil)
}

// schemaFor fills in what embedders are free to choose: actions, and parameters, of
// which some are numbers.
func schemaFor(actions, params, numbers []string) string {
	quoted := []string{quote(anyAction)}
	for _, action := range actions {
		quoted = append(quoted, quote(action))
	}
	var fields strings.Builder
	for _, param := range params {
		if slices.Contains(numbers, param) {
			fields.WriteString(quote(param) + "?: Long, ")
		} else {
			fields.WriteString(quote(param) + "?: String, ")
		}
	}
	return fmt.Sprintf(schemaTemplate, fields.String(), strings.Join(quoted, ", "))
}

func quote(s string) string { return string(types.String(s).MarshalCedar()) }

// A Validator checks rules against the schema. Its zero value is ready.
type Validator struct {
	bySchema memo.Map[string, *validate.Validator]
}

// Validate refuses rules that use what the schema lacks, use it wrongly, or can never
// match. It is free to tighten, so replays never run it.
func (v *Validator) Validate(rules []*Rule) error {
	for _, rule := range rules {
		// Where a test fails two checks, the earlier has more to say of what was meant.
		for _, check := range []func(*Rule) error{(*Rule).checkTests, v.checkSchema, (*Rule).checkConsistent, (*Rule).checkResources, (*Rule).checkNamesEntries} {
			if err := check(rule); err != nil {
				return rule.errorAt(err)
			}
		}
	}
	return checkRestrictions(rules)
}

func (v *Validator) checkSchema(rule *Rule) error {
	validator, err := v.validatorFor(rule)
	if err == nil {
		err = validator.Policy("", rule.tree())
	}
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return remedy.To(remedy.TestParameterFirst).Errorf(statement.ErrMalformed, "%s", first)
	}
	return nil
}

func (v *Validator) validatorFor(rule *Rule) (*validate.Validator, error) {
	var actions, params []string
	for _, entity := range rule.entities {
		if entity.Type == actionType && entity.ID != statement.ActionRun {
			actions = append(actions, string(entity.ID))
		}
	}
	if slices.Contains(rule.attributes, paramsAttribute) {
		params = slices.Clone(rule.attributes)
	}
	slices.Sort(actions)
	slices.Sort(params)
	source := schemaFor(slices.Compact(actions), slices.Compact(params), rule.numbers)
	if known, ok := v.bySchema.Get(source); ok {
		return known, nil
	}
	var parsed schema.Schema
	if err := parsed.UnmarshalCedar([]byte(source)); err != nil {
		return nil, fault.Wrap(err, "building the schema")
	}
	resolved, err := parsed.Resolve()
	if err != nil {
		return nil, fault.Wrap(err, "building the schema")
	}
	validator := validate.New(resolved)
	v.bySchema.Put(source, validator, 32*len(source))
	return validator, nil
}
