package governor

import (
	"cmp"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An approval may last: for a time, a number of uses, and if it says so for further
// arguments or any contents. It is still a ticket. Each use is decided by policy first,
// and the ticket's votes are then counted against what that use needs.

// whyEachTime says why no approval of the request can last, or "".
func (d *decider) whyEachTime() string {
	if command := d.request.Command; command != nil && command.Entry.Approvals > 0 {
		return "the entry asks for a vote each time"
	}
	if strict := idsOf(only(d.permits, func(m policy.Match) bool { return m.Once })); len(strict) > 0 {
		return string(strict[0]) + " asks for a vote each time"
	}
	return ""
}

// checkTerms refuses an approval that cannot last as it says.
func (f *fold) checkTerms(ticket graph.Ticket, vote *statement.Vote, today Answer) error {
	if vote.Stance != statement.Approve || vote.Lasting == nil && ticket.Lasting == nil {
		return nil
	}
	terms, settings := cmp.Or(vote.Lasting, &statement.Lasting{}), f.Settings()
	earlier, approved := f.Edge(graph.NodeID(f.actor.ID), graph.EdgeApproved, graph.NodeID(ticket.ID))
	switch {
	case today.EachTime != "" && ticket.Lasting != nil:
		return refuse("the requester can ask again", "%s has ended, since %s", ticket.ID, today.EachTime)
	case today.EachTime != "":
		return refuse("approve it once", "the approval cannot last: %s", today.EachTime)
	// Otherwise whoever held a signed approval could undo its voter's narrower one.
	case approved && f.statement.Head.Size <= earlier.Vote.Record:
		return refuse("vote again", "this approval was signed before %s's last, in record %d", f.actor.ID, earlier.Vote.Record)
	case terms.Duration() > settings.MaxLasting.Duration():
		return remedy.To(remedy.RaiseMaxLasting).Errorf(ErrRefused, "an approval can last %s at most, not %s", settings.MaxLasting, graph.Seconds(terms.Seconds))
	case terms.AnyArgs && vote.Subject.Scope().Stem == nil:
		return refuse("approve it without further arguments", "only a plain line of one command can take further arguments")
	}
	if able := len(f.state.approvers(statement.RoleAdmin, settings.Quorum, ticket.Requester, ticket.For)); terms.AnyContent && able < settings.Quorum {
		return refuse("approve it for these contents", "any contents need %s from admin, and only %d could give one", text.Count(settings.Quorum, "approval"), able)
	}
	return nil
}

// firstLasting starts a ticket's lasting state. An approval for one use gets no more time by it.
func (s State) firstLasting(ticket graph.Ticket, subject statement.Subject) *graph.Lasting {
	terms := &graph.Lasting{Scope: subject.Scope()}
	if ticket.Status == statement.Approved {
		terms.From = earliest(s.Now, ticket.UseBy.Add(-s.Graph.Settings().UseWindow.Duration()))
	}
	return terms
}

// narrowest works out a ticket's terms from its approvals. One that no longer counts
// still narrows them, so that revoking a key never widens what is allowed.
func (s State) narrowest(ticket graph.Ticket, from time.Time) *graph.Lasting {
	settings := s.Graph.Settings()
	votes := slices.Collect(s.Graph.Incoming(graph.NodeID(ticket.ID), graph.EdgeApproved))
	terms := &graph.Lasting{From: from, Used: ticket.Lasting.Used, Scope: ticket.Lasting.Scope, AnyArgs: len(votes) > 0, AnyContent: len(votes) > 0}
	for _, edge := range votes {
		own := statement.Lasting{Seconds: int64(settings.UseWindow), Uses: 1}
		if edge.Vote.Lasting != nil {
			own = *edge.Vote.Lasting
			own.Seconds = min(own.Seconds, int64(settings.MaxLasting))
		}
		terms.AnyArgs, terms.AnyContent = terms.AnyArgs && own.AnyArgs, terms.AnyContent && own.AnyContent
		if most := edge.Vote.UsesBefore + own.Uses; own.Uses > 0 {
			terms.Uses = min(most, cmp.Or(terms.Uses, most))
		}
		if !from.IsZero() {
			// Each vote has its own time, so nobody can renew another's by voting again.
			end := latest(from, edge.Vote.At).Add(own.Duration())
			terms.Until = earliest(end, cmp.Or(terms.Until, end))
		}
	}
	return terms
}

// recountLasting is the end of recount, for a ticket that has had a lasting approval.
func (s State) recountLasting(ticket graph.Ticket, denied bool) graph.Ticket {
	ticket.Lasting = s.narrowest(ticket, ticket.Lasting.From)
	// Any contents may be code that nobody has read, which only the quorum can allow.
	if ticket.Lasting.AnyContent {
		ticket.Approvals = withNeed(ticket.Approvals, statement.RoleAdmin, s.Graph.Settings().Quorum)
	}
	ticket.Approvals = s.tally(ticket, ticket.Approvals)
	status := statement.Pending
	if !denied && ticket.Approvals.Met() {
		status = statement.Approved
		if ticket.Lasting.From.IsZero() {
			ticket.Lasting = s.narrowest(ticket, s.lastApprovalAt(ticket))
		}
	}
	ticket.UseBy = ticket.Lasting.Until
	return s.transition(ticket, status, "")
}

// ticketToUse returns a request's own ticket, as assessed, unless that is not approved
// and a lasting approval covers the request.
func (gv *Governor) ticketToUse(s State, own graph.Ticket, subject statement.Subject, today Answer) graph.Ticket {
	if own.Status == statement.Approved || s.Rules < approvalsLast || today.EachTime != "" {
		return own
	}
	scope := subject.Scope()
	for _, list := range graph.LastingLists(scope) {
		for stored := range s.Graph.Tickets(list, 0) {
			// It must still be approved for its own request, as people are shown it, as well as for this one.
			forItsOwn := func() Answer { return gv.Decide(s, stored.Requester, s.Graph.LastingRequest(stored.ID)) }
			if !covers(stored.Lasting, scope, subject.Request) || s.assess(stored, forItsOwn).Status != statement.Approved {
				continue
			}
			if ticket := s.assess(stored, known(today)); ticket.Status == statement.Approved {
				return ticket
			}
		}
	}
	return own
}

// useLasting allows a request by another's ticket, which ticketToUse has counted for it.
// The request's own ticket, if it has one, is then not needed.
func (f *fold) useLasting(ticket, own graph.Ticket, today Answer, why purpose) Answer {
	if why == toAsk {
		return waiting(today, ticket)
	}
	if own.TakesRoom() {
		f.end(own, statement.Withdrawn, statement.CauseUnneeded)
	}
	// The ticket keeps the needs of what it was opened for.
	counted := ticket.Approvals
	stored, _ := f.Ticket(ticket.ID)
	ticket.Approvals, ticket.Policies = f.state.tally(stored, stored.Approvals), stored.Policies
	return f.spend(ticket, counted, today)
}

// covers reports whether terms take in a request of their family. A command that is not
// bound is taken to be unchanged: only a check can ask about one.
func covers(terms *graph.Lasting, asked statement.Scope, request *statement.Request) bool {
	approved, unbound := terms.Scope, asked.Contents == ""
	return asked.Within(approved) &&
		(asked.Arguments == approved.Arguments || terms.AnyArgs && approved.Stem.In(request)) &&
		(unbound || asked.Host == approved.Host && (terms.AnyContent || asked.Contents == approved.Contents))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
