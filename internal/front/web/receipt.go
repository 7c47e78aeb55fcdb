package web

import (
	"crypto/rand"
	"slices"
	"sync"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A receipt tells a person what they have just signed, on the page that comes next.
type receipt struct {
	Key      string             `json:"key"`
	Did      string             `json:"did"`
	Ticket   statement.TicketID `json:"ticket"`
	Brief    string             `json:"brief"`
	Followed string             `json:"followed"`
	Tone     present.Tone       `json:"tone"`
	// Sent is the ticket whose form was sent, so that the browser can forget its comment.
	Sent statement.TicketID `json:"sent"`
}

func receiptFor(form signedForm, ticket graph.Ticket) *receipt {
	var body statement.Body
	if form.Stance != "" {
		body.Vote = &statement.Vote{Stance: form.Stance}
	}
	r := &receipt{Key: rand.Text(), Did: present.Did(body), Ticket: ticket.ID, Brief: text.Clip(ticket.Brief.String(), 160), Followed: present.Followed(body, ticket), Sent: form.From}
	if form.Stance == "" || form.Stance == statement.Approve {
		r.Tone = present.Added
	}
	return r
}

// receipts holds a session's last few, until a page shows them. Its zero value is ready.
type receipts struct {
	mu      sync.Mutex
	unshown []*receipt
}

func (r *receipts) keep(done *receipt) {
	const most = 16
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unshown = append(r.unshown[max(0, len(r.unshown)-most):], done)
}

func (r *receipts) all() []*receipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.unshown)
}

// take returns a receipt once, or nil.
func (r *receipts) take(key string) *receipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.unshown, func(done *receipt) bool { return done.Key == key })
	if i < 0 {
		return nil
	}
	done := r.unshown[i]
	r.unshown = slices.Delete(r.unshown, i, i+1)
	return done
}
