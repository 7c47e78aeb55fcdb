package storage

import (
	"bytes"
	"encoding/binary"
	"math"
	"sort"
	"sync"
	"sync/atomic"
)

// A compaction can move runs of rows into packs, which are compressed and never change. A
// table is then its loose rows on top of its packed ones. A packed row that is set again
// gets a loose one, and one that is deleted gets a tombstone, so no write touches a pack.
//
// These are the rows of the table that holds them, where "table" is one byte.
const (
	placeRows     = "p" // table, a pack's last key -> its offset and length in the stream, and its first key
	startsRows    = "s" // table -> the first bytes that its packed keys have
	tombstoneRows = "t" // table, key
	streamRows    = "z" // n -> the nth part of all the packs, end to end

	// streamPart makes a row, with its key and headers, fill a page.
	streamPart = 4096 - pageBody/2 - elementSize - len(streamRows) - 8 - headerSize
)

const (
	// maxPackBytes bounds Packing.Bytes.
	maxPackBytes = 1 << 20
	// cachedPackBytes bounds the packs that a lease keeps unpacked.
	cachedPackBytes = 8 << 20
)

func (n TableName) under(rows string) string { return rows + string(rune('0'+n)) }

func streamKey(part uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(streamRows), part))
}

// A place says where a pack is, and which keys it spans.
type place struct {
	first, last    string
	offset, length uint64
}

func (p place) encode() []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(nil, p.offset), p.length), p.first...)
}

func decodePlace(last string, row []byte) place {
	source := bytes.NewBuffer(row)
	offset, _ := binary.ReadUvarint(source)
	length, err := binary.ReadUvarint(source)
	first := source.String()
	if err != nil || offset > math.MaxInt64 || length > 8*maxPackBytes || first == "" || first > last || first[0] != last[0] {
		badPack()
	}
	return place{first, last, offset, length}
}

// A pack is rows in key order.
type pack struct {
	fields []byte  // each row's key, then its value
	ends   []int32 // of each field
}

func (p *pack) count() int { return len(p.ends) / 2 }

func (p *pack) field(i int) []byte {
	start := int32(0)
	if i > 0 {
		start = p.ends[i-1]
	}
	return p.fields[start:p.ends[i]:p.ends[i]]
}

func (p *pack) row(i int) row { return row{p.field(2 * i), p.field(2*i + 1)} }

// search returns the index of the first row at or after key.
func (p *pack) search(key string) int {
	return sort.Search(p.count(), func(i int) bool { return string(p.row(i).key) >= key })
}

func (p *pack) holdsJust(rows []row) bool {
	for i, r := range rows {
		if i == p.count() || !bytes.Equal(r.key, p.row(i).key) || !bytes.Equal(r.value, p.row(i).value) {
			return false
		}
	}
	return len(rows) == p.count()
}

// check makes sure that a search finds just the rows that a scan does, which are
// those that an audit sees.
func (p *pack) check(at place) {
	if p.count() == 0 || string(p.row(0).key) != at.first || string(p.row(p.count()-1).key) != at.last {
		badPack()
	}
	for i := 1; i < p.count(); i++ {
		if bytes.Compare(p.row(i-1).key, p.row(i).key) >= 0 {
			badPack()
		}
	}
}

// A packCache is what the transactions of one lease have read of the packs.
type packCache struct {
	// absent is set for a format that has none.
	absent bool
	starts [tableCount]atomic.Pointer[string]

	mu    sync.Mutex
	packs map[place]*pack
	bytes int
}

func (c *packCache) get(at place) *pack {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.packs[at]
}

func (c *packCache) put(at place, p *pack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.packs == nil || c.bytes > cachedPackBytes {
		c.packs, c.bytes = map[place]*pack{}, 0
	}
	c.packs[at] = p
	c.bytes += cap(p.fields)
}

// squeezed returns a pack's bytes. The stream's rows have checksums like any other.
func (tx *Tx) squeezed(at place) []byte {
	const partBytes = uint64(streamPart)
	squeezed := make([]byte, 0, at.length)
	for uint64(len(squeezed)) < at.length {
		next := at.offset + uint64(len(squeezed))
		part, _ := tx.Table(packsTable).Get(streamKey(next / partBytes))
		if uint64(len(part)) <= next%partBytes {
			badPack()
		}
		part = part[next%partBytes:]
		squeezed = append(squeezed, part[:min(len(part), cap(squeezed)-len(squeezed))]...)
	}
	return squeezed
}

// unpack returns a pack's rows.
func (tx *Tx) unpack(at place) *pack {
	if known := tx.packs.get(at); known != nil {
		return known
	}
	p := new(pack)
	p.fields, p.ends = unsqueeze(tx.squeezed(at))
	p.check(at)
	tx.packs.put(at, p)
	return p
}
