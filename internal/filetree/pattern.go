package filetree

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Patterns are the globs of a setting such as volatile or private. One with no
// slash matches a name at any depth; one with a slash matches a path from the root.
// One that starts with ! makes an exception to those before it. Whatever is in a
// folder that matches, matches too.
type Patterns []string

// Match reports whether a path from the root, or a folder above it, matches.
func (patterns Patterns) Match(name string) bool {
	for ; name != "." && name != "/" && name != ""; name = path.Dir(name) {
		if patterns.MatchItself(name) {
			return true
		}
	}
	return false
}

// MatchItself is Match for a walk, which has tested the folders above already.
func (patterns Patterns) MatchItself(name string) (matched bool) {
	for _, pattern := range patterns {
		glob, exception := strings.CutPrefix(pattern, "!")
		subject := name
		if !strings.Contains(glob, "/") {
			subject = path.Base(name)
		}
		if matched == exception && doublestar.MatchUnvalidated(strings.Trim(glob, "/"), subject) {
			matched = !exception
		}
	}
	return matched
}

// WithoutNames returns the patterns that make something other than a plain file
// volatile. A folder can be given any name, such as x.log, and hold any code.
func (patterns Patterns) WithoutNames() Patterns {
	return slices.DeleteFunc(slices.Clone(patterns), IsName)
}

// Anywhere returns patterns that match a path only if these match it in any folder.
func (patterns Patterns) Anywhere() (kept Patterns) {
	for _, pattern := range patterns {
		switch {
		case !strings.Contains(pattern, "/") || strings.HasPrefix(pattern, "**/"):
			kept = append(kept, pattern)
		case strings.HasPrefix(pattern, "!"):
			kept = nil // in some folder, it undoes those before it
		}
	}
	return kept
}

// AlsoIn returns patterns that also match from each of some folders as these do from the root. It
// leaves exceptions as they are, so that it only adds. It asks for the folders only if they matter.
func (patterns Patterns) AlsoIn(folders func() []string) Patterns {
	anchored := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return !strings.Contains(pattern, "/") || strings.HasPrefix(pattern, "**/") || strings.HasPrefix(pattern, "!")
	})
	if len(anchored) == 0 {
		return patterns
	}
	patterns = slices.Clip(patterns)
	for _, folder := range folders() {
		for _, pattern := range anchored {
			patterns = append(patterns, "/"+Literal(folder)+"/"+strings.Trim(pattern, "/"))
		}
	}
	return patterns
}

// GlobCharacters are those that do not stand for themselves in a glob.
const GlobCharacters = `*?[]{}\`

// Literal returns the glob that matches exactly this path.
func Literal(name string) string {
	var escaped strings.Builder
	for _, c := range name {
		if strings.ContainsRune(GlobCharacters, c) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(c)
	}
	return escaped.String()
}

// IsName reports whether a pattern matches by name alone, and is no exception.
func IsName(pattern string) bool {
	return !strings.Contains(pattern, "/") && !strings.HasPrefix(pattern, "!")
}

// dependencyFolders hold what a tool fetched or built. They are bound like any
// other, but there is too much in them to read, so a change is shown by name.
var dependencyFolders = []string{"node_modules", ".venv", "venv", "site-packages", "__pycache__", ".terraform", ".gradle", ".tox", ".next"}

// Dependency reports whether a path lies in a folder of dependencies.
func Dependency(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return slices.Contains(dependencyFolders, part) })
}
