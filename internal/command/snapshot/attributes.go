package snapshot

import (
	"os"
	"path/filepath"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
)

// SetAttributes gives the copy's files their times and modes. These are only the requester's
// word, so a mode can take from group and others, and give nothing.
func (c *Copy) SetAttributes(byPath map[string]filetree.Attributes) error {
	// The requester's clock may be ahead, and then nothing built here would look newer than its source.
	now, ahead := time.Now(), time.Duration(0)
	for _, a := range byPath {
		ahead = max(ahead, a.Modified.Sub(now))
	}
	for name, a := range byPath {
		path := filepath.Join(c.Root, name)
		err := os.Chtimes(path, time.Time{}, a.Modified.Add(-ahead))
		if usual := modeOf(c.items[name]); err == nil && usual&(a.Mode|0o700) != usual {
			err = os.Chmod(path, usual&(a.Mode|0o700))
		}
		if err != nil {
			return fault.Wrapf(err, "setting the time and mode of %q in the snapshot", name)
		}
	}
	return nil
}
