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
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// checkPatterns catches an item of the setting private or volatile that would not match what was meant.
func checkPatterns(s *session.Session, k *kernel.Client, changes []statement.Change) error {
	for _, change := range changes {
		if change.Op != statement.SetSetting || change.Name != "private" && change.Name != "volatile" {
			continue
		}
		added, _, err := ListChange(s, k, change)
		if err != nil {
			return err
		}
		for _, pattern := range added {
			if err := checkFromRoot(k.Workspace(), strings.TrimPrefix(pattern, "!")); err != nil {
				return err
			}
			if change.Name == "volatile" && filetree.IsName(pattern) {
				if err := checkNotFolder(s, k.Workspace(), pattern); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// ListChange returns what a change adds to a setting that is a list, and what it drops.
func ListChange(s *session.Session, k *kernel.Client, change statement.Change) (added, dropped []string, err error) {
	overview, err := k.Overview(s.Ctx)
	if err != nil {
		return nil, nil, err
	}
	next := overview.Settings
	if _, err := next.Set(change.Name, change.Value); err != nil {
		return nil, nil, err
	}
	before, _ := overview.Settings.ListNamed(change.Name)
	after, _ := next.ListNamed(change.Name)
	return without(after, before), without(before, after), nil
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// checkFromRoot refuses a path that was written as for a shell. A pattern's first slash is the workspace's root.
func checkFromRoot(w workspace.Workspace, pattern string) error {
	home, _ := os.UserHomeDir()
	whole := pattern
	switch rest, inHome := strings.CutPrefix(pattern, "~/"); {
	case inHome:
		whole = filepath.Join(home, rest)
	case !filepath.IsAbs(pattern):
		if !strings.Contains(pattern, "/") || !exists(pattern) || exists(filepath.Join(w.Root, pattern)) {
			return nil
		}
		whole, _ = filepath.Abs(pattern)
	}
	route := w.Follow(filepath.Dir(filepath.Clean(whole)))
	if checkout, held := w.Checkout(route.Real); held {
		meant, _ := filepath.Rel(checkout.Root, filepath.Join(route.Real, filepath.Base(whole)))
		if meant = filepath.ToSlash(meant); strings.HasSuffix(pattern, "/") {
			meant += "/"
		}
		return exit.Usagef("%s would match nothing, since a pattern starts at the workspace's root: write %s", text.Word(pattern), text.Argument("/"+meant))
	}
	if len(home) > 1 && filepath.IsAbs(whole) && whole != home && workspace.Within(home, whole) {
		return exit.Usagef("%s is not in the workspace, and a pattern starts at the workspace's root", text.Word(pattern))
	}
	return nil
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
