package audit

import (
	"encoding/binary"
	"strings"

	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// looseRecords are the newest, which the next commands are likely to read.
	looseRecords = 8
	// hashStride is how far apart the rows of hashes are that a compaction keeps. Those
	// between take at most so many records to work out again.
	hashStride = 32

	recordPack, indexPack = 256 << 10, 16 << 10
)

// keyNumber returns the number that follows a key's first byte.
func keyNumber(key string) uint64 {
	var number [8]byte
	copy(number[:], key[1:])
	return binary.BigEndian.Uint64(number[:])
}

// Recomputable reports whether a store may lack a row, because what it holds is then
// worked out from the records.
func Recomputable(table storage.TableName, key string) bool {
	return table == storage.Tree && strings.HasPrefix(key, hashRows) && !alwaysStored(keyNumber(key))
}

// alwaysStored includes the store's id, which every write reads.
func alwaysStored(size uint64) bool { return size == 1 || size%hashStride == 0 }

// Packing returns how a compaction keeps the rows of the log's two tables. Those that the
// next append reads stay loose.
func (l Log) Packing() func(table storage.TableName, key string) storage.Packing {
	size := l.Size()
	_, now := l.Tip()
	return func(table storage.TableName, key string) storage.Packing {
		rows, n := key[:1], keyNumber(key)
		old := n+looseRecords < size
		switch {
		case table == storage.Records && old:
			return storage.Packing{Group: rows, Bytes: recordPack}
		case table == storage.Records:
			return storage.Packing{}
		case rows == termRows, rows == blockRows, rows == minuteRows && n < minute(now):
			return storage.Packing{Group: rows, Bytes: indexPack}
		}
		return storage.Packing{Drop: old && Recomputable(table, key)}
	}
}
