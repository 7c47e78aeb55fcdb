package policy

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"

	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// An Engine evaluates the policies in a graph. Its zero value is ready, and it
// is safe for concurrent use.
type Engine struct {
	// Keyed by the digest of the text, so an entry can never be stale.
	parsed  memo.Map[statement.Digest, []*Rule]
	screens memo.Map[statement.Digest, screen]
}

// fewPolicies is the most that are simply parsed, with no screen.
const fewPolicies = 16

// A Match is a rule that applies to a request.
type Match struct {
	Policy statement.PolicyID
	*Rule
	Failure
}

// A Failure says why a rule could not be evaluated. Cedar itself would skip such a
// rule, even a forbid. The zero Failure is none.
type Failure struct {
	Error string
	// NotANumber is the parameter at fault, if the request is to blame and not the rule.
	NotANumber string
}

// Matches returns the rules that match the query or fail on it, in order of
// policy. It loads only the policies whose scope fits.
func (e *Engine) Matches(g *graph.Graph, q Query) (matches []Match) {
	evaluation := evaluation{query: q, resources: q.resourceKeys(make([]string, 0, 2))}
	for _, ref := range e.candidates(g, &evaluation, make([]graph.PolicyRef, 0, 4), q.Request.Action, "") {
		rules := e.rules(g, ref)
		for _, rule := range rules {
			// The index has just shown that one of the policy's scopes fits.
			if matched, failure := evaluation.test(rule, len(rules) == 1); matched || failure.Error != "" {
				matches = append(matches, Match{ref.ID, rule, failure})
			}
		}
	}
	return matches
}

func (e *Engine) rules(g *graph.Graph, ref graph.PolicyRef) []*Rule {
	if rules, ok := e.parsed.Get(ref.Digest); ok {
		return rules
	}
	source := sourceOf(g, ref)
	rules, err := Parse(source)
	if err != nil {
		abortFor(ref)
	}
	e.parsed.Put(ref.Digest, rules, 16*len(source))
	return rules
}

func (e *Engine) screen(g *graph.Graph, ref graph.PolicyRef) screen {
	s, known := e.screens.Get(ref.Digest)
	if !known {
		source := sourceOf(g, ref)
		s = readScreen(source)
		e.screens.Put(ref.Digest, s, 4*len(source))
	}
	return s
}

func sourceOf(g *graph.Graph, ref graph.PolicyRef) string {
	stored, _ := g.Policy(ref.ID)
	if statement.DigestOf([]byte(stored.Cedar)) != ref.Digest {
		abortFor(ref)
	}
	return stored.Cedar
}

func abortFor(ref graph.PolicyRef) { storage.Abort("the policy %s does not match its index", ref.ID) }

// candidates returns the policies filed under the query's keys, in order. If they are
// many, it leaves out those that a screen rules out.
func (e *Engine) candidates(g *graph.Graph, of *evaluation, refs []graph.PolicyRef, action, anyAction string) []graph.PolicyRef {
	for _, resource := range of.resources {
		refs = g.PoliciesFor(refs, &of.query.Account, resource, action, anyAction)
	}
	if len(refs) > fewPolicies {
		refs = slices.DeleteFunc(refs, func(ref graph.PolicyRef) bool { return e.screen(g, ref).rulesOut(of) })
	}
	slices.SortFunc(refs, func(a, b graph.PolicyRef) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(refs)
}

// An evaluation builds Cedar's view of a query when a rule first needs it.
type evaluation struct {
	query Query
	// resources are the query's keys in the index.
	resources []string
	// forAnyone is set if rules will be tried with other accounts than the query's.
	forAnyone bool

	request   cedar.Request
	principal *principal
	hasBody   bool
	built     types.Record
}

func (e *evaluation) context() types.Record {
	if e.built.Len() == 0 {
		e.built = e.query.context()
	}
	return e.built
}

func (e *evaluation) test(rule *Rule, fits bool) (matched bool, failure Failure) {
	q := &e.query
	if !fits && !slices.ContainsFunc(rule.scopes, func(scope graph.Scope) bool {
		return slices.Contains(e.resources, scope.Resource) &&
			(scope.Action == "" || scope.Action == q.Request.Action) && q.Account.Is(scope.Principal)
	}) {
		return false, Failure{}
	}
	if rule.plain {
		return rule.resourceType == "" || rule.resourceType == q.resource().Type, Failure{}
	}
	if e.principal == nil {
		e.principal = q.principal()
		e.request = cedar.Request{
			Principal: e.principal.UID,
			Action:    types.NewEntityUID(actionType, types.String(q.Request.Action)),
			Resource:  q.resource(),
		}
	}
	// Only conditions can read the context or an attribute.
	if !e.hasBody && len(rule.tree().Conditions) > 0 {
		e.hasBody = true
		e.request.Context = e.context()
		e.principal.Attributes = types.NewRecord(types.RecordMap{"kind": types.String(q.Account.Kind)})
	}
	request := e.request
	if q.HasNumbers && len(rule.numbers) > 0 {
		request.Context, failure = withNumbers(request.Context, q.Request.Params, rule.numbers)
		if failure.Error != "" {
			return false, failure
		}
	}
	_, diagnostic := cedar.Authorize(rule, e.principal, request)
	if len(diagnostic.Errors) > 0 {
		return false, Failure{Error: cmp.Or(diagnostic.Errors[0].Message, "unknown error")}
	}
	return len(diagnostic.Reasons) > 0, Failure{}
}

// All makes a Rule a Cedar policy set of one.
func (r *Rule) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) { yield("", r.cedar) }
}
