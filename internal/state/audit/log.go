// Package audit is the append-only log: records under an RFC 6962 Merkle tree,
// their indexes, checkpoints, and the export format. It never looks inside a
// record.
package audit

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// The keys of the tree table. The records table has recordRows alone. Those from the last hash
// row on are what every append writes, and they lie together so that it rewrites few pages.
const (
	recordRows  = "r"      // position
	termRows    = "i"      // term, NUL, inverted block: the blocks in which a term occurs
	blockRows   = "j"      // block, term; holds the term's offsets in the block, 2 bytes each
	minuteRows  = "m"      // minute since 1970; holds its first and last position
	hashRows    = "z"      // size; holds the root at that size, then tlog's stored hashes for its last record
	peaksRow    = "{peaks" // the log's size, then the roots of its full subtrees
	tipRow      = "{tip"   // the version of the rules, and the log's time
	unfiledRows = "|"      // inverted group, in a block that is not full; holds its records' minutes and terms

	format1PeaksRow = "#peaks"
)

// A Log is the log as one transaction sees it.
type Log struct {
	tx   *storage.Tx
	tree *storage.Table
}

// In returns the log of a transaction.
func In(tx *storage.Tx) Log { return Log{tx, tx.Table(storage.Tree)} }

// RecordsIn returns a log that only yields records. It reads no other table, so
// it works whatever has become of them.
func RecordsIn(tx *storage.Tx) Log { return Log{tx: tx} }

func number(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func digest(hash []byte) statement.Digest { return statement.Digest(hex.EncodeToString(hash)) }

// A tree is all that appending needs: one hash for each set bit of its size,
// largest subtree first. Keeping them together spares each append a read for each.
type tree struct {
	size  uint64
	peaks []tlog.Hash
}

// add returns the hash of each subtree that the record completes, from its own
// leaf up. Those are what tlog.StoredHashes would return.
func (t *tree) add(record []byte) (completed []byte) {
	hash := tlog.RecordHash(record)
	completed = append(completed, hash[:]...)
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[last], hash), t.peaks[:last]
		completed = append(completed, hash[:]...)
	}
	t.size, t.peaks = t.size+1, append(t.peaks, hash)
	return completed
}

func (t *tree) root() tlog.Hash {
	root := t.peaks[len(t.peaks)-1]
	for _, peak := range slices.Backward(t.peaks[:len(t.peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}

func (l Log) peaksRow() (size uint64, peaks []byte) {
	value, ok := l.tree.Get(peaksRow)
	if !ok {
		value, ok = l.tree.Get(format1PeaksRow)
	}
	if !ok {
		return 0, nil
	}
	if len(value) < 8 || len(value) != 8+tlog.HashSize*bits.OnesCount64(binary.BigEndian.Uint64(value)) {
		storage.Abort("the head of its log cannot be read")
	}
	return binary.BigEndian.Uint64(value), value[8:]
}

// Size returns the number of records.
func (l Log) Size() uint64 {
	size, _ := l.peaksRow()
	return size
}

// Head returns the log's size and root. An empty log has no root.
func (l Log) Head() statement.Head {
	size := l.Size()
	root, _ := l.RootAt(size)
	return statement.Head{Size: size, Root: root}
}

// RootAt returns the Merkle root of the first size records. The root at size 1
// is the store's id.
func (l Log) RootAt(size uint64) (statement.Digest, bool) {
	row, ok := l.tree.Get(hashRows + number(size))
	if ok || size == 0 || size > l.Size() {
		return digest(row[:min(len(row), tlog.HashSize)]), ok
	}
	root, _ := tlog.TreeHash(int64(size), tlog.HashReaderFunc(l.readHashes)) // which only fails if they do
	return digest(root[:]), true
}

// Extend adds a record's hash to the tree, and returns the record's position.
func (l Log) Extend(record []byte) uint64 {
	size, stored := l.peaksRow()
	t := tree{size: size, peaks: make([]tlog.Hash, 0, len(stored)/tlog.HashSize+1)}
	for peak := range slices.Chunk(stored, tlog.HashSize) {
		t.peaks = append(t.peaks, tlog.Hash(peak))
	}
	completed := t.add(record)
	value := binary.BigEndian.AppendUint64(make([]byte, 0, 8+tlog.HashSize*len(t.peaks)), t.size)
	for _, peak := range t.peaks {
		value = append(value, peak[:]...)
	}
	root := t.root()
	l.tree.Put(peaksRow, value)
	l.tree.Put(hashRows+number(t.size), append(root[:], completed...))
	return size
}

// Keep stores the bytes of a record. A replay that only verifies leaves it out.
func (l Log) Keep(position uint64, record []byte) {
	l.tx.Table(storage.Records).Put(recordRows+number(position), record)
}

// Record returns the record at a position, until the transaction ends.
func (l Log) Record(position uint64) ([]byte, bool) {
	return l.tx.Table(storage.Records).Get(recordRows + number(position))
}

// Records yields the records from a position on, each until the transaction ends.
func (l Log) Records(from uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		next := from
		for key, record := range l.tx.Table(storage.Records).Scan(recordRows, number(from)) {
			if key != number(next) {
				missing(next)
			}
			next++
			if !yield(record) {
				return
			}
		}
		if l.tree != nil && next < l.Size() {
			missing(next)
		}
	}
}

func missing(position uint64) { storage.Abort("record %d of its log is missing", position) }

// StoreOf returns the id of the store whose first record this is.
func StoreOf(genesis []byte) statement.Digest {
	hash := tlog.RecordHash(genesis)
	return digest(hash[:])
}
