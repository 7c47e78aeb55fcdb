package storage

import (
	"errors"
	"math"
	"os"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
)

// errUnvouched stops a file from being opened for writing until repairList has run.
var errUnvouched = errors.New("its list of free pages has no valid seal")

// repairList works the list of free pages out from the tables, and writes it over the
// old one. That needs no sync, since a list that is half written fails its seal too.
// The caller holds the store's lock, and does not have the file open.
func (s *Store) repairList() error {
	reading := &lease{release: func() {}, readable: math.MaxInt64}
	defer reading.close()
	if err := s.openFile(reading); err != nil {
		return err
	}
	var list freelist
	var offset uint64
	err := s.transact(reading, false, func(tx *Tx) error {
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
