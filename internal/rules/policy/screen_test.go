package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

type screenGenerator struct{ *rand.Rand }

func (g screenGenerator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g screenGenerator) test() string {
	subject := g.one("context.program", "context.command", "context.args", "context.effects", "context.params", "context.params.a", "context.params.b",
		"context.params.contains", "context.absent", "context.trusted", "principal.kind", "principal", "context", `context["program"]`)
	text := func() string {
		return `"` + g.one("make", "make a", "a", "b", "1", "", "*", "**", "m*", "*a", "*k**e*", "agent", "reads", "é", `\u{61}`, `\*`, `\"`, "//", "a;{|}") + `"`
	}
	return g.one("", "", "", "", "", "!", "if context.trusted then true else ") + g.one(
		subject+" == "+text(), subject+" != "+text(), subject+" like "+text(), subject+" has "+g.one("a", "b", text()),
		subject+".contains("+text()+")", subject+".containsAny(["+text()+", "+text()+g.one("", "", ", context.program", ", context.absent")+"])",
		"["+text()+", "+text()+"].contains("+subject+")", "context.params has a", `context.program == "make"`,
		"context.params.a"+g.one(" == 1", " < context.params.b", " == -context.params.b"), "(true || false)",
	) + g.one("", "", "", "", "", "", "", "", ".isEmpty()", ".a", ` + 1`, `["a"]`)
}

func (g screenGenerator) policy() (source string) {
	for range 1 + g.IntN(5)/4 {
		source += g.one("", "", `@doc("when { x };") `, "// when { \" ;\r\n", "/* when { */") + g.one("permit", "forbid") + " (principal, action, resource)"
		for range g.IntN(8)/7 + 1 - g.IntN(20)/19 {
			source += g.one(" when", " when", " when", " unless") + " { " + g.test()
			for range g.IntN(3) {
				source += g.one(" && ", "&&", " && ", " // || \n&& ", " || ") + g.test()
			}
			source += " }"
		}
		source += ";\n"
	}
	return source
}

func (g screenGenerator) query() Query {
	q := Query{
		Account: graph.Account{ID: "ACC-a", Kind: statement.AccountKind(g.one("human", "agent"))},
		Request: &statement.Request{Action: "read", Params: map[string]string{}},
		Trusted: g.IntN(2) == 0, HasFindings: g.IntN(4) > 0, HasNumbers: g.IntN(4) > 0,
	}
	for range g.IntN(3) {
		q.Request.Params[g.one("a", "b", "contains")] = g.one("a", "1", "01", "", "é", "make")
	}
	if g.IntN(3) > 0 {
		q.Request.Action = statement.ActionRun
		q.Request.Command = &statement.Command{Program: "make", Args: strings.Fields(g.one("", "a", "a b", "é"))}
	}
	return q
}

// screened counts the queries that a policy's screen rules out, and asks Cedar about each.
func screened(t *testing.T, g screenGenerator, source string) (count int) {
	rules, err := Parse(source)
	if err != nil {
		return 0
	}
	s := readScreen(source)
	for range 12 {
		q := g.query()
		e := evaluation{query: q, resources: q.resourceKeys(nil), forAnyone: g.IntN(4) == 0}
		if !s.rulesOut(&e) {
			continue
		}
		count++
		for _, rule := range rules {
			if e.forAnyone {
				require.False(t, e.matchesSomeone(rule), "%s\n%+v", source, q.Request)
				continue
			}
			matched, failure := e.test(rule, false)
			require.False(t, matched || failure != Failure{}, "%s\n%+v %v", source, q.Request, failure)
		}
	}
	return count
}

func TestAScreenHidesNoMatchAndNoFailure(t *testing.T) {
	g, count := screenGenerator{rand.New(rand.NewPCG(1, 1))}, 0
	for range 5000 {
		count += screened(t, g, g.policy())
	}
	require.Greater(t, count, 1000, "the generator must make policies that are ruled out")
}

func FuzzScreen(f *testing.F) {
	g := screenGenerator{rand.New(rand.NewPCG(2, 2))}
	for seed := range uint64(50) {
		f.Add(g.policy(), seed)
	}
	f.Fuzz(func(t *testing.T, source string, seed uint64) {
		screened(t, screenGenerator{rand.New(rand.NewPCG(seed, 1))}, source)
	})
}

func TestWhatAScreenRulesOut(t *testing.T) {
	q := Query{HasFindings: true, HasNumbers: true, Account: graph.Account{Kind: statement.Agent}, Request: &statement.Request{
		Action: statement.ActionRun, Command: &statement.Command{Program: "make"}, Params: map[string]string{"team": "web"},
	}}
	rulesOut := func(condition string, forAnyone bool) bool {
		return readScreen("forbid (principal, action, resource) when { " + condition + " };").rulesOut(&evaluation{query: q, forAnyone: forAnyone})
	}
	for condition, want := range map[string]bool{
		`context.params has team && context.params.team == "db"`:          true,
		`context.params has amount && context.params.amount > 5`:          true,
		`context.command like "*--force*"`:                                true,
		`principal.kind == "agent" && context.effects.contains("writes")`: true,
		`["npm", "yarn"].contains(context.program) && context.trusted`:    true,
		`context.args.containsAny(["-f", "--force"])`:                     true,
		`context.program == "make"`:                                       false,
		`context.program == "npm" || context.trusted`:                     false,
		`context.params.absent == "x" && context.program == "npm"`:        false,
		`context.program == "npm" && context.params.team > 5`:             false,
	} {
		require.Equal(t, want, rulesOut(condition, false), condition)
	}

	condition := `context.program == "npm"`
	require.True(t, rulesOut(condition, true))
	for i := range 12 {
		condition += fmt.Sprintf(` && principal in Role::"r%d"`, i)
	}
	require.False(t, rulesOut(condition, true), "a rule with too many roles to try restricts every request")
}
