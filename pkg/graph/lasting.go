package graph

import (
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// Lasting is the state of a ticket that has had a lasting approval. Its terms are the
// narrowest among the ticket's approvals.
type Lasting struct {
	// From is when the ticket was first approved. Until is set from then on, while it has a vote.
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Used counts its uses, and Uses is the most that there can be; zero for any number.
	Used       int  `json:"used"`
	Uses       int  `json:"uses,omitzero"`
	AnyArgs    bool `json:"any_args,omitzero"`
	AnyContent bool `json:"any_content,omitzero"`

	Scope statement.Scope `json:"scope"`
}

// Lasts reports whether a ticket is a lasting approval whose time has begun.
func (t Ticket) Lasts() bool { return t.Status.Open() && t.Lasting != nil && !t.Lasting.Until.IsZero() }

// TakesRoom reports whether a ticket counts against its requester's cap. That keeps an
// inbox from being flooded, and a lasting approval has left the inbox.
func (t Ticket) TakesRoom() bool { return t.Status.Open() && !t.Lasts() }

// LastingLists returns the lists of the tickets that could cover a request: those for
// its very arguments, and those that allow further ones.
func LastingLists(scope statement.Scope) []TicketList {
	return []TicketList{lastingList(scope, false), lastingList(scope, true)}
}

func lastingList(scope statement.Scope, anyArgs bool) TicketList {
	if anyArgs {
		return TicketList("lasting " + scope.Family)
	}
	return TicketList("lasting " + scope.Family + scope.Arguments)
}

// KeptRequest returns the request of an open ticket that lasts, or whose approval outlasts its time for votes.
func (g *Graph) KeptRequest(id statement.TicketID) (*statement.Request, bool) {
	request, kept := get[statement.Request](g, lastingRows+string(id))
	return &request, kept
}

// LastingRequest is KeptRequest for a ticket whose Lasting is set, which must have one.
func (g *Graph) LastingRequest(id statement.TicketID) *statement.Request {
	return must(g.KeptRequest(id))
}

// KeepRequest keeps a ticket's request until the ticket ends, since the rules cannot read the log.
func (w Writer) KeepRequest(id statement.TicketID, request *statement.Request) {
	w.rows.Put(lastingRows+string(id), encode(request))
}
