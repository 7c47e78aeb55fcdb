package filetree

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Source returns the stored file with a digest, or ErrMissing.
type Source func(statement.Digest) ([]byte, error)

// ErrMissing means that a file was never stored, or has been purged.
var ErrMissing = errors.New("a stored file is missing")

// List returns a folder's items.
func (source Source) List(folder statement.Digest) ([]Item, error) {
	if folder == Empty {
		return nil, nil
	}
	listing, err := source(folder)
	if err != nil {
		return nil, err
	}
	return Parse(listing)
}

// Find returns the item at a path, and follows no link.
func (source Source) Find(root statement.Digest, name string) (item Item, found bool, err error) {
	item = Item{Kind: Folder, Digest: root}
	for part := range strings.SplitSeq(name, "/") {
		if item.Kind != Folder {
			return Item{}, false, nil
		}
		items, err := source.List(item.Digest)
		item = named(items, part)
		if item.Name == "" {
			return Item{}, false, err
		}
	}
	return item, true, nil
}

// A Change is one path at which two trees differ. The item that is absent is zero.
type Change struct {
	Path     string
	Old, New Item
}

// Diff calls visit for each path that differs, a folder before what is in it. It
// reads no folder that the trees share. If visit returns fs.SkipDir, it leaves out
// what is below that path. With Empty as old, it visits all of a tree.
//
// An old listing that is missing counts as empty, so that more shows as changed and
// never less.
func Diff(source Source, old, next statement.Digest, visit func(Change) error) error {
	d := differ{source: source, visit: visit}
	return d.folders("", 0, old, next)
}

type differ struct {
	source Source
	visit  func(Change) error
	seen   int
}

func (d *differ) folders(prefix string, depth int, old, next statement.Digest) error {
	if old == next {
		return nil
	}
	before, err := d.source.List(old)
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	after, err := d.source.List(next)
	if err != nil {
		return err
	}
	d.seen += len(before) + len(after)
	if depth > MaxDepth || d.seen > 2*MaxItems {
		return fault.New(statement.ErrMalformed, "", "the tree has more than %d items, or is more than %d deep", MaxItems, MaxDepth)
	}
	for len(before)+len(after) > 0 {
		var change Change
		if len(before) > 0 && (len(after) == 0 || before[0].Name <= after[0].Name) {
			change.Old, before = before[0], before[1:]
		}
		if len(after) > 0 && (change.Old.Name == "" || change.Old.Name == after[0].Name) {
			change.New, after = after[0], after[1:]
		}
		if change.Old == change.New {
			continue
		}
		change.Path = prefix + cmp.Or(change.New.Name, change.Old.Name)
		err := d.visit(change)
		if err == nil {
			err = d.folders(change.Path+"/", depth+1, change.Old.asFolder(), change.New.asFolder())
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (item Item) asFolder() statement.Digest {
	if item.Kind != Folder {
		return Empty
	}
	return item.Digest
}
