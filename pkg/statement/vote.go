package statement

// A Subject is what a ticket is about: one account's request or proposal.
type Subject struct {
	Account  AccountID `json:"account"`
	Request  *Request  `json:"request,omitzero"`
	Proposal *Proposal `json:"proposal,omitzero"`
}

// Digest covers the whole subject, as approvers see it.
func (s Subject) Digest() Digest { return DigestOf(canonical(s)) }

// Match is equal for subjects that share a ticket: the same request from the
// same account, or the same changes from anyone, whatever is said beside them.
// A snapshot is the same request in any checkout, and on any machine.
func (s Subject) Match() Digest {
	if s.Proposal != nil {
		return Subject{Proposal: &Proposal{Changes: s.Proposal.Changes}}.Digest()
	}
	return Subject{Account: s.Account, Request: s.Request.essence()}.Digest()
}

func (r *Request) essence() *Request {
	request := *r
	request.Reason, request.Notes, request.NotSecret = "", nil, false
	if r.Command != nil {
		command := *r.Command
		// Its parts follow from its words, and from what its globs happen to match.
		request.Parts, request.OnlyParts, request.PartsCut = nil, false, false
		if command.Entry.Run == RunSnapshot {
			command.Root, command.Worktree, command.Path = "", "", ""
		}
		request.Command = &command
	}
	return &request
}

// Series is equal for one account's requests to run the same command in the same
// place, brokered or not, whatever its files and inputs hold. Each ticket of a series
// follows the one before. A subject that is not a command has none.
func (s Subject) Series() Digest {
	if s.Request == nil || s.Request.Command == nil {
		return ""
	}
	request := s.Request.essence()
	c := request.Command
	request.Command = &Command{Root: c.Root, Dir: c.Dir, Entry: c.Entry, Args: c.Args, Carried: c.Carried, Brokered: c.Brokered, OwnShell: c.OwnShell, Confined: c.OwnShell && c.Confined}
	request.Command.Entry.Pins, request.Command.Entry.SignedBy, request.Command.Entry.Signature = nil, "", ""
	return Subject{Account: s.Account, Request: request}.Digest()
}

// Reason returns the requester's own words.
func (s Subject) Reason() string {
	if s.Proposal != nil {
		return s.Proposal.Reason
	}
	return s.Request.Reason
}

// Check reports the first thing wrong with the subject's shape.
func (s Subject) Check() error {
	switch {
	case (s.Request == nil) == (s.Proposal == nil):
		return malformed("", "a ticket is about one request or one proposal")
	case s.Request != nil:
		return firstError(s.Account.Check(), s.Request.Check())
	}
	return firstError(s.Account.Check(), s.Proposal.Check())
}

// A Stance is what a vote says.
type Stance string

// The stances.
const (
	Approve Stance = "approve"
	Reject  Stance = "reject"
	Retract Stance = "retract" // takes the voter's earlier vote back
)

// A Vote carries the ticket's whole subject, so that a signer with no store at
// hand sees what they sign.
type Vote struct {
	Stance  Stance   `json:"stance"`
	Ticket  TicketID `json:"ticket"`
	Subject Subject  `json:"subject"`
	Comment string   `json:"comment,omitempty"`
	// Since is what the voter was shown changes against: the ticket's SinceDigest.
	Since Digest `json:"since,omitempty"`
	// Lasting is set on an approval that covers more than one use.
	Lasting *Lasting `json:"lasting,omitzero"`
}

// Check reports the first thing wrong with the vote's shape.
func (v *Vote) Check() error {
	if v.Stance != Approve && v.Stance != Reject && v.Stance != Retract {
		return malformed("use approve, reject or retract", "%.200q is not a stance", string(v.Stance))
	}
	if v.Lasting != nil {
		if v.Stance != Approve || v.Subject.Request == nil {
			return malformed("vote without those terms", "only the approval of a request can last")
		}
		if err := v.Lasting.Check(); err != nil {
			return err
		}
	}
	return firstError(checkText("since", string(v.Since), MaxIDBytes), v.Ticket.Check(), v.Subject.Check(), checkText("the comment", v.Comment, MaxReasonBytes))
}

// A Withdrawal is a requester's ending of their own ticket.
type Withdrawal struct {
	Ticket TicketID `json:"ticket"`
}

// A TicketStatus is where a ticket stands.
type TicketStatus string

// A ticket goes from pending to approved to used, or ends early.
const (
	Pending   TicketStatus = "pending"
	Approved  TicketStatus = "approved"
	Used      TicketStatus = "used"
	Rejected  TicketStatus = "rejected"
	Withdrawn TicketStatus = "withdrawn"
	Expired   TicketStatus = "expired"
)

// Open reports whether the ticket can still be voted on or used.
func (s TicketStatus) Open() bool { return s == Pending || s == Approved }

// TicketStatuses lists every status that a ticket can have.
func TicketStatuses() []TicketStatus {
	return []TicketStatus{Pending, Approved, Used, Rejected, Withdrawn, Expired}
}
