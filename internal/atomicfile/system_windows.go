package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"golang.org/x/sys/windows"
)

// setAccess has nothing to do: a new file takes its rights from its folder.
func setAccess(*os.File, fs.FileInfo) error { return nil }

// unsupported reports whether a file system said that it has no such operation.
func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, windows.ERROR_INVALID_FUNCTION)
}

// syncFolder does nothing, since Windows cannot sync a folder.
func syncFolder(string) error { return nil }

// Own trusts a file as far as its folder, which is where its rights come from.
func Own(fs.FileInfo) bool { return true }

// renameOver gets past what Windows alone refuses: a file that is read-only, or that a scanner has open for a moment.
func renameOver(temp, path string) error {
	err := os.Rename(temp, path)
	if info, missing := os.Stat(path); err != nil && missing == nil && os.Chmod(path, info.Mode()|0o200) == nil {
		defer func() { _ = os.Chmod(path, info.Mode()) }()
	}
	inUse := func() bool {
		return errors.Is(err, fs.ErrPermission) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
	}
	for deadline := time.Now().Add(2 * time.Second); inUse() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		err = os.Rename(temp, path)
	}
	if inUse() {
		return fault.WithHint(err, "close the program that has that file open, and try again")
	}
	return err
}
