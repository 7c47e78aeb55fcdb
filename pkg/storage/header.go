package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Offsets in the two meta pages that bbolt's file starts with.
const (
	metaMagic     = pageBody
	metaPageSize  = pageBody + 8
	metaCatalog   = pageBody + 16
	metaFreelist  = pageBody + 32
	metaHighWater = pageBody + 40
	metaTxID      = pageBody + 48
	metaChecksum  = pageBody + 56
	metaEnd       = pageBody + 64
)

// leastPageSize is below that of any system.
const leastPageSize = 512

var native = binary.NativeEndian

// StartBytes is how much of a file StartsAsStore needs.
const StartBytes = metaMagic + 4

// StartsAsStore reports whether these are the first bytes of a store or a backup.
func StartsAsStore(start []byte) bool {
	const magic = 0xED0CDAED
	return len(start) >= StartBytes && native.Uint32(start[metaMagic:]) == magic
}

// A meta is the start of a meta page, which describes one commit.
type meta [metaEnd]byte

func (m *meta) field(offset int) uint64 { return native.Uint64(m[offset:]) }

func (m *meta) sound() bool {
	sum := fnv.New64a()
	sum.Write(m[pageBody:metaChecksum])
	return sum.Sum64() == m.field(metaChecksum)
}

func (m *meta) pageSize() uint64 { return uint64(native.Uint32(m[metaPageSize:])) }

func (m *meta) usedBytes() uint64 { return m.field(metaHighWater) * m.pageSize() }

// checkHeader refuses what bbolt would take in silence or die of. It treats an
// empty file as a new database. When one of its two meta pages is broken it
// uses the other, which can undo the last commit: a revocation, or the use of
// a ticket. And it writes wherever its list of free pages says.
func checkHeader(file io.ReaderAt, size int64, write bool) error {
	commit, err := readCommit(file)
	if err != nil {
		return err
	}
	pages := commit.field(metaHighWater)
	if uint64(size)/commit.pageSize() < pages {
		return fmt.Errorf("it is cut short: %d bytes of at least %d", size, commit.usedBytes())
	}
	if commit.field(metaFreelist) >= pages {
		return errors.New("it has no list of free pages, or is not a kgov store")
	}
	if !write {
		return nil
	}
	list, err := readList(file, commit)
	if err == nil && list.state(commit) != listSealed {
		return errUnvouched
	}
	return fault.Wrap(err, "its list of free pages cannot be read")
}

// readCommit returns the later of the two meta pages, if both are sound.
func readCommit(file io.ReaderAt) (*meta, error) {
	first, err := readMeta(file, 0)
	if err != nil {
		return nil, err
	}
	second, err := readMeta(file, int64(first.pageSize()))
	if err != nil {
		return nil, err
	}
	if first.pageSize() != second.pageSize() {
		return nil, errors.New("its header pages disagree")
	}
	if first.field(metaTxID) > second.field(metaTxID) {
		return first, nil
	}
	return second, nil
}

func readMeta(file io.ReaderAt, offset int64) (*meta, error) {
	m := new(meta)
	if _, err := file.ReadAt(m[:], offset); err != nil {
		return nil, fault.Wrap(err, "its header cannot be read")
	}
	if !m.sound() {
		return nil, errors.New("a header page fails its checksum, or this is not a kgov store")
	}
	if m.pageSize() < leastPageSize || m.field(metaHighWater) > math.MaxInt64/m.pageSize() {
		return nil, errors.New("its header gives an impossible size")
	}
	return m, nil
}
