package governor

import (
	"cmp"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The tickets for one command form a series. Each follows the one before, and its
// approvers read what has changed since the last that was approved.

// checkBound keeps a ticket from being about a command that could be changed after
// it is approved.
func (f *fold) checkBound(request *statement.Request) error {
	command := request.Command
	if f.state.Rules < approvalsBindCode || command == nil || command.Bound != nil && (command.Bound.Whole || !command.TakesWholeTree()) {
		return nil
	}
	return fault.As(ErrRefused, "ask again, through package tray", ErrUnbound)
}

// seriesOf returns a subject's series, or "" if it has none under these rules.
func (s State) seriesOf(subject statement.Subject) statement.Digest {
	if s.Rules < approvalsBindCode {
		return ""
	}
	return subject.Series()
}

// Since returns what a new ticket for a subject would show its changes against: the
// last approved ticket of its series, with that ticket's digest; or if there is none,
// no ticket and the store's first tree.
func (gv *Governor) Since(s State, subject statement.Subject) (statement.TicketID, statement.Digest) {
	previous, _ := s.Graph.LatestInSeries(s.seriesOf(subject))
	return s.since(s.assess(previous, func() Answer { return gv.Decide(s, subject.Account, subject.Request) }))
}

// since must not stop at a ticket that was only asked for. A requester could then
// ask with a harmful change, ask again with a harmless one, and show only the second.
func (s State) since(previous graph.Ticket) (statement.TicketID, statement.Digest) {
	ranOutApproved := previous.Status == statement.Expired && !previous.UseBy.IsZero() && len(previous.Approvals) > 0 && previous.Approvals.Met()
	switch {
	case previous.ID == "":
		return "", s.Graph.Settings().FirstTree
	case previous.Status == statement.Approved || previous.Status == statement.Used || ranOutApproved:
		return previous.ID, previous.Digest
	}
	for s.takenBack(previous.Since) {
		previous, _ = s.Graph.Ticket(previous.Since)
	}
	return previous.Since, previous.SinceDigest
}

// takenBack reports whether a ticket that was approved lost that before any use. One that never
// goes stale can, while later tickets leave out the changes that it showed.
func (s State) takenBack(id statement.TicketID) bool {
	ticket, found := s.Graph.Ticket(id)
	used := ticket.Status == statement.Used || ticket.Lasting != nil && ticket.Lasting.Used > 0
	return found && !used && (ticket.Status == statement.Rejected || len(ticket.Withheld) > 0 && !ticket.Approvals.Met() || s.lostVoter(ticket))
}

// lostVoter reports whether a ticket falls short without those whose keys, accounts or roles have since been ended.
func (s State) lostVoter(ticket graph.Ticket) bool {
	for vote := range s.Graph.Incoming(graph.NodeID(ticket.ID), graph.EdgeApproved) {
		if !s.Counts(ticket, vote) {
			return !s.tally(ticket, ticket.Approvals).Met()
		}
	}
	return false
}

// staleFor returns the open tickets that a new one for a bound command ends, newest first. A snapshot
// runs from its stored files, and an approval of any contents binds none, so those hold whatever
// the workspace does. Another machine's, such as a parallel job's, is about other files.
func (s State) staleFor(newer statement.Subject, today Answer) (stale []graph.Ticket) {
	series, command := s.seriesOf(newer), newer.Request.Command
	if series == "" || command.Entry.Run == statement.RunSnapshot {
		return nil
	}
	for stored := range s.Graph.Tickets(graph.OpenInSeries(series), 0) {
		if stored.Host != command.Bound.Host {
			continue
		}
		if ticket := s.assess(stored, known(today)); ticket.Status.Open() && (!ticket.Lasts() || !ticket.Lasting.AnyContent) {
			stale = append(stale, ticket)
		}
	}
	return stale
}

// joinSeries links a new ticket to the one before it. If one is still open on its machine, what
// it bound has changed, and it is dismissed: it must not come back to life with its files.
func (f *fold) joinSeries(ticket graph.Ticket, subject statement.Subject, today Answer) graph.Ticket {
	ticket.Series = f.state.seriesOf(subject)
	if ticket.Series == "" {
		return ticket
	}
	stored, _ := f.LatestInSeries(ticket.Series)
	previous := f.state.assess(stored, known(today))
	ticket.Previous, ticket.Host = previous.ID, subject.Request.Command.Bound.Host
	ticket.Since, ticket.SinceDigest = f.state.since(previous)
	for _, stale := range f.state.staleFor(subject, today) {
		f.end(stale, statement.Expired, statement.CauseStale)
		ticket.Replaces = cmp.Or(ticket.Replaces, stale.ID)
	}
	if crowded, found := f.state.makesWay(subject); found {
		f.end(crowded, statement.Expired, statement.CauseCap)
	}
	return ticket
}

// makesWay keeps the tickets of jobs that have gone from filling an account's cap. Once that is four fifths
// full, a new ticket for a bound command ends the oldest of its series that another machine has, with no approval.
func (s State) makesWay(newer statement.Subject) (graph.Ticket, bool) {
	g, command := s.Graph, newer.Request.Command
	if command == nil || command.Bound == nil || 5*g.Usage(newer.Account).OpenTickets < 4*int64(g.Settings().MaxOpenTickets) {
		return graph.Ticket{}, false
	}
	for _, ticket := range slices.Backward(slices.Collect(g.Tickets(graph.OpenInSeries(newer.Series()), 0))) {
		if ticket.Host != command.Bound.Host && len(slices.Collect(g.Incoming(graph.NodeID(ticket.ID), graph.EdgeApproved))) == 0 {
			return ticket, true
		}
	}
	return graph.Ticket{}, false
}
