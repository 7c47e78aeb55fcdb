package storage

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// A Table is rows in key order. Keys start with a byte above 0x01. The values
// that it returns belong to the transaction: copy what must outlive it.
type Table struct {
	tx      *Tx
	name    TableName
	nameSum uint32
	root    page
	pending btree.Map[string, []byte] // a nil value is a deletion
}

// Get returns the value under key, and whether there is one.
func (t *Table) Get(key string) ([]byte, bool) {
	recent, short := t.tx.recent.placeOf(t.name, key)
	if recent != nil && recent.key == short {
		return recent.value, recent.value != nil
	}
	value, found := t.search(key)
	if recent != nil && found == (value != nil) {
		*recent = recentRow{short, value}
	}
	return value, found
}

func (t *Table) search(key string) ([]byte, bool) {
	if value, ok := t.pending.Get(key); ok {
		return value, value != nil
	}
	c := cursor{table: t}
	found := c.seek([]byte(key))
	if string(found.key) != key {
		return t.getPacked(key)
	}
	return t.payload(found), true
}

// Put sets a row. The table keeps value, which the caller must not change.
func (t *Table) Put(key string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	t.set(key, value)
}

// Delete removes a row, if there is one.
func (t *Table) Delete(key string) {
	t.set(key, nil)
	if _, packed := t.getPacked(key); packed {
		t.tx.Table(packsTable).Put(t.tombstone(key), nil)
	}
}

func (t *Table) set(key string, value []byte) {
	t.tx.writes++
	if t.tx.recent == nil && t.tx.writes > manyWrites {
		t.tx.recent = new(recentRows)
	}
	if recent, short := t.tx.recent.placeOf(t.name, key); recent != nil {
		*recent = recentRow{short, value}
	}
	earlier, existed := t.pending.Set(key, value)
	if t.tx.depth > 0 {
		t.tx.undo = append(t.tx.undo, undoStep{t, key, earlier, existed})
	}
}

// Written yields the keys with a prefix that this transaction has put or deleted, with the
// prefix taken off. The table must not be written meanwhile.
func (t *Table) Written(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		t.pending.Ascend(prefix, func(key string, _ []byte) bool {
			return strings.HasPrefix(key, prefix) && yield(key[len(prefix):])
		})
	}
}

// Scan yields the rows whose keys start with prefix, from prefix+from on, with
// the prefix taken off each key. The table must not be written meanwhile.
func (t *Table) Scan(prefix, from string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if t.mayBePacked(prefix) {
			t.scanBoth(prefix, from, yield)
		} else {
			t.scanLoose(prefix, from)(yield)
		}
	}
}

func (t *Table) scanLoose(prefix, from string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		start := max(prefix+from, "\x01")
		c := cursor{table: t}
		stored := c.seek([]byte(start))
		written := t.pending.Iter()
		more := written.Seek(start)
		var ahead readAhead
		for stored.key != nil || more {
			fromWritten := more && (stored.key == nil || written.Key() <= string(stored.key))
			var key string
			if fromWritten {
				key = written.Key()
			} else {
				key = string(stored.key)
			}
			if !strings.HasPrefix(key, prefix) {
				return
			}
			var value []byte
			if fromWritten {
				value = written.Value()
				more = written.Next()
			} else {
				ahead.reached(&c, stored)
				value = t.payload(stored)
			}
			if value != nil && !yield(key[len(prefix):], value) {
				return
			}
			if string(stored.key) == key {
				stored = c.next(stored)
			}
		}
	}
}
