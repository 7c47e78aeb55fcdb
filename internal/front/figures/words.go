package figures

import (
	"fmt"
	"time"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
)

// Seconds shows a figure of Waits.
func Seconds(seconds float64) string {
	return present.Span(time.Duration(seconds * float64(time.Second)))
}

// String says what was decided.
func (s Series) String() string {
	return fmt.Sprintf("%d allowed, %d asked, %d denied", s.Allowed, s.Asked, s.Denied)
}

// String says how long the answers took.
func (w Waits) String() string {
	return fmt.Sprintf("half within %s, nine in ten within %s", Seconds(w.Median), Seconds(w.Slow))
}

// Answered accounts for every ticket that was looked at.
func (a Asking) Answered() string {
	return fmt.Sprintf("%s: %d answered, %d still waiting, %d ended with no answer", text.Count(a.Tickets, "ticket"), a.FirstAnswers.Count, a.Waiting, a.Unanswered)
}

// Partial says so if some of the period's tickets were left out.
func (a Asking) Partial() string {
	if a.TicketsSince.IsZero() {
		return ""
	}
	return "there are too many tickets to go through, so these are only those after " + present.Time(a.TicketsSince)
}

// Fared says how a request's tickets ended.
func (r Request) Fared() string {
	return fmt.Sprintf("%s: %d approved, %d rejected", text.Count(r.Tickets, "ticket"), r.Approved, r.Rejected)
}
