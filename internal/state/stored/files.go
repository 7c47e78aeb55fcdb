// Package stored keeps the files that approvers read, each under its SHA-256.
//
// They are outside the log and the graph, so they can be dropped and no audit
// notices. Start at [Files].
package stored

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// The rows of the table. Each new row rewrites its page and the row before it, so
// content under random keys would be rewritten again and again. Instead it is appended
// in chunks under a counter, at the table's end, and only a small index is by digest.
const (
	indexRows = "i" // digest -> an entry
	nextRow   = "n" // -> the number of the next chunk
	usageRows = "u" // account -> the bytes that it is charged
	chunkRows = "z" // number -> a part of a file

	// These are a sweep's.
	dueRow       = "d" // -> when the next round begins; absent during one
	markRows     = "k" // number -> the marks of some files
	queueRows    = "q" // digest of a listing that is yet to be walked
	progressRow  = "s"
	unneededRows = "x" // digest -> since when nothing has needed it

	// chunkBytes leaves room for headers, so that chunks fill whole pages.
	chunkBytes = 32<<10 - 64
)

// Overhead is what a file is charged beyond its size, for its rows and half-empty pages.
const Overhead = 512

// Nobody holds the files that are charged to no account.
const Nobody statement.AccountID = ""

// Files are the stored files, as one transaction sees them.
type Files struct{ rows *storage.Table }

// In returns the stored files of a transaction.
func In(tx *storage.Tx) Files { return Files{tx.Table(storage.Files)} }

// An Entry describes a stored file.
type Entry struct {
	Size int64
	// Holders have each stored it, and are each charged in full. Were it free to the
	// second, an account could tell from its usage what others have stored.
	Holders    []statement.AccountID
	firstChunk uint64
}

// HeldBy reports whether an account has stored the file.
func (e Entry) HeldBy(account statement.AccountID) bool { return slices.Contains(e.Holders, account) }

func (e Entry) chunks() uint64 { return uint64((e.Size + chunkBytes - 1) / chunkBytes) }

func (e Entry) encode() []byte {
	row := binary.BigEndian.AppendUint64(encodeNumber(e.firstChunk), uint64(e.Size))
	for _, holder := range e.Holders {
		row = append(append(row, ' '), holder...)
	}
	return row
}

func decodeEntry(row []byte) Entry {
	e := Entry{firstChunk: decodeNumber(row), Size: int64(decodeNumber(row[min(8, len(row)):]))}
	if e.Size < 0 || e.Size > filetree.MaxStoredBytes {
		storage.Abort("a stored file has an impossible size")
	}
	for _, holder := range strings.Split(string(row[16:]), " ")[1:] {
		e.Holders = append(e.Holders, statement.AccountID(holder))
	}
	return e
}

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decodeNumber(row []byte) uint64 {
	if len(row) < 8 {
		storage.Abort("a row of its stored files is cut short")
	}
	return binary.BigEndian.Uint64(row)
}

func chunkKey(n uint64) string { return chunkRows + string(encodeNumber(n)) }

func (f Files) number(key string) uint64 {
	row, ok := f.rows.Get(key)
	if !ok {
		return 0
	}
	return decodeNumber(row)
}

// Entry describes the file with a digest, if it is stored.
func (f Files) Entry(digest statement.Digest) (Entry, bool) {
	row, ok := f.rows.Get(indexRows + string(digest))
	if !ok {
		return Entry{}, false
	}
	return decodeEntry(row), true
}

// Read is a filetree.Source. What it returns outlives the transaction.
func (f Files) Read(digest statement.Digest) ([]byte, error) {
	entry, ok := f.Entry(digest)
	if !ok && digest != filetree.Empty {
		return nil, filetree.ErrMissing
	}
	content := make([]byte, 0, entry.Size)
	for n := range entry.chunks() {
		chunk, _ := f.rows.Get(chunkKey(entry.firstChunk + n))
		content = append(content, chunk...)
	}
	if statement.DigestOf(content) != digest {
		storage.Abort("the stored file %.12s does not match its digest", digest)
	}
	return content, nil
}

