package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/fault"
)

// Touch makes an empty file at path, unless there is one, with the access of the
// file at model.
func Touch(path, model string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return fault.Combine(copyAccess(file, model), file.Close())
}

// Mkdir makes a folder, unless there is one, for those who share its parent.
func Mkdir(path string) error {
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := fault.Combine(copyAccess(folder, filepath.Dir(path)), folder.Close()); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// MkdirAll makes a private folder and those above it, unless they are there. A folder's name is
// durable only once its parent is synced, and without it a power cut takes all that is below.
func MkdirAll(path string) error {
	var parents []string
	for folder := filepath.Clean(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(folder))
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for _, parent := range parents {
		// A parent that may be written and not read cannot be synced.
		if err := syncFolder(parent); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// RemoveAll is os.RemoveAll that also removes read-only folders, which tools make in their caches.
func RemoveAll(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(folder)
}

// copyAccess gives a new file the mode, group and owner of the first of the models
// that exists, so that those who share that one can use this one.
func copyAccess(file *os.File, models ...string) error {
	for _, model := range models {
		info, err := os.Stat(model)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		return setAccess(file, info)
	}
	return nil
}

// chmod lets a disk that keeps no modes, such as FAT, give the file its own.
func chmod(file *os.File, mode fs.FileMode) error {
	if err := file.Chmod(mode); !unsupported(err) {
		return err
	}
	return nil
}
