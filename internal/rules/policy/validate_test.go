package policy_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/advice"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var validator policy.Validator

func validate(t *testing.T, source string) error {
	t.Helper()
	rules, err := policy.Parse(source)
	require.NoError(t, err, source)
	return validator.Validate(rules)
}

func when(condition string) string {
	return "forbid (principal, action, resource) when { " + condition + " };"
}

func TestWhatCanNeverMatchIsRefusedWithItsMeaning(t *testing.T) {
	const amount = "context.params has n && "
	for source, meaning := range map[string]string{
		`forbid (principal == Role::"intern", action, resource);`:                                          `principal in Role::"intern"`,
		`forbid (principal is Role, action, resource);`:                                                    `principal in Role::"NAME"`,
		`forbid (principal, action == Action::"run", resource == Resource::"x");`:                          "",
		`forbid (principal, action, resource) unless { principal == Role::"sre" };`:                        `principal in Role::"sre"`,
		`forbid (principal, action, resource) when { context.trusted } unless { context.trusted };`:        "remove one",
		`forbid (principal, action == Action::"run", resource) when { resource == Resource::"x" };`:        `the action "run"`,
		`forbid (principal, action == Action::"exec", resource) when { context.prefixes.contains("rm") };`: `the action "run"`,
		`forbid (principal == Account::"ACC-a", action, resource) when { principal == Account::"ACC-b" };`: "||",
		when(`principal == Role::"intern"`):                                                                `principal in Role::"intern"`,
		when(`Role::"intern" != principal`):                                                                `principal in Role::"intern"`,
		when(`context.trusted || principal == Role::"intern"`):                                             `principal in Role::"intern"`,
		when(`[Role::"a", Role::"b"].contains(principal)`):                                                 `principal in Role::"a"`,
		when(`Role::"a" in principal`):                                                                     `principal in Role::"a"`,
		when(`resource in [Role::"a"]`):                                                                    `principal in Role::"a"`,
		when(`action == Command::"deploy"`):                                                                `resource == Command::"deploy"`,
		when(`principal is Agent`):                                                                         "principal.kind",
		when(`principal == "ACC-bot"`):                                                                     `principal == Account::"ACC-bot"`,
		when(`context has prefix`):                                                                         "context.prefixes",
		when(`context has amount`):                                                                         "context.params has amount",
		when(`context.params has "two words"`):                                                             "use letters",
		when(`principal has role`):                                                                         "principal in Role",
		when(`resource has name`):                                                                          "context.params has name",
		when(`principal.hasTag("sre")`):                                                                    "principal in Role",
		when(`principal.kind == "Agent"`):                                                                  `"agent"`,
		when(`principal.kind == "bot"`):                                                                    "human, agent, guest",
		when(`principal.kind like "bot*"`):                                                                 "human, agent, guest",
		when(`context.effects.containsAny(["network", "write"])`):                                          `"writes"`,
		when(`context.env.contains("A=b")`):                                                                "the name alone",
		when(`context.dir == "./web/"`):                                                                    `"web"`,
		when(`context.on_behalf_of == "ana"`):                                                              "ACC-",
		when(`context.prefixes.contains("git  push ")`):                                                    `"git push"`,
		when(`context.prefixes.contains("")`):                                                              "program's name",
		when(`context.command == "echo 'a'"`):                                                              `"echo a"`,
		when(`context.prefixes.containsAll(["git push", "--force"])`):                                      "context.args",
		when(`action == Action::"a" && action in [Action::"b", Action::"c"]`):                              "||",
		when(`principal in Role::"admin" && principal.kind == "agent"`):                                    "only people",
		when(amount + `context.params.n < 5 && context.params.n > 4`):                                      "||",
		when(amount + `context.params.n == 5 && 5 < context.params.n`):                                     "||",
		when(amount + `context.params.n < 5 && context.params.n != "x"`):                                   "",
		when(`false`): "comment it out",
	} {
		err := validate(t, source)
		if assert.ErrorIs(t, err, statement.ErrMalformed, source) {
			assert.Contains(t, advice.Hint(err), meaning, "%s: %v", source, err)
		}
	}
	assert.ErrorContains(t, validate(t, "\n"+when(`context.program == "rm" && context.program == "mv"`)),
		"line 2: this can never match: no request has both `context.program == \"rm\"` and `context.program == \"mv\"`")
}