// Check ends the transaction as damaged unless each file has its content, and each chunk its file.
func (f Files) Check() {
	var chunks uint64
	next := f.number(nextRow)
	for key, row := range f.rows.Scan(indexRows, "") {
		entry := decodeEntry(row)
		if entry.firstChunk+entry.chunks() > next {
			storage.Abort("the stored file %.12s would be overwritten", key)
		}
		_, _ = f.Read(statement.Digest(key)) // its only error is for a file that is not there
		chunks += entry.chunks()
	}
	for range f.rows.Scan(chunkRows, "") {
		chunks--
	}
	if chunks != 0 {
		storage.Abort("its stored files differ from their index")
	}
}

// Usage returns the bytes that an account is charged.
func (f Files) Usage(account statement.AccountID) int64 {
	return int64(f.number(usageRows + string(account)))
}

func (f Files) charge(account statement.AccountID, bytes int64) {
	f.rows.Put(usageRows+string(account), encodeNumber(uint64(f.Usage(account)+bytes)))
}

// A File is content with its digest, which is best worked out with no lock held.
type File struct {
	digest  statement.Digest
	content []byte
}

// NewFile hashes content, which must not change until it is committed.
func NewFile(content []byte) File { return File{statement.DigestOf(content), content} }

// Put stores a file for a holder, and reports whether its content is new.
func (f Files) Put(holder statement.AccountID, file File) (added bool) {
	entry, exists := f.Entry(file.digest)
	if exists {
		f.reprieve(file.digest)
	}
	if entry.HeldBy(holder) || len(file.content) == 0 {
		return false
	}
	if !exists {
		entry = Entry{Size: int64(len(file.content)), firstChunk: f.number(nextRow)}
		next := entry.firstChunk
		for chunk := range slices.Chunk(file.content, chunkBytes) {
			f.rows.Put(chunkKey(next), chunk)
			next++
		}
		f.rows.Put(nextRow, encodeNumber(next))
	}
	entry.Holders = append(entry.Holders, holder)
	f.rows.Put(indexRows+string(file.digest), entry.encode())
	f.charge(holder, entry.Size+Overhead)
	return !exists
}

// Purge drops each file that is not to be kept, and refunds its holders.
func (f Files) Purge(keep func(statement.Digest) bool) (dropped int, bytes int64, kept int) {
	var digests []statement.Digest
	for key := range f.rows.Scan(indexRows, "") {
		if keep(statement.Digest(key)) {
			kept++
		} else {
			digests = append(digests, statement.Digest(key))
		}
	}
	for _, digest := range digests {
		bytes += f.Drop(digest)
	}
	return len(digests), bytes, kept
}

// Drop removes a file, if it is stored, and refunds its holders. It returns the file's size.
func (f Files) Drop(digest statement.Digest) int64 {
	entry, ok := f.Entry(digest)
	if !ok {
		return 0
	}
	f.rows.Delete(indexRows + string(digest))
	f.reprieve(digest)
	for n := range entry.chunks() {
		f.rows.Delete(chunkKey(entry.firstChunk + n))
	}
	for _, holder := range entry.Holders {
		f.charge(holder, -entry.Size-Overhead)
	}
	return entry.Size
}

// PackingOf says how a compaction keeps a row. Listings that follow each other differ
// little, so they pack well. Whole chunks stay loose, and their pages can be used again.
func PackingOf(key string) storage.Packing {
	switch rows := key[:1]; rows {
	case indexRows, unneededRows:
		return storage.Packing{Group: rows, Bytes: 8 << 10}
	case chunkRows:
		return storage.Packing{Group: rows, Bytes: chunkBytes}
	}
	return storage.Packing{}
}
