package kernel_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

func FuzzExport(f *testing.F) {
	export, err := os.ReadFile("../../fixtures/format-1/export.jsonl")
	require.NoError(f, err)
	f.Add(bytes.Join(bytes.SplitAfterN(export, []byte("\n"), 4)[:3], nil))
	f.Add([]byte(`{"end":{"size":0,"root":""}}`))
	f.Fuzz(func(t *testing.T, export []byte) {
		report, err := kernel.VerifyExport(t.Context(), bytes.NewReader(export), kernel.AuditOptions{})
		require.NotErrorIs(t, err, storage.ErrDamaged, "no export can damage the store that replays it")
		require.True(t, err != nil || len(report.FirstAdmins) > 0)
	})
}

// FuzzIngest signs whatever it is given, so the frames reach the rules.
func FuzzIngest(f *testing.F) {
	f.Add(false, []byte("\xDC\xE0\x02\x06\x37\xDD\xE0"))
	f.Add(true, []byte(`{"names":["REQUEST","EXECUTE"]}`))
	w := kgovtest.New(f, kgovtest.Setting("records_per_hour", "1000000000"), kgovtest.Setting("bytes_per_hour", "1000000000000"))
	negotiate(w, "bot", "s")
	f.Fuzz(func(t *testing.T, named bool, frame []byte) {
		in := statement.Ingest{Codec: map[bool]string{true: "json", false: "vqx"}[named], Mode: "compact", Session: "s", Frames: [][]byte{frame}, About: &deployment}
		ingested, err := w.Ingest(t.Context(), key("bot"), in)
		require.NotErrorIs(t, err, storage.ErrDamaged)
		require.False(t, ingested.Decision.Allowed())
	})
}
