package mcp

import (
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An answer is a decision as an agent needs it.
type answer struct {
	Verdict  statement.Verdict    `json:"decision"`
	Cause    statement.Cause      `json:"cause,omitempty" jsonschema:"a stable code for the rule that decided"`
	Reason   string               `json:"reason"`
	Policies []statement.PolicyID `json:"policies,omitempty" jsonschema:"the policies that decided"`
	Ticket   statement.TicketID   `json:"ticket,omitempty" jsonschema:"the ticket that is open for this request, or was spent on it"`
	Replaces statement.TicketID   `json:"replaces,omitempty" jsonschema:"the earlier ticket, which is stale because what it bound has changed"`
	advice
}

// advice is what an agent should do about an answer.
type advice struct {
	TellPerson string `json:"tell_person,omitempty" jsonschema:"pass this on to your person as it is"`
	Next       string `json:"next,omitempty" jsonschema:"what you should do now"`
}

// newAnswer explains a decision on a request that the named tool makes.
func (s *server) newAnswer(d kernel.Decision, tool string) answer {
	a := answer{Verdict: d.Verdict, Cause: d.Cause, Reason: text.Clip(d.Reason, maxProse), Policies: d.Policies, Ticket: d.Ticket, Replaces: d.Replaces}
	switch {
	case d.Verdict == statement.Deny:
		a.advice = denied(d)
	case d.Allowed():
	case d.Cause == statement.CauseCap:
		a.Next = d.Next
	case d.Ticket == "":
		a.Next = "no ticket is open yet: " + tool + " opens one"
	case d.Status == statement.Approved:
		a.advice = approved(tool)
	default:
		a.advice = s.pending(d.Ticket, d.Approvals, tool)
	}
	return a
}

func denied(d kernel.Decision) advice {
	tell := "kgov denied my request: " + text.Clip(d.Reason, maxProse) + "."
	if d.Next != "" {
		tell += " Next step: " + d.Next + "."
	}
	return advice{tell, "do not retry, or look for another way to do it; give your person tell_person"}
}

func approved(tool string) advice {
	return advice{Next: "the ticket is approved: " + callAgain(tool) + ", and it then runs"}
}

// pending holds none of the agent's own words: the approver reads the request
// from the store, when they type the command.
func (s *server) pending(id statement.TicketID, approvals statement.Tallies, tool string) advice {
	return advice{
		TellPerson: "I need approval for ticket " + string(id) + " (approvals so far: " + approvals.String() + "). " +
			"To review it, an approver runs this in their own terminal, in " + text.Word(s.kernel.Workspace().Root) + ": kgov ticket approve " + id.Short(),
		Next: "nothing has run: give your person tell_person, then call ticket_wait with this ticket; once it is approved, " + callAgain(tool),
	}
}

// toolFor names what an agent calls to make a request.
func toolFor(request *kernel.Request) string {
	switch {
	case request == nil || request.Command == nil:
		return "the program that asks for it"
	case request.Resource == "":
		return "run_command"
	}
	return "run_entry"
}

const runTicketTool = "run_ticket"

// spenderOf names what an agent calls once a request is approved. Asking for a snapshot
// again would take the workspace as it is by then.
func spenderOf(request *kernel.Request) string {
	if isSnapshot(request) {
		return runTicketTool
	}
	return toolFor(request)
}

func isSnapshot(request *kernel.Request) bool {
	return request != nil && request.Command != nil && request.Command.Entry.Run == statement.RunSnapshot
}

func callAgain(tool string) string {
	if tool == runTicketTool {
		return "call " + tool + " with this ticket"
	}
	return "call " + tool + " with the same arguments"
}
