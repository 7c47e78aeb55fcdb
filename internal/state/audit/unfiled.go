package audit

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/storage"
)

// groupSize is how many unfiled records share a row. It divides blockSize. That leaves fewer rows
// to write, and to delete when the block is filed.
const groupSize = 16

// An unfiled record is one of the last block, with what it is to be filed under.
type unfiled struct {
	position, minute uint64
	terms            []string
}

// groupKey sorts the latest group first.
func groupKey(position uint64) string { return number(^(position / groupSize)) }

// A group's row lists its records in order, each as its minute in 8 bytes, the length of its
// terms in 4, and those terms.
const unfiledHeader = 12

func (l Log) putUnfiled(record unfiled) {
	key := unfiledRows + groupKey(record.position)
	var earlier []byte
	if record.position%groupSize > 0 {
		earlier, _ = l.tree.Get(key)
	}
	terms := strings.Join(record.terms, termSeparator)
	row := append(make([]byte, 0, len(earlier)+unfiledHeader+len(terms)), earlier...)
	row = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(row, record.minute), uint32(len(terms)))
	l.tree.Put(key, append(row, terms...))
}

func readGroup(key string, row []byte) (records []unfiled) {
	for len(row) > 0 {
		if len(key) != 8 || len(row) < unfiledHeader || uint64(binary.BigEndian.Uint32(row[8:])) > uint64(len(row)-unfiledHeader) {
			storage.Abort("an index of its log cannot be read")
		}
		position := ^binary.BigEndian.Uint64([]byte(key))*groupSize + uint64(len(records))
		end := unfiledHeader + int(binary.BigEndian.Uint32(row[8:]))
		records = append(records, unfiled{position, binary.BigEndian.Uint64(row), strings.Split(string(row[unfiledHeader:end]), termSeparator)})
		row = row[end:]
	}
	return records
}

// unfiledBefore yields the unfiled records before a position, newest first.
func (l Log) unfiledBefore(position uint64) iter.Seq[unfiled] {
	return func(yield func(unfiled) bool) {
		if position == 0 {
			return
		}
		for key, row := range l.tree.Scan(unfiledRows, groupKey(position-1)) {
			for _, record := range slices.Backward(readGroup(key, row)) {
				if record.position < position && !yield(record) {
					return
				}
			}
		}
	}
}

func (l Log) dropUnfiled(block uint64) {
	for position := block * blockSize; position < (block+1)*blockSize; position += groupSize {
		l.tree.Delete(unfiledRows + groupKey(position))
	}
}
