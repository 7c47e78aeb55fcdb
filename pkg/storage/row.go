package storage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// bbolt checksums none of its data, and in a governance store a lost row can
// be a lost "forbid". So each stored value starts with two CRC-32C sums:
//
//	link    over the table's name, the row's key and the next row's key
//	content over the table's name, the row's key and its payload
//
// The content sum vouches for a row that is found. The link vouches for a row
// that is not: its two neighbours must name each other. Both catch accidents
// only; deliberate edits are for an audit to find.
const (
	linkSize   = 4
	headerSize = 8
)

// A row is a stored key and value. The zero row is the end of the table.
type row struct{ key, value []byte }

func (t *Table) checksum(key, rest []byte) uint32 {
	table := castagnoli(len(key) + len(rest))
	return crc32.Update(crc32.Update(t.nameSum, table, key), table, rest)
}

func (t *Table) payload(r row) []byte {
	if binary.BigEndian.Uint32(r.value[linkSize:]) != t.checksum(r.key, r.value[headerSize:]) {
		Abort("a row of its %s table fails its checksum", t.name)
	}
	return r.value[headerSize:]
}

func (t *Table) checkLink(before, after row) {
	if before.key == nil || binary.BigEndian.Uint32(before.value) != t.checksum(before.key, after.key) {
		Abort("rows are missing from its %s table", t.name)
	}
}

// seek returns the first row at or after key, and leaves the cursor on it. If
// that is not key's own row, it has proved that there is none.
func (c *cursor) seek(key []byte) row {
	found := c.descend(key)
	if bytes.Equal(found.key, key) {
		return found
	}
	return c.next(found)
}

func (c *cursor) next(current row) row {
	following := c.step(1)
	c.table.checkLink(current, following)
	if following.key != nil && bytes.Compare(following.key, current.key) <= 0 {
		c.disorder() // links that form a ring would keep a scan going
	}
	return following
}

// flush writes the pending rows in key order. Changes with no stored row
// between them are linked as a run, with one look at the neighbours.
func (t *Table) flush() error {
	bucket := t.tx.bolt.Bucket([]byte(t.name.String()))
	if bucket == nil {
		Abort("its %s table is missing", t.name)
	}
	bucket.FillPercent = 0.9
	if t.tx.fullPages {
		bucket.FillPercent = 1
	}
	var open, after row // the row whose link is yet to be written, and the next stored one
	link := func(nextKey []byte) error {
		if open.key == nil {
			return nil
		}
		binary.BigEndian.PutUint32(open.value, t.checksum(open.key, nextKey))
		return bucket.Put(open.key, open.value)
	}
	c := cursor{table: t}
	// Taking each row out lets a large commit hold it once, and not twice.
	for name, value, more := t.pending.PopMin(); more; name, value, more = t.pending.PopMin() {
		key := []byte(name)
		if open.key == nil || after.key != nil && bytes.Compare(after.key, key) < 0 {
			if err := link(after.key); err != nil {
				return err
			}
			open, after = c.startRun(key, value != nil)
		}
		var err error
		if bytes.Equal(after.key, key) {
			if value == nil {
				c.checkSiblings()
				err = bucket.Delete(key)
			}
			after = c.next(after)
		}
		if value != nil {
			err = link(key)
			open = t.newRow(key, value)
		}
		if err != nil {
			return err
		}
	}
	return link(after.key)
}

// startRun goes to the first row at or after key. It also returns a copy of the
// row before, unless that row's link will stay as it is.
func (c *cursor) startRun(key []byte, kept bool) (before, found row) {
	before = c.descend(key)
	if bytes.Equal(before.key, key) {
		if kept {
			return row{}, before
		}
		before = c.step(-1)
		if before.key == nil {
			Abort("rows are missing from its %s table", c.table.name)
		}
	}
	return row{bytes.Clone(before.key), bytes.Clone(before.value)}, c.next(before)
}

func (t *Table) newRow(key, payload []byte) row {
	value := make([]byte, headerSize, headerSize+len(payload))
	binary.BigEndian.PutUint32(value[linkSize:], t.checksum(key, payload))
	return row{key, append(value, payload...)}
}
