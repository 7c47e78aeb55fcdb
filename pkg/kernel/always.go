package kernel

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Always is a policy that would let a ticket's requester do the same again, unasked.
type Always struct {
	// Change puts the policy. Propose it with Base, so that it replaces no other.
	Change statement.Change `json:"change"`
	Base   uint64           `json:"base"`
	// Permitted has a request for each of its permits.
	Permitted []*Request `json:"permitted"`
}

// Always drafts a policy for an open ticket's request, and writes nothing. It returns an
// ErrRefused if no permit could say just that, or if one would not be enough.
func (c *Client) Always(ctx context.Context, ticket Ticket) (Always, error) {
	if !ticket.Governance() && !ticket.Status.Open() {
		return Always{}, notAlways("the ticket is " + string(ticket.Status))
	}
	return c.draftAlways(ctx, ticket)
}

// AlwaysLike is Always for the same request made now, so the ticket may have ended.
func (c *Client) AlwaysLike(ctx context.Context, ticket Ticket) (Always, error) {
	if request := ticket.Subject.Request; request != nil {
		today, err := c.WhatIf(ctx, nil, []Question{{ticket.Requester, *request}})
		if err != nil {
			return Always{}, err
		}
		ticket.Today = today[0]
	}
	return c.draftAlways(ctx, ticket)
}

func (c *Client) draftAlways(ctx context.Context, ticket Ticket) (Always, error) {
	if why := whyNotAlways(ticket); why != "" {
		return Always{}, notAlways(why)
	}
	always := Always{Permitted: lackingPermits(ticket)}
	var permits []string
	for _, request := range always.Permitted {
		permits = append(permits, policy.PermitFor(ticket.Requester, request))
	}
	cedar := strings.Join(permits, "\n")
	id := statement.PolicyID("POL-always-" + statement.DigestOf([]byte(cedar))[:12])
	always.Change = statement.Change{Op: statement.PutPolicy, Policy: id, Cedar: cedar}
	plan, err := c.Plan(ctx, []statement.Change{always.Change}, PlanOptions{})
	if fault.IsAny(err, ErrMalformed, ErrRefused) {
		return Always{}, notAlways(err.Error())
	} else if err != nil {
		return Always{}, err
	}
	if len(plan.Diffs) > 0 && len(plan.Diffs[0].Before) > 0 {
		return Always{}, notAlways("there is a policy " + string(id) + " already, which has been changed")
	}
	always.Base = plan.Base
	then, err := c.WhatIf(ctx, []statement.Change{always.Change}, []Question{{ticket.Requester, *ticket.Subject.Request}})
	switch {
	case err != nil:
		return Always{}, err
	case then[0].Allowed():
		return always, nil
	case then[0].Cause == statement.CausePermit:
		asking := slices.DeleteFunc(then[0].Policies, func(other statement.PolicyID) bool { return other == id })
		return Always{}, notAlways("no permit lifts the approvals that another asks for; see " + text.Join(asking))
	}
	return Always{}, notAlways("a permit is not enough, since " + then[0].Reason)
}

func notAlways(why string) error {
	return fault.New(ErrRefused, "approve it once, or write a policy with `kgov policy put POL-ID FILE`", "it cannot be allowed always: %s", why)
}

func whyNotAlways(ticket Ticket) string {
	request := ticket.Subject.Request
	switch {
	case request == nil:
		return "it is a governance change"
	case ticket.Today.Allowed():
		return "it needs no approval as it is"
	case ticket.Today.Verdict == statement.Deny:
		return ticket.Today.Reason
	case ticket.Today.EachTime != "":
		return ticket.Today.EachTime
	case request.Command == nil:
		return ""
	}
	entry, globbed := request.Command.Entry, hasGlob(strings.Join(request.Command.Argv(), " "))
	computed := func(part statement.Part) bool {
		return !part.Inner && globbed || part.Dir == statement.UnknownDir ||
			!request.OnlyParts && strings.ContainsAny(strings.Join(part.Words, ""), "$`")
	}
	switch {
	case len(entry.Env)+len(entry.Passed())+len(request.Command.Carried) > 0:
		return "it has environment variables, whose values a policy cannot see"
	case entry.Run == statement.RunSnapshot || entry.Run == statement.RunSandbox:
		return "a permit cannot keep it to a " + string(entry.Run)
	case slices.ContainsFunc(request.Parts, computed):
		return "some of its words are only known when it runs"
	// DRY_RUN=1 ./deploy must not leave a permit for ./deploy.
	case !request.OnlyParts && len(partsLackingPermits(ticket)) > 0:
		return "its commands would then also be allowed alone, without the variables, redirections or conditions that the line gives them"
	}
	return ""
}

// noGlobIn matches what is quoted, the command [, a comment and a URL.
var noGlobIn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|\[+\s|\s#[^\n]*|\w://[^\s;&|'"\\]*`)
})

// hasGlob reports whether a shell line has one. A part has what that matches today.
func hasGlob(line string) bool {
	return strings.ContainsAny(noGlobIn().ReplaceAllString(line, ""), "*?[")
}

// lackingPermits returns the whole request, unless it is only its parts, and each of those
// that has no permit yet.
func lackingPermits(ticket Ticket) []*Request {
	request, lacking := ticket.Subject.Request, partsLackingPermits(ticket)
	isEntry := request.Command != nil && request.Resource != ""
	if !request.OnlyParts || isEntry || len(lacking) == 0 {
		return append([]*Request{request}, lacking...)
	}
	return lacking
}

func partsLackingPermits(ticket Ticket) (lacking []*Request) {
	request := ticket.Subject.Request
	for i, part := range request.Parts {
		if !part.Inner && ticket.Today.Parts[i].Verdict == "" {
			lacking = append(lacking, request.AsPart(part))
		}
	}
	return lacking
}