func TestWhatCanMatchIsAccepted(t *testing.T) {
	for _, condition := range []string{
		`principal in [Role::"a", Role::"c"] && principal in Role::"b"`,
		`principal is Account in Role::"a" && principal has kind && context has params`,
		`principal.kind like "h*" && resource == Command::""`,
		`context.prefixes.contains("git") && context.prefixes.contains("git push") && !context.prefixes.contains("git push -n")`,
		`context.prefixes.contains("sh -c 'a  b'") || context.prefixes.contains("echo '' 'it'\\''s'")`,
		`context.dir == "." || context.dir == "a/b" || context.on_behalf_of == ""`,
		`action == Action::"x" && context.program == "" && !context.trusted && context.args.isEmpty()`,
		`context.params has n && context.params.n <= 5 && context.params.n >= 5`,
		`context.params has n && context.params has m && context.params.n * 2 < context.params.m`,
		`context.effects.contains("network") && context.effects.contains("writes")`,
		`if context.trusted then false else principal.kind == "guest"`,
	} {
		assert.NoError(t, validate(t, when(condition)), condition)
	}
}

func TestARestrictionByASystemPathAloneIsRefused(t *testing.T) {
	const permit = "permit (principal, action, resource) "
	for source, meaning := range map[string]string{
		when(`context.program == "/usr/bin/curl"`):                               `write "curl"`,
		when(`context.prefixes.contains("/bin/rm -rf")`):                         `write "rm -rf"`,
		when(`context.prefixes.containsAny(["wget", "/usr/bin/curl"])`):          `write "curl"`,
		when(`["/usr/local/bin/helm"].contains(context.program)`):                `write "helm"`,
		when(`context.prefixes.containsAny(["/usr/bin/git push", "git reset"])`): `write "git push"`,
		when(`context.program like "/usr/sbin/user*"`):                           `write "user*"`,
		when(`context.program == "/usr/bin/curl"`) + `forbid (principal == Account::"ACC-x", action, resource) when { context.program == "curl" };`: `write "curl"`,
		when(`context.command like "/usr/bin/git push*"`):                            `write "git push*"`,
		when(`context.program like "/usr/bin/*"`):                                    "name each program",
		when(`if context.program == "/usr/bin/curl" then true else context.trusted`): `write "curl"`,
		permit + `unless { context.program == "/usr/bin/curl" };`:                    `write "curl"`,
		permit + `when { context.program != "/usr/bin/curl" };`:                      `write "curl"`,
		`@approvals("2") ` + permit + `when { context.program == "/bin/dd" };`:       `write "dd"`,
	} {
		err := validate(t, source)
		require.ErrorContains(t, err, "goes by its bare name", source)
		assert.Contains(t, advice.Hint(err), meaning, source)
	}
	for _, source := range []string{
		when(`context.prefixes.containsAny(["curl", "/usr/bin/curl"])`),
		when(`context.program == "/usr/bin/curl"`) + when(`context.program == "curl"`),
		when(`context.program == "/usr/bin/curl" || context.program like "*curl"`),
		when(`context.program == "/opt/legacy/bin/python"`),
		when(`context.args.contains("/usr/bin/curl")`),
		when(`context.program != "/usr/bin/python3"`),
		permit + `when { context.program == "/usr/bin/python3" };`,
	} {
		assert.NoError(t, validate(t, source), source)
	}
}

