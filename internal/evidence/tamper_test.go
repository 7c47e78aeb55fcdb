package evidence

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func parse(t *testing.T, line string) *statement.Record {
	record, err := statement.ParseRecord([]byte(line))
	require.NoError(t, err)
	return record
}

func marshal(t *testing.T, record *statement.Record) string {
	line, err := record.Marshal()
	require.NoError(t, err)
	return string(line)
}

// forge returns an export whose numbers, hashes and closing line all agree.
func forge(t *testing.T, lines []string) []byte {
	draft, err := storage.NewDraft(t.TempDir())
	require.NoError(t, err)
	defer draft.Discard()
	var file bytes.Buffer
	out := bufio.NewWriter(&file)
	require.NoError(t, draft.View(t.Context(), func(tx *storage.Tx) error {
		log := audit.In(tx)
		for _, line := range lines {
			record := parse(t, line)
			record.Seq, record.Prev = log.Size(), log.Head().Root
			forged := []byte(marshal(t, record))
			log.Extend(forged)
			require.NoError(t, audit.WriteLine(out, forged))
		}
		return audit.WriteEnd(out, log.Head())
	}))
	return file.Bytes()
}

func verify(t *testing.T, export []byte, checkpoints ...statement.Checkpoint) (kernel.Report, error) {
	return kernel.VerifyExport(t.Context(), bytes.NewReader(export), pinning(checkpoints...))
}

func badRecord(t *testing.T, err error, what string) int {
	t.Helper()
	var bad *kernel.RecordError
	require.ErrorAs(t, err, &bad, what)
	return int(bad.Record)
}

// tamperings returns the log with one record changed in each of several ways.
func tamperings(t *testing.T, lines []string, i int) map[string][]string {
	altered := func(alter func(*statement.Record)) []string {
		record, all := parse(t, lines[i]), slices.Clone(lines)
		alter(record)
		all[i] = marshal(t, record)
		return all
	}
	ways := map[string][]string{
		"dropped":  slices.Delete(slices.Clone(lines), i, i+1),
		"repeated": slices.Insert(slices.Clone(lines), i, lines[i]),
		"retimed":  altered(func(r *statement.Record) { r.Time = r.Time.Add(time.Microsecond) }),
		"given another outcome": altered(func(r *statement.Record) {
			r.Outcome.Verdict = map[bool]statement.Verdict{true: statement.Deny, false: statement.Allow}[r.Outcome.Verdict == statement.Allow]
		}),
	}
	if i+1 < len(lines) {
		ways["swapped"] = slices.Concat(lines[:i], []string{lines[i+1], lines[i]}, lines[i+2:])
	}
	if parse(t, lines[i]).Observation == nil {
		ways["reworded"] = altered(func(r *statement.Record) { r.Statement = " " + r.Statement })
		ways["signed by another"] = altered(func(r *statement.Record) {
			other := "ana"
			if strings.Contains(r.Statement, `"signed_by":"ACC-ana"`) {
				other = "ben"
			}
			var err error
			r.Envelope, err = validation.Sign(kgovtest.Key(other), []byte(r.Statement))
			require.NoError(t, err)
		})
	}
	return ways
}

func TestEachTamperedRecordIsCaughtAndNamed(t *testing.T) {
	w := newShop(t, scale(1, 8))
	sound, lines := export(t, w.Kernel), recordsOf(t, w.Kernel)
	closing, cases := string(sound[bytes.LastIndex(sound, []byte("\n"+`{"end"`)):]), 0
	for i := range lines {
		for way, tampered := range tamperings(t, lines, i) {
			what, expected := fmt.Sprintf("record %d %s", i, way), i
			if cases++; way == "repeated" {
				expected++
			}
			_, err := verify(t, []byte(strings.Join(tampered, "\n")+closing))
			require.Equal(t, expected, badRecord(t, err, what), "%s: %v", what, err)
		}
	}
	t.Logf("%d records, %d exports", len(lines), cases)
}

func TestAForgerWhoRecomputesTheHashesIsCaught(t *testing.T) {
	w := newShop(t, scale(1, 8))
	require.NoError(t, w.Finish(t.Context(), w.Ask("bot", allowed), 0, nil))
	lines, checkpoint := recordsOf(t, w.Kernel), checkpointOf(t, w.Kernel)
	require.Equal(t, export(t, w.Kernel), forge(t, lines), "the forger's tools are right")
	report, err := verify(t, forge(t, lines))
	require.NoError(t, err)
	require.EqualValues(t, 2, report.Unpinned)
	outcomes := map[string]int{}
	for i := range lines {
		for way, tampered := range tamperings(t, lines, i) {
			what, forged := fmt.Sprintf("record %d %s", i, way), forge(t, tampered)
			_, err := verify(t, forged)
			if err != nil {
				require.GreaterOrEqual(t, badRecord(t, err, what), i, what)
				outcomes["caught by the log alone"]++
				continue
			}
			require.GreaterOrEqual(t, i, len(lines)-int(report.Unpinned), "%s, unnoticed", what)
			require.Contains(t, []string{"dropped", "retimed"}, way, "%s, unnoticed", what)
			_, err = verify(t, forged, checkpoint)
			require.ErrorIs(t, err, kernel.ErrTampered, what)
			outcomes["caught by the checkpoint"]++
		}
	}
	t.Logf("%d records: %v", len(lines), outcomes)
}

