package policy

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	extraArgsAttribute  = "extra_args"
	envAttribute        = "env"
	effectsAttribute    = "effects"
	paramsAttribute     = "params"
	paramNamesAttribute = "param_names"
	resourceAttribute   = "resource"
	prefixesAttribute   = "prefixes"
	// maxPrefixWords keeps the set of prefixes from growing with the square of
	// a command line.
	maxPrefixWords = 32
)

// A Query is a request as Cedar is to see it.
type Query struct {
	Account graph.Account
	Request *statement.Request
	// Resource is the request's own, or "" for a command that goes unnamed.
	Resource string
	Trusted  bool
	// HasFindings puts brokered, effects, param_names and resource in the context, and HasNumbers gives a rule
	// its numeric parameters as numbers. Rules 1 had neither.
	HasFindings, HasNumbers bool
}

func (q Query) resource() types.EntityUID {
	if q.Request.Command != nil {
		return types.NewEntityUID(commandType, types.String(q.Resource))
	}
	return types.NewEntityUID(resourceType, types.String(q.Resource))
}

// principal is the only entity with parents or attributes.
type principal types.Entity

func (p *principal) Get(uid types.EntityUID) (types.Entity, bool) {
	if uid != p.UID {
		return types.Entity{}, false
	}
	return types.Entity(*p), true
}

func (q Query) principal() *principal {
	roles := make([]types.EntityUID, len(q.Account.Roles))
	for i, role := range q.Account.Roles {
		roles[i] = types.NewEntityUID(roleType, types.String(role))
	}
	return &principal{
		UID:     types.NewEntityUID(accountType, types.String(q.Account.ID)),
		Parents: types.NewEntityUIDSet(roles...),
	}
}

func (q Query) context() types.Record {
	params := types.RecordMap{}
	for name, value := range q.Request.Params {
		params[types.String(name)] = types.String(value)
	}
	var command statement.Command
	var words []string
	var dir string
	if q.Request.Command != nil {
		command = *q.Request.Command
		words, dir = q.words(), path.Clean(command.Dir)
	}
	prefixes := make([]string, min(len(words), maxPrefixWords))
	for i := range prefixes {
		prefixes[i] = strings.Join(words[:i+1], " ")
	}
	variables := slices.AppendSeq(slices.AppendSeq(command.Entry.Passed(), maps.Keys(command.Entry.Env)), maps.Keys(command.Carried))
	context := types.RecordMap{
		"program":          types.String(command.Program),
		prefixesAttribute:  stringSet(prefixes),
		"command":          types.String(strings.Join(words, " ")),
		"args":             stringSet(command.Argv()),
		extraArgsAttribute: stringSet(command.Args),
		"dir":              types.String(dir),
		envAttribute:       stringSet(variables),
		"trusted":          types.Boolean(q.Trusted),
		"on_behalf_of":     types.String(q.Request.For),
		paramsAttribute:    types.NewRecord(params),
	}
	if q.HasFindings {
		context[effectsAttribute] = stringSet(q.Request.AllEffects())
		context[paramNamesAttribute] = stringSet(slices.Collect(maps.Keys(q.Request.Params)))
		context[resourceAttribute] = types.String(q.Resource)
		context["brokered"] = types.Boolean(command.Brokered)
	}
	return types.NewRecord(context)
}

// contextAttributes returns the names that every request's context has.
func contextAttributes() (names []string) {
	for name := range (Query{Request: &statement.Request{}, HasFindings: true}).context().Keys() {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names
}

func (q Query) words() []string {
	words := q.Request.Command.Words()
	for i, word := range words {
		words[i] = delimit(word)
	}
	return words
}

// escapedQuote stands for a quote inside quotes.
const escapedQuote = `'\''`

// delimit quotes a word as a shell would need it, if spaces alone would not
// show its edges. Otherwise one argument "push origin" would pass for two.
func delimit(word string) string {
	if word != "" && !strings.ContainsAny(word, " '") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", escapedQuote) + "'"
}

func stringSet[S ~string](members []S) types.Set {
	values := make([]types.Value, len(members))
	for i, member := range members {
		values[i] = types.String(member)
	}
	return types.NewSet(values...)
}
