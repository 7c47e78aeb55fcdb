package storage

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sort"
)

// bbolt writes over whatever pages its list of free ones names, and gives that list no
// checksum. It also lays the list out only while it commits, too late for a row to hold
// one. So after each commit a seal goes into the list's last bytes, which bbolt always
// leaves spare and zero. The seal is not synced: without it, the next writer checks the
// list the long way.
const sealSize = 8

// A freelist is the list of free pages of one commit. It is nil if its first page is
// not the start of one.
type freelist []byte

// A listState is what a list's own bytes say of it.
type listState int

const (
	listSealed   listState = iota // it is as its commit wrote it
	listUnsealed                  // it looks sound, and nothing vouches for it
	listDamaged
)

// listBytes returns the length that a list claims, or 0 if that cannot be right.
func listBytes(head []byte, commit *meta) uint64 {
	id, pages := commit.field(metaFreelist), uint64(native.Uint32(head[pageOverflow:]))+1
	start, count := listCount(head)
	size := pages * commit.pageSize()
	if native.Uint64(head) != id || native.Uint16(head[pageFlags:]) != freelistFlag || id+pages > commit.field(metaHighWater) ||
		count > size/8 || start+8*count+sealSize > size {
		return 0
	}
	// bbolt sizes the list before taking the list's own pages out of it.
	if size-(start+8*count) > commit.pageSize()+8*(pages+1) {
		return 0
	}
	return size
}

// listCount returns where a list's page numbers start, and how many there are.
func listCount(head []byte) (start, count uint64) {
	if native.Uint16(head[pageCount:]) == freelistLarge {
		return pageBody + 8, native.Uint64(head[pageBody:])
	}
	return pageBody, uint64(native.Uint16(head[pageCount:]))
}

func listOffset(commit *meta) uint64 { return commit.field(metaFreelist) * commit.pageSize() }

// listIn returns the list of a mapped file.
func listIn(file []byte, commit *meta) freelist {
	start := file[listOffset(commit):]
	size := listBytes(start, commit)
	if size == 0 {
		return nil
	}
	return start[:size]
}

// readList returns the list of a file that is not mapped.
func readList(file io.ReaderAt, commit *meta) (freelist, error) {
	list := make([]byte, commit.pageSize())
	if _, err := file.ReadAt(list, int64(listOffset(commit))); err != nil {
		return nil, err
	}
	size := listBytes(list, commit)
	if size == 0 {
		return nil, nil
	}
	list = append(list, make([]byte, size-commit.pageSize())...)
	_, err := file.ReadAt(list[commit.pageSize():], int64(listOffset(commit)+commit.pageSize()))
	return list, err
}

// numbers returns the free pages' numbers, in 8 bytes each and in ascending order.
func (f freelist) numbers() []byte {
	if f == nil {
		return nil
	}
	start, count := listCount(f)
	return f[start : start+8*count]
}

func (f freelist) has(id uint64) bool {
	numbers := f.numbers()
	i := sort.Search(len(numbers)/8, func(i int) bool { return native.Uint64(numbers[8*i:]) >= id })
	return 8*i < len(numbers) && native.Uint64(numbers[8*i:]) == id
}

// seal names the commit too, so that an earlier list in the same place does not pass.
// It is never zero.
func (f freelist) seal(commit *meta) []byte {
	start, count := listCount(f)
	listed := f[:start+8*count]
	sum := crc32.Checksum(listed, castagnoli(len(listed)))
	return binary.BigEndian.AppendUint64(nil, (commit.field(metaTxID)<<1|1)<<32|uint64(sum))
}

func (f freelist) hasSeal() bool { return f != nil && native.Uint64(f[len(f)-sealSize:]) != 0 }

func (f freelist) state(commit *meta) listState {
	if f == nil {
		return listDamaged
	}
	if f.hasSeal() {
		if slices.Equal(f[len(f)-sealSize:], f.seal(commit)) {
			return listSealed
		}
		return listDamaged
	}
	previous := uint64(1)
	for number := range slices.Chunk(f.numbers(), 8) {
		id := native.Uint64(number)
		if id <= previous || id >= commit.field(metaHighWater) {
			return listDamaged
		}
		previous = id
	}
	return listUnsealed
}

// sealList seals the list that the last commit has just written, and returns that commit.
func sealList(file *os.File) (*meta, error) {
	commit, err := readCommit(file)
	if err != nil {
		return nil, err
	}
	list, err := readList(file, commit)
	if err != nil || list == nil {
		return commit, err
	}
	_, err = file.WriteAt(list.seal(commit), int64(listOffset(commit))+int64(len(list))-sealSize)
	return commit, err
}

// newList lays out a sealed list. Unused are all the pages that no table has, and the
// list takes as few of them as it can, from where the commit says that it is.
func newList(commit *meta, unused []uint64) freelist {
	id := commit.field(metaFreelist)
	first, _ := slices.BinarySearch(unused, id)
	for pages := 1; first+pages <= len(unused) && unused[first+pages-1] == id+uint64(pages-1); pages++ {
		count, size := len(unused)-pages, pages*int(commit.pageSize())
		list := native.AppendUint16(native.AppendUint64(nil, id), freelistFlag)
		list = native.AppendUint32(native.AppendUint16(list, uint16(min(count, freelistLarge))), uint32(pages-1))
		if count >= freelistLarge {
			list = native.AppendUint64(list, uint64(count))
		}
		if len(list)+8*count+sealSize > size {
			continue
		}
		for _, free := range slices.Concat(unused[:first], unused[first+pages:]) {
			list = native.AppendUint64(list, free)
		}
		list = append(list, make([]byte, size-len(list)-sealSize)...)
		return append(list, freelist(list).seal(commit)...)
	}
	Abort("a table overlaps its list of free pages")
	return nil
}
