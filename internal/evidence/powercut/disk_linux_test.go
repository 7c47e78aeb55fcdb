package powercut

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The disk here promises what POSIX does, and less than any real file system. A sync of a
// file makes its bytes and size durable, but not its name. A sync of a folder does that for
// the names in it. Of everything else any part may survive, whatever its order, except that
// a sector is written whole and a rename is atomic.
const sector = 512

// A node is the number of a file or a folder. The top folder is 0.
type node int

type kind int

const (
	writeSector kind = iota
	resize
	rename // gives a name, takes one away, or both
	sync
)

// A step is one thing that was asked of the disk.
type step struct {
	kind kind
	node node // for a rename, the folder
	// call is the same for the steps of one system call.
	call int

	offset   int // of the sector, or the new size
	data     []byte
	from, to string
	named    node

	// about describes a sync.
	about string
}

// A disk is the contents of every node.
type disk struct {
	files   map[node]*content
	folders map[node]map[string]node
}

// A content can have bytes beyond its size, since the two reach the disk apart.
type content struct {
	data []byte
	size int
}

func newDisk() disk { return disk{map[node]*content{}, map[node]map[string]node{0: {}}} }

func (d disk) file(n node) *content {
	if d.files[n] == nil {
		d.files[n] = new(content)
	}
	return d.files[n]
}

func (c *content) extend(size int) {
	c.data = append(c.data, make([]byte, max(0, size-len(c.data)))...)
}

func (c *content) bytes() []byte {
	c.extend(c.size)
	return c.data[:c.size]
}

func (d disk) apply(s step) {
	switch s.kind {
	case writeSector:
		file := d.file(s.node)
		file.extend(s.offset + sector)
		copy(file.data[s.offset:], s.data)
	case resize:
		file := d.file(s.node)
		if s.offset < file.size {
			file.data = file.bytes()[:s.offset]
		}
		file.size = s.offset
	case rename:
		delete(d.folders[s.node], s.from)
		if s.to != "" {
			d.folders[s.node][s.to] = s.named
		}
	case sync:
	}
}

// A tree is what can be reached of a disk, by path. A folder's content is nil.
type tree map[string][]byte

func (d disk) tree() tree {
	found := tree{}
	var walk func(folder node, path string)
	walk = func(folder node, path string) {
		for name, n := range d.folders[folder] {
			below := filepath.Join(path, name)
			if d.folders[n] == nil {
				found[below] = append([]byte{}, d.file(n).bytes()...)
			} else {
				found[below] = nil
				walk(n, below)
			}
		}
	}
	walk(0, "")
	return found
}

func (files tree) paths() []string { return slices.Sorted(maps.Keys(files)) }

func readTree(t *testing.T, top string) tree {
	found := tree{}
	require.NoError(t, fs.WalkDir(os.DirFS(top), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
		case entry.IsDir():
			found[path] = nil
		default:
			found[path], err = os.ReadFile(filepath.Join(top, path))
		}
		return err
	}))
	return found
}

// writeTo makes a folder hold just this tree.
func (files tree) writeTo(t *testing.T, top string) {
	require.NoError(t, os.RemoveAll(top))
	require.NoError(t, os.Mkdir(top, 0o700))
	for _, path := range files.paths() {
		if files[path] == nil {
			require.NoError(t, os.Mkdir(filepath.Join(top, path), 0o700))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(top, path), files[path], 0o600))
		}
	}
}

func (files tree) requireEqual(t *testing.T, other tree) {
	require.Equal(t, files.paths(), other.paths())
	for path, content := range files {
		require.True(t, bytes.Equal(content, other[path]), "%s differs", path)
	}
}
