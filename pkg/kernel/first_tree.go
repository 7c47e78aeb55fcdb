package kernel

import (
	"context"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/state/stored"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// StoreFirstTree stores the listings and text files of the tree that the genesis
// names, so that a command's first ticket can show what has changed since. They are
// charged to nobody. It passes over those that content can no longer give.
func (k *Kernel) StoreFirstTree(ctx context.Context, content func(statement.Digest) ([]byte, error)) error {
	overview, err := k.Overview(ctx)
	if err != nil || overview.Settings.FirstTree == "" {
		return err
	}
	source := func(digest statement.Digest) ([]byte, error) {
		file, err := content(digest)
		if err != nil || len(file) > filetree.MaxStoredBytes || statement.DigestOf(file) != digest {
			return nil, ErrNotStored
		}
		return file, nil
	}
	whole := &statement.Command{Bound: &statement.Binding{Tree: overview.Settings.FirstTree, Whole: true}}
	needs, err := filetree.NeedsOf(statement.Subject{Request: &Request{Command: whole}}, source, filetree.Empty, source)
	if err != nil {
		return err
	}
	batch := fileBatch{store: func(contents [][]byte) error { return k.file.storeForNobody(ctx, contents) }}
	for _, need := range append(needs.Whole, needs.Shown...) {
		file, err := source(need.Digest)
		if err != nil {
			continue
		}
		if err := batch.add(file); err != nil {
			return err
		}
	}
	return batch.flush()
}

func (f *file) storeForNobody(ctx context.Context, contents [][]byte) error {
	files, err := hashAll(contents)
	if err != nil {
		return err
	}
	return f.update(ctx, func(v view) error {
		v.files().ScheduleSweep(v.Now)
		for _, file := range files {
			v.files().Put(stored.Nobody, file)
		}
		return nil
	})
}
