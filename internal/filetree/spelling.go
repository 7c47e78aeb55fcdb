package filetree

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// MatchSpelled is Match for a path that someone has written, and not one that was listed. Where
// the file system takes .ENV for .env, as on macOS, Windows and their shares, it matches both.
func (patterns Patterns) MatchSpelled(root, name string) bool {
	if patterns.Match(name) {
		return true
	}
	file := filepath.Join(root, name)
	plain := foldCase(withoutAliases(root, name))
	folded := slices.Clone(patterns)
	for i, pattern := range folded {
		folded[i] = foldCase(pattern)
	}
	if plain == name && slices.Equal(folded, patterns) || !folded.Match(plain) {
		return false
	}
	if plain == name {
		plain = strings.ToUpper(name)
	}
	written, errWritten := os.Stat(file)
	other, errOther := os.Stat(filepath.Join(root, plain))
	return errWritten == nil && errOther == nil && os.SameFile(written, other)
}

// foldCase goes through upper case, since ſ is an s to some file systems.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// withoutAliases undoes Windows' other names for a file: a stream's, a short one, and one with final dots.
func withoutAliases(root, name string) string {
	if runtime.GOOS != "windows" {
		return name
	}
	name, _, _ = strings.Cut(name, ":")
	if real, err := filepath.EvalSymlinks(filepath.Join(root, name)); err == nil {
		if inside, err := filepath.Rel(root, real); err == nil && filepath.IsLocal(inside) {
			return filepath.ToSlash(inside)
		}
	}
	return name
}
