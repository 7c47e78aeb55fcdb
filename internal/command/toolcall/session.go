package toolcall

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Each call is a process of its own, so what a session must remember is in a folder of
// the state directory: its workspace, and a file for each call that has not ended.

// sessionLife is how long an idle session is remembered.
const sessionLife = 90 * 24 * time.Hour

const rootFile = "root"

func sessionFolder(call Call) (string, error) {
	state, err := workspace.StateDir()
	return filepath.Join(state, "hooks", "sessions", shortDigest(call.Client+"\x00"+call.Session)), err
}

func shortDigest(name string) string { return string(statement.DigestOf([]byte(name))[:32]) }

// Locate returns the workspace that governs a call, or workspace.ErrNone. A session
// keeps the workspace that it began in, wherever it goes.
func Locate(call Call) (workspace.Workspace, error) {
	if !filepath.IsAbs(call.Dir) {
		return workspace.Workspace{}, fault.New(statement.ErrMalformed, "", "the call names no absolute folder to work in")
	}
	w, err := sessionWorkspace(call)
	if err != nil {
		return w, err
	}
	if checkout, held := w.Checkout(call.Dir); held {
		return checkout, nil
	}
	return w, nil
}

// CheckStateKept is for a hook that was installed in some workspace. Without the list of
// those, it would take every folder for one that is not governed.
func CheckStateKept(client string) error {
	folder, err := workspace.RootsDir()
	if err == nil {
		_, err = os.Stat(folder)
	}
	return fault.WithHint(fault.Wrap(err, "kgov's list of workspaces is gone"),
		"put the state directory back; or run `kgov hook install "+client+"` in each workspace, or `kgov hook uninstall "+client+"`")
}

func sessionWorkspace(call Call) (none workspace.Workspace, _ error) {
	folder, err := sessionFolder(call)
	if err != nil {
		return none, err
	}
	root, err := os.ReadFile(filepath.Join(folder, rootFile))
	if err == nil {
		return recall(string(root))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return none, err
	}
	for i, dir := range append(slices.Clip(call.Origins), call.Dir) {
		w, err := workspace.FindRoot(dir)
		if errors.Is(err, workspace.ErrMoved) {
			// This must not pass for a folder that was never governed.
			return none, fault.WithHint(errors.New(err.Error()), fault.Hint(err))
		}
		if errors.Is(err, workspace.ErrNone) {
			continue
		}
		// A session that began elsewhere is governed only while it stands in a workspace.
		visiting := len(call.Origins) > 0 && i == len(call.Origins)
		if err != nil || visiting || call.Session == "" {
			return w, err
		}
		// The folder may be a fresh checkout, or from the first release, and a move of it must be noticed.
		return w, cmp.Or(w.NoteRoot(), remember(folder, w.Root))
	}
	return none, workspace.ErrNone
}

func recall(root string) (workspace.Workspace, error) {
	w, err := workspace.FindRoot(root)
	if errors.Is(err, workspace.ErrNone) {
		err = fault.WithHint(errors.New("this session began in "+text.Word(root)+", whose store can no longer be found"),
			"run `kgov link --db FILE` there, or start a new session")
	}
	return w, err
}

func remember(folder, root string) error {
	forgetIdle(filepath.Dir(folder))
	err := atomicfile.MkdirAll(folder)
	if err == nil {
		err = atomicfile.Write(filepath.Join(folder, rootFile), 0o600, atomicfile.Replace, atomicfile.Bytes([]byte(root)))
	}
	return fault.Wrap(err, "remembering the session's workspace")
}

// forgetIdle is housekeeping, and reports nothing. Each logged call renews its folder's time.
func forgetIdle(sessions string) {
	entries, _ := os.ReadDir(sessions)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > sessionLife {
			_ = os.RemoveAll(filepath.Join(sessions, entry.Name()))
		}
	}
}
