package propose

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// checkPaths catches the paths in a policy that no request would have.
func checkPaths(s *session.Session, k *kernel.Client, w workspace.Workspace, change statement.Change) error {
	rules, _ := policy.Parse(change.Cedar) // the store reports one that does not parse
	for _, rule := range rules {
		files, folders := rule.Paths()
		names := slices.Concat(files, folders)
		for _, name := range names {
			switch meant := asAsked(w, name); {
			case slices.Contains(names, meant) || !isNew(s, k, change):
				if filepath.IsAbs(name) && !exists(name) && exists(filepath.Join(w.Root, name)) {
					s.Err.Say(present.Warning, "note: in "+string(change.Policy)+", "+text.Quote(name)+" is outside the workspace; for its own, leave out the first slash")
				}
			case strings.HasPrefix(meant, "*"): // which would match what is outside too
				return exit.Usagef(`%s names %s, but only a path outside the workspace begins with a slash: for those in it, test that it is not like "/*"`, change.Policy, text.Quote(name))
			default:
				return exit.Usagef("%s names %s, which requests write as %s", change.Policy, text.Quote(name), text.Quote(meant))
			}
		}
		if !rule.Forbid && rule.Approvals == 0 {
			continue
		}
		if name := bareFolder(w, files, rules); name != "" && isNew(s, k, change) {
			return exit.Usagef("%s names %s, which is a folder, and stands for none of its files: for those, test context.resource like %s",
				change.Policy, text.Quote(name), text.Quote(name+"/*"))
		}
		for _, note := range doubts(w, rule) {
			s.Err.Say(present.Warning, "note: in "+string(change.Policy)+", "+note)
		}
	}
	return nil
}

// bareFolder returns a name that is a folder's, if a policy's rules name nothing in that folder.
func bareFolder(w workspace.Workspace, names []string, rules []*policy.Rule) string {
	for _, name := range names {
		whole := name
		if !filepath.IsAbs(whole) {
			whole = filepath.Join(w.Root, whole)
		}
		namesContents := func(rule *policy.Rule) bool {
			others, _ := rule.Paths()
			return slices.ContainsFunc(others, func(other string) bool {
				start, endsOpen := strings.CutSuffix(other, "*")
				return strings.HasPrefix(other, name+"/") || endsOpen && strings.HasPrefix(name, start)
			})
		}
		if name != "." && name != "/" && isFolder(whole) && !slices.ContainsFunc(rules, namesContents) {
			return name
		}
	}
	return ""
}

// isNew keeps a link or folder that was made since from blocking a governance file, for a policy that it leaves as it is.
func isNew(s *session.Session, k *kernel.Client, change statement.Change) bool {
	if k == nil {
		return true
	}
	stored, err := k.Policy(s.Ctx, change.Policy)
	return err != nil || stored.Cedar != change.Cedar
}

// asAsked returns a path as a request has it: from the root, if it is in the workspace, and with its links followed.
func asAsked(w workspace.Workspace, name string) string {
	if name == "" || name == statement.UnknownDir || w.Assumed {
		return name
	}
	whole, rest := splitAtWildcard(name, "*")
	if !filepath.IsAbs(whole) {
		whole = filepath.Join(w.Root, whole)
	}
	relative, err := filepath.Rel(w.Root, w.Follow(whole).Real)
	switch {
	case err != nil || !filepath.IsLocal(relative):
		return name // another machine may have no link there
	case rest == "":
		return filepath.ToSlash(relative)
	}
	return strings.TrimPrefix(filepath.ToSlash(relative)+"/"+rest, "./")
}

// doubts says where a restriction may hold back less than it seems to.
func doubts(w workspace.Workspace, rule *policy.Rule) (notes []string) {
	for _, role := range rule.Roles() {
		if role == string(statement.Agent) || role == string(statement.Human) {
			notes = append(notes, "the role "+role+" is only of those who are granted it; for all accounts of that kind, test principal.kind")
		}
	}
	for _, name := range rule.Entries() {
		if _, err := exec.LookPath(name); err == nil && !hasEntry(w, name) {
			notes = append(notes, "Command::"+text.Quote(name)+" is a tray entry, and there is none of that name; for the program, test context.program")
		}
	}
	return notes
}

func hasEntry(w workspace.Workspace, name string) bool {
	manifest, err := tray.LoadConfined(w.Root)
	if err == nil {
		_, err = manifest.Entry(name)
	}
	return err == nil
}
