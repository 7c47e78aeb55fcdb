package kernel

import (
	"bufio"
	"context"
	"io"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Export writes the log, as it is when the call begins, as JSON Lines. That is
// all that VerifyExport, Restore or another verifier needs. It migrates nothing.
func (k *Kernel) Export(ctx context.Context, w io.Writer, progress Progress) (statement.Checkpoint, error) {
	if k.link != nil {
		checkpoint, err := k.Checkpoint(ctx)
		if err != nil {
			return checkpoint, err
		}
		return checkpoint, writeExport(w, checkpoint, progress, func(from uint64) ([][]byte, error) { return k.link.LogLines(ctx, from) })
	}
	store := k.file.asItIs(ctx)
	defer func() { _ = store.Close() }()
	checkpoint, err := checkpointOf(ctx, store)
	if err != nil {
		return checkpoint, err
	}
	next := recordsOf(store, 0)
	return checkpoint, writeExport(w, checkpoint, progress, func(uint64) ([][]byte, error) { return next(ctx) })
}

func writeExport(w io.Writer, checkpoint statement.Checkpoint, progress Progress, next func(from uint64) ([][]byte, error)) error {
	out := bufio.NewWriterSize(w, batchBytes)
	for done := uint64(0); done < checkpoint.Size; progress.report(done, checkpoint.Size) {
		lines, err := next(done)
		if err != nil {
			return err
		}
		if len(lines) == 0 {
			return errReplaced
		}
		for _, line := range lines[:min(uint64(len(lines)), checkpoint.Size-done)] {
			if err := audit.WriteLine(out, line); err != nil {
				return err
			}
			done++
		}
	}
	return audit.WriteEnd(out, checkpoint.Head)
}

// Checkpoint returns the store's id and the head of its log. It migrates nothing,
// so it goes with a backup or an export that was made just before.
func (k *Kernel) Checkpoint(ctx context.Context) (statement.Checkpoint, error) {
	if k.link != nil {
		return k.Client.Checkpoint(ctx)
	}
	if err := k.file.order.catchUp(ctx); err != nil {
		return statement.Checkpoint{}, err
	}
	checkpoint, err := checkpointOf(ctx, k.file.store)
	if !fault.IsAny(err, storage.ErrOlderFormat, storage.ErrListInDoubt) {
		return checkpoint, err
	}
	store := k.file.asItIs(ctx)
	defer func() { _ = store.Close() }()
	return checkpointOf(ctx, store)
}

func checkpointOf(ctx context.Context, store *storage.Store) (checkpoint statement.Checkpoint, err error) {
	err = store.View(ctx, func(tx *storage.Tx) error {
		checkpoint = view{log: audit.In(tx)}.checkpoint()
		return nil
	})
	return checkpoint, err
}
