package audit

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// ProveRecord returns the proof that a record is in the log's first size records.
func (l Log) ProveRecord(position, size uint64) (tlog.RecordProof, error) {
	if position >= size || size > l.Size() {
		return nil, fault.New(statement.ErrMalformed, "", "a log of %d records has no proof for record %d among the first %d", l.Size(), position, size)
	}
	return tlog.ProveRecord(int64(size), int64(position), tlog.HashReaderFunc(l.readHashes))
}

// ProveGrowth returns the proof that the log's first size records start with its
// first earlier ones.
func (l Log) ProveGrowth(earlier, size uint64) (tlog.TreeProof, error) {
	if earlier == 0 || earlier > size || size > l.Size() {
		return nil, fault.New(statement.ErrMalformed, "", "a log of %d records has no proof from size %d to size %d", l.Size(), earlier, size)
	}
	return tlog.ProveTree(int64(size), int64(earlier), tlog.HashReaderFunc(l.readHashes))
}

func (l Log) readHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		hashes[i] = l.subtreeHash(level, uint64(n))
	}
	return hashes, nil
}

// subtreeHash finds the hash of the nth subtree of a level in the row of the record that
// completed it. If a compaction has dropped that row, it goes down to the records.
func (l Log) subtreeHash(level int, n uint64) tlog.Hash {
	size := (n + 1) << level
	row, _ := l.tree.Get(hashRows + number(size))
	start := (1 + level) * tlog.HashSize // the root comes first
	switch {
	case len(row) >= start+tlog.HashSize:
		return tlog.Hash(row[start:])
	case alwaysStored(size):
		storage.Abort("a hash of its log is missing")
	case level > 0:
		return tlog.NodeHash(l.subtreeHash(level-1, 2*n), l.subtreeHash(level-1, 2*n+1))
	}
	record, ok := l.Record(n)
	if !ok {
		missing(n)
	}
	return tlog.RecordHash(record)
}
