package storage

import "os"

// A Stamp stands for one commit of one file. Stamps are compared with Same.
type Stamp struct {
	file  os.FileInfo
	metas [2]meta
}

// Stamp reads the file's header with no lock, so that someone who waits for a change
// holds up nobody. Take it before the transaction whose answer it is to stand for.
func (s *Store) Stamp() Stamp {
	file, err := os.Open(s.path)
	if err != nil {
		return Stamp{}
	}
	defer func() { _ = file.Close() }()
	first, err := readMeta(file, 0)
	if err != nil {
		return Stamp{}
	}
	second, err := readMeta(file, int64(first.pageSize()))
	if err != nil {
		return Stamp{}
	}
	info, _ := file.Stat()
	return Stamp{info, [2]meta{*first, *second}}
}

// Same reports whether nothing was committed between two stamps. A stamp of a file
// that could not be read is the same as no other.
func (s Stamp) Same(other Stamp) bool {
	return s.metas == other.metas && os.SameFile(s.file, other.file)
}
