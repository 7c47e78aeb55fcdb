package workspace

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Checkout returns the workspace as it is seen from a real folder, and whether one of its
// roots holds that folder. Root is the nearest root or git worktree above it.
func (w Workspace) Checkout(dir string) (Workspace, bool) {
	dir = w.Follow(dir).Real
	var registered string
	for _, root := range w.Roots {
		if Within(root, dir) && len(root) > len(registered) {
			registered = root
		}
	}
	if registered == "" {
		return w, false
	}
	w = w.rootedAt(registered)
	for ; len(dir) > len(registered); dir = filepath.Dir(dir) {
		if isWorktree(dir) {
			w.Root, w.Outer = dir, registered
			break
		}
	}
	return w, true
}

// Worktree returns the path of Root from Outer, with slashes, or "" if there is no Outer.
func (w Workspace) Worktree() string {
	if w.Outer == "" {
		return ""
	}
	return filepath.ToSlash(strings.TrimLeft(w.Root[len(w.Outer):], string(filepath.Separator)))
}

// gitTop returns the nearest folder at or above dir that has a .git, or else dir.
func gitTop(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if exists(filepath.Join(top, ".git")) {
			return top
		}
	}
	return dir
}

// MainCheckout returns the workspace whose repository dir is a git worktree of, if there is one.
// A file in dir says so, which makes this fit for advice and no more.
func MainCheckout(dir string) (Workspace, bool) {
	if !isWorktree(dir) {
		return Workspace{}, false
	}
	gitDir, _ := gitPointer(dir)
	w, err := FindRoot(from(dir, gitDir))
	return w, err == nil
}

// isWorktree reports whether dir looks like the top of a linked git worktree. Anyone
// who can write there can make it look so.
func isWorktree(dir string) bool {
	gitDir, isPointer := gitPointer(dir)
	if !isPointer || filepath.Base(filepath.Dir(gitDir)) != "worktrees" {
		return false
	}
	gitDir = from(dir, gitDir)
	// A submodule has a repository of its own, with no commondir. A worktree whose
	// repository has moved is still not the checkout around it.
	return exists(filepath.Join(gitDir, "commondir")) || !exists(gitDir)
}

// gitPointer returns where a folder's .git says that its repository is, if that is such a file.
func gitPointer(dir string) (gitDir string, isPointer bool) {
	return strings.CutPrefix(readLine(filepath.Join(dir, ".git")), "gitdir: ")
}

// readLine returns the first line of a plain file, or "". It never waits on a pipe.
func readLine(path string) string {
	const maxBytes = 8 << 10
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSpace(line)
}
