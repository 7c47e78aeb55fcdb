package web_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// BenchmarkPages times whole requests over loopback, on a store with 100,000
// accounts, 10,000 policies and 100,000 tickets. Every ticket is open, which is
// the worst case: each that a page looks at is decided afresh.
func BenchmarkPages(b *testing.B) {
	const size = 100_000
	founding := [][]statement.Change{
		kgovtest.Human("dee"), kgovtest.Setting("max_open_tickets", "1000000"),
		kgovtest.Setting("records_per_hour", "1000000"), kgovtest.Setting("bytes_per_hour", "10000000000"), agents(size),
	}
	for i := range size / 10 {
		founding = append(founding, kgovtest.Policy(statement.PolicyID(fmt.Sprintf("POL-%05d", i)),
			fmt.Sprintf(`permit (principal, action == Action::"report.read", resource == Resource::"r%d");`, i)))
	}
	w := kgovtest.New(b, founding...)
	w.SkipAudit = true
	askMany(w, "bot", size-1)
	id := ask(w, "bot", "last")

	ana, dee := serve(w, "ana").enter(), serve(w, "dee").enter()
	require.Contains(b, ana.ok("overview").text(), "too many tickets to go through")
	for _, page := range []struct {
		name, path string
		client     *client
	}{
		{"inbox", "inbox", ana}, {"inbox with nothing for me", "inbox", dee},
		{"ticket", "ticket?id=" + string(id), ana}, {"pulse", "pulse?ticket=" + string(id), ana},
		{"tickets", "tickets", ana}, {"oldest tickets", "tickets?before=100", ana}, {"expired tickets", "tickets?status=expired", ana},
		{"accounts", "accounts?from=n050000", ana}, {"policies", "policies?from=05000", ana},
		{"log", "log", ana}, {"filtered log", "log?account=ACC-bot&kind=request&before=50000", ana},
		{"log with no match", "log?account=ACC-bot&kind=vote", ana}, {"founding record", "record?seq=0", ana}, {"overview", "overview", ana},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				page.client.ok(page.path)
			}
		})
	}
}
