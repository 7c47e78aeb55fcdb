package storage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// bbolt checksums none of its data, and in a governance store a lost row can
// be a lost "forbid". So each stored value starts with two CRC-32C sums:
//
//	link    over the row's key and the next row's key
//	content over the row's key and its payload
//
// The content sum vouches for a row that is found. The link vouches for a row
// that is not: its two neighbours must name each other. Both catch accidents
// only; deliberate edits are for an audit to find.
const (
	linkSize   = 4
	headerSize = 8
	// maxValue is above any value written, and keeps a corrupt length from
	// being allocated.
	maxValue = 1 << 29
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A row is a stored key and value. The zero row is the end of the table.
type row struct{ key, value []byte }

func checksum(key, rest []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, rest)
}

func (t *Table) sane(key, value []byte) row {
	if key != nil && (len(key) > bbolt.MaxKeySize || len(value) < headerSize || len(value) > maxValue) {
		Abort("a row of its %s table has an impossible size", t.name)
	}
	return row{key, value}
}

func (t *Table) payload(r row) []byte {
	if binary.BigEndian.Uint32(r.value[linkSize:]) != checksum(r.key, r.value[headerSize:]) {
		Abort("a row of its %s table fails its checksum", t.name)
	}
	return r.value[headerSize:]
}

func (t *Table) checkLink(before, after row) {
	if before.key == nil || binary.BigEndian.Uint32(before.value) != checksum(before.key, after.key) {
		Abort("rows are missing from its %s table", t.name)
	}
}

// seek returns the first row at or after key, and leaves the cursor on it.
func (t *Table) seek(cursor *bbolt.Cursor, key []byte) row {
	found := t.sane(cursor.Seek(key))
	if !bytes.Equal(found.key, key) {
		t.before(cursor, found, key)
		if found.key != nil {
			cursor.Next()
		}
	}
	return found
}

// before steps back from the row that Seek(key) found, and proves that no row
// is lost between the two.
func (t *Table) before(cursor *bbolt.Cursor, found row, key []byte) row {
	step := cursor.Prev
	if found.key == nil {
		step = cursor.Last
	}
	previous := t.sane(step())
	t.checkLink(previous, found)
	if bytes.Compare(previous.key, key) >= 0 || found.key != nil && bytes.Compare(found.key, key) < 0 {
		Abort("its %s table is out of order", t.name)
	}
	return previous
}

func (t *Table) next(cursor *bbolt.Cursor, current row) row {
	following := t.sane(cursor.Next())
	t.checkLink(current, following)
	return following
}

// flush writes the pending rows in key order. New rows that fall into one gap
// between stored rows are linked as a run, with one look at the neighbours.
func (t *Table) flush() error {
	t.bucket.FillPercent = 0.9
	cursor := t.bucket.Cursor()
	written := t.pending.Iter()
	for more := written.First(); more; {
		key := []byte(written.Key())
		after := t.sane(cursor.Seek(key))
		var open row // the row whose link is yet to be written
		switch exists := bytes.Equal(after.key, key); {
		case exists && written.Value() != nil:
			open, after = newRow(key, written.Value()), t.next(cursor, after)
			more = written.Next()
		case exists:
			open = t.before(cursor, after, key)
			open.value = bytes.Clone(open.value)
			cursor.Next()
			after = t.next(cursor, after)
			if err := t.bucket.Delete(key); err != nil {
				return err
			}
			more = written.Next()
		default:
			open = t.before(cursor, after, key)
			open.value = bytes.Clone(open.value)
		}
		for ; more && (after.key == nil || written.Key() < string(after.key)); more = written.Next() {
			if written.Value() == nil {
				continue
			}
			added := newRow([]byte(written.Key()), written.Value())
			if err := t.store(open, added.key); err != nil {
				return err
			}
			open = added
		}
		if err := t.store(open, after.key); err != nil {
			return err
		}
	}
	t.pending.Clear()
	return nil
}

func newRow(key, payload []byte) row {
	value := make([]byte, headerSize, headerSize+len(payload))
	binary.BigEndian.PutUint32(value[linkSize:], checksum(key, payload))
	return row{key, append(value, payload...)}
}

func (t *Table) store(r row, nextKey []byte) error {
	binary.BigEndian.PutUint32(r.value, checksum(r.key, nextKey))
	return t.bucket.Put(r.key, r.value)
}
