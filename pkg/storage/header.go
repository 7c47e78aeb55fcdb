package storage

import (
	"encoding/binary"
	"hash/fnv"
	"os"

	"github.com/cockroachdb/errors"
)

// Offsets in bbolt's file, which is in the machine's byte order.
const (
	pageFlags    = 8
	pageCount    = 10
	pageOverflow = 12
	pageBody     = 16

	metaPageSize  = pageBody + 8
	metaFreelist  = pageBody + 32
	metaHighWater = pageBody + 40
	metaTxID      = pageBody + 48
	metaChecksum  = pageBody + 56
	metaEnd       = pageBody + 64

	freelistFlag  = 0x10
	freelistLarge = 0xFFFF
)

var native = binary.NativeEndian

// checkHeader refuses what bbolt would take in silence or die of. It treats an
// empty file as a new database. When one of its two meta pages is broken it
// uses the other, which can undo the last commit: a revocation, or the use of
// a ticket. And it allocates whatever its freelist page asks for.
func checkHeader(file *os.File, size int64, write bool) error {
	first, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	pageSize := int64(native.Uint32(first[metaPageSize:]))
	meta, err := readMeta(file, pageSize)
	if err != nil {
		return err
	}
	if native.Uint64(first[metaTxID:]) > native.Uint64(meta[metaTxID:]) {
		meta = first
	}
	pages := int64(native.Uint64(meta[metaHighWater:]))
	if size < pages*pageSize {
		return errors.Newf("it is cut short: %d bytes of at least %d", size, pages*pageSize)
	}
	if !write {
		return nil
	}
	return checkFreelist(file, int64(native.Uint64(meta[metaFreelist:])), pageSize, pages)
}

func readMeta(file *os.File, offset int64) ([]byte, error) {
	meta := make([]byte, metaEnd)
	if _, err := file.ReadAt(meta, offset); err != nil {
		return nil, errors.Wrap(err, "its header cannot be read")
	}
	sum := fnv.New64a()
	sum.Write(meta[pageBody:metaChecksum])
	if sum.Sum64() != native.Uint64(meta[metaChecksum:]) {
		return nil, errors.New("a header page fails its checksum, or this is not a kgov store")
	}
	return meta, nil
}

func checkFreelist(file *os.File, page, pageSize, pages int64) error {
	head := make([]byte, pageBody+8)
	if _, err := file.ReadAt(head, page*pageSize); err != nil {
		return errors.Wrap(err, "its list of free pages cannot be read")
	}
	count := uint64(native.Uint16(head[pageCount:]))
	if count == freelistLarge {
		count = native.Uint64(head[pageBody:])
	}
	span := int64(native.Uint32(head[pageOverflow:])) + 1
	if int64(native.Uint64(head)) != page || native.Uint16(head[pageFlags:]) != freelistFlag ||
		page+span > pages || count > uint64(span*pageSize/8) {
		return errors.New("its list of free pages is corrupt")
	}
	return nil
}
