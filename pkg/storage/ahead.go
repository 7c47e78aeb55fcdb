package storage

import (
	"iter"
	"slices"
)

// bbolt tells the system that its reads are random, so a scan of a file that is not in memory
// would wait for each page in turn. Asking ahead takes time even for pages that are in memory,
// so only a scan that has come to longScan bytes does it.
const longScan = 32 << 10

// maxGap is how many pages may lie between two that are asked for together. Reading those
// is quicker than asking twice.
const maxGap = 16

// A readAhead asks the system for the leaves that a scan is about to read.
type readAhead struct {
	read int
	// leaf is where the scan was last, and branch the one whose leaves were last asked for.
	leaf, branch *byte
}

// reached is told of each stored row that the scan comes to, before it is read.
func (a *readAhead) reached(c *cursor, r row) {
	a.read += len(r.value)
	leaf := c.path[c.depth-1].page
	if a.read < longScan || a.leaf == &leaf[0] || c.depth < 2 {
		return
	}
	a.leaf = &leaf[0]
	s := &c.table.tx.pages
	if uint64(len(leaf)) > 2*s.pageSize {
		willNeed(leaf) // its branch names only the first of its pages
	}
	above := c.path[c.depth-2]
	if a.branch == &above.page[0] {
		return
	}
	a.branch = &above.page[0]
	var leaves []uint64
	for i := above.index + 1; i < above.page.count(); i++ {
		leaves = append(leaves, above.page.child(i))
	}
	for first, end := range runsOf(leaves, uint64(len(s.file))/s.pageSize) {
		willNeed(s.file[first*s.pageSize : end*s.pageSize])
	}
}

// runsOf yields ranges of a file's pages that hold those listed. Nothing has checked the list,
// so it may name any page, or none that there is.
func runsOf(ids []uint64, pages uint64) iter.Seq2[uint64, uint64] {
	ids = slices.DeleteFunc(ids, func(id uint64) bool { return id >= pages })
	slices.Sort(ids)
	return func(yield func(first, end uint64) bool) {
		start := 0
		for i, id := range ids {
			if i+1 < len(ids) && ids[i+1]-id <= maxGap {
				continue
			}
			if !yield(ids[start], id+1) {
				return
			}
			start = i + 1
		}
	}
}
