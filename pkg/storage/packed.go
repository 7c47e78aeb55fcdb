package storage

import (
	"strings"
)

// mayBePacked reports whether any packed key starts as prefix does. It spares most reads,
// and all in a store that was never packed, a look for a pack.
func (t *Table) mayBePacked(prefix string) bool {
	if t.name == packsTable || t.tx.packs.absent {
		return false
	}
	known := &t.tx.packs.starts[t.name]
	starts := known.Load()
	if starts == nil {
		row, _ := t.tx.Table(packsTable).Get(t.name.under(startsRows))
		starts = new(string(row))
		known.Store(starts)
	}
	return *starts != "" && (prefix == "" || strings.IndexByte(*starts, prefix[0]) >= 0)
}

// placeFrom returns the first pack that ends at or after key.
func (t *Table) placeFrom(key string) (place, bool) {
	for last, row := range t.tx.Table(packsTable).scanLoose(t.name.under(placeRows), key) {
		return decodePlace(last, row), true
	}
	return place{}, false
}

// getPacked returns a packed row, unless it has been deleted.
func (t *Table) getPacked(key string) ([]byte, bool) {
	if !t.mayBePacked(key) {
		return nil, false
	}
	at, found := t.placeFrom(key)
	if !found || key < at.first {
		return nil, false
	}
	p := t.tx.unpack(at)
	r := p.row(p.search(key))
	if string(r.key) != key {
		return nil, false
	}
	if _, deleted := t.tx.Table(packsTable).Get(t.tombstone(key)); deleted {
		return nil, false
	}
	return r.value, true
}

func (t *Table) tombstone(key string) string { return t.name.under(tombstoneRows) + key }

// scanBoth is Scan over the loose rows and the packed ones beneath them.
func (t *Table) scanBoth(prefix, from string, yield func(string, []byte) bool) {
	packed := packScan{table: t, prefix: prefix, from: prefix + from}
	packed.at, packed.more = t.placeFrom(packed.from)
	for rest, value := range t.scanLoose(prefix, from) {
		if !packed.yieldBefore(prefix+rest, yield) || !yield(rest, value) {
			return
		}
		packed.from = prefix + rest + "\x00"
	}
	packed.yieldBefore("", yield)
}

// A packScan goes through packed rows, and unpacks nothing until one of them is due.
type packScan struct {
	table        *Table
	prefix, from string
	at           place
	more         bool            // at is a pack
	pack         *pack           // the one that is at, once it is unpacked
	deleted      map[string]bool // among its keys
}

// yieldBefore yields the rows before limit, or with "" all that are left. It
// returns false if yield does.
func (s *packScan) yieldBefore(limit string, yield func(string, []byte) bool) bool {
	due := func(key string) bool { return strings.HasPrefix(key, s.prefix) && (limit == "" || key < limit) }
	for ; s.more; s.nextPack() {
		if !due(max(s.at.first, s.from)) {
			return true
		}
		s.unpack()
		for i := s.pack.search(s.from); i < s.pack.count(); i++ {
			r := s.pack.row(i)
			key := string(r.key)
			if !due(key) {
				return true
			}
			if !s.deleted[key] && !yield(key[len(s.prefix):], r.value) {
				return false
			}
		}
	}
	return true
}

func (s *packScan) unpack() {
	if s.pack != nil {
		return
	}
	t := s.table
	if !t.mayBePacked(s.at.first) {
		badPack() // Get would not find its rows
	}
	s.pack, s.deleted = t.tx.unpack(s.at), map[string]bool{}
	for key := range t.tx.Table(packsTable).scanLoose(t.name.under(tombstoneRows), s.at.first) {
		if key > s.at.last {
			break
		}
		s.deleted[key] = true
	}
}

func (s *packScan) nextPack() {
	before := s.at
	s.pack = nil
	s.at, s.more = s.table.placeFrom(before.last + "\x00")
	// If packs could share bytes, a small file could take any time to read.
	if s.more && (s.at.first <= before.last || s.at.offset < before.offset+before.length) {
		badPack()
	}
}
