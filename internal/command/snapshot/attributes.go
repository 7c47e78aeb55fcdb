package snapshot

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
)

// SetAttributes gives the copy's files and folders their times and modes. These are only the
// requester's word, so a mode can take from group and others, and give nothing.
func (c *Copy) SetAttributes(byPath map[string]filetree.Attributes) error {
	// Nothing built here would look newer than a time that is ahead. Such times keep only their order.
	latest := time.Now().Add(-time.Second)
	var before time.Time
	for _, name := range slices.SortedFunc(maps.Keys(byPath), func(a, b string) int { return byPath[a].Modified.Compare(byPath[b].Modified) }) {
		a, path := byPath[name], filepath.Join(c.Root, name)
		if a.Modified.After(latest) && a.Modified.After(before) {
			latest = latest.Add(time.Microsecond)
		}
		before = a.Modified
		if a.Modified.After(latest) {
			a.Modified = latest
		}
		err := os.Chtimes(path, time.Time{}, a.Modified)
		if usual := modeOf(c.items[name]); err == nil && usual&(a.Mode|0o700) != usual {
			err = os.Chmod(path, usual&(a.Mode|0o700))
		}
		if err != nil {
			return fault.Wrapf(err, "setting the time and mode of %q in the snapshot", name)
		}
	}
	return nil
}
