//go:build unix

package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// newCrowd makes a world in which bot may leave any number of tickets open.
func newCrowd(t *testing.T, more ...[]statement.Change) *kgovtest.World {
	return kgovtest.New(t, append(more, kgovtest.Setting("max_open_tickets", "100000"))...)
}

// A job is a command that needs approval, and leaves a mark each time it runs.
type job struct {
	w     *kgovtest.World
	marks string
}

func newJob(w *kgovtest.World, name string) job { return job{w, filepath.Join(w.Home, name+".marks")} }

func (j job) args() []string {
	return []string{"exec", "-f", "json", "--", "sh", "-c", `echo ran >> "$0"`, j.marks}
}

func (j job) runs() int {
	marks, _ := os.ReadFile(j.marks)
	return strings.Count(string(marks), "ran")
}

func (j job) open() statement.TicketID { return ticketIn(j.w.T, j.w.Kgov(75, "bot", j.args()...)) }

func ticketIn(t testing.TB, output kgovtest.Output) statement.TicketID {
	t.Helper()
	var decision kernel.Decision
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &decision), output.Stderr)
	require.NotEmpty(t, decision.Ticket)
	return decision.Ticket
}

// starts counts the records that allowed something on a ticket.
func starts(w *kgovtest.World, id statement.TicketID) (n int) {
	for entry, err := range w.Log(w.T.Context(), kernel.LogFilter{Ticket: id, Kind: statement.KindRequest}) {
		require.NoError(w.T, err)
		if entry.Verdict == statement.Allow {
			n++
		}
	}
	return n
}
