package kernel

import (
	"context"
	"math"

	"github.com/zqk-governance/kgov/internal/state/audit"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Compact compresses the store's history and gives its free space back, after any sweep of
// stored files that is due. It returns the file's size before and after.
func (k *Kernel) Compact(ctx context.Context) (before, after int64, err error) {
	if k.file.older == nil {
		_ = k.file.sweep(ctx, math.MaxInt) // a store that cannot be swept may still be compacted
	}
	err = k.file.current(ctx, func() (err error) {
		before, after, err = k.file.store.CompactTo(ctx, layout)
		return err
	})
	return before, after, err
}

// layout asks the owner of each table how its rows are kept.
func layout(tx *storage.Tx) func(storage.TableName, string) storage.Packing {
	ofLog := audit.In(tx).Packing()
	return func(table storage.TableName, key string) storage.Packing {
		switch table {
		case storage.Graph:
			return graph.PackingOf(key)
		case storage.Files:
			return stored.PackingOf(key)
		}
		return ofLog(table, key)
	}
}
