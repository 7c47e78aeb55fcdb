package governor

import (
	"time"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func (f *fold) vote(vote *statement.Vote) (Answer, error) {
	ticket, err := f.namedTicket(vote.Ticket)
	if err != nil {
		return Answer{}, err
	}
	if vote.Subject.Digest() != ticket.Digest {
		return Answer{}, refuse("prepare the vote again from the store", "the vote describes something other than what %s asks for", ticket.ID)
	}
	if vote.Stance == statement.Approve && vote.Since != ticket.SinceDigest {
		return Answer{}, refuse("prepare the vote again from the store", "the vote was shown changes since something other than what %s follows", ticket.ID)
	}
	if vote.Stance == statement.Approve && ticket.Since != "" && f.state.takenBack(ticket.Since) {
		return Answer{}, refuse("reject it; when it is asked for again, the new ticket shows all that has changed",
			"%s shows only what has changed since %s, whose approval was taken back", ticket.ID.Short(), ticket.Since.Short())
	}
	if ticket.Governance() {
		return f.voteOnChange(ticket, vote)
	}
	return f.voteOnRequest(ticket, vote)
}

func (f *fold) voteOnRequest(ticket graph.Ticket, vote *statement.Vote) (Answer, error) {
	today := known(f.Decide(f.state, ticket.Requester, vote.Subject.Request))
	ticket = f.state.recount(ticket, today) // who may vote depends on today's needs
	if err := f.checkTerms(ticket, vote, today()); err != nil {
		return Answer{}, err
	}
	if err := f.cast(&ticket, vote); err != nil {
		return Answer{}, err
	}
	if err := f.checkUsable(ticket, vote, today); err != nil {
		return Answer{}, err
	}
	if vote.Lasting != nil && ticket.Lasting == nil {
		ticket.Lasting = f.state.firstLasting(ticket, vote.Subject)
		f.KeepRequest(ticket.ID, vote.Subject.Request)
	}
	if vote.Stance == statement.Reject {
		ticket.Approvals = f.state.tally(ticket, ticket.Approvals)
		return about(f.end(ticket, statement.Rejected, ""), "the ticket is rejected"), nil
	}
	if vote.Stance == statement.Approve && ticket.Status != statement.Approved {
		ticket.UseBy = time.Time{} // if this vote completes the count, the full time to use it follows
	}
	ticket = f.save(f.state.expireIfOverdue(f.state.recount(ticket, today)))
	if f.state.Rules >= endedStayEnded && ticket.Status == statement.Approved && ticket.Lasting == nil && ticket.UseBy.After(ticket.VoteBy) {
		f.KeepRequest(ticket.ID, vote.Subject.Request) // for endLapsed
	}
	if ticket.Status == statement.Expired {
		return about(ticket, "the ticket's time is over"), nil
	}
	reason := "approvals: " + ticket.Approvals.String()
	if ticket.Status == statement.Approved && ticket.Lasts() {
		reason += "; it lasts until " + formatTime(ticket.Lasting.Until)
		if ticket.Lasting.Uses > 0 {
			reason += ", for at most " + text.Count(ticket.Lasting.Uses-ticket.Lasting.Used, "use")
		}
	}
	return about(ticket, reason), nil
}

// checkUsable refuses to approve what is denied today. Such an approval would lie in wait
// for the denial to be lifted, when its voter may think otherwise.
func (f *fold) checkUsable(ticket graph.Ticket, vote *statement.Vote, today func() Answer) error {
	if f.state.Rules < deniedTakeNoApproval || vote.Stance != statement.Approve {
		return nil
	}
	if answer := today(); answer.Verdict == statement.Deny {
		return refuse("reject it, or leave it to expire", "%s cannot be used, so it takes no approval: %s", ticket.ID.Short(), answer.Reason)
	}
	return nil
}

// cast records the actor's stance, in place of any earlier one.
func (f *fold) cast(ticket *graph.Ticket, vote *statement.Vote) error {
	stance := vote.Stance
	from, to := graph.NodeID(f.actor.ID), graph.NodeID(ticket.ID)
	_, approved := f.Edge(from, graph.EdgeApproved, to)
	earlier, rejected := f.Edge(from, graph.EdgeRejected, to)
	switch {
	case stance == statement.Retract && !approved && !rejected:
		return remedy.For(remedy.ShowVotes, ticket.ID).Errorf(ErrRefused, "%s has no vote on %s to take back", f.actor.ID, ticket.ID)
	case stance == statement.Reject && rejected && earlier.Vote.Key == f.key:
		return refuse("", "%s has rejected %s already", f.actor.ID, ticket.ID)
	case stance != statement.Retract:
		if err := f.checkVoter(*ticket, stance); err != nil {
			return err
		}
	}
	f.DeleteEdge(from, graph.EdgeApproved, to)
	f.DeleteEdge(from, graph.EdgeRejected, to)
	if stance != statement.Approve {
		if ticket.Withheld == nil {
			ticket.Withheld = map[statement.AccountID]uint64{}
		}
		ticket.Withheld[f.actor.ID] = f.record.Seq
	}
	if stance == statement.Retract {
		return nil
	}
	edge := graph.Edge{From: from, Type: graph.EdgeApproved, To: to, Vote: &graph.Vote{
		Key: f.key, Signature: f.record.Signature, Record: f.record.Seq, At: f.state.Now, Comment: vote.Comment, Lasting: vote.Lasting,
	}}
	if ticket.Lasting != nil {
		edge.Vote.UsesBefore = ticket.Lasting.Used
	}
	if stance == statement.Reject {
		edge.Type = graph.EdgeRejected
	}
	f.PutEdge(edge)
	return nil
}

func (f *fold) checkVoter(ticket graph.Ticket, stance statement.Stance) error {
	voter, whoCan := f.actor, remedy.For(remedy.ShowVoters, ticket.ID)
	judged := ticket
	if stance == statement.Reject {
		judged.For = "" // naming a person is only a host's claim, and must not take away their veto
	}
	switch why := qualify(voter, judged); {
	case why == notAPerson:
		return whoCan.Errorf(ErrRefused, "%s is an agent, and only people vote", voter.ID)
	case why == ownRequest:
		return whoCan.Errorf(ErrRefused, "%s cannot vote on their own request", voter.ID)
	case len(ticket.Approvals) == 0:
		return refuse("the requester can go ahead", "%s no longer needs approval", ticket.ID)
	case why != qualified:
		return whoCan.Errorf(ErrRefused, "%s holds no role that %s needs (%s)", voter.ID, ticket.ID, ticket.Approvals)
	case stance != statement.Approve:
	// Otherwise whoever held a signed approval could submit it after its voter said no.
	case f.statement.Head.Size <= ticket.Withheld[voter.ID]:
		return refuse("to approve after all, vote again", "this approval was signed before %s changed their mind in record %d", voter.ID, ticket.Withheld[voter.ID])
	case !f.state.Now.Before(ticket.VoteBy):
		return refuse("the requester can ask again once it has ended or is withdrawn", "voting on %s ended at %s", ticket.ID, formatTime(ticket.VoteBy))
	}
	return nil
}
