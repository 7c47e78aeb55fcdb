package bind

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	// guardPause is how often a running command's scripts are looked at.
	guardPause = 20 * time.Millisecond
	// openingTime is ample for a shell to open the script that it is started on.
	openingTime = 250 * time.Millisecond
)

// Guard watches the command's shell scripts until ctx ends, and sends an error if one
// changes in a way that the shell could still read. A shell reads as it goes. This
// catches accidents, and not someone who times an edit.
func (resolved *Resolved) Guard(ctx context.Context) <-chan error {
	r, changed := resolved.resolver, make(chan error, 1)
	first := r.firstScripts()
	batch := slices.DeleteFunc(slices.Clone(r.command.Scripts), func(name string) bool { return !isBatchFile(name) })
	for _, name := range slices.Concat(r.analysis.Scripts, batch) {
		digest, pinned := r.digests[name]
		if !pinned || slices.Contains(r.analysis.Rewritten, name) && !slices.Contains(first, name) {
			continue
		}
		g := guarded{path: filepath.Join(r.Root, name), digest: digest}
		if slices.Contains(first, name) && !isBatchFile(name) { // which is opened again for each line
			g.open, _ = os.OpenFile(g.path, os.O_RDONLY|openNoWait, 0) // without it, any change counts
		}
		go func() {
			if g.watch(ctx) {
				select {
				case changed <- fault.New(statement.ErrRefused, "ask again, or use --run snapshot to run from a copy",
					"%s changed while it ran, so the command was stopped", text.Word(name)):
				default:
				}
			}
		}()
	}
	return changed
}

type guarded struct {
	path   string
	digest statement.Digest
	// open is the script that the shell is started on. The shell keeps that file, so a
	// new one under its name, such as a checkout makes, is never read.
	open *os.File
}

// watch reports whether the script changed before ctx ended.
func (g guarded) watch(ctx context.Context) bool {
	defer func() { _ = g.open.Close() }()
	var seen stamp
	for started := time.Now(); ; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(guardPause):
		}
		now := stampOf(g.path)
		if now == seen {
			continue
		}
		seen = now
		if g.open != nil && time.Since(started) > openingTime {
			if !g.holds(g.open) {
				return true
			}
		} else if !g.stillNamed() {
			return true
		}
	}
}

func (g guarded) stillNamed() bool {
	file, err := os.OpenFile(g.path, os.O_RDONLY|openNoWait, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) // what is gone cannot be read
	}
	defer func() { _ = file.Close() }()
	return g.holds(file)
}

func (g guarded) holds(file *os.File) bool {
	content, err := io.ReadAll(io.NewSectionReader(file, 0, filetree.MaxShownBytes+1))
	return err == nil && statement.DigestOf(content) == g.digest
}
