package governor

import (
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Check answers a checked request and changes nothing. An approved ticket does
// not make it an allow: only spending the ticket does that. Nor is it an allow
// while a cap would refuse the request.
func (gv *Governor) Check(s State, as statement.AccountID, request *statement.Request) Answer {
	answer := gv.withTickets(s, as, request)
	if answer.Verdict == statement.Deny {
		return answer
	}
	capped := s.capAhead(statement.Subject{Account: as, Request: request}, answer)
	if capped == nil {
		return answer
	}
	if answer.Allowed() {
		answer.Verdict = statement.NotYet
	}
	answer.Cause, answer.Reason, answer.Remedy = statement.CauseCap, capped.Error()+"; otherwise "+answer.Reason, remedy.Of(capped)
	return answer
}

// withTickets is Decide, and where the request's tickets stand.
func (gv *Governor) withTickets(s State, as statement.AccountID, request *statement.Request) Answer {
	answer := gv.Decide(s, as, request)
	if answer.Verdict != statement.NeedsApproval {
		return answer
	}
	subject := statement.Subject{Account: as, Request: request}
	same, _ := s.Graph.LatestTicket(subject.Match())
	if ticket := gv.ticketToUse(s, s.assess(same, known(answer)), subject, answer); ticket.Status.Open() {
		return waitingUnlessChanged(answer, ticket, request)
	}
	latest, _ := s.Graph.LatestInSeries(s.seriesOf(subject))
	if request.Command != nil && request.Command.Bound != nil {
		if stale := s.staleFor(subject, answer); len(stale) > 0 {
			answer.Replaces = stale[0].ID
		}
	} else if ticket := s.assess(latest, known(answer)); ticket.Status.Open() {
		return waitingUnlessChanged(answer, ticket, request)
	}
	answer.Reason += "; approvals: " + answer.Approvals.String() + s.noteRejection(latest, same)
	return answer
}

// noteTrusted remembers a version of an entry that is trusted, so that it can be
// revoked by name, and so that a later change to it can be named. It reports whether
// the version is one that was signed and not known before.
func (f *fold) noteTrusted(name string, trust statement.Trust) (novel bool) {
	novel = trust.State == statement.TrustSigned && f.NoteSigned(name, trust.Digest)
	if f.state.Rules >= approvalsBindCode && trust.Trusted() {
		if _, known := f.LastTrusted(name); novel || !known {
			f.PutLastTrusted(name, f.record.Seq)
		}
	}
	return novel
}

// A purpose says whether a requester is about to act on an allow.
type purpose bool

const (
	toAct purpose = true
	// toAsk may open a ticket, but spends none and starts nothing.
	toAsk purpose = false
)

// ask is the whole of a record that holds a request, and has this size.
func (f *fold) ask(request *statement.Request, size int) (Answer, error) {
	if err := f.chargeRequest(request, size); err != nil {
		return Answer{}, err
	}
	return f.request(request, toAct)
}

// request decides the actor's request and moves its ticket along.
func (f *fold) request(request *statement.Request, why purpose) (Answer, error) {
	d := decider{Governor: f.Governor, State: f.state, as: f.actor.ID, request: request}
	answer := d.answer()
	f.noteTrusted(request.Resource, d.trust)
	subject := statement.Subject{Account: f.actor.ID, Request: request}
	switch {
	case answer.Verdict == statement.NeedsApproval:
		return f.throughTicket(subject, answer, why)
	case answer.Allowed() && why == toAct:
		f.endUnneededTickets(subject)
		return f.start(answer), nil
	}
	return answer, nil
}

// throughTicket spends the request's ticket, joins it, or opens one.
func (f *fold) throughTicket(subject statement.Subject, today Answer, why purpose) (Answer, error) {
	if err := f.checkBound(subject.Request); err != nil {
		return Answer{}, err
	}
	match := subject.Match()
	stored, found := f.LatestTicket(match)
	ticket := f.state.assess(stored, known(today))
	if stored.Status.Open() && !ticket.Status.Open() {
		f.save(ticket) // it has just expired
	}
	switch chosen := f.ticketToUse(f.state, ticket, subject, today); {
	case chosen.ID != ticket.ID:
		return f.useLasting(chosen, ticket, today, why), nil
	case chosen.Status == statement.Approved && why == toAct:
		return f.spend(chosen, chosen.Approvals, today), nil
	case chosen.Status.Open():
		return waiting(today, f.save(chosen)), nil
	}

	fresh, err := f.newTicket(subject, match)
	if err != nil {
		return Answer{}, err
	}
	fresh = f.joinSeries(fresh, subject, today) // which may make room under the cap
	if err := f.checkTicketCap(); err != nil {
		return Answer{}, err
	}
	answer := waiting(today, f.save(f.state.recount(fresh, known(today))))
	answer.Replaces = fresh.Replaces
	previous, _ := f.Ticket(fresh.Previous)
	note := f.state.noteRejection(previous, ticket)
	if note == "" && found && fresh.Replaces == "" {
		note = " (the earlier ticket " + f.state.Ending(ticket) + ")"
	}
	if note == "" && previous.Status.Open() && previous.Host != fresh.Host {
		note = " (the ticket " + previous.ID.Short() + " is for another machine)"
	}
	answer.Reason += note
	return answer, nil
}

// spend uses a ticket up in the record that allows the start, so the two commit
// together and a second start finds it used.
func (f *fold) spend(ticket graph.Ticket, counted statement.Tallies, today Answer) Answer {
	f.approvers = f.countedFor(ticket, counted)
	reason, usedUp := "approved: "+counted.String(), true
	if ticket.Lasting != nil {
		terms := *ticket.Lasting
		terms.Used++
		ticket.Lasting, ticket.Finish, usedUp = &terms, nil, terms.Used == terms.Uses
		reason += fmt.Sprintf("; use %d of an approval that lasts until %s", terms.Used, formatTime(terms.Until))
	}
	if usedUp {
		ticket = f.state.transition(ticket, statement.Used, "")
	}
	answer := about(f.save(ticket), reason)
	answer.Verdict, answer.Cause, answer.Policies, answer.Approvals = statement.Allow, statement.CauseTicket, today.Policies, counted
	return f.start(answer)
}

// start notes that something was allowed, until its finish is logged.
func (f *fold) start(allowed Answer) Answer {
	f.PutRun(f.record.Seq, graph.Run{Account: f.actor.ID, Ticket: allowed.Ticket, Runner: f.statement != nil && f.statement.Body.Request.ForRunner()})
	allowed.Requester, allowed.RecordID = f.actor.ID, f.record.ID
	return allowed
}

// endUnneededTickets ends the ticket of a request that is now allowed without one.
// Left open, it would allow one more run if policy tightened again. Snapshots can have
// several open in a series, and a request that needs none is not bound, so it cannot be
// told which of them it would have spent: they all end. A lasting approval runs its time.
func (f *fold) endUnneededTickets(subject statement.Subject) {
	if f.Usage(subject.Account).OpenTickets == 0 {
		return // which spares hashing the subject
	}
	var unneeded []graph.Ticket
	if series := f.state.seriesOf(subject); series != "" {
		unneeded = slices.Collect(f.Tickets(graph.OpenInSeries(series), 0))
	} else if ticket, _ := f.LatestTicket(subject.Match()); ticket.Status.Open() {
		unneeded = append(unneeded, ticket)
	}
	for _, ticket := range unneeded {
		if !ticket.Lasts() {
			f.end(ticket, statement.Withdrawn, statement.CauseUnneeded)
		}
	}
}

// waitingUnlessChanged is waiting for a command that may not be bound. Whether the ticket
// is for that very request, only binding it would tell.
func waitingUnlessChanged(answer Answer, ticket graph.Ticket, request *statement.Request) Answer {
	answer = waiting(answer, ticket)
	if ticket.Status == statement.Approved && request.Command != nil && request.Command.Bound == nil {
		answer.Remedy = remedy.To(remedy.SpendIfUnchanged)
	}
	return answer
}

func waiting(answer Answer, ticket graph.Ticket) Answer {
	answer.Ticket, answer.Status, answer.Approvals = ticket.ID, ticket.Status, ticket.Approvals
	answer.Reason += "; approvals: " + ticket.Approvals.String()
	answer.Remedy = remedy.For(remedy.ApproveAndAskAgain, ticket.ID)
	if ticket.Status == statement.Approved {
		answer.Remedy = remedy.To(remedy.SpendTicket)
	}
	return answer
}
