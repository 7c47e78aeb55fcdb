package evidence

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The requests of a shop, by what bot is told when it makes them.
var (
	allowed   = kernel.Request{Action: "read", Resource: "report"}
	forbidden = kernel.Request{Action: "read", Resource: "payroll"}
	gated     = kernel.Request{Action: "deploy", Resource: "web"}
)

// newShop makes a store with records of many kinds. Governance has tightened
// over time, so the pages that it has freed hold rows that would allow more:
// payroll was readable, the agent gone was active, and a ticket was unspent.
func newShop(t *testing.T, rounds int) *kgovtest.World {
	w := kgovtest.New(t, kgovtest.Agent("gone"),
		kgovtest.Policy("POL-read", `permit (principal, action == Action::"read", resource);`),
		kgovtest.Policy("POL-deploy", `@approvals("2") permit (principal, action == Action::"deploy", resource);`))
	for round := range rounds {
		w.Change(kgovtest.Agent(fmt.Sprint("extra", round))...)
		require.NoError(t, w.Finish(t.Context(), w.Ask("bot", forbidden), 0, nil))
		_, err := w.Authorize(t.Context(), nil, allowed)
		require.NoError(t, err)
		_, err = w.Cast("cy", w.Ask("gone", gated).Ticket, statement.Reject)
		require.NoError(t, err)
	}
	w.Approve(w.Ask("bot", gated).Ticket, "ana", "ben")
	w.Change(append(kgovtest.Policy("POL-payroll", `forbid (principal, action, resource == Resource::"payroll");`),
		statement.Change{Op: statement.SuspendAccount, Account: kgovtest.ID("gone")})...)
	require.True(t, w.Ask("bot", gated).Allowed())
	return w
}

func export(t testing.TB, k *kernel.Kernel) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := k.Export(t.Context(), &file, nil)
	require.NoError(t, err)
	return file.Bytes()
}

// recordsOf returns the lines of an export, without the closing one.
func recordsOf(t testing.TB, k *kernel.Kernel) []string {
	lines := strings.Split(string(export(t, k)), "\n")
	return slices.Clip(lines[:len(lines)-2])
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func save(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func checkpointOf(t testing.TB, k *kernel.Kernel) statement.Checkpoint {
	t.Helper()
	checkpoint, err := k.Checkpoint(t.Context())
	require.NoError(t, err)
	return checkpoint
}

func pinning(checkpoints ...statement.Checkpoint) kernel.AuditOptions {
	return kernel.AuditOptions{Checkpoints: checkpoints}
}
