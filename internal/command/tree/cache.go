package tree

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// cacheFormat changes with the layout of the cache, and with the rules for kinds.
const cacheFormat = "kgov stamp cache 2\x00"

// A cache spares reading a file whose stamp is as it was. The zero cache has nothing.
//
// It holds only stamps that had settled before their files were read. That is git's
// rule for files as new as the index, applied when writing. So each record is true
// by itself, and it does not matter which of two processes writes last.
//
// Its file is a header; each folder's prefix and records; and a CRC-32 of all that.
// A folder's records are names, each with its record, in order. All of these fields
// start with their length.
type cache struct {
	file string
	// header ties the cache to its format, its root and the key, and gives none away.
	header []byte
	old    map[string][]byte

	mutex sync.Mutex
	next  map[string][]byte
}

// A record is a file's stamp, whether it was private, its kind and its digest.
type record []byte

func newRecord(e *entry, stamp Stamp) record {
	return append(append(recordKey(make([]byte, 0, stampBytes+2+len(e.Digest)), stamp, e.private), byte(e.Kind)), e.Digest...)
}

func recordKey(b []byte, stamp Stamp, private bool) []byte {
	if private {
		return append(stamp.appendTo(b), 1)
	}
	return append(stamp.appendTo(b), 0)
}

func (r record) describes(stamp Stamp, private bool) bool {
	var key [stampBytes + 1]byte
	return len(r) > len(key) && bytes.HasPrefix(r, recordKey(key[:0], stamp, private))
}

func (r record) kind() filetree.Kind      { return filetree.Kind(r[stampBytes+1]) }
func (r record) digest() statement.Digest { return statement.Digest(r[stampBytes+2:]) }

// loadCache returns an empty cache if the file is missing, damaged or another's.
func loadCache(file, root string, key []byte) *cache {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(cacheFormat + root))
	c := &cache{file: file, header: mac.Sum(nil), old: map[string][]byte{}, next: map[string][]byte{}}
	content, err := os.ReadFile(file)
	end := len(content) - crc32.Size
	if err != nil || end < len(c.header) || !bytes.HasPrefix(content, c.header) ||
		crc32.ChecksumIEEE(content[:end]) != binary.BigEndian.Uint32(content[end:]) {
		return c
	}
	for rest := content[len(c.header):end]; len(rest) > 0; {
		var prefix, records []byte
		prefix, records, rest = cutPair(rest)
		c.old[string(prefix)] = records
	}
	return c
}

// recall gives a folder's entries the records that the cache has for their names.
func (c *cache) recall(prefix string, entries []entry) {
	for rest := c.old[prefix]; len(rest) > 0 && len(entries) > 0; {
		var name, found []byte
		name, found, rest = cutPair(rest)
		for len(entries) > 0 && entries[0].Name < string(name) {
			entries = entries[1:]
		}
		if len(entries) > 0 && entries[0].Name == string(name) {
			entries[0].record = found
			entries = entries[1:]
		}
	}
}

// remember notes a folder's records for the next walk. It works in buffer, and returns it.
func (c *cache) remember(prefix string, entries []entry, buffer []byte) []byte {
	for i := range entries {
		if entries[i].record != nil {
			buffer = appendPair(buffer, entries[i].Name, entries[i].record)
		}
	}
	if len(buffer) == 0 {
		return buffer
	}
	records := c.old[prefix]
	if !bytes.Equal(records, buffer) {
		records = slices.Clone(buffer)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.next[prefix] = records
	return buffer
}

// save writes the cache if it has changed. A failure costs only time, so it is no error.
func (c *cache) save() {
	if maps.EqualFunc(c.old, c.next, bytes.Equal) || atomicfile.MkdirAll(filepath.Dir(c.file)) != nil {
		return
	}
	// The checksum catches what a crash leaves, so the file needs no sync.
	_ = atomicfile.Write(c.file, 0o600, os.Rename, func(file io.Writer) error {
		checksum := crc32.NewIEEE()
		out := bufio.NewWriterSize(io.MultiWriter(file, checksum), bufferBytes)
		_, _ = out.Write(c.header) // Flush reports any error
		for prefix, records := range c.next {
			_, _ = out.Write(appendPair(out.AvailableBuffer(), prefix, records))
		}
		if err := out.Flush(); err != nil {
			return err
		}
		_, err := file.Write(checksum.Sum(nil))
		return err
	})
}

func appendPair(b []byte, name string, value []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

func cutPair(b []byte) (name, value, rest []byte) {
	name, rest = cutField(b)
	value, rest = cutField(rest)
	return name, value, rest
}

func cutField(b []byte) (field, rest []byte) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil
	}
	return b[n : n+int(size)], b[n+int(size):]
}
