package governor

import (
	"cmp"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// propose opens a governance ticket, or joins the open one for the same changes.
// Cedar plays no part: a policy must not be able to loosen its own amendment.
func (f *fold) propose(proposal *statement.Proposal) (Answer, error) {
	ownKeys := f.state.RevokesKeysOf(f.actor.ID, proposal.Changes)
	if !ownKeys && !f.actor.ActiveHuman() {
		return Answer{}, refuse("an admin can make the change with their own key", "%s is an agent, and only people propose governance changes", f.actor.ID)
	}
	ticket, err := f.ticketFor(proposal, ownKeys)
	if err != nil {
		return Answer{}, err
	}
	ticket.OneAdmin = f.state.onlySuspendsAgents(proposal.Changes)
	ticket.Approvals = f.state.quorumNeed(ticket)
	if f.actor.HasRole(statement.RoleAdmin) {
		if err := f.cast(&ticket, &statement.Vote{Stance: statement.Approve}); err != nil {
			return Answer{}, err
		}
	}
	ticket = f.state.recount(ticket, nil)

	// What is to wait for votes is tried out now, so that none are wasted on it.
	var changed []graph.NodeID
	apply := func() (err error) {
		changed, err = f.applyChanges(proposal.Changes, terms{base: min(ticket.Base, f.baseOf(proposal)), keepQuorum: !ownKeys && !ticket.OneAdmin, validate: !f.replay})
		if err == nil && len(changed) == 0 {
			err = ErrUnchanged
		}
		return err
	}
	voted := f.actor.HasRole(statement.RoleAdmin) || f.state.Rules < onlyVotesApply
	if !ownKeys && (!voted || !ticket.Approvals.Met()) {
		if err := f.trial(apply); err != nil {
			return Answer{}, err
		}
		answer := about(f.save(ticket), "a governance change needs the quorum; approvals: "+ticket.Approvals.String())
		answer.Verdict, answer.Cause = statement.NeedsApproval, statement.CauseQuorum
		answer.Remedy = remedy.For(remedy.AnotherAdminApproves, ticket.ID)
		return answer, nil
	}
	if !ownKeys {
		f.approvers = f.countedFor(ticket, ticket.Approvals)
	}
	f.endLapsed()
	if err := apply(); err != nil {
		return Answer{}, err
	}
	cause := causeOfChange(ticket)
	if ownKeys {
		cause = statement.CauseOwnKey
	}
	answer := f.applied(ticket, changed, cause)
	answer.Verdict = statement.Allow
	return answer, nil
}

// baseOf is how much of the log the actor had seen when they settled on a proposal.
func (f *fold) baseOf(proposal *statement.Proposal) uint64 {
	return min(f.statement.Head.Size, cmp.Or(proposal.Base, f.statement.Head.Size))
}

// ticketFor returns the open ticket for these changes if it can still apply,
// and otherwise a new one.
func (f *fold) ticketFor(proposal *statement.Proposal, ownKeys bool) (graph.Ticket, error) {
	subject := statement.Subject{Account: f.actor.ID, Proposal: proposal}
	match := subject.Match()
	switch ticket, _ := f.LatestTicket(match); {
	case ticket.Overdue(f.state.Now):
		f.end(ticket, statement.Expired, "")
	case ticket.Status.Open():
		if ownKeys || f.stillApplies(ticket, proposal) == nil {
			return ticket, nil
		}
		f.end(ticket, statement.Rejected, statement.CauseChangeFailed)
	}
	appliesAtOnce := f.actor.HasRole(statement.RoleAdmin) && (f.Settings().Quorum == 1 || f.state.onlySuspendsAgents(proposal.Changes))
	if !appliesAtOnce {
		if err := f.checkTicketCap(); err != nil {
			return graph.Ticket{}, err
		}
	}
	return f.newTicket(subject, match)
}

func (f *fold) stillApplies(ticket graph.Ticket, proposal *statement.Proposal) error {
	return f.trial(func() error {
		_, err := f.applyChanges(proposal.Changes, terms{base: ticket.Base, keepQuorum: !ticket.OneAdmin})
		return err
	})
}

// voteOnChange casts a vote on a governance ticket, and applies it if that makes the quorum.
func (f *fold) voteOnChange(ticket graph.Ticket, vote *statement.Vote) (Answer, error) {
	ticket.Approvals = f.state.quorumNeed(ticket)
	if err := f.cast(&ticket, vote); err != nil {
		return Answer{}, err
	}
	if err := f.checkUsable(ticket, vote, func() Answer { return f.changeToday(ticket, vote.Subject.Proposal) }); err != nil {
		return Answer{}, err
	}
	return f.settleChange(f.state.recount(ticket, nil), vote), nil
}

// changeToday denies a change that can no longer apply, and has no verdict on any other.
func (f *fold) changeToday(ticket graph.Ticket, proposal *statement.Proposal) Answer {
	err := f.stillApplies(ticket, proposal)
	if err == nil {
		return Answer{}
	}
	answer := says("the change no longer applies: " + err.Error())
	answer.Verdict, answer.Cause, answer.Next, answer.Remedy = statement.Deny, statement.CauseChangeFailed, fault.Hint(err), remedy.Of(err)
	return answer
}

func (f *fold) settleChange(ticket graph.Ticket, vote *statement.Vote) Answer {
	switch {
	case vote.Stance == statement.Reject && f.state.outOfReach(ticket):
		return about(f.end(ticket, statement.Rejected, statement.CauseQuorum), "the ticket is rejected: the quorum is out of reach")
	case vote.Stance != statement.Approve || !ticket.Approvals.Met():
		return about(f.save(ticket), "approvals: "+ticket.Approvals.String())
	}
	counted := f.countedFor(ticket, ticket.Approvals)
	f.endLapsed()
	var changed []graph.NodeID
	// The policies met the schema when they were proposed. Checking again would
	// let a later, stricter release derive another outcome from this record.
	err := f.Try(func() (err error) {
		changed, err = f.applyChanges(vote.Subject.Proposal.Changes, terms{base: ticket.Base, keepQuorum: !ticket.OneAdmin})
		return err
	})
	if err != nil {
		answer := about(f.end(ticket, statement.Rejected, statement.CauseChangeFailed), "the change has its votes, but no longer applies: "+err.Error())
		answer.Verdict, answer.Next, answer.Remedy = statement.Deny, fault.Hint(err), remedy.Of(err)
		return answer
	}
	f.approvers = counted
	return f.applied(ticket, changed, causeOfChange(ticket))
}

func causeOfChange(ticket graph.Ticket) statement.Cause {
	if ticket.OneAdmin {
		return statement.CauseLoneAdmin
	}
	return statement.CauseQuorum
}

func (f *fold) applied(ticket graph.Ticket, changed []graph.NodeID, cause statement.Cause) Answer {
	for _, node := range changed {
		f.PutEdge(graph.Edge{From: graph.NodeID(ticket.ID), Type: graph.EdgeModified, To: node})
	}
	return about(f.end(ticket, statement.Used, cause), "applied: "+ticket.Brief.String())
}

// RevokesKeysOf reports whether changes only revoke one account's keys, for which
// that account needs nobody's consent.
func (s State) RevokesKeysOf(account statement.AccountID, changes []statement.Change) bool {
	return onlyRevokesKeys(changes) && !slices.ContainsFunc(changes, func(change statement.Change) bool {
		key, _ := s.Graph.Key(change.Fingerprint)
		return key.Account != account
	})
}

// onlySuspendsAgents reports whether one admin is enough for a change set. Stopping an
// agent cannot wait for a quorum, and takes nobody's vote away.
func (s State) onlySuspendsAgents(changes []statement.Change) bool {
	return s.Rules >= oneAdminSuspends && !slices.ContainsFunc(changes, func(change statement.Change) bool {
		account, _ := s.Graph.Account(change.Account)
		return change.Op != statement.SuspendAccount || account.Kind != statement.Agent
	})
}
