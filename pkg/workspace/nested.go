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
	entries, _ := os.ReadDir(listed) // most repositories have none
	for _, entry := range entries {
		pointer := readLine(filepath.Join(listed, entry.Name(), "gitdir"))
		if !filepath.IsAbs(pointer) {
			pointer = filepath.Join(listed, entry.Name(), pointer)
		}
		tops = append(tops, Resolve(filepath.Dir(pointer)))
	}
	for _, top := range tops {
		if name, err := filepath.Rel(w.Root, top); err == nil && name != "." && filepath.IsLocal(name) {
			folders = append(folders, filepath.ToSlash(name))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
