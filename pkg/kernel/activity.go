package kernel

import (
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// CountStep is the length of time by which decisions are counted. Every time zone's days
// and hours begin at a multiple of it.
const CountStep = 15 * time.Minute

// Recent chooses the end of the log.
type Recent struct {
	Since time.Time `json:"since"`
	// Before continues a list below this position.
	Before uint64 `json:"before,omitzero"`
}

// Decisions counts requests by their verdict, and frames that asked to run an entry.
type Decisions struct {
	Allowed int `json:"allowed"`
	Asked   int `json:"asked"`
	Denied  int `json:"denied"`
}

// Plus returns the sum.
func (d Decisions) Plus(other Decisions) Decisions {
	return Decisions{d.Allowed + other.Allowed, d.Asked + other.Asked, d.Denied + other.Denied}
}

// Total counts them all.
func (d Decisions) Total() int { return d.Allowed + d.Asked + d.Denied }

// A Count is some of one account's decisions in the CountStep from a time on. Add up
// those of every page.
type Count struct {
	Account statement.AccountID `json:"account"`
	From    time.Time           `json:"from"`
	Decisions
}

// An Ask is a ticket that was put to people, with their answers.
type Ask struct {
	Ticket    statement.TicketID     `json:"ticket"`
	Requester statement.AccountID    `json:"requester"`
	Brief     statement.Brief        `json:"brief"`
	Status    statement.TicketStatus `json:"status"`
	OpenedAt  time.Time              `json:"opened_at"`
	// Approved is set if it had all of its approvals, whether or not it was then used.
	Approved bool `json:"approved,omitzero"`
	// Same is equal for one account's tickets for the same command, whatever its files
	// hold, or for the same action on the same resource. A change set has none.
	Same    statement.Digest `json:"same,omitempty"`
	Answers []Answer         `json:"answers,omitempty"`
}

// An Answer is a standing vote by someone other than the requester.
type Answer struct {
	Account statement.AccountID `json:"account"`
	Stance  statement.Stance    `json:"stance"`
	At      time.Time           `json:"at"`
}
