package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Once ended runs have left this much, no new copy is made. kgov never drops
// what they left unasked, since it may be the only record of a deploy.
const (
	maxKeptBytes = 1 << 30
	maxKeptNames = 100_000
)

// Parent returns the folder in which a store's snapshots are made, and where `kgov db purge` finds what they leave.
func Parent(w workspace.Workspace) string {
	return filepath.Join(workspace.HostFolder(w.DB), "snapshots")
}

// A Kept is the folder of an ended run, with what it left there.
type Kept struct {
	Folder string `json:"folder"`
	// Names counts files and folders.
	Names int64 `json:"names"`
	Bytes int64 `json:"bytes"`
}

// A shelf is the parent of runs' folders. One process has it open at a time, so that
// none finds a folder between its making and its locking.
type shelf struct {
	folder string
	lock   *flock.Flock
}

func openShelf(ctx context.Context, parent string) (*shelf, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.MkdirAll(parent); err != nil {
		return nil, err
	}
	parent, err = filepath.EvalSymlinks(parent)
	if err != nil {
		return nil, err
	}
	s := &shelf{parent, flock.New(parent + ".lock")}
	waiting, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	if _, err := s.lock.TryLockContext(waiting, 5*time.Millisecond); err != nil {
		return nil, fault.WithHint(fault.Wrapf(err, "locking %q", parent), "try again when no other kgov is stopped or purging")
	}
	return s, nil
}

func (s *shelf) close() { _ = s.lock.Unlock() }

// ended returns the folders that no run is using, after clearing up behind killed ones.
func (s *shelf) ended() (folders []string, err error) {
	entries, err := os.ReadDir(s.folder)
	for _, entry := range entries {
		folder := filepath.Join(s.folder, entry.Name())
		if !entry.IsDir() || !settle(folder) {
			continue
		}
		if _, err := os.Lstat(folder); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders, err
}

func (s *shelf) checkRoom() error {
	folders, err := s.ended()
	var total Kept
	for _, folder := range folders {
		total.count(folder, total.full)
		if total.full() {
			return fault.New(statement.ErrRefused, "take what you need from there; `kgov db purge` then lists and removes the rest",
				"what earlier snapshots left in %q has reached the limit of %d GiB or %d names", s.folder, maxKeptBytes>>30, maxKeptNames)
		}
	}
	return err
}

func (k *Kept) full() bool { return k.Bytes >= maxKeptBytes || k.Names >= maxKeptNames }

// count adds what it can see in a folder, until that is enough.
func (k *Kept) count(folder string, enough func() bool) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if enough() {
			return fs.SkipAll
		}
		if err == nil {
			k.Names++
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				k.Bytes += info.Size()
			}
		}
		return nil
	})
}

// ListKept returns what ended runs have left under parent.
func ListKept(ctx context.Context, parent string) (all []Kept, err error) {
	if _, err := os.Lstat(parent); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	s, err := openShelf(ctx, parent)
	if err != nil {
		return nil, err
	}
	folders, err := s.ended()
	s.close()
	for _, folder := range folders {
		kept := Kept{Folder: folder}
		kept.count(folder, func() bool { return ctx.Err() != nil })
		all = append(all, kept)
	}
	return all, fault.Combine(err, ctx.Err())
}

// Remove deletes the folder for good.
func (k Kept) Remove() error {
	return fault.WithHint(atomicfile.RemoveAll(k.Folder), "if a container wrote it as another user, remove it as that user")
}
