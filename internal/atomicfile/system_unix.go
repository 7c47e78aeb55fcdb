//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// setAccess does what it can: only root can give a file away, and only a member can
// give it to a group.
func setAccess(file *os.File, model fs.FileInfo) error {
	owner := model.Sys().(*syscall.Stat_t)
	mode := model.Mode().Perm()
	if model.IsDir() {
		mode |= model.Mode() & (fs.ModeSetgid | fs.ModeSticky)
	}
	if file.Chown(-1, int(owner.Gid)) != nil {
		// The group that it has instead gets no more than everyone does.
		mode = mode&^0o070 | mode&0o007<<3
	}
	err := chmod(file, mode)
	_ = file.Chown(int(owner.Uid), -1)
	return err
}

// unsupported reports whether err is one of the ways in which a file system says
// that it has no such operation.
func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EINVAL)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if err := folder.Sync(); !unsupported(err) {
		return err
	}
	return nil
}

// Own reports whether a file is this user's, and nobody else may write it. A folder
// need only be theirs.
func Own(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && (info.IsDir() || info.Mode().Perm()&0o022 == 0)
}

func renameOver(temp, path string) error { return os.Rename(temp, path) }
