package workspace

import (
	"errors"
	"fmt"
	"path/filepath"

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
		if registered.Folder != "" {
			byFolder[registered.Folder] = registered
		}
	}
	for ; len(byFolder) > 0 && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if was, found := byFolder[folderID(dir)]; found && exists(was.DB) {
			hint := fmt.Sprintf("to go on with its store, run `kgov link -C %s %s`", text.Argument(dir), text.Argument(was.Root))
			return fault.As(ErrNone, "", fault.New(ErrMoved, hint, "the workspace %s has moved to %s, which no store governs yet", was.Root, dir))
		}
	}
	return nil
}

// leaveOldPlace frees the path from which Root was moved, so that a new folder there does not get this store.
func (w Workspace) leaveOldPlace() (Workspace, error) {
	state, err := StateDir()
	if err != nil {
		return w, err
	}
	all, _ := readRootFiles(state) // another workspace's damaged file is not this folder's trouble
	id := folderID(w.Root)
	for _, was := range all {
		if id != "" && was.Folder == id && was.DB == w.DB && folderID(was.Root) != id {
			return w.without(was.Root)
		}
	}
	return w, nil
}
