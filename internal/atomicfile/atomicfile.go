// Package atomicfile makes files appear whole or not at all, and durably.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Temp makes a private file in dir, to be published or removed by the caller.
func Temp(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".kgov-*.tmp")
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // the file's own name would mean nothing to anyone
		err = fault.WithHint(&fs.PathError{Op: "writing in the folder", Path: dir, Err: failed.Err}, "use a folder that exists, and that you can write in")
	}
	return file, err
}

// Publish gives a finished temporary file its name. It fails with
// fs.ErrExist rather than overwrite.
func Publish(temp, path string) error { return move(temp, path, renameToNew) }

// Replace is Publish, but takes the place of any file at path, and keeps that file's
// mode, group and owner.
func Replace(temp, path string) error { return move(temp, path, renameOver, path) }

// ReplaceLike returns a Replace that gives a first file the access of the one at model.
func ReplaceLike(model string) func(temp, path string) error {
	return func(temp, path string) error { return move(temp, path, renameOver, path, model) }
}

// Duplicate gives a file that nobody is writing a second name, where no file may be. On
// a disk with no hard links, that is a copy.
func Duplicate(from, path string) error {
	err := os.Link(from, path)
	if err == nil {
		return syncFolder(filepath.Dir(path))
	}
	if !unsupported(err) {
		return err
	}
	publish := func(temp, path string) error { return move(temp, path, renameToNew, from) }
	return Write(path, 0o600, publish, func(w io.Writer) error {
		file, err := os.Open(from)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, file)
		return fault.Combine(err, file.Close())
	})
}

// renameToNew fails if path is taken. On a disk with no hard links, it claims the name
// with an empty file, which is then all that the rename can replace.
func renameToNew(temp, path string) error {
	err := os.Link(temp, path)
	if err == nil {
		return os.Remove(temp)
	}
	if !unsupported(err) {
		return err
	}
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = claim.Close()
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// move syncs the file before it is renamed, and the folder after, so that a crash
// cannot leave the name without the content. Models are as for copyAccess.
func move(temp, path string, rename func(temp, path string) error, models ...string) error {
	file, err := os.OpenFile(temp, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	err = copyAccess(file, models...)
	if err == nil {
		err = file.Sync()
	}
	if err := fault.Combine(err, file.Close()); err != nil {
		return err
	}
	if err := rename(temp, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// Write fills a temporary file beside path and hands it to finish, which is
// Publish or Replace. The mode is for a file that replaces none.
func Write(path string, mode fs.FileMode, finish func(temp, path string) error, fill func(io.Writer) error) error {
	file, err := Temp(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	err = fill(file)
	if err == nil {
		err = chmod(file, mode)
	}
	if err := fault.Combine(err, file.Close()); err != nil {
		return err
	}
	return finish(file.Name(), path)
}

// Bytes is a fill function for Write.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}
