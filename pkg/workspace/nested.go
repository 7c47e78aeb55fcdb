package workspace

import (
	"os"
	"path/filepath"
	"slices"
)

// Nested returns the paths from Root, with slashes, of the checkouts inside it: the other
// roots, and the worktrees that its repository lists. Anyone who can write there can add one.
func (w Workspace) Nested() (folders []string) {
	tops, listed := slices.Clone(w.Roots), filepath.Join(w.Root, ".git", "worktrees")
	if own, isPointer := gitPointer(w.Root); isPointer {
		own = from(w.Root, own) // it is the repository, or its folder for Root as a worktree
		listed = filepath.Join(from(own, readLine(filepath.Join(own, "commondir"))), "worktrees")
	}
	entries, _ := os.ReadDir(listed) // most repositories have none
	for _, entry := range entries {
		folder := filepath.Join(listed, entry.Name())
		tops = append(tops, Resolve(filepath.Dir(from(folder, readLine(filepath.Join(folder, "gitdir"))))))
	}
	for _, top := range tops {
		if name, err := filepath.Rel(w.Root, top); err == nil && name != "." && filepath.IsLocal(name) {
			folders = append(folders, filepath.ToSlash(name))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func from(folder, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(folder, name)
}
