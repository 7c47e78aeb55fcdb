package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Migrate replaces a store of an older format by a new one, which rebuild fills
// from the old. It returns the name under which it kept the old file, or "" if
// another process had migrated the store already. Everyone else waits meanwhile.
//
// The old file is only read, and the new one takes its name in one step, so
// whenever the process dies the store is whole in one format or the other.
func (s *Store) Migrate(ctx context.Context, rebuild func(old *Store, next *Draft) error) (kept string, err error) {
	waiting, cancel := withLockWait(ctx)
	defer cancel()
	release, err := lockStore(waiting, s.path, true)
	if err != nil {
		return "", err
	}
	defer release()
	old := s.sibling(s.path, replaying)
	defer func() { _ = old.Close() }()
	format, err := old.Format(ctx)
	if err != nil || format == len(s.steps) {
		return "", err
	}
	// Renaming needs no right to the old file, but one that is read-only is meant to stay.
	writable, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	_ = writable.Close()
	next, err := s.migrationDraft()
	if err != nil {
		return "", err
	}
	defer next.Discard()
	if err := rebuild(old, next); err != nil {
		return "", err
	}
	if err := fault.Combine(old.Close(), next.settle()); err != nil {
		return "", err
	}
	return next.takePlaceOf(s.path, fmt.Sprintf("%s.format-%d", s.path, format))
}

// migrationDraft always has the same name, so that a migration which was killed
// leaves nothing behind once another has run. The caller holds the store's lock.
func (s *Store) migrationDraft() (*Draft, error) {
	path := s.path + ".migrating"
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Wrap(err, "making a store")
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, fault.Wrap(err, "making a store")
	}
	return newDraftIn(file, s.steps)
}

// AsItIs returns a second handle on the store that reads it in whatever format it
// has, for copying it or its log. The caller closes it.
func (s *Store) AsItIs() *Store {
	other := s.sibling(s.path, s.use)
	other.anyFormat, other.closed = true, s.isClosed()
	return other
}

// Format returns the number of the file's format.
func (s *Store) Format(ctx context.Context) (format int, err error) {
	err = s.View(ctx, func(tx *Tx) error {
		format, err = s.readFormat(tx.bolt)
		return err
	})
	return format, err
}

// sibling returns a store for another file, that knows the same formats.
func (s *Store) sibling(path string, use use) *Store {
	other := newStore(path, use)
	other.steps = s.steps
	return other
}
