package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
)

// ErrMoved means that a folder was governed under another path. Such an error is also [ErrNone].
var ErrMoved = errors.New("the workspace has moved")

// checkNotMoved fails if dir, which no root holds, is in a folder that was one. It does not
// follow the move: whoever can rename a folder must not get to choose a store.
func checkNotMoved(dir string, all []rootFile) error {
	byFolder := map[string]rootFile{}
	for _, registered := range all {
		for _, id := range registered.Folders {
			byFolder[id] = registered
		}
	}
	for ; len(byFolder) > 0 && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if was, found := byFolder[folderID(dir)]; found && exists(was.DB) {
			hint := fmt.Sprintf("to go on with its store, run `kgov link -C %s %s`; to leave it ungoverned, run `kgov unlink %[1]s`", text.Argument(dir), text.Argument(was.Root))
			return fault.As(ErrNone, "", fault.New(ErrMoved, hint, "the workspace %s has moved to %s, which no store governs yet", was.Root, dir))
		}
	}
	return nil
}

// forgetFolder forgets that the folder at dir has stood at another root, and returns that root, if it has.
func forgetFolder(dir string) (was rootFile, err error) {
	state, err := StateDir()
	if err != nil {
		return was, err
	}
	all, _ := readRootFiles(state) // another workspace's damaged file is not this folder's trouble
	id := folderID(dir)
	for _, registered := range all {
		if slices.Contains(registered.Folders, id) && folderID(registered.Root) != id {
			registered.Folders = slices.DeleteFunc(registered.Folders, func(other string) bool { return other == id })
			was, err = registered, cmp.Or(err, registered.save(state))
		}
	}
	return was, err
}
