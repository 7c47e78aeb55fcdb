package graph

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Ticket is a request or a proposal that needs people's approval. Its subject
// stays in the log, at Record.
type Ticket struct {
	ID statement.TicketID `json:"id"`
	// Status is as of the last record that touched the ticket.
	Status    statement.TicketStatus `json:"status"`
	Requester statement.AccountID    `json:"requester"`
	For       statement.AccountID    `json:"for,omitempty"`
	Brief     statement.Brief        `json:"brief"`
	// Digest and Match are those of its statement.Subject.
	Digest statement.Digest `json:"digest"`
	Match  statement.Digest `json:"match"`
	Record uint64           `json:"record"`
	// Base is how much of the log a proposer had seen.
	Base uint64 `json:"base,omitzero"`
	// OneAdmin is set on a change that takes one admin, whatever the quorum.
	OneAdmin bool `json:"one_admin,omitzero"`

	// Series is that of a command's subject, and Previous the ticket before this one in it.
	Series   statement.Digest   `json:"series,omitempty"`
	Previous statement.TicketID `json:"previous,omitempty"`
	// Host is the machine that a command is bound to. A series goes on from one to the next.
	Host string `json:"host,omitempty"`
	// Replaces is the ticket of the series that was dismissed as stale for this one.
	Replaces statement.TicketID `json:"replaces,omitempty"`
	// Since is the last ticket of the series that was approved: this one shows what
	// has changed since. SinceDigest is its Digest, or with none, the store's first tree.
	Since       statement.TicketID `json:"since,omitempty"`
	SinceDigest statement.Digest   `json:"since_digest,omitempty"`

	Policies  []statement.PolicyID `json:"policies"`
	Approvals statement.Tallies    `json:"approvals"`
	// Withheld holds where each account last rejected or retracted.
	Withheld map[statement.AccountID]uint64 `json:"withheld,omitempty"`

	OpenedAt time.Time `json:"opened_at"`
	VoteBy   time.Time `json:"vote_by"`
	UseBy    time.Time `json:"use_by,omitzero"`
	// Lasting is set from its first lasting approval on. Replace it, and never change it in place.
	Lasting *Lasting `json:"lasting,omitzero"`

	ClosedAt     time.Time       `json:"closed_at,omitzero"`
	ClosedRecord uint64          `json:"closed_record,omitzero"`
	Cause        statement.Cause `json:"cause,omitempty"`
	// Finish is absent from a used request whose outcome is unknown.
	Finish *statement.Finish `json:"finish,omitzero"`
}

// Governance reports whether the ticket is about a change set.
func (t Ticket) Governance() bool { return t.Brief.Change != nil }

// Deadline returns when an open ticket expires.
func (t Ticket) Deadline() time.Time {
	if t.Status == statement.Approved {
		return t.UseBy
	}
	if t.Lasts() && t.Lasting.Until.Before(t.VoteBy) {
		return t.Lasting.Until
	}
	return t.VoteBy
}

// Overdue reports whether the ticket is open and past its deadline. It has
// expired then, whether or not a record has said so yet.
func (t Ticket) Overdue(now time.Time) bool { return t.Status.Open() && !now.Before(t.Deadline()) }

// A TicketList is one of the lists that tickets are kept on, newest first.
type TicketList string

// Every ticket is on AllTickets, and on the lists that ListOf and ListBy give.
const (
	AllTickets  TicketList = "all"
	OpenTickets TicketList = "open"
)

// ApprovedTickets holds the open tickets that are approved or lasting. Only those can expire
// before their Deadline, as when a vote lapses. See [Writer.ListIfApproved].
const ApprovedTickets TicketList = "approved"

// ListOf returns the list that holds tickets of a status.
func ListOf(status statement.TicketStatus) TicketList {
	if status.Open() {
		return OpenTickets
	}
	return TicketList(status)
}

// ListBy returns the list of an account's own tickets.
func ListBy(requester statement.AccountID) TicketList { return TicketList(requester) }

// OpenInSeries returns the list of a series' open tickets.
func OpenInSeries(series statement.Digest) TicketList { return TicketList(series) }

// Ticket returns a ticket by its whole id.
func (g *Graph) Ticket(id statement.TicketID) (Ticket, bool) {
	return get[Ticket](g, ticketRows+string(id))
}

// TicketsEndingIn returns up to limit ids that have this ending.
func (g *Graph) TicketsEndingIn(ending string, limit int) []statement.TicketID {
	return endingIn[statement.TicketID](g, ticketEndingRows, ending, limit)
}

// LatestTicket returns the newest ticket for subjects with this match digest.
func (g *Graph) LatestTicket(match statement.Digest) (Ticket, bool) {
	id, ok := g.rows.Get(ticketMatchRows + string(match))
	if !ok {
		return Ticket{}, false
	}
	return must(g.Ticket(statement.TicketID(id))), true
}

// LatestInSeries returns the newest ticket of a series.
func (g *Graph) LatestInSeries(series statement.Digest) (Ticket, bool) {
	id, ok := g.rows.Get(ticketSeriesRows + string(series))
	if !ok {
		return Ticket{}, false
	}
	return must(g.Ticket(statement.TicketID(id))), true
}

// Tickets yields a list's tickets that were opened before a log position, or
// all of them for position zero.
func (g *Graph) Tickets(list TicketList, before uint64) iter.Seq[Ticket] {
	return func(yield func(Ticket) bool) {
		for _, id := range g.rows.Scan(list.prefix(), startBefore(before)) {
			if !yield(must(g.Ticket(statement.TicketID(id)))) {
				return
			}
		}
	}
}

