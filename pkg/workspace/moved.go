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
