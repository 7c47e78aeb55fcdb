package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Lists show the word "expired", and the log spells it "expire".
func TestSearchingForExpiredFindsTheRecordOfATicketThatRanOut(t *testing.T) {
	w := kgovtest.New(t)
	lapsed := w.Ask("bot", kernel.Request{Action: "report.publish", Resource: "q3"}).Ticket
	assert.Empty(t, w.Kgov(0, "ana", "search", "expired").Stdout)

	w.Advance(25 * time.Hour)
	open := w.Ask("bot", kernel.Request{Action: "report.publish", Resource: "q4"}).Ticket // a write logs what is overdue
	found := w.Kgov(0, "ana", "search", "expired").Stdout
	assert.Regexp(t, `(?m)^\d+ .* expire \(unsigned\) +expired `+string(lapsed), found)
	assert.NotContains(t, found, "report.publish")

	assert.Contains(t, w.Kgov(0, "ana", "search", "expired", lapsed.Short()).Stdout, string(lapsed))
	assert.Empty(t, w.Kgov(0, "ana", "search", "expired", open.Short()).Stdout)
}
