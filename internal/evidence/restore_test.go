package evidence

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func backUp(t *testing.T, w *kgovtest.World) string {
	path := filepath.Join(t.TempDir(), "backup.db")
	w.Kgov(0, "", "db", "backup", path)
	return path
}

// spoil changes one byte wherever a file has this text.
func spoil(t *testing.T, file []byte, text string) []byte {
	require.True(t, bytes.Contains(file, []byte(text)), text)
	return bytes.ReplaceAll(file, []byte(text), []byte("~"+text[1:]))
}

// requireRestored requires the log to be these records and then a restore.
func requireRestored(t *testing.T, w *kgovtest.World, records []string, from string) {
	t.Helper()
	now := recordsOf(t, w.Kernel)
	require.Equal(t, records, now[:len(now)-1])
	require.Equal(t, &statement.Restore{From: from}, parse(t, now[len(now)-1]).Observation.Restore)
}

func TestALostStoreComesBackFromEachKindOfCopy(t *testing.T) {
	w := newShop(t, 1)
	records, backup, exported := recordsOf(t, w.Kernel), backUp(t, w), export(t, w.Kernel)
	resaved := append([]byte("\ufeff"), bytes.ReplaceAll(exported, []byte("\n"), []byte("\r\n"))...)
	for file, kind := range map[string]string{backup: "backup", save(t, exported): "export", save(t, resaved): "export", "-": "export"} {
		require.NoError(t, os.Remove(w.DB))
		restore := w.Command("", "db", "restore", file)
		restore.Stdin = bytes.NewReader(exported)
		output := kgovtest.Capture(t, restore)
		require.Zero(t, output.Code, output.Stderr)
		requireRestored(t, w, records, kind)
		w.Kgov(77, "bot", "request", "read", "payroll")
	}
}

func TestAStoreIsRebuiltFromItsOwnLog(t *testing.T) {
	w := newShop(t, 1)
	records, sound := recordsOf(t, w.Kernel), readFile(t, w.DB)
	for _, row := range []string{"#settings", "{peaks"} {
		damaged := spoil(t, sound, row)
		replaceStore(t, w, damaged)
		w.Kgov(1, "bot", "request", "read", "report")
		restored, err := kernel.Restore(t.Context(), w.DB, w.DB, pinning())
		require.NoError(t, err, row)
		requireRestored(t, w, records, "itself")
		require.True(t, bytes.Equal(damaged, readFile(t, restored.Kept)), "the old file is kept as it was")
	}
}

func TestADamagedStoresLaterRecordsAreSalvaged(t *testing.T) {
	w := newShop(t, 1)
	backup, copied := backUp(t, w), int(w.LogSize())
	for range 4 {
		w.Ask("bot", allowed)
	}
	records, sound := recordsOf(t, w.Kernel), readFile(t, w.DB)
	for _, c := range []struct {
		damaged        string
		salvaged, lost int
	}{
		{"#settings", 4, 0},
		{records[2], 4, 0},
		{records[copied+3], 3, 1},
		{records[copied], 0, 4},
	} {
		replaceStore(t, w, spoil(t, sound, c.damaged))
		if c.damaged != "#settings" {
			require.Contains(t, w.Kgov(1, "", "db", "restore", "--yes", w.DB).Stderr, "a sound backup or export, however old")
		}
		restored, err := kernel.Restore(t.Context(), w.DB, backup, pinning())
		require.NoError(t, err)
		require.Equal(t, [2]int{c.salvaged, c.lost}, [2]int{int(restored.Salvaged), int(restored.Lost)})
		requireRestored(t, w, records[:copied+c.salvaged], "backup")
	}
}

