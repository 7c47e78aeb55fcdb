package kernel

import (
	"context"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Standing is a ticket with its status and count as of now. It leaves out the
// subject, which may be large.
type Standing struct {
	graph.Ticket
	Votes []Vote `json:"votes"`
	// Awaiting lists up to 50 people in each role whose vote could still count.
	Awaiting []statement.AccountID `json:"awaiting"`
	// Today is the decision that an open request would get with no votes. For a change,
	// it is a denial if that can no longer apply. A ticket that is denied takes no approval.
	Today Decision `json:"today,omitzero"`
	// Ending says how it ended, if it has, with the comments of those who rejected it.
	Ending string `json:"ending,omitempty"`
	// LogSize is how much of the log this takes in.
	LogSize uint64 `json:"log_size"`
}

// Settled reports whether votes can do no more for the ticket.
func (s Standing) Settled() bool {
	return s.Status != statement.Pending || s.Today.Verdict == statement.Deny
}

// A Ticket is all that an approver needs: a Standing, with its subject.
type Ticket struct {
	graph.Ticket
	Subject  statement.Subject     `json:"subject"`
	Votes    []Vote                `json:"votes"`
	Awaiting []statement.AccountID `json:"awaiting"`
	Today    Decision              `json:"today,omitzero"`
	Ending   string                `json:"ending,omitempty"`
}

// A Vote is one account's standing vote on a ticket.
type Vote struct {
	Account statement.AccountID `json:"account"`
	Stance  statement.Stance    `json:"stance"`
	// Lapsed is set if the vote no longer counts, or did not when the ticket ended.
	Lapsed bool `json:"lapsed,omitzero"`
	graph.Vote
}

// A TicketFilter chooses tickets. Its zero value chooses all.
type TicketFilter struct {
	// Status is as of now: a ticket past its deadline is expired, logged or not.
	Status statement.TicketStatus `json:"status,omitempty"`
	// Open chooses the pending and the approved.
	Open bool `json:"open,omitzero"`
	// Awaiting chooses those on which this account's vote is wanted.
	Awaiting statement.AccountID `json:"awaiting,omitempty"`
	// Voter chooses nothing, and marks those on which this account's vote is wanted.
	Voter     statement.AccountID `json:"voter,omitempty"`
	Requester statement.AccountID `json:"requester,omitempty"`
	// Since and Until bound when it was opened.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Before continues a list after the ticket with this Record.
	Before uint64 `json:"before,omitzero"`
	// Queue chooses open tickets, oldest first, and goes on from After in place of Before.
	Queue bool   `json:"queue,omitzero"`
	After uint64 `json:"after,omitzero"`
}

// A ListedTicket is a ticket in a list, with its status and count as of now.
type ListedTicket struct {
	graph.Ticket
	// Awaited is set if the ticket waits for the filter's Awaiting or Voter.
	Awaited bool `json:"awaited,omitzero"`
	// Denial is why an open ticket could not be used today, whatever its votes.
	Denial string `json:"denial,omitempty"`
}

// A Hindsight is what only the past can tell of a finished ticket.
type Hindsight struct {
	// Diffs are those that its change made, if it was applied.
	Diffs []Diff `json:"diffs,omitempty"`
	// Policies are those of its policies that have changed since, as they were at its end.
	Policies []graph.Policy `json:"policies,omitempty"`
}

// VoteBody returns a vote on exactly the subject that this Ticket shows.
func (t Ticket) VoteBody(stance statement.Stance, comment string) statement.Body {
	return statement.Body{Vote: &statement.Vote{Stance: stance, Ticket: t.ID, Subject: t.Subject, Comment: comment, Since: t.SinceDigest}}
}

// LastingBody returns an approval of that subject which lasts on some terms.
func (t Ticket) LastingBody(terms statement.Lasting, comment string) statement.Body {
	body := t.VoteBody(statement.Approve, comment)
	body.Vote.Lasting = &terms
	return body
}

// Vote signs and submits a vote on a ticket as it was shown.
func (c *Client) Vote(ctx context.Context, signer ssh.Signer, shown Ticket, stance statement.Stance, comment string) (Decision, error) {
	return c.Send(ctx, signer, shown.VoteBody(stance, comment))
}

// Ticket returns a ticket by its whole id, or by an ending that only it has.
func (c *Client) Ticket(ctx context.Context, id statement.TicketID) (Ticket, error) {
	standing, err := c.Standing(ctx, id)
	if err != nil {
		return Ticket{}, err
	}
	return c.withSubject(ctx, standing)
}

func (c *Client) withSubject(ctx context.Context, s Standing) (Ticket, error) {
	opening, err := c.Record(ctx, s.Record)
	if err != nil {
		return Ticket{}, err
	}
	subject, err := opening.subjectOf(s.Ticket)
	return Ticket{s.Ticket, subject, s.Votes, s.Awaiting, s.Today, s.Ending}, err
}

// Awaits reports whether a ticket is waiting for an account's vote.
func (c *Client) Awaits(ctx context.Context, ticket graph.Ticket, voter statement.AccountID) (bool, error) {
	page, err := c.ListTickets(ctx, TicketFilter{Voter: voter, Before: ticket.Record + 1}, 1)
	return len(page.Items) == 1 && page.Items[0].ID == ticket.ID && page.Items[0].Awaited, err
}
