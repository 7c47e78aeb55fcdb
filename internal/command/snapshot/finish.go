package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Report says what became of the files that a command wrote. Its lists are in
// order, and have paths from the root.
type Report struct {
	// Copied are now in the workspace. HeldBack are outputs that could not safely be
	// put there, and Kept are not outputs. Both of those are still in Folder.
	Copied, HeldBack, Kept []string
	// Folder is empty if nothing is left.
	Folder string
	// Replaced are the workspace's files that the snapshot did not hold, and that
	// outputs have replaced. Their old bytes are in ReplacedIn.
	Replaced   []string
	ReplacedIn string
}

// Finish copies back the outputs that the command wrote, keeps whatever else it
// wrote, and removes the rest. What the command removed stays in the workspace.
// The report holds even with an error, since what could not be copied is held back.
func (c *Copy) Finish() (Report, error) {
	if c.finished {
		return Report{}, errors.New("the snapshot is finished already")
	}
	c.finished = true
	defer c.run.end()
	info, err := os.Lstat(c.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return Report{}, nil
	}
	if err != nil || !info.IsDir() || !os.SameFile(info, c.identity) {
		return Report{}, fault.New(statement.ErrRefused, "look at what is there, and remove it",
			"the snapshot's folder %q was replaced, so nothing was copied back", c.Root)
	}
	_ = os.Chmod(c.Root, 0o700) // if this is needed and fails, so does opening it
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return Report{Folder: c.Root}, fault.Wrap(err, "opening the snapshot")
	}
	s := sweep{Copy: c}
	s.folder(root, ".")
	_ = root.Close()
	if os.Remove(c.Root) != nil {
		s.report.Folder = c.Root
	}
	if len(c.saved) > 0 {
		s.report.Replaced, s.report.ReplacedIn = slices.Sorted(slices.Values(c.saved)), c.run.path(replacedName)
	}
	slices.Sort(s.report.Copied)
	slices.Sort(s.report.HeldBack)
	slices.Sort(s.report.Kept)
	return s.report, s.err
}

// A sweep goes through the copy once, and follows no link.
type sweep struct {
	*Copy
	report Report
	err    error
}

func (s *sweep) folder(folder *os.Root, name string) {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		s.keep(name)
		return
	}
	for _, entry := range entries {
		if entry.IsDir() {
			s.subfolder(folder, path.Join(name, entry.Name()))
		} else {
			s.file(folder, path.Join(name, entry.Name()))
		}
	}
}

func (s *sweep) subfolder(parent *os.Root, name string) {
	base := path.Base(name)
	info, err := parent.Lstat(base)
	if err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
		_ = parent.Chmod(base, info.Mode()|0o700) // it may be another user's
	}
	folder, err := enter(parent, base)
	if err != nil {
		s.keep(name)
		return
	}
	s.folder(folder, name)
	_ = folder.Close()
	_ = parent.Remove(base) // it stays if something in it is kept
}

func (s *sweep) file(folder *os.Root, name string) {
	base := path.Base(name)
	info, err := folder.Lstat(base)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.keep(name)
	case isAsListed(folder, info, s.items[name]) && !s.isWanted(name, info):
		_ = folder.Remove(base)
	case !s.isOutput(name) || !info.Mode().IsRegular():
		s.keep(name)
	default:
		err := s.copyBack(folder, name)
		if err == nil {
			s.report.Copied = append(s.report.Copied, name)
			_ = folder.Remove(base)
			return
		}
		s.keep(name)
		if s.err == nil && !errors.Is(err, errHeldBack) {
			s.err = fault.Wrapf(err, "copying back %q", name)
		}
	}
}

// isWanted reports whether the command made an output again as the snapshot has it, and the workspace no longer does.
func (s *sweep) isWanted(name string, info fs.FileInfo) bool {
	before, isOutput := s.modified[name]
	if !isOutput || !info.Mode().IsRegular() || info.ModTime().Equal(before) {
		return false
	}
	root, err := os.OpenRoot(s.workspace)
	if err != nil {
		return true
	}
	defer func() { _ = root.Close() }()
	return !holds(root, filepath.FromSlash(name), s.items[name].Digest)
}

func (s *sweep) keep(name string) {
	if s.isOutput(name) {
		s.report.HeldBack = append(s.report.HeldBack, name)
	} else {
		s.report.Kept = append(s.report.Kept, name)
	}
}

// isAsListed reports whether a file or link in a folder is just what an item says.
func isAsListed(folder *os.Root, info fs.FileInfo, item filetree.Item) bool {
	switch item.Kind {
	case filetree.Link:
		target, err := folder.Readlink(item.Name)
		return err == nil && filepath.ToSlash(target) == item.Target
	case filetree.Text, filetree.Binary:
		sameRunBit := runtime.GOOS == "windows" || item.Runnable == (info.Mode()&0o111 != 0)
		return info.Mode().IsRegular() && info.Size() == item.Size && sameRunBit && holds(folder, item.Name, item.Digest)
	}
	return false
}

func holds(folder *os.Root, name string, want statement.Digest) bool {
	digest, err := digestOf(folder, name)
	return err == nil && digest == want
}