func TestAnyDamagedPageIsRecoveredFromAFullBackup(t *testing.T) {
	w := newShop(t, 1)
	records, backup, sound := recordsOf(t, w.Kernel), backUp(t, w), readFile(t, w.DB)
	for start := 0; start < len(sound); start += os.Getpagesize() * scale(5, 1) {
		zeroed := slices.Clone(sound)
		clear(zeroed[start : start+os.Getpagesize()])
		for _, damaged := range [][]byte{zeroed, sound[:start]} {
			replaceStore(t, w, damaged)
			_, err := kernel.Restore(t.Context(), w.DB, backup, pinning())
			require.NoError(t, err, "damage at %d", start)
			requireRestored(t, w, records, "backup")
		}
	}
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	w := newShop(t, 1)
	short := backUp(t, w)
	w.Ask("bot", allowed)
	exported, sound, other := export(t, w.Kernel), readFile(t, w.DB), newShop(t, 2)
	foreign := backUp(t, other)
	for name, c := range map[string]struct {
		store   []byte
		from    string
		options kernel.AuditOptions
		err     error
	}{
		"a shorter log":             {sound, short, pinning(), kernel.ErrWouldLose},
		"another store":             {sound, foreign, pinning(), kernel.ErrWouldLose},
		"another over a damaged":    {spoil(t, sound, "{peaks"), foreign, pinning(), kernel.ErrWouldLose},
		"an altered export":         {sound, save(t, spoil(t, exported, "payroll")), pinning(), kernel.ErrTampered},
		"an export cut short":       {sound, save(t, exported[:len(exported)/2]), pinning(), kernel.ErrTampered},
		"an empty file":             {sound, save(t, nil), pinning(), kernel.ErrTampered},
		"a damaged backup":          {sound, save(t, spoil(t, sound, "payroll")), pinning(), storage.ErrDamaged},
		"a checkpoint that differs": {sound, w.DB, pinning(checkpointOf(t, other.Kernel)), kernel.ErrTampered},
	} {
		replaceStore(t, w, c.store)
		_, err := kernel.Restore(t.Context(), w.DB, c.from, c.options)
		require.ErrorIs(t, err, c.err, name)
		require.NotEmpty(t, kernel.Hint(err), name)
		require.True(t, bytes.Equal(c.store, readFile(t, w.DB)), name)
	}
	replaceStore(t, w, sound)
	for _, pattern := range []string{".kgov-*", "*.replaced*"} {
		left, err := filepath.Glob(filepath.Join(w.Home, pattern))
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestARestoreRevivesNoTicketAndNoStatement(t *testing.T) {
	w := newShop(t, 1)
	ticket := w.Ask("bot", gated).Ticket
	w.Approve(ticket, "ana", "ben")
	unsigned, err := w.Prepare(t.Context(), "ACC-bot", statement.Body{Request: &allowed})
	require.NoError(t, err)
	envelope, err := validation.Sign(kgovtest.Key("bot"), unsigned)
	require.NoError(t, err)
	backup := backUp(t, w)

	w.Kgov(0, "bot", "request", "deploy", "web")
	decision, err := w.Submit(t.Context(), envelope)
	require.NoError(t, err)
	require.True(t, decision.Allowed())
	require.NoError(t, os.Remove(w.DB))
	w.Kgov(0, "", "db", "restore", backup)

	w.Kgov(75, "bot", "request", "deploy", "web")
	require.Equal(t, statement.Expired, w.Show(ticket).Status)
	decision, err = w.Submit(t.Context(), envelope)
	require.ErrorContains(t, err, "restore")
	require.False(t, decision.Allowed())
	require.Contains(t, w.Kgov(0, "", "audit", "verify").Stdout, "Restored")
}

func TestACompactedStoreIsRestoredFromItselfAndFromItsBackup(t *testing.T) {
	for _, kind := range []string{"itself", "backup"} {
		w := newShop(t, 4)
		content := []byte(strings.Repeat("a stored line\n", 200))
		require.NoError(t, w.StoreFiles(t.Context(), "ACC-bot", [][]byte{content}))
		records, from := recordsOf(t, w.Kernel), w.DB
		w.Kgov(0, "", "db", "compact")
		if kind == "backup" {
			from = backUp(t, w)
			replaceStore(t, w, nil)
		}
		w.Kgov(0, "", "db", "restore", "--yes", from)
		requireRestored(t, w, records, kind)
		stored, err := w.StoredFile(t.Context(), statement.DigestOf(content))
		require.NoError(t, err)
		require.Equal(t, content, stored)
	}
}

func TestACompactionRevivesNoTicketAndNoStatement(t *testing.T) {
	w := newShop(t, 8) // which has spent a ticket for gated
	unsigned, err := w.Prepare(t.Context(), "ACC-bot", statement.Body{Request: &allowed})
	require.NoError(t, err)
	envelope, err := validation.Sign(kgovtest.Key("bot"), unsigned)
	require.NoError(t, err)
	_, err = w.Submit(t.Context(), envelope)
	require.NoError(t, err)
	_, refusal := w.Submit(t.Context(), envelope)
	require.Error(t, refusal)
	for range 2 {
		_, _, err = w.Compact(t.Context())
		require.NoError(t, err)
		_, err = w.Submit(t.Context(), envelope)
		require.EqualError(t, err, refusal.Error())
		require.Equal(t, statement.NeedsApproval, w.Ask("bot", gated).Verdict)
	}
}
