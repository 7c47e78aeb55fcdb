package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
)

// Backup writes a consistent copy of the store to a new file, which appears
// only once every row in it has passed its checksum. Writers in other
// processes wait while the bytes are copied, and not for the checking.
func (s *Store) Backup(ctx context.Context, path string) error {
	l, err := s.enter(ctx, false)
	if err != nil {
		return err
	}
	tx, err := l.db.Begin(false)
	if err != nil {
		s.leave(l)
		return err
	}
	held := true
	release := func() {
		if held {
			held = false
			rollback(tx)
			s.leave(l)
		}
	}
	defer release()
	return copyTo(tx, path, func(copied string) error {
		release()
		return s.checkCopy(ctx, copied)
	})
}

// copyTo writes the file as tx sees it to a new path, if check accepts it.
func copyTo(tx *bbolt.Tx, path string, check func(copied string) error) error {
	file, err := atomicfile.Temp(filepath.Dir(path))
	if err != nil {
		return fault.Wrap(err, "copying the store")
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = tx.WriteTo(file)
	if err = fault.Combine(err, file.Close()); err != nil {
		return fault.WithHint(fault.Wrap(err, "copying the store"), "check the disk and its free space, then try again")
	}
	if err := check(file.Name()); err != nil {
		return err
	}
	return refuseOverwrite(atomicfile.Publish(file.Name(), path), path)
}

// Check reads the whole store, and returns ErrDamaged if any of it is unsound.
// Other processes cannot write meanwhile.
func (s *Store) Check(ctx context.Context) error { return s.View(ctx, (*Tx).checkRows) }

// checkCopy blames the original for damage in its copy.
func (s *Store) checkCopy(ctx context.Context, path string) error {
	copied := s.sibling(path, archive)
	defer func() { _ = copied.Close() }()
	err := copied.Check(ctx)
	if errors.Is(err, ErrDamaged) {
		return damaged(s.path, errors.New("some of its pages or rows fail their checks"))
	}
	return err
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// unusedName returns base, numbered if a file already has that name.
func unusedName(base string) string {
	name := base
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d", base, n)
	}
}
