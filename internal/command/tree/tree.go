// Package tree reads a workspace into a tree of files, in the format of package
// filetree. Start at [Whole].
//
// A file counts by its content, unless reading it would cost too much. One that is
// not named counts by its [Stamp] if it is over 64 MiB, or if it is over 1 MiB and
// its first 8 KiB are not text. The rule looks at the file alone, so that a tree
// does not depend on the order of the walk, or on what the cache holds.
package tree

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Options say what a tree is made of.
type Options struct {
	// Root is the workspace's real path.
	Root string
	// Volatile is left out of a whole tree, unless a link in the tree leads to it.
	// A pattern with no slash leaves out only plain files, and Emacs's locks.
	Volatile filetree.Patterns
	// A Private item, or one that is wholly a key, has as its digest the HMAC-SHA256 of its content under Key,
	// put through Blind.
	Private filetree.Patterns
	Key     []byte
	// Named are paths from the root that are always in the tree, and never by stamp
	// or from the cache. A digest, where given, is the SHA-256 that the caller has
	// just read for what that path leads to. Naming a folder does not name what it holds.
	Named map[string]statement.Digest
	// Portable is for a snapshot: the same bytes give the same root in any checkout.
	// Nothing counts by its stamp. A whole tree leaves out what is private, every
	// .git and __pycache__, and sockets and pipes. What a copy could not hold is refused.
	Portable bool
	// Folders are paths from the root that are in the tree even if they are empty.
	Folders []string
	// Cache is the file of the stamp cache, outside the workspace, or "" for none.
	// Only a whole tree that is not portable uses it.
	Cache string
	// Progress, if set, is told the totals that have been read. Any goroutine may call it.
	Progress func(files, bytes int64)
}

// A Tree is the workspace as it was at one look.
type Tree struct {
	Root statement.Digest
	// Checkouts are the folders that hold a .git, in order.
	Checkouts []string

	workspace, cache string
	began            time.Time
	listings         map[statement.Digest][]byte
	// files is worked out on demand, since most trees are only compared.
	files func() (map[statement.Digest]filetree.Change, error)
}

// Whole returns the tree of all the workspace.
func Whole(ctx context.Context, options Options) (*Tree, error) {
	return newWalk(ctx, options, everything).run()
}

// OfNamed returns the tree of only Named and Folders, with the folders and links on
// the way to them. What is missing, or outside the root, is left out.
func OfNamed(ctx context.Context, options Options) (*Tree, error) {
	return newWalk(ctx, options, onlyWanted).run()
}

func (w *walk) tree(root statement.Digest) *Tree {
	t := &Tree{Root: root, workspace: w.Root, cache: w.cache.file, began: w.began, listings: w.listings}
	t.Checkouts = slices.Sorted(maps.Keys(w.checkouts))
	t.files = sync.OnceValues(t.indexFiles)
	return t
}

func (t *Tree) indexFiles() (map[statement.Digest]filetree.Change, error) {
	files := map[statement.Digest]filetree.Change{}
	listing := func(digest statement.Digest) ([]byte, error) { return t.listings[digest], nil }
	err := filetree.Diff(listing, filetree.Empty, t.Root, func(change filetree.Change) error {
		if change.New.Kind == filetree.Text || change.New.Kind == filetree.Binary {
			files[change.New.Digest] = change
		}
		return nil
	})
	return files, err
}

// Read is a filetree.Source. It returns a listing, or a file's content, which it
// reads now and checks. It never returns a private file.
func (t *Tree) Read(digest statement.Digest) ([]byte, error) {
	listing, found := t.listings[digest]
	if found || digest == filetree.Empty {
		return listing, nil
	}
	files, err := t.files()
	if err != nil {
		return nil, err
	}
	file, found := files[digest]
	if !found {
		return nil, filetree.ErrMissing
	}
	if file.New.Size > filetree.MaxStoredBytes {
		return nil, tooLargeError(file.Path)
	}
	content, err := t.content(file.Path, file.New.Size)
	if err == nil && statement.DigestOf(content) == digest {
		return content, nil
	}
	if outOfResources(err) {
		return nil, fault.Wrapf(err, "reading %q", file.Path)
	}
	t.doubtCache(file.Path)
	return nil, fault.New(statement.ErrRefused, "try again; if it keeps changing and no command loads it, add it to the setting volatile",
		"%q changed while it was being read", file.Path)
}

// Attributes returns the list of the files' modes and times, as they are now.
func (t *Tree) Attributes() (list []byte, err error) {
	err = filetree.EachWithAttributes(t.Read, t.Root, func(name string) error {
		info, err := os.Lstat(filepath.Join(t.workspace, name))
		if err != nil {
			return fault.As(statement.ErrRefused, "try again", fault.Wrapf(err, "%q changed while it was being read", name))
		}
		list = filetree.AppendAttributes(list, filetree.Attributes{Mode: info.Mode(), Modified: info.ModTime()})
		return nil
	})
	return list, err
}

// content returns what a file holds, up to a byte more than its size was.
func (t *Tree) content(name string, size int64) ([]byte, error) {
	root, err := os.OpenRoot(t.workspace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	file, err := OpenPlain(root, filepath.FromSlash(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content := make([]byte, size+1)
	n, err := readFull(file, content)
	return content[:n], err
}

// doubtCache drops the cache if a file's content has changed and its stamp has not,
// as after a write through a shared mapping. Or else trying again would never help.
func (t *Tree) doubtCache(name string) {
	stamp, err := StampOf(filepath.Join(t.workspace, name))
	if t.cache != "" && err == nil && stamp.before(t.began) {
		_ = os.Remove(t.cache) // it may be gone already
	}
}

// OpenPlain opens a plain file under root for reading, and does not wait on a pipe.
func OpenPlain(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|openNoWait, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fault.Combine(fault.New(statement.ErrMalformed, "", "%q is not a plain file", name), file.Close())
	}
	return file, nil
}

// readFull fills the buffer, unless the file ends first.
func readFull(r io.Reader, buffer []byte) (int, error) {
	n, err := io.ReadFull(r, buffer)
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return n, nil
	}
	return n, err
}
