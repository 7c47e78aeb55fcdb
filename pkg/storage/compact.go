package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
)

// A Layout says what a compaction does with each row. It is made from the store as
// that compaction sees it.
type Layout func(*Tx) func(table TableName, key string) Packing

// Compact is CompactTo with every row loose.
func (s *Store) Compact(ctx context.Context) (before, after int64, err error) {
	return s.CompactTo(ctx, func(*Tx) func(TableName, string) Packing {
		return func(TableName, string) Packing { return Packing{} }
	})
}

// CompactTo rewrites the file without its free pages, and returns its size
// before and after. Everyone else waits until it is done.
func (s *Store) CompactTo(ctx context.Context, layout Layout) (before, after int64, err error) {
	if s.isClosed() {
		return 0, 0, ErrClosed
	}
	s.retire(nil)
	waiting, cancel := withLockWait(ctx)
	defer cancel()
	l, err := s.openLease(waiting, true)
	if err != nil {
		return 0, 0, err
	}
	defer l.close()
	old, err := os.Stat(s.path)
	if err != nil {
		return 0, 0, err
	}
	file, err := atomicfile.Temp(filepath.Dir(s.path))
	if err != nil {
		return 0, 0, fault.Wrap(err, "compacting the store")
	}
	d, err := newDraftIn(file, s.steps)
	if err != nil {
		return 0, 0, err
	}
	defer d.Discard()
	var kept rowSum
	err = s.transact(l, false, func(tx *Tx) error { return tx.copyRows(&packer{ctx: ctx, old: tx, draft: d}, layout(tx), &kept) })
	if err == nil {
		err = d.settle()
	}
	if err == nil {
		err = s.compareCopy(ctx, d.path, &kept)
	}
	if errors.Is(err, ErrDamaged) {
		return 0, 0, err
	}
	if err != nil {
		return 0, 0, fault.WithHint(fault.Wrap(err, "compacting the store"), "the store is unchanged; check the disk and its free space")
	}
	if err := l.db.Close(); err != nil {
		return 0, 0, err
	}
	after = fileSize(d.path)
	return old.Size(), after, atomicfile.Replace(d.path, s.path)
}

// A rowSum stands for a series of rows.
type rowSum struct{ maphash.Hash }

func (sum *rowSum) add(table TableName, key string, value []byte) {
	var sizes [16]byte
	binary.BigEndian.PutUint64(sizes[:], uint64(table)<<32|uint64(len(key)))
	binary.BigEndian.PutUint64(sizes[8:], uint64(len(value)))
	_, _ = sum.Write(sizes[:])
	_, _ = sum.WriteString(key)
	_, _ = sum.Write(value)
}

// copyRows reads with every check, so that damage gets no clean new file to hide in.
func (tx *Tx) copyRows(to *packer, packing func(TableName, string) Packing, kept *rowSum) error {
	err := tx.eachRow(func(table TableName, key string, value []byte) error {
		how := packing(table, key)
		if !how.Drop {
			kept.add(table, key, value)
			to.add(table, row{[]byte(key), value}, how)
		}
		return to.err
	})
	if err != nil {
		return err
	}
	return to.finish()
}

// compareCopy reads a copy back, since it is about to be the only one.
func (s *Store) compareCopy(ctx context.Context, path string, kept *rowSum) error {
	copied := s.sibling(path, archive)
	defer func() { _ = copied.Close() }()
	var found rowSum
	found.SetSeed(kept.Seed())
	err := copied.View(ctx, func(tx *Tx) error {
		return tx.eachRow(func(table TableName, key string, value []byte) error {
			found.add(table, key, value)
			return ctx.Err()
		})
	})
	if errors.Is(err, ErrDamaged) || err == nil && found.Sum64() != kept.Sum64() {
		return errors.New("the new file does not read back as it was written")
	}
	return err
}