func TestACheckpointCatchesWhatLooksSound(t *testing.T) {
	w := newShop(t, 1)
	early, old := checkpointOf(t, w.Kernel), readFile(t, w.DB)
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	late, lines := checkpointOf(t, w.Kernel), recordsOf(t, w.Kernel)
	report, err := w.Audit(t.Context(), pinning(early, late))
	require.NoError(t, err)
	require.Zero(t, report.Unpinned)

	caught := func(path, message string) {
		t.Helper()
		_, err := kernel.VerifyFile(t.Context(), path, pinning())
		require.NoError(t, err)
		_, err = kernel.VerifyFile(t.Context(), path, pinning(late))
		require.ErrorIs(t, err, kernel.ErrTampered)
		require.ErrorContains(t, err, message)
	}
	caught(save(t, old), "rolled back")
	for size := 1; size < len(lines); size++ {
		caught(save(t, forge(t, lines[:size])), "cut short")
	}
	caught(save(t, export(t, newShop(t, 2).Kernel)), "another store's")

	replaceStore(t, w, old)
	w.Ask("bot", allowed)
	w.Ask("bot", allowed)
	caught(save(t, export(t, w.Kernel)), "history was rewritten")
	require.Contains(t, w.Kgov(1, "", "audit", "verify", "--checkpoint", save(t, []byte(late.String()))).Stderr, "history was rewritten")
}

func TestARowChangedBehindTheLogIsCaught(t *testing.T) {
	w := newShop(t, 1)
	store, err := storage.Open(w.DB)
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	random, cases := seeded(0), 0
	for _, table := range []storage.TableName{storage.Graph, storage.Tree, storage.Records} {
		set := func(key string, value []byte) {
			require.NoError(t, store.Update(t.Context(), func(tx *storage.Tx) error {
				if tx.Table(table).Put(key, value); value == nil {
					tx.Table(table).Delete(key)
				}
				return nil
			}))
		}
		var rows [][2]string
		require.NoError(t, store.View(t.Context(), func(tx *storage.Tx) error {
			for key, value := range tx.Table(table).Scan("", "") {
				rows = append(rows, [2]string{key, string(value)})
			}
			return nil
		}))
		for _, i := range random.Perm(len(rows))[:scale(5, len(rows))] {
			key, value := rows[i][0], []byte(rows[i][1])
			for _, c := range []struct {
				key            string
				tampered, back []byte
			}{{key, append(slices.Clone(value), ' '), value}, {key, nil, value}, {key + "+", value, nil}} {
				if c.tampered == nil && audit.Recomputable(table, key) {
					continue // a compaction drops it too
				}
				set(c.key, c.tampered)
				_, err := w.Audit(t.Context(), pinning())
				require.True(t, fault.IsAny(err, kernel.ErrTampered, storage.ErrDamaged), "%s row %q: %v", table, c.key, err)
				set(c.key, c.back)
				cases++
			}
		}
	}
	t.Logf("%d rows changed, removed or added", cases)
}

func TestAnAuditIsRightWhileOthersWrite(t *testing.T) {
	w := newShop(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil && i < 500; i++ {
			assert.Zero(t, kgovtest.Capture(t, w.Command("bot", "request", "read", "report")).Code)
		}
	})
	defer writer.Wait()
	defer stop()
	for start := w.LogSize(); w.LogSize() < start+10 && !t.Failed(); {
		w.Kgov(0, "", "audit", "verify")
	}
	store, err := storage.Open(w.DB)
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	w.SkipAudit = true
	require.NoError(t, store.Update(t.Context(), func(tx *storage.Tx) error {
		account, _ := tx.Table(storage.Graph).Get("a/acc-gone")
		require.Contains(t, string(account), "suspended")
		tx.Table(storage.Graph).Put("a/acc-gone", bytes.Replace(account, []byte("suspended"), []byte("active"), 1))
		return nil
	}))
	require.Contains(t, w.Kgov(1, "", "audit", "verify").Stderr, `"a/acc-gone" was changed`)
}
