package storage

import (
	"bytes"
)

// bbolt follows a page's pointers wherever they lead: round a cycle until the
// process dies, or into a freed page that still holds last week's rows with
// their checksums intact. So bbolt only writes here. Reading goes through its
// pages directly, and checks each pointer before following it.

// The layout of bbolt's pages, which are in the machine's byte order.
const (
	pageFlags    = 8
	pageCount    = 10
	pageOverflow = 12
	pageBody     = 16
	elementSize  = 16
	bucketHeader = 16 // a root page's number, or zero if the only page follows

	firstDataPage = 2 // the meta pages come before

	branchFlag    = 0x01
	leafFlag      = 0x02
	freelistFlag  = 0x10
	freelistLarge = 0xFFFF
)

// A snapshot is the mapped file as one transaction sees it.
type snapshot struct {
	file     []byte
	pageSize uint64
	commit   *meta
	free     freelist
	catalog  page // names each table's root
}

// A page is a branch or a leaf, with the pages that it overflows into.
type page []byte

func corrupt() { Abort("one of its pages is corrupt") }

// span returns the bytes of the page with this number.
func (s *snapshot) span(id uint64) []byte {
	pages := uint64(len(s.file)) / s.pageSize
	if id >= pages {
		Abort("it points past its own end")
	}
	start := s.file[id*s.pageSize:]
	length := uint64(native.Uint32(start[pageOverflow:])) + 1
	if native.Uint64(start) != id || id+length > pages {
		corrupt()
	}
	return start[:length*s.pageSize]
}

func (s *snapshot) page(id uint64) page {
	s.checkInUse(id)
	return asPage(s.span(id))
}

// checkInUse blames the pointer to a free page, unless the list is known to be wrong.
// The next writer then rebuilds it.
func (s *snapshot) checkInUse(id uint64) {
	if !s.free.has(id) {
		return
	}
	switch s.free.state(s.commit) {
	case listSealed:
		Abort("it points to a page that is not in use")
	case listUnsealed:
		panic(listedUnsealed)
	case listDamaged:
	}
}

// root returns the top page of a table.
func (s *snapshot) root(name string) page {
	for i := range s.catalog.count() {
		if r := s.catalog.row(i); string(r.key) == name && len(r.value) >= bucketHeader {
			if id := native.Uint64(r.value); id != 0 {
				return s.page(id)
			}
			return asPage(r.value[bucketHeader:])
		}
	}
	Abort("its %s table is missing", name)
	return nil
}

func asPage(data []byte) page {
	p := page(data)
	if len(p) < pageBody || p.flags() != leafFlag && p.flags() != branchFlag ||
		p.count() == 0 || pageBody+p.count()*elementSize > len(p) {
		corrupt()
	}
	return p
}

func (p page) flags() uint16 { return native.Uint16(p[pageFlags:]) }
func (p page) leaf() bool    { return p.flags() == leafFlag }
func (p page) count() int    { return int(native.Uint16(p[pageCount:])) }

func (p page) element(i int) []byte { return p[pageBody+i*elementSize:][:elementSize] }
func (p page) child(i int) uint64   { return native.Uint64(p.element(i)[8:]) }

// bounds returns where an element's key starts, and where it and its value end.
func (p page) bounds(i int) (start, middle, end uint64) {
	fields, valueSize := p.element(i), uint64(0)
	if p.leaf() {
		fields, valueSize = fields[4:], uint64(native.Uint32(fields[12:]))
	}
	start = uint64(pageBody+i*elementSize) + uint64(native.Uint32(fields))
	middle = start + uint64(native.Uint32(fields[4:]))
	if end = middle + valueSize; end > uint64(len(p)) {
		corrupt()
	}
	return start, middle, end
}

func (p page) row(i int) row {
	start, middle, end := p.bounds(i)
	return row{p[start:middle:middle], p[middle:end:end]}
}

// firstAfter returns the index of the first element with a later key. Most reads' time
// goes here, so it looks at nothing but keys.
func (p page) firstAfter(key []byte) int {
	skip := 0
	if p.leaf() {
		skip = 4 // its flags
	}
	low, high := 0, p.count()
	for low < high {
		i := (low + high) / 2
		fields := p.element(i)[skip:]
		start := uint64(pageBody+i*elementSize) + uint64(native.Uint32(fields))
		end := start + uint64(native.Uint32(fields[4:]))
		if end > uint64(len(p)) {
			corrupt()
		}
		if bytes.Compare(p[start:end], key) > 0 {
			high = i
		} else {
			low = i + 1
		}
	}
	return low
}

// checkWhole vouches for a page that bbolt is about to copy and free. It would
// allocate any size that it read there, and free any number of pages.
func (s *snapshot) checkWhole(p page) {
	next := uint64(pageBody + p.count()*elementSize)
	for i := range p.count() {
		start, _, end := p.bounds(i)
		if start != next || i > 0 && bytes.Compare(p.row(i-1).key, p.row(i).key) >= 0 {
			corrupt()
		}
		next = end
		if !p.leaf() {
			s.checkInUse(p.child(i))
		} else if native.Uint32(p.element(i)) != native.Uint32(p.element(0)) {
			corrupt() // a page holds rows or tables, never both
		}
	}
	if uint64(len(p))-next > s.pageSize {
		corrupt()
	}
}
