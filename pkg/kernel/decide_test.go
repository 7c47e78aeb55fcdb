package kernel_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestTheZeroDecisionAllowsNothing(t *testing.T) { assert.False(t, kernel.Decision{}.Allowed()) }

func TestDecisions(t *testing.T) {
	const (
		allow, ask, deny = statement.Allow, statement.NeedsApproval, statement.Deny
		everything       = `permit (principal, action, resource);`
		deployers        = `@approvals("2") @from("sre") permit (principal in Role::"deployer", action == Action::"run", resource == Command::"deploy");`
	)
	deploy := statement.Entry{Name: "deploy", Program: "sh", Argv: []string{"deploy.sh"}}
	gitLog := signed(t, "ana", statement.Entry{Name: "log", Program: "git", Argv: []string{"log"}})
	tampered, misattributed := gitLog, gitLog
	tampered.Argv, misattributed.SignedBy = []string{"push"}, "ACC-ben"
	goTest := statement.Entry{Program: "go", Argv: []string{"test", "./..."}}
	withSecret := statement.Entry{Name: "up", Program: "go", Argv: []string{"test"}, PassEnv: []string{"TOKEN"}}
	zqk := func(argv ...string) statement.Entry { return statement.Entry{Name: "z", Argv: argv} }
	asking := deploy
	asking.Approvals = 2

	for _, c := range []struct {
		name, cedar, as string
		request         kernel.Request
		verdict         statement.Verdict
		cause           statement.Cause
		needs, says     string
	}{
		{"nothing permits it", "", "bot", publish, ask, statement.CauseFallback, "0 of 1 from admin", "no policy permits it"},
		{"a permit", everything, "bot", publish, allow, statement.CausePermit, "", "POL-p"},
		{"an unknown account", everything, "nobody", publish, deny, statement.CauseNoAccount, "", "not an account"},
		{"an account in another case", everything, "BOT", publish, deny, statement.CauseNoAccount, "", "not an account"},
		{"a forbid beats a permit", everything + `forbid (principal == Account::"ACC-bot", action, resource);`, "bot", publish, deny, statement.CauseForbid, "", "POL-p"},
		{"a forbid that errors", everything + `forbid (principal, action, resource) when { 9223372036854775807 + 1 > 0 };`, "bot", publish, deny, statement.CausePolicyError, "", "overflow"},
		{"an error in a policy for others", everything + `forbid (principal in Role::"sre", action, resource) when { 9223372036854775807 + 1 > 0 };`, "bot", publish, allow, statement.CausePermit, "", ""},
		{"a broad permit does not weaken a strict one", everything + deployers, "dee", running(signed(t, "ana", deploy)), ask, statement.CausePermit, "0 of 2 from sre", ""},
		{"needs add up by role", `@approvals("1") @from("sre")` + everything + `@approvals("2")` + everything + `@approvals("1")` + everything, "bot", publish, ask, statement.CausePermit, "0 of 2 from admin, 0 of 1 from sre", ""},
		{"outside the role that a permit names", deployers, "bot", running(signed(t, "ana", deploy)), ask, statement.CauseFallback, "0 of 1 from admin", "POL-p governs"},
		{"named only in a condition", `permit (principal in Role::"deployer", action, resource) when { resource == Command::"deploy" };`, "bot", running(signed(t, "ana", deploy)), ask, statement.CauseFallback, "0 of 1 from admin", "governs"},
		{"an unsigned entry takes a permitted name", `permit (principal, action, resource == Command::"deploy");`, "bot", running(deploy), ask, statement.CauseFallback, "0 of 1 from admin", "not trusted"},
		{"an unsigned entry takes a forbidden name", everything + `forbid (principal, action, resource == Command::"deploy");`, "bot", running(deploy), deny, statement.CauseForbid, "", ""},
		{"an unsigned entry takes an excepted name", everything + `forbid (principal, action, resource) unless { resource == Command::"deploy" };`, "bot", running(deploy), deny, statement.CauseForbid, "", ""},
		{"a resource is not a command of its name", `permit (principal, action, resource == Resource::"log");`, "bot", running(gitLog, "-1"), ask, statement.CauseFallback, "0 of 1 from admin", ""},

		{"a signed entry", "", "bot", running(gitLog), allow, statement.CauseTrustedEntry, "", "signed by ACC-ana"},
		{"a signed entry for the guest", "", "GUEST", running(gitLog), allow, statement.CauseTrustedEntry, "", ""},
		{"extra arguments", "", "bot", running(gitLog, "--output=x"), ask, statement.CauseFallback, "0 of 1 from admin", "extra arguments"},
		{"extra arguments under a permit by name", `permit (principal, action, resource == Command::"log");`, "bot", running(gitLog, "--output=x"), ask, statement.CauseFallback, "0 of 1 from admin", "extra arguments"},
		{"extra arguments under a permit for trust", `permit (principal, action, resource) when { context.trusted };`, "bot", running(gitLog, "-1"), ask, statement.CauseFallback, "0 of 1 from admin", ""},
		{"extra arguments that a permit tests", `permit (principal, action, resource == Command::"log") when { ["-1"].containsAll(context.extra_args) };`, "bot", running(gitLog, "-1"), allow, statement.CausePermit, "", ""},
		{"extra arguments under a permit by words", `permit (principal, action, resource) when { context.prefixes.contains("git log") };`, "bot", running(gitLog, "-1"), allow, statement.CausePermit, "", ""},
		{"extra arguments keep a strict permit", deployers, "dee", running(signed(t, "ana", deploy), "--now"), ask, statement.CausePermit, "0 of 2 from sre", ""},
		{"edited argv", everything, "bot", running(tampered), deny, statement.CauseSignature, "", "has changed since it was signed"},
		{"signed_by names another account", everything, "bot", running(misattributed), deny, statement.CauseSignature, "", "the key belongs to ACC-ana"},
		{"signed by someone who is no signer", "", "bot", running(signed(t, "sam", deploy)), ask, statement.CauseFallback, "0 of 1 from admin", "lacks the signer role"},
		{"signed by an agent", "", "bot", running(signed(t, "bot", deploy)), ask, statement.CauseFallback, "0 of 1 from admin", "lacks the signer role"},
		{"an entry's own approvals", everything, "bot", running(signed(t, "ana", asking)), ask, statement.CausePermit, "0 of 2 from admin", "asks for 2"},

		{"leading words", `permit (principal, action, resource) when { context.prefixes.contains("go test") };`, "bot", running(goTest), allow, statement.CausePermit, "", ""},
		{"two words in one argument", `permit (principal, action, resource) when { context.prefixes.contains("go test ./...") };`, "bot", running(statement.Entry{Program: "go", Argv: []string{"test ./..."}}), ask, statement.CauseFallback, "0 of 1 from admin", ""},
		{"an untrusted command passes a variable", everything, "bot", running(withSecret), ask, statement.CauseFallback, "0 of 1 from admin", "environment"},
		{"a trusted one does", "", "bot", running(signed(t, "ana", withSecret)), allow, statement.CauseTrustedEntry, "", ""},
		{"a secret with extra arguments", everything, "bot", running(signed(t, "ana", withSecret), "-exec=env"), ask, statement.CauseFallback, "0 of 1 from admin", ""},

		{"read-only ZQK", "", "GUEST", running(zqk("object", "list", "policy")), allow, statement.CauseReadOnly, "", ""},
		{"read-only ZQK with extra arguments", "", "bot", running(zqk("system", "check"), "--auto-fix"), ask, statement.CauseFallback, "0 of 1 from admin", ""},
		{"read-only ZQK with a field of ours", "", "bot", running(statement.Entry{Name: "z", Argv: []string{"status"}, Dir: "x"}), ask, statement.CauseFallback, "0 of 1 from admin", ""},
		{"a signed ZQK delete of a policy", everything, "bot", running(signed(t, "ana", zqk("object", "rm", "POL-7"))), ask, statement.CauseFallback, "0 of 1 from admin", "may delete"},
		{"a signed ZQK delete of a task", "", "bot", running(signed(t, "ana", zqk("object", "delete", "BLI-7"))), allow, statement.CauseTrustedEntry, "", ""},

		{"the guest cannot open a ticket", "", "GUEST", publish, deny, statement.CauseGuest, "0 of 1 from admin", "no key"},
		{"an agent leaves its key out to get round a forbid", `forbid (principal == Account::"ACC-bot", action, resource == Command::"log");`, "GUEST", running(gitLog), deny, statement.CauseGuest, "", "POL-p restricts"},
		{"or round a forbid on agents", `forbid (principal, action, resource) when { context.prefixes.contains("git") && principal.kind == "agent" };`, "GUEST", running(gitLog), deny, statement.CauseGuest, "", ""},
		{"or round its role's approvals", everything + `@approvals("1") permit (principal in Role::"deployer", action, resource);`, "GUEST", publish, deny, statement.CauseGuest, "", ""},
		{"a forbid on something else leaves the guest alone", `forbid (principal, action, resource) when { principal.kind == "agent" && context.prefixes.contains("rm") };`, "GUEST", running(gitLog), allow, statement.CauseTrustedEntry, "", ""},
		{"a forbid on one account leaves others alone", `forbid (principal == Account::"ACC-dee", action, resource);`, "bot", running(gitLog), allow, statement.CauseTrustedEntry, "", ""},
		{"outside a strict permit that goes by words", `@approvals("2") permit (principal in Role::"deployer", action, resource) when { context.prefixes.contains("git log") };`, "bot", running(gitLog), ask, statement.CauseFallback, "0 of 1 from admin", "POL-p governs"},
		{"outside a strict permit for people", `@approvals("1") permit (principal, action, resource) when { context.prefixes.contains("git log") && principal.kind == "human" };`, "bot", running(gitLog), ask, statement.CauseFallback, "0 of 1 from admin", "POL-p governs"},
		{"outside a strict permit for two roles but not a third", `@approvals("1") permit (principal in Role::"a", action, resource) when { principal in Role::"b" } unless { principal in Role::"c" };`, "bot", running(gitLog), ask, statement.CauseFallback, "0 of 1 from admin", "POL-p governs"},
		{"a strict permit with too many roles to try", `@approvals("1") permit (principal, action, resource) when { principal in [Role::"a", Role::"b", Role::"c", Role::"d", Role::"e", Role::"f", Role::"g", Role::"h", Role::"i", Role::"j", Role::"k", Role::"l"] && context.dir == "x" };`, "bot", running(gitLog), ask, statement.CauseFallback, "0 of 1 from admin", "POL-p governs"},
		{"the guest adds arguments that a role may not", everything + `forbid (principal in Role::"deployer", action, resource == Command::"");`, "GUEST", running(gitLog, "-1"), deny, statement.CauseGuest, "0 of 1 from admin", "extra arguments"},
		{"the guest claims to act for a person", everything, "GUEST", kernel.Request{Action: "a", Resource: "r", For: "ACC-ana"}, deny, statement.CauseGuest, "", "behalf"},
		{"too few could approve", `@approvals("3")` + everything, "ana", publish, deny, statement.CauseFewApprovers, "0 of 3 from admin", "only 2 could"},
		{"agents in a role cannot approve", `@approvals("1") @from("deployer")` + everything, "bot", publish, deny, statement.CauseFewApprovers, "0 of 1 from deployer", "only 0"},
		{"on behalf of nobody known", everything, "bot", kernel.Request{Action: "a", Resource: "r", For: "ACC-Ana"}, deny, statement.CauseNoAccount, "", "ACC-Ana"},
		{"a parameter", `permit (principal, action, resource) when { context.params has env && context.params.env == "test" };`, "bot", kernel.Request{Action: "a", Resource: "r", Params: map[string]string{"env": "test"}}, allow, statement.CausePermit, "", ""},
		{"the kind of principal", everything + `forbid (principal, action, resource) when { principal.kind == "guest" };`, "GUEST", publish, deny, statement.CauseForbid, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := kgovtest.New(t, kgovtest.Human("sam", "sre"), kgovtest.Human("sue", "sre"), kgovtest.Agent("dee", "deployer"))
			if c.cedar != "" {
				w.Change(kgovtest.Policy("POL-p", c.cedar)...)
			}
			before := w.LogSize()
			d := check(w, c.as, c.request)
			assert.Equal(t, c.verdict, d.Verdict, d.Reason)
			assert.Equal(t, c.cause, d.Cause)
			assert.Equal(t, c.needs, d.Approvals.String())
			assert.Contains(t, d.Reason, c.says)
			assert.Equal(t, before, w.LogSize(), "a check writes nothing")
			if c.verdict == deny {
				assert.NotEmpty(t, d.Next, "a denial names the next step")
			}
			if c.as != "nobody" && c.as != "BOT" {
				signer := key(c.as)
				if c.as == "GUEST" {
					signer = nil
				}
				logged, err := w.Authorize(t.Context(), signer, c.request)
				require.NoError(t, err)
				assert.Equal(t, c.verdict, logged.Verdict, "authorizing agrees with checking")
			}
		})
	}
}