func TestAHostOrFileMustBeWrittenAsItIsAskedFor(t *testing.T) {
	forbid := func(action, resource string) string {
		return `forbid (principal, action == Action::"` + action + `", resource == Resource::"` + resource + `");`
	}
	for source, meaning := range map[string]string{
		forbid("net.connect", "LocalHost"):                                           `"localhost"`,
		forbid("net.connect", "10.0.0.5:22"):                                         `"10.0.0.5"`,
		forbid("net.connect", "[::1]"):                                               `"::1"`,
		forbid("net.connect", "0:0::1"):                                              `"::1"`,
		forbid("net.connect", ".example.com"):                                        `"example.com"`,
		forbid("web.fetch", "https://Example.com/docs?page"):                         `"example.com"`,
		forbid("web.fetch", "*.example.com"):                                         "name each host",
		forbid("net.connect", "10.0.0.0/8"):                                          "name each host",
		when(`action == Action::"web.fetch" && resource == Resource::"Example.com"`): `"example.com"`,
		`forbid (principal, action in [Action::"web.fetch", Action::"file.read"], resource == Resource::"https://example.com");`: `"example.com"`,
		forbid("mcp.call", "mcp__github__push"):                                                `"github/push"`,
		when(`action == Action::"file.write" && context.resource like "./prod/*"`):             `"prod/*"`,
		when(`action == Action::"web.fetch" && context.resource like "https://example.com/*"`): "a bare host",
		when(`action == Action::"mcp.call" && context.resource == "mcp__github__push"`):        `"github/push"`,
		forbid("mcp.call", "github/*"):                                                         "context.params.server",
		forbid("tool.call", "Bash"):                                                            `Action::"run"`,
		when(`context.program == "git commit"`):                                                `context.prefixes.contains("git commit")`,
		when(`context.dir like "./prod*"`):                                                     "leave out the ./",
		`forbid (principal, action, resource == Resource::"./keys/a");`:                        "name the action",
		`forbid (principal, action, resource) when { context.resource like "~/.aws/*" };`:      "the home folder out",
		forbid("file.read", "./keys/a"):                                                        `"keys/a"`,
		forbid("file.read", "~/.netrc"):                                                        "home folder",
		forbid("file.write", "keys/"):                                                          "context.resource like",
		forbid("file.write", "keys/**"):                                                        "context.resource like",
		`forbid (principal, action in [Action::"file.read", Action::"file.write"], resource) when { resource == Resource::"a//b" };`: `"a/b"`,
	} {
		err := validate(t, source)
		require.ErrorContains(t, err, "can never match", source)
		assert.Contains(t, advice.Hint(err), meaning, source)
	}
	for _, source := range []string{
		forbid("net.connect", "example.com"), forbid("net.connect", "::1"), forbid("net.connect", "10.0.0.5"), forbid("web.fetch", "bücher.example"),
		forbid("file.read", "/etc/passwd"), forbid("file.read", "."), forbid("report.read", "./Q3:*"),
		`forbid (principal, action, resource == Resource::"Q3/");`,
		forbid("mcp.call", "github/a__b"), forbid("tool.call", "Task"), when(`context.dir == "/etc"`),
		`forbid (principal, action == Action::"file.write", resource) when { context.resource like "prod/*" };`,
		when(`action != Action::"web.fetch" && resource == Resource::"Q3/"`), when(`action == Action::"web.fetch" || resource == Resource::"Q3/"`),
	} {
		assert.NoError(t, validate(t, source), source)
	}
}

func TestWhatReadsAsMoreThanItDoesIsRefused(t *testing.T) {
	for _, source := range []string{when(`context.dir == "prod/*"`), when(`context.program == "python*"`), when(`context.prefixes.contains("git push * --force")`)} {
		assert.ErrorContains(t, validate(t, source), "is no pattern", source)
	}
	assert.ErrorContains(t, validate(t, `permit (principal in Role::"sre", action, resource) when { context.resource == "deploy" };`), "open to everyone")
	for _, source := range []string{
		`permit (principal, action == Action::"file.write", resource) when { context.resource like "docs/*" };`,
		`permit (principal, action, resource is Resource) when { context.resource like "report-*" };`,
		`permit (principal, action, resource) when { context.dir == "a*b" };`,
		when(`context.dir == "/usr/bin/x"`),
		when(`context.program == "curl"`) + `forbid (principal == Account::"ACC-x", action, resource) when { context.program == "/usr/bin/curl" };`,
	} {
		assert.NoError(t, validate(t, source), source)
	}
}

// Cedar itself is the judge here: whatever it finds a request for must be accepted.
func TestNothingThatMatchesIsCalledAContradiction(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(7, 7))}
	var condition func(depth int) string
	condition = func(depth int) string {
		if depth > 0 {
			return g.one("", "", "!") + "(" + condition(depth-1) + g.one(" && ", " && ", " || ") + condition(g.IntN(depth)) + ")"
		}
		return g.one("context.trusted", `principal.kind != "agent"`, `principal.kind == "agent"`, `principal == Account::"`+g.account()+`"`, `principal in Role::"r1"`,
			`action == Action::"`+g.action()+`"`, `action in [Action::"run", Action::"read"]`, "resource is "+g.one("Command", "Resource"),
			"resource == "+g.one("Command", "Resource")+`::"x"`, `context.prefixes.contains("`+g.one("make", "make a", "make b")+`")`)
	}
	refused := 0
	for range 300 {
		source := when(condition(3))
		if validate(t, source) == nil {
			continue
		}
		refused++
		for range 100 {
			q := g.query()
			q.Trusted = q.Trusted && q.Request.Command != nil
			q.Account = graph.Account{ID: q.Account.ID, Kind: q.Account.Kind, Roles: []string{g.one("r1", "r2")}}
			require.Empty(t, everyPolicy(t, map[statement.PolicyID]string{"POL-p": source}, q), "%s matches %+v", source, q)
		}
	}
	assert.Greater(t, refused, 20, "the generator must make contradictions")
}
