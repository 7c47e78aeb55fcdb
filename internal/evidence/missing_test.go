package evidence

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Judged by an empty request, it would escape a forbid of its own.
func TestALastingApprovalThatHasLostItsRequestIsDamage(t *testing.T) {
	w := kgovtest.New(t)
	request := kernel.Request{Action: "report.publish", Resource: "q3"}
	id := w.Ask("bot", request).Ticket
	_, err := w.Send(t.Context(), kgovtest.Key("ana"), w.Show(id).LastingBody(statement.Lasting{Seconds: 3600, AnyArgs: true}, ""))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "copy.db")
	require.NoError(t, w.Backup(t.Context(), path))
	store, err := storage.Open(path)
	require.NoError(t, err)
	require.NoError(t, store.Update(t.Context(), func(tx *storage.Tx) error {
		tx.Table(storage.Graph).Delete("tr/" + string(id))
		return nil
	}))
	require.NoError(t, store.Close())

	damaged, err := kernel.Open(path, kernel.WithClock(w.Now))
	require.NoError(t, err)
	defer func() { require.NoError(t, damaged.Close()) }()
	request.Params = map[string]string{"memo": "x"}
	_, err = damaged.Check(t.Context(), "ACC-bot", request)
	require.ErrorIs(t, err, storage.ErrDamaged)
}