func TestFallbackDeny(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("fallback", "deny"))
	d := w.Ask("bot", publish)
	assert.Equal(t, statement.Deny, d.Verdict)
	assert.Empty(t, d.Ticket)
}

func TestTrustFollowsTheGraph(t *testing.T) {
	entry := statement.Entry{Name: "test", Program: "go", Argv: []string{"test"}}
	for name, c := range map[string]struct {
		signer  string
		changes []statement.Change
		verdict statement.Verdict
		says    string
	}{
		"the signer's key is revoked":     {"ben", []statement.Change{revoke("ben")}, statement.Deny, "is revoked"},
		"the signer is suspended":         {"ben", []statement.Change{suspend("ben")}, statement.Deny, "is suspended"},
		"the quorum rises":                {"ben", kgovtest.Setting("quorum", "2"), statement.NeedsApproval, "one admin's signature is not enough"},
		"a signer outlasts a quorum rise": {"ben", append(kgovtest.Setting("quorum", "2"), change(statement.GrantRole, "ben", "signer")), statement.Allow, "signed by"},
		"the entry is revoked":            {"ben", []statement.Change{{Op: statement.RevokeEntry, Digest: entry.Digest()}}, statement.Deny, "revoked the entry"},
		"adoption outlasts its signer":    {"ben", []statement.Change{revoke("ben"), {Op: statement.AdoptEntry, Entry: &entry}}, statement.Allow, "adopted"},
	} {
		t.Run(name, func(t *testing.T) {
			w, request := kgovtest.New(t), running(signed(t, c.signer, entry))
			require.True(t, check(w, "bot", request).Allowed())
			w.Change(c.changes...)
			d := check(w, "bot", request)
			assert.Equal(t, c.verdict, d.Verdict)
			assert.Contains(t, d.Reason, c.says)
		})
	}
}

