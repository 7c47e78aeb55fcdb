package present

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Offer is one way to say yes to a ticket.
type Offer struct {
	// Label is "once", "for an hour" or "always", and Allows is what that means here.
	Label  string
	Allows []string
	// Lasting is set for an hour, and Always for always.
	Lasting *statement.Lasting
	Always  *kernel.Always
}

// Offers returns the ways in which a pending request can be approved, "once" first. A
// governance change has none: it is approved or it is not.
func Offers(ctx context.Context, k *kernel.Client, ticket kernel.Ticket) ([]Offer, error) {
	if ticket.Governance() || ticket.Status != statement.Pending {
		return nil, nil
	}
	overview, err := k.Overview(ctx)
	if err != nil {
		return nil, err
	}
	settings := overview.Settings
	offers := []Offer{{Label: "once", Allows: []string{fmt.Sprintf("%s may do exactly this once, within %s of its approval", ticket.Requester, settings.UseWindow)}}}
	if ticket.Today.Verdict != statement.NeedsApproval {
		return offers, nil
	}
	// The narrowest terms win, so after an approval for one use no other could last.
	forOneUse := slices.ContainsFunc(ticket.Votes, func(vote kernel.Vote) bool { return vote.Lasting == nil })
	if ticket.Today.EachTime == "" && !forOneUse {
		hour := Offer{Label: "for an hour", Lasting: &statement.Lasting{Seconds: int64(time.Hour / time.Second)}}
		if most := settings.MaxLasting; most < graph.Seconds(hour.Lasting.Seconds) {
			hour.Label, hour.Lasting.Seconds = "for "+most.String(), int64(most)
		}
		hour.Allows = Terms(ticket.Subject, *hour.Lasting)
		offers = append(offers, hour)
	}
	always, err := k.Always(ctx, ticket)
	if errors.Is(err, kernel.ErrRefused) {
		return offers, nil
	}
	return append(offers, Offer{Label: "always", Always: &always, Allows: AlwaysAllows(ticket.Requester, always)}), err
}

// CheckAlways refuses to make a policy of a ticket that has ended since it was offered, as by someone's
// rejection. A stale one will do, since the policy covers any files.
func CheckAlways(ctx context.Context, k *kernel.Client, id statement.TicketID) error {
	ticket, err := k.Ticket(ctx, id)
	if err == nil && !ticket.Status.Open() {
		return fault.New(kernel.ErrRefused, "read `kgov ticket show "+id.Short()+"`; `kgov policy always "+id.Short()+"` proposes the policy all the same",
			"%s is %s by now", id.Short(), ticket.Status)
	}
	return err
}

// OfferFields describes offers beside a prompt.
func OfferFields(offers []Offer) (f Fields) {
	for _, offer := range offers {
		f.Add(offer.Title(), Plain, offer.Allows...)
	}
	return f
}

// Title is the label with a capital.
func (o Offer) Title() string { return strings.ToUpper(o.Label[:1]) + o.Label[1:] }

// AlwaysAllows says exactly what a drafted policy would allow.
func AlwaysAllows(account statement.AccountID, always kernel.Always) []string {
	lines := []string{fmt.Sprintf("proposes the policy %s to the admins: until it is removed, %s needs no approval for", always.Change.Policy, account)}
	for _, r := range always.Permitted {
		what := r.Action + " " + text.Word(r.Resource)
		if c := r.Command; c != nil {
			what = text.Words(c.Words()) + ", in the folder " + text.Word(path.Clean(c.Dir))
		}
		if len(r.Params) > 0 {
			what += ", with " + strings.Join(assignments(r.Params), " ")
		}
		lines = append(lines, "  "+what+", "+effectsLimit(r.AllEffects()))
	}
	if slices.ContainsFunc(always.Permitted, func(r *statement.Request) bool { return r.Command != nil }) {
		return append(lines, "alone or in a shell line, in any checkout, on ANY FILES AND INPUT, so on whatever code is there")
	}
	return append(lines, "with ANY INPUT")
}
