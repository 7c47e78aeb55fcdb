package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const useAction = "use"

// A workload is accounts with one role each, and one policy for each role: that
// it may use one resource. Two roles share a resource. All else is denied.
type workload struct{ accounts, policies int }

func (w workload) String() string { return count(w.accounts) + " / " + count(w.policies) }

func accountID(i int) statement.AccountID { return statement.AccountID("ACC-" + strconv.Itoa(i)) }
func policyID(role int) statement.PolicyID {
	return statement.PolicyID("POL-" + strconv.Itoa(role))
}
func roleName(role int) string  { return "role-" + strconv.Itoa(role) }
func resourceName(i int) string { return "resource-" + strconv.Itoa(i) }

func (w workload) roleOf(account int) int { return account % w.policies }
func resourceOf(role int) int             { return role / 2 }

func permit(role, resource string) string {
	return fmt.Sprintf("permit (principal in Role::%q, action == Action::%q, resource == Resource::%q);", role, useAction, resource)
}

func policyText(role int) string { return permit(roleName(role), resourceName(resourceOf(role))) }

// unindexedPolicy is one of several kinds of rule that have no scope and no leading words.
func unindexedPolicy(i int) string {
	const forbid, permit = "forbid (principal, action, resource) ", "permit (principal, action, resource) "
	kinds := []string{
		forbid + `when { context.params has customer && context.params.customer == "customer-%d" };`,
		forbid + `when { context.command like "*--cluster prod-%d *" };`,
		permit + `when { context.program == "tool-%d" && !context.brokered };`,
		forbid + `when { context.effects.contains("network") && context.args.contains("host-%d.example.com") };`,
		`@approvals("1") ` + permit + `when { context.params has amount && context.params.amount > 1000%d };`,
		forbid + `when { context.dir like "services/team-%[1]d/*" } unless { principal in Role::"team-%[1]d" };`,
		permit + `when { ["lint-%[1]d", "format-%[1]d"].contains(context.program) && ["reads", "writes"].containsAll(context.effects) };`,
		forbid + `when { principal.kind == "agent" && context.args.containsAny(["--drop-%[1]d", "--wipe-%[1]d"]) };`,
	}
	return fmt.Sprintf(kinds[i%len(kinds)], i)
}

// A question is a request with its right answer.
type question struct {
	asker    int
	account  statement.AccountID
	resource string
	allowed  bool
}

// questions returns the same random requests every time, from the first askers
// accounts. Half of them are allowed.
func (w workload) questions(n, askers int) []question {
	random := rand.New(rand.NewPCG(1, 2))
	resources := w.policies / 2
	questions := make([]question, n)
	for i := range questions {
		asker, allowed := random.IntN(askers), i%2 == 0
		resource := resourceOf(w.roleOf(asker))
		if !allowed {
			resource = (resource + 1 + random.IntN(resources-1)) % resources
		}
		questions[i] = question{asker, accountID(asker), resourceName(resource), allowed}
	}
	random.Shuffle(n, func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	return questions
}

func (q question) request() kernel.Request {
	return kernel.Request{Action: useAction, Resource: q.resource}
}

// judge returns an error unless an answer is the right one.
func (q question) judge(allowed bool, err error) error {
	if err == nil && allowed != q.allowed {
		return fmt.Errorf("wrong answer for %s on %s: allowed is %t", q.account, q.resource, allowed)
	}
	return err
}

// allowedBy reads one of kgov's decisions. A denial counts only if it is the
// workload's own: an unknown account is denied too, and much sooner.
func allowedBy(d kernel.Decision, err error) (bool, error) {
	if err == nil && !d.Allowed() && (d.Verdict != statement.Deny || d.Cause != statement.CauseFallback) {
		err = fmt.Errorf("unexpected decision %q: %s", d.Verdict, d.Reason)
	}
	return d.Allowed(), err
}