func TestBadPoliciesAreRefusedWhenStored(t *testing.T) {
	const body = "\npermit (principal, action, resource);"
	w := kgovtest.New(t)
	for cedar, cause := range map[string]string{
		`@approvals("0")` + body:                                "from 1 to 100",
		`@approvals("-1")` + body:                               "from 1 to 100",
		`@approvals("two")` + body:                              "from 1 to 100",
		`@approvals` + body:                                     "from 1 to 100",
		`@aprovals("2")` + body:                                 "@aprovals is not an annotation",
		`@from("sre")` + body:                                   "@from needs @approvals",
		`@approvals("1") @from("SRE")` + body:                   "not a role name",
		`@approvals("1") forbid (principal, action, resource);`: "cannot be approved",
		body + "\npermit (principal, action, resource)":         "line 3",
		body + "\n" + `@approvals("0")` + body:                  "line 3",
		"permit (principal, action, resource) when { " + strings.Repeat("(", 40) + "true" + strings.Repeat(")", 40) + " };": "nest more than",
		`permit (principal, action, resource) when { "\u{22}\*" == "" || context has /**/ params.x };`:                      "without dots",
		"// nothing": "no permit or forbid",
		`forbid (principal == User::"ana", action, resource);`:                          "not an entity type",
		`forbid (principal == Account::"ana", action, resource);`:                       "not an account id",
		`forbid (principal, action == Action::"run", resource == Resource::"x");`:       "action",
		`forbid (principal, action, resource) when { context.prefix.contains("x") };`:   "prefix",
		`forbid (principal, action, resource) when { context.params.env == "prod" };`:   "env",
		`forbid (principal, action, resource) when { context.prefixes == "git push" };`: "String",
		`forbid (principal, action, resource) when { resource == Command::"Deploy!" };`: "not an entry name",
	} {
		_, err := propose(w, "ana", kgovtest.Policy("POL-bad", cedar)...)
		refused(t, err, kernel.ErrMalformed, cause)
		assert.NotEmpty(t, kernel.Hint(err), cedar)
	}
	assert.EqualValues(t, 1, w.LogSize())
}

func TestAWrapperDoesNotFreeATrustedEntryFromAStrictPermitForOthers(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Agent("deployer", "deploys"), kgovtest.Setting("fallback", "deny"), kgovtest.Policy("POL-deploy",
		`@approvals("2") permit (principal in Role::"deploys", action == Action::"run", resource) when { context.prefixes.contains("echo deploy") };`))
	wrapping := func(words ...string) kernel.Request {
		request := running(signed(t, "ana", statement.Entry{Name: "wrapped", Program: "timeout", Argv: append([]string{"60"}, words...)}))
		request.Parts = []statement.Part{{Words: words, Inner: true}}
		return request
	}
	assert.Equal(t, statement.NeedsApproval, check(w, "deployer", wrapping("echo", "deploy")).Verdict)
	assert.Equal(t, statement.CauseFallback, check(w, "bot", wrapping("echo", "deploy")).Cause)
	assert.Equal(t, statement.Allow, check(w, "bot", wrapping("echo", "status")).Verdict)
}
