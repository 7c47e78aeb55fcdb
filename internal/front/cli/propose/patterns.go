package propose

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// checkPatterns catches an item of the setting private or volatile that would not match what was meant.
func checkPatterns(s *session.Session, k *kernel.Client, w workspace.Workspace, change statement.Change) error {
	settings := kernel.FirstSettings(statement.Genesis{})
	if k != nil {
		overview, err := k.Overview(s.Ctx)
		if err != nil {
			return err
		}
		settings = overview.Settings
	}
	added, _, err := listChange(settings, change)
	if err != nil {
		return err
	}
	for _, pattern := range added {
		if err := checkFromRoot(w, strings.TrimPrefix(pattern, "!")); err != nil {
			return err
		}
		if change.Name == "volatile" && filetree.IsName(pattern) {
			if err := checkNotFolder(s, w, pattern); err != nil {
				return err
			}
		}
	}
	return nil
}

// NoteDropped says what changes take out of the settings that are lists, and reports whether they take any.
func NoteDropped(s *session.Session, settings graph.Settings, changes ...statement.Change) (drops bool) {
	for _, change := range changes {
		if change.Op != statement.SetSetting {
			continue
		}
		if _, dropped, _ := listChange(settings, change); len(dropped) > 0 { // a bad value is refused later
			s.Err.Say(present.Warning, "note: this replaces the whole of "+change.Name+", and drops "+text.Words(dropped)+"; `kgov config add "+change.Name+" ITEM` keeps those, and `kgov dump` lists them for a file")
			drops = true
		}
	}
	return drops
}

// listChange returns what a change adds to a setting that is a list, and what it drops.
func listChange(settings graph.Settings, change statement.Change) (added, dropped []string, err error) {
	next := settings
	if _, err := next.Set(change.Name, change.Value); err != nil {
		return nil, nil, err
	}
	before, _ := settings.ListNamed(change.Name)
	after, _ := next.ListNamed(change.Name)
	return without(after, before), without(before, after), nil
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// checkFromRoot refuses a path that was written as for a shell. A pattern's first slash is the workspace's root.
func checkFromRoot(w workspace.Workspace, pattern string) error {
	fixed, _ := splitAtWildcard(pattern, "*?")
	if !strings.Contains(pattern, "/") || exists(filepath.Join(w.Root, fixed)) {
		return nil
	}
	home, _ := os.UserHomeDir()
	whole := pattern
	switch rest, inHome := strings.CutPrefix(pattern, "~/"); {
	case inHome:
		whole = filepath.Join(home, rest)
	case !filepath.IsAbs(pattern) && !exists(fixed):
		return nil
	}
	whole, _ = filepath.Abs(whole)
	if workspace.Resolve(whole) == w.Root {
		return exit.Usagef("%s is the workspace's root; name files or folders in it", text.Word(pattern))
	}
	route := w.Follow(filepath.Dir(whole))
	if checkout, held := w.Checkout(route.Real); held {
		meant, _ := filepath.Rel(checkout.Root, filepath.Join(route.Real, filepath.Base(whole)))
		if meant = filepath.ToSlash(meant); strings.HasSuffix(pattern, "/") {
			meant += "/"
		}
		return exit.Usagef("%s would match nothing, since a pattern starts at the workspace's root: write %s", text.Word(pattern), text.Argument("/"+meant))
	}
	if len(home) > 1 && whole != home && workspace.Within(home, whole) {
		return exit.Usagef("%s is not in the workspace, and a pattern starts at the workspace's root", text.Word(pattern))
	}
	return nil
}

// splitAtWildcard cuts a pattern after the last folder that has no wildcard. Only that part is a path.
func splitAtWildcard(pattern, wildcards string) (fixed, rest string) {
	end := len(pattern)
	if first := strings.IndexAny(pattern, wildcards); first >= 0 {
		end = strings.LastIndex(pattern[:first], "/") + 1
	}
	return pattern[:end], pattern[end:]
}

// checkNotFolder catches a folder that is made volatile without its slash, which would leave nothing out.
func checkNotFolder(s *session.Session, w workspace.Workspace, name string) error {
	advice := fmt.Sprintf("a volatile name with no slash matches only plain files: write %s at the root, or %s at any depth", text.Argument(name+"/"), text.Argument("**/"+name))
	switch {
	case isFolder(name) || isFolder(filepath.Join(w.Root, name)):
		return exit.Usagef("%s is a folder, and %s", text.Word(name), advice)
	case !strings.ContainsAny(name, ".*?") && !exists(name):
		s.Err.Say(present.Warning, "note: if "+text.Word(name)+" will be a folder, "+advice)
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
