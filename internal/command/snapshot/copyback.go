package snapshot

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/fault"
)

// errHeldBack means that copying an output would not be safe. It is no failure.
var errHeldBack = errors.New("held back")

// copyBack puts a file of the copy, which is in the folder from, into the workspace.
func (c *Copy) copyBack(from *os.Root, name string) error {
	parts := strings.Split(name, "/")
	if slices.ContainsFunc(parts, isGit) {
		return errHeldBack
	}
	base := path.Base(name)
	to, err := c.makeFolders(parts[:len(parts)-1])
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()

	// Writing may take long, so the file that it replaces is looked at afterwards.
	temp := ".kgov-" + rand.Text() + ".tmp"
	defer func() { _ = to.Remove(temp) }()
	if err := copyFile(from, to, base, temp); err != nil {
		return err
	}
	info, err := to.Lstat(base)
	_, noted := c.noted[name]
	switch {
	case errors.Is(err, fs.ErrNotExist) && !noted:
		err = publish(to, temp, base)
	case err == nil && c.mayReplace(to, name, info):
		err = c.replace(to, temp, name, info)
	case err == nil && info.Mode().IsRegular() && sameContent(to, temp, base): // as after fetching a run's outputs twice
	default:
		err = errHeldBack
	}
	if err == nil {
		syncFolder(to)
	}
	return err
}

// replace puts temp in a file's place. If the snapshot did not hold that file, its
// bytes may be nowhere else, so they are saved first.
func (c *Copy) replace(folder *os.Root, temp, name string, info fs.FileInfo) error {
	base := path.Base(name)
	if _, listed := c.items[name]; listed {
		return folder.Rename(temp, base)
	}
	if !sameContent(folder, temp, base) {
		if err := c.save(folder, name); err != nil {
			return fault.Wrap(err, "saving the file that it replaces")
		}
	}
	if !c.mayReplace(folder, name, info) { // reading it took time
		return errHeldBack
	}
	return folder.Rename(temp, base)
}

func sameContent(folder *os.Root, a, b string) bool {
	digest, err := digestOf(folder, a)
	return err == nil && holds(folder, b, digest)
}

// save copies a file of the workspace, which is in the folder from, to beside the copy.
func (c *Copy) save(from *os.Root, name string) error {
	folder := filepath.Join(c.run.path(replacedName), path.Dir(name))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	to, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()
	if err := copyFile(from, to, path.Base(name), path.Base(name)); err != nil {
		return err
	}
	syncFolder(to)
	c.saved = append(c.saved, name)
	return nil
}

// isGit reports whether some file system takes a name for .git. Windows has short
// names and drops final dots, and macOS passes over some invisible characters.
func isGit(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, strings.TrimRight(name, ". "))
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// makeFolders opens a folder of the workspace, and makes it if need be.
func (c *Copy) makeFolders(parts []string) (*os.Root, error) {
	folder, err := os.OpenRoot(c.workspace)
	for _, part := range parts {
		if err != nil {
			break
		}
		parent := folder
		folder, err = nil, parent.Mkdir(part, 0o777)
		if err == nil || errors.Is(err, fs.ErrExist) {
			folder, err = enter(parent, part)
		}
		_ = parent.Close()
	}
	return folder, err
}

// enter opens a folder, but not by a link. A Root would follow one that stays inside it.
func enter(parent *os.Root, name string) (*os.Root, error) {
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errHeldBack
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	opened, err := folder.Stat(".")
	if err != nil || !os.SameFile(info, opened) {
		return nil, fault.Combine(errHeldBack, folder.Close())
	}
	return folder, nil
}

// copyFile writes temp, durably, to take the place of the file with the same name.
func copyFile(from, to *os.Root, name, temp string) error {
	in, err := tree.OpenPlain(from, name)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	content, info, err := present(in)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	// A copy's modes are not the workspace's, so whoever could not read the old file
	// must not come to read the new one.
	if old, err := to.Lstat(name); err == nil {
		allowed := old.Mode().Perm() | 0o700
		mode &= allowed | allowed&0o044>>2
	}
	out, err := to.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	// Its time says which of the outputs was built from which.
	return errors.Join(err, out.Sync(), out.Close(), to.Chtimes(temp, time.Time{}, info.ModTime()))
}

// mayReplace reports whether a file of the workspace is as it was at Prepare, and
// as the snapshot has it, if it does.
func (c *Copy) mayReplace(folder *os.Root, name string, info fs.FileInfo) bool {
	before, noted := c.noted[name]
	item, listed := c.items[name]
	if !noted || !info.Mode().IsRegular() || listed && !isAsListed(folder, info, item) ||
		before.digest != "" && !holds(folder, path.Base(name), before.digest) {
		return false
	}
	now, err := tree.StampOf(filepath.Join(c.workspace, name))
	return err == nil && now == before.stamp
}

// publish names a file, unless another has taken that name meanwhile.
func publish(folder *os.Root, temp, name string) error {
	err := folder.Link(temp, name)
	if errors.Is(err, fs.ErrExist) {
		return errHeldBack
	}
	if err != nil { // not every file system has hard links
		return folder.Rename(temp, name)
	}
	return nil
}

// syncFolder makes a new name last, where that can be done, before the copy's is removed.
func syncFolder(folder *os.Root) {
	if runtime.GOOS == "windows" {
		return
	}
	if file, err := folder.Open("."); err == nil {
		_ = file.Sync()
		_ = file.Close()
	}
}