// NewestTickets is the start of Tickets over several lists and some further tickets at once.
// It returns up to limit, and whether there may be more.
func (g *Graph) NewestTickets(lists []TicketList, before uint64, limit int, further ...statement.TicketID) (tickets []Ticket, more bool) {
	for _, id := range further {
		ticket := must(g.Ticket(id))
		if before == 0 || ticket.Record < before {
			tickets = append(tickets, ticket)
		}
	}
	for _, list := range lists {
		taken := 0
		for ticket := range g.Tickets(list, before) {
			tickets = append(tickets, ticket)
			taken++
			if taken == limit {
				break
			}
		}
	}
	slices.SortFunc(tickets, func(a, b Ticket) int { return cmp.Compare(b.Record, a.Record) })
	tickets = slices.CompactFunc(tickets, func(a, b Ticket) bool { return a.ID == b.ID })
	return tickets[:min(len(tickets), limit)], len(tickets) >= limit
}

// OldestTickets returns the first limit tickets of a list that were opened after a log
// position, oldest first, and whether there are more. It reads every later id on the list.
func (g *Graph) OldestTickets(list TicketList, after uint64, limit int) (tickets []Ticket, more bool) {
	var ids [][]byte
	for key, id := range g.rows.Scan(list.prefix(), "") {
		if key >= newestFirst(after) {
			break
		}
		ids = append(ids, id)
	}
	for _, id := range slices.Backward(ids[max(0, len(ids)-limit):]) {
		tickets = append(tickets, must(g.Ticket(statement.TicketID(id))))
	}
	return tickets, len(ids) > limit
}

// OverdueTickets returns up to limit tickets that are Overdue, the oldest deadline first.
func (g *Graph) OverdueTickets(now time.Time, limit int) (ids []statement.TicketID) {
	for key := range g.rows.Scan(ticketDueRows, "") {
		// The key holds the deadline, which spares every write the reading of a ticket.
		known := Ticket{Status: statement.Pending, VoteBy: time.UnixMicro(int64(readNumber([]byte(key))))}
		if len(ids) == limit || !known.Overdue(now) {
			break
		}
		ids = append(ids, statement.TicketID(key[8:]))
	}
	return ids
}

func (list TicketList) prefix() string { return ticketListRows + string(list) + separator }

// statusRows are the index rows that move when a ticket's status does.
func (t Ticket) statusRows() []string {
	rows := []string{ListOf(t.Status).prefix() + newestFirst(t.Record)}
	if t.Status.Open() {
		rows = append(rows, ticketDueRows+number(uint64(t.Deadline().UnixMicro()))+string(t.ID))
	}
	if t.Status.Open() && t.Series != "" {
		rows = append(rows, OpenInSeries(t.Series).prefix()+newestFirst(t.Record))
	}
	if t.Lasts() {
		rows = append(rows, lastingList(t.Lasting.Scope, t.Lasting.AnyArgs).prefix()+newestFirst(t.Record))
	}
	return rows
}

// PutTicket adds or replaces a ticket. It keeps the requester's count of open
// tickets, and gives a new ticket its EdgeProposed.
func (w Writer) PutTicket(t Ticket) {
	id := []byte(t.ID)
	old, exists := w.Ticket(t.ID)
	if exists {
		for _, row := range old.statusRows() {
			w.rows.Delete(row)
		}
	} else {
		w.rows.Put(AllTickets.prefix()+newestFirst(t.Record), id)
		w.rows.Put(ListBy(t.Requester).prefix()+newestFirst(t.Record), id)
		w.rows.Put(ticketEndingRows+backwards(string(t.ID)), nil)
		w.rows.Put(ticketMatchRows+string(t.Match), id)
		if t.Series != "" {
			w.rows.Put(ticketSeriesRows+string(t.Series), id)
		}
		w.PutEdge(Edge{From: NodeID(t.Requester), Type: EdgeProposed, To: NodeID(t.ID)})
	}
	for _, row := range t.statusRows() {
		w.rows.Put(row, id)
	}
	w.rows.Put(ticketRows+string(t.ID), encode(t))
	if !t.Status.Open() {
		if _, kept := w.rows.Get(lastingRows + string(t.ID)); kept {
			w.rows.Delete(lastingRows + string(t.ID))
		}
	}
	if t.TakesRoom() != old.TakesRoom() {
		usage := w.Usage(t.Requester)
		if t.TakesRoom() {
			usage.OpenTickets++
		} else {
			usage.OpenTickets--
		}
		w.PutUsage(t.Requester, usage)
	}
}

// An Approver is someone whose vote counted when a ticket was spent or a change applied.
type Approver struct {
	Account statement.AccountID `json:"account"`
	// Roles are those of the needed ones that they held at that moment.
	Roles []string              `json:"roles"`
	Key   statement.Fingerprint `json:"key"`
	At    time.Time             `json:"at"`
	// Record is the vote's position. A vote to reset the clock keeps none.
	Record  uint64             `json:"record,omitzero"`
	Comment string             `json:"comment,omitempty"`
	Lasting *statement.Lasting `json:"lasting,omitzero"`
}

// ListIfApproved puts a ticket on ApprovedTickets, or takes it off. It is apart from
// PutTicket since the graph of rules 1 has no such list.
func (w Writer) ListIfApproved(t Ticket) {
	row := ApprovedTickets.prefix() + newestFirst(t.Record)
	if t.Status == statement.Approved || t.Status.Open() && t.Lasting != nil {
		w.rows.Put(row, []byte(t.ID))
	} else if _, listed := w.rows.Get(row); listed {
		w.rows.Delete(row)
	}
}
