package proxy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// This file turns many connections into few records. Each connection is decided afresh, but
// an allow or a denial is logged once in statement.ConnectionsLast, and a ticket once.

// The most tickets and denials that one proxy logs in that time. A program that tries host
// after host must leave its account room to ask for other things.
const (
	maxTickets = 10
	maxDenials = 100
)

// A gate remembers what has been logged lately.
type gate struct {
	mutex  sync.Mutex
	logged map[Target]logged
}

type logged struct {
	kernel.Decision
	at time.Time
}

func (p *Proxy) requestFor(target Target, local bool) kernel.Request {
	return kernel.Request{
		Action: statement.ActionConnect, Resource: target.Host, Params: map[string]string{"port": strconv.Itoa(int(target.Port))},
		Effects:    []statement.Effect{statement.EffectNetwork},
		Connection: &statement.Connection{Local: local, ModelService: !local && slices.Contains(p.ModelService, target)},
	}
}

// decide answers for one connection. Those that come together wait their turn, and so share a ticket.
func (p *Proxy) decide(ctx context.Context, target Target, local bool) (kernel.Decision, error) {
	request := p.requestFor(target, local)
	p.gate.mutex.Lock()
	defer p.gate.mutex.Unlock()
	today, err := p.Store.Check(ctx, p.Account, request)
	if err != nil {
		return kernel.Decision{}, err
	}
	now := p.now()
	maps.DeleteFunc(p.gate.logged, func(_ Target, l logged) bool { return now.Sub(l.at).Abs() >= statement.ConnectionsLast })
	earlier, known := p.gate.logged[target]
	switch {
	case known && p.stillAllows(ctx, earlier.Decision, today) && p.keyWorks(ctx):
		return earlier.Decision, nil
	case today.Verdict == statement.Deny && (earlier.Verdict == statement.Deny || p.gate.count(statement.Deny) >= maxDenials):
		return today, nil
	case today.Status == statement.Pending && earlier.Ticket == today.Ticket:
		return today, nil
	case today.Verdict == statement.NeedsApproval && today.Ticket == "" && earlier.Ticket != "" && p.rejected(ctx, earlier.Ticket):
		return kernel.Decision{Verdict: statement.Deny, Cause: statement.CauseTicket, Reason: "the ticket " + earlier.Ticket.Short() + " was rejected"}, nil
	case today.Verdict == statement.NeedsApproval && today.Ticket == "" && p.gate.count(statement.NeedsApproval) >= maxTickets:
		return kernel.Decision{
			Verdict: statement.NotYet, Cause: statement.CauseCap, Reason: "this sandbox has just opened " + strconv.Itoa(maxTickets) + " tickets for hosts",
			Next: "try again once those are approved and used, or later",
		}, nil
	}
	return p.log(ctx, target, request, now)
}

func (p *Proxy) log(ctx context.Context, target Target, request kernel.Request, now time.Time) (kernel.Decision, error) {
	decision, err := p.Store.Authorize(ctx, p.Signer, request)
	if errors.Is(err, kernel.ErrCapped) {
		return kernel.AtCap(err), nil
	} else if err != nil {
		return kernel.Decision{}, err
	}
	if p.gate.logged == nil {
		p.gate.logged = map[Target]logged{}
	}
	p.gate.logged[target] = logged{decision, now}
	if decision.Allowed() {
		// What was allowed is the leave to connect, and that is given now.
		return decision, p.Store.Finish(ctx, decision, 0, nil)
	}
	if p.Refused != nil {
		p.Refused(target, decision)
	}
	return decision, nil
}

// stillAllows reports whether a logged allow covers one more connection. A forbid, a
// suspension, or the end of the permit or lasting approval behind it, counts at once.
func (p *Proxy) stillAllows(ctx context.Context, earlier, today kernel.Decision) bool {
	switch {
	case !earlier.Allowed() || today.Verdict == statement.Deny:
		return false
	case today.Verdict != statement.NeedsApproval:
		return true
	case earlier.Ticket == "":
		return false
	}
	ticket, err := p.Store.Standing(ctx, earlier.Ticket)
	return err == nil && (ticket.Status == statement.Used || ticket.Status == statement.Approved)
}

// keyWorks is needed since reusing an allow signs nothing. If it does not, signing says why.
func (p *Proxy) keyWorks(ctx context.Context) bool {
	if p.Account == statement.Guest {
		return true
	}
	_, err := p.Store.Authenticate(ctx, validation.Fingerprint(p.Signer.PublicKey()))
	return err == nil
}

// rejected keeps a program that retries from asking people again what they have just refused.
func (p *Proxy) rejected(ctx context.Context, id statement.TicketID) bool {
	ticket, err := p.Store.Standing(ctx, id)
	return err == nil && ticket.Status == statement.Rejected
}

func (g *gate) count(verdict statement.Verdict) (n int) {
	for _, l := range g.logged {
		if l.Verdict == verdict {
			n++
		}
	}
	return n
}
