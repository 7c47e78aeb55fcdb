package stored

import (
	"bytes"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A sweep notes what it has found out about a file in two bits, at the number of the
// file's first chunk. So a step rewrites a few rows, however many files it keeps.
type mark byte

const (
	needed mark = 1 << iota
	// walked is apart from needed, since one ticket may have as a file what another has as a listing.
	walked

	marksPerByte = 4
	marksPerRow  = 1024
)

// markRow returns the key of a file's marks and their row, which starts with the number
// of the round. A row of an earlier round is empty, so nothing needs clearing.
func (s *Sweep) markRow(file Entry) (key string, row []byte, at uint64, shift uint64) {
	key = markRows + string(encodeNumber(file.firstChunk/marksPerRow))
	round, n := encodeNumber(s.Round), file.firstChunk%marksPerRow
	row, _ = s.files.rows.Get(key)
	if !bytes.HasPrefix(row, round) || len(row) != len(round)+marksPerRow/marksPerByte {
		row = append(round, make([]byte, marksPerRow/marksPerByte)...)
	}
	return key, row, 8 + n/marksPerByte, 2 * (n % marksPerByte)
}

func (s *Sweep) has(file Entry, m mark) bool {
	_, row, at, shift := s.markRow(file)
	return mark(row[at]>>shift)&m == m
}

// set marks a file, and reports whether it is stored and lacked that mark.
func (s *Sweep) set(digest statement.Digest, m mark) bool {
	s.Spend(1)
	file, stored := s.files.Entry(digest)
	if !stored || s.has(file, m) {
		return false
	}
	key, row, at, shift := s.markRow(file)
	row = bytes.Clone(row)
	row[at] |= byte(m) << shift
	s.files.rows.Put(key, row)
	return true
}

// Keep notes that a file is needed.
func (s *Sweep) Keep(digest statement.Digest) { s.set(digest, needed) }

// KeepTree notes that a tree is needed, with all that is stored of it. Walk does the work.
func (s *Sweep) KeepTree(listing statement.Digest) {
	if s.set(listing, needed|walked) {
		s.files.rows.Put(queueRows+string(listing), nil)
	}
}

// Walk goes through the trees that are to be kept, and reports whether this step has
// come to their end. It reads a folder's listing whole.
func (s *Sweep) Walk() (done bool) {
	for !s.Spent() {
		listing, found := s.nextListing()
		if !found {
			return true
		}
		s.files.rows.Delete(queueRows + string(listing))
		s.Spend(contentCost)
		// What is no listing has nothing below it, and its ticket cannot be approved.
		items, _ := filetree.Source(s.files.Read).List(listing)
		for _, item := range items {
			if item.Kind == filetree.Folder {
				s.KeepTree(item.Digest)
			} else {
				s.Keep(item.Digest)
			}
		}
	}
	return false
}

func (s *Sweep) nextListing() (statement.Digest, bool) {
	for key := range s.files.rows.Scan(queueRows, "") {
		return statement.Digest(key), true
	}
	return "", false
}
