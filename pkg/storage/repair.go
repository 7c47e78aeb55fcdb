package storage

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
)

// errUnvouched stops a file from being opened for writing until repairList has run.
var errUnvouched = errors.New("its list of free pages has no valid seal")

// listInDoubt reports whether a list that has no seal names a page that the tables reach.
// Either may be wrong, since a freed page can hold older rows with their checksums intact.
func (s snapshot) listInDoubt() bool {
	list := s.free
	if list.hasSeal() || list.state(s.commit) != listUnsealed {
		return false
	}
	s.free = nil
	unused := s.unusedPages()
	for number := range slices.Chunk(list.numbers(), 8) {
		if _, found := slices.BinarySearch(unused, native.Uint64(number)); !found {
			return true
		}
	}
	return false
}

// RebuildList answers ErrListInDoubt. If verify finds the tables right, as they read without
// the list of free pages, it rebuilds that list from them. Everyone else waits meanwhile.
func (s *Store) RebuildList(ctx context.Context, verify func(tables *Store) error) error {
	waiting, cancel := withLockWait(ctx)
	defer cancel()
	release, err := lockStore(waiting, s.path, true)
	if err != nil {
		return err
	}
	defer release()
	if err := s.readHeld(func(*Tx) error { return nil }); !errors.Is(err, ErrListInDoubt) {
		return err // another process was first
	}
	tables := s.sibling(s.path, replaying)
	if err := fault.Combine(verify(tables), tables.Close()); err != nil {
		return err
	}
	return tables.repairList()
}

// readHeld is View for a caller that holds the store's lock.
func (s *Store) readHeld(fn func(*Tx) error) error {
	reading := &lease{release: func() {}, readable: math.MaxInt64}
	defer reading.close()
	if err := s.openFile(reading); err != nil {
		return err
	}
	return s.transact(reading, false, fn)
}

// repairList works the list of free pages out from the tables, and writes it over the
// old one. That needs no sync, since a list that is half written fails its seal too.
// The caller holds the store's lock, and does not have the file open.
func (s *Store) repairList() error {
	var list freelist
	var offset uint64
	err := s.readHeld(func(tx *Tx) error {
		old, commit := tx.pages.free, tx.pages.commit
		list, offset = newList(commit, tx.pages.unusedPages()), listOffset(commit)
		if old != nil && slices.Equal(old.numbers(), list.numbers()) {
			return nil
		}
		// A list that was made from damaged tables would give away pages that they lost.
		return tx.checkRows()
	})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt(list, int64(offset))
		err = fault.Combine(err, file.Close())
	}
	return fault.WithHint(fault.Wrap(err, "rebuilding the store's list of free pages"), "check the disk and its free space")
}

// unusedPages walks every table, and returns the pages that it did not meet.
func (s *snapshot) unusedPages() (unused []uint64) {
	used := make([]bool, s.commit.field(metaHighWater))
	s.markUsed(used, s.catalog, 0)
	for i := range s.catalog.count() {
		table := s.catalog.row(i).value
		if len(table) < bucketHeader {
			corrupt()
		}
		if root := native.Uint64(table); root != 0 {
			s.markUsed(used, s.page(root), 0)
		}
	}
	for id := firstDataPage; id < len(used); id++ {
		if !used[id] {
			unused = append(unused, uint64(id))
		}
	}
	return unused
}

func (s *snapshot) markUsed(used []bool, p page, depth int) {
	own := used[native.Uint64(p):][:uint64(len(p))/s.pageSize]
	if depth == maxDepth || slices.Contains(own, true) {
		Abort("it uses a page twice")
	}
	for i := range own {
		own[i] = true
	}
	if p.leaf() {
		return
	}
	for i := range p.count() {
		s.markUsed(used, s.page(p.child(i)), depth+1)
	}
}
