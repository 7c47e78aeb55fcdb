package present

import (
	"context"
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Votes says who voted how, and with which key.
func Votes(votes []kernel.Vote) (lines []Line) {
	for _, vote := range votes {
		line := voteLine(vote)
		line.Text += fmt.Sprintf(" at %s (record %d, key %s)", Time(vote.At), vote.Record, vote.Key)
		lines = append(append(lines, lapsed(line, vote)), quotation(vote.Comment)...)
	}
	return lines
}

func voteLine(vote kernel.Vote) Line {
	switch vote.Stance {
	case statement.Reject:
		return Line{string(vote.Account) + " rejected", Removed}
	case statement.Retract:
		return Line{Text: string(vote.Account) + " took back their vote"}
	}
	return Line{string(vote.Account) + " approved" + briefTerms(vote.Lasting), Added}
}

func lapsed(line Line, vote kernel.Vote) Line {
	if vote.Lapsed {
		return Line{line.Text + ", which lapsed and does not count", Warning}
	}
	return line
}

// quotation is someone's words among kgov's own, marked so that they cannot pass for those.
func quotation(words string) (lines []Line) {
	for _, line := range text.ProseLines(words) {
		lines = append(lines, Line{line, Quoted})
	}
	return lines
}

// maxEarlierVotes bounds the votes that are read back from the log.
const maxEarlierVotes = 20

// earlierVotes returns the latest votes that no longer stand, and the retractions that
// took them back, oldest first. The graph keeps neither.
func earlierVotes(ctx context.Context, k *kernel.Client, ticket kernel.Ticket) (earlier []kernel.Vote, err error) {
	if len(ticket.Withheld) == 0 {
		return nil, nil
	}
	for entry, err := range k.Log(ctx, kernel.LogFilter{Ticket: ticket.ID, Kind: statement.KindVote}) {
		if err != nil {
			return nil, err
		}
		if len(earlier) == maxEarlierVotes {
			break
		}
		if !slices.ContainsFunc(ticket.Votes, func(vote kernel.Vote) bool { return vote.Record == entry.Seq }) {
			vote := entry.Statement.Body.Vote
			earlier = append(earlier, kernel.Vote{Account: entry.Account, Stance: vote.Stance, Vote: graph.Vote{Record: entry.Seq, At: entry.Time, Comment: vote.Comment, Lasting: vote.Lasting}})
		}
	}
	slices.Reverse(earlier)
	return earlier, nil
}

func earlierLines(votes []kernel.Vote) (lines []Line) {
	for _, vote := range votes {
		line := Line{Text: fmt.Sprintf("%s at %s (record %d)", voteLine(vote).Text, Time(vote.At), vote.Record)}
		lines = append(append(lines, line), quotation(vote.Comment)...)
	}
	return lines
}

// Did says what a person has just done with a statement about a ticket: "You approved".
func Did(body statement.Body) string {
	switch vote := body.Vote; {
	case body.Withdraw != nil:
		return "You withdrew"
	case vote == nil:
		return "You proposed"
	case vote.Stance == statement.Reject:
		return "You rejected"
	case vote.Stance == statement.Retract:
		return "You took back your vote on"
	}
	return "You approved"
}

// StillAllowed tells someone who has said no to a ticket what lets its request go ahead all the same, if anything does.
func StillAllowed(ctx context.Context, k *kernel.Client, id statement.TicketID) string {
	ticket, err := k.Ticket(ctx, id)
	if err != nil || ticket.Subject.Request == nil {
		return ""
	}
	switch now, err := k.Check(ctx, ticket.Requester, *ticket.Subject.Request); {
	case err != nil:
	case now.Status == statement.Approved && now.Ticket != ticket.ID:
		return fmt.Sprintf("%s can still do this under the ticket %s; `kgov ticket reject %[2]s` ends that", ticket.Requester, now.Ticket.Short())
	case now.Allowed() && len(now.Policies) > 0:
		return fmt.Sprintf("%s needs no ticket for this, under %s; `kgov policy remove POL-ID` takes a policy back", ticket.Requester, text.Join(now.Policies))
	}
	return pendingAlways(ctx, k, ticket)
}

func pendingAlways(ctx context.Context, k *kernel.Client, ticket kernel.Ticket) string {
	always, err := k.AlwaysLike(ctx, ticket)
	if err != nil {
		return ""
	}
	match := statement.Subject{Proposal: &statement.Proposal{Changes: []statement.Change{always.Change}}}.Match()
	for open, err := range k.Tickets(ctx, kernel.TicketFilter{Open: true}) {
		if err != nil || open.Record < ticket.Record { // they come newest first
			break
		}
		if open.Match == match {
			return "a policy that allows this always still waits for votes; `kgov ticket reject " + open.ID.Short() + "` votes against it"
		}
	}
	return ""
}

// Followed says what came of that, given the ticket as it then is. It is empty if Did says all.
func Followed(body statement.Body, ticket graph.Ticket) string {
	approvals := ticket.Approvals.String()
	switch ticket.Status {
	case statement.Pending:
		if body.Vote != nil && body.Vote.Stance == statement.Reject {
			return "It stays open, since the other admins could still make a quorum: " + approvals + "."
		}
		return "It still waits for approvals: " + approvals + "."
	case statement.Approved:
		return fmt.Sprintf("It is approved, with %s: %s can go ahead%s.", approvals, ticket.Requester, howLong(ticket))
	case statement.Used:
		if ticket.Governance() {
			return "The change is applied."
		}
		return string(ticket.Requester) + " has gone ahead."
	case statement.Expired:
		return "Its time has run out."
	}
	if body.Vote != nil && body.Vote.Stance != statement.Reject { // since when someone else has ended it
		return "It has been " + string(ticket.Status) + " since."
	}
	return ""
}

func howLong(ticket graph.Ticket) string {
	if ticket.Lasts() {
		return fmt.Sprintf(" %s, until %s", howOften(max(0, ticket.Lasting.Uses-ticket.Lasting.Used)), Time(ticket.Lasting.Until))
	}
	return " once, until " + Time(ticket.Deadline())
}
