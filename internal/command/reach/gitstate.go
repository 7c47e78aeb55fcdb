package reach

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A State is something that git keeps, as text that can be shown and compared.
type State struct {
	// Name is one of those below. For a repository in a subfolder, " in " and more follow.
	Name string
	Text []byte
	// Partial is set if the text leaves out something that may be code.
	Partial bool
}

// The names of states.
const (
	GitConfig = "git config"
	GitHooks  = "git hooks"
	GitRefs   = "git refs"
	GitStaged = "git staged entries"
	// GitStagedPrivate is apart from GitStaged, since its digests are keyed.
	GitStagedPrivate = "git staged private files"
)

// GitState returns what a ticket for the result's command binds of git, beside files.
// What cannot be read as git would read it is bound by digests under the key. Checkouts
// are the workspace's folders that hold a .git.
func GitState(ctx context.Context, w workspace.Workspace, result Result, checkouts []string, key []byte, private filetree.Patterns) ([]State, error) {
	d := openDisk(w.Root)
	defer d.close()
	uses, anyCode := slices.Clone(result.Git.uses), result.Reach != statement.ReachFiles
	if anyCode { // which may run git in any repository
		for _, top := range slices.Concat([]string{"."}, checkouts) {
			if !slices.ContainsFunc(uses, func(use gitUse) bool { return use.top == top }) {
				uses = append(uses, gitUse{top: top, unseen: true})
			}
		}
	}
	var states []State
	for _, use := range uses {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		repo, found := findRepository(d, path.Join(d.top, use.top))
		if !found || use.top != "." && repo.top != path.Join(d.top, use.top) {
			continue
		}
		repo.key, repo.private, use.staged = key, private.Matcher(), use.staged || anyCode
		for _, state := range repo.states(use) {
			states = addState(states, state, use)
		}
	}
	return states, nil
}

func (r repository) states(use gitUse) []State {
	states := []State{r.configState(use), r.hooksState()}
	switch {
	case !use.unseen:
		states = append(states, r.state(GitRefs, r.refsText(use), false))
	case !r.disk.holds(r.dir): // or else the tree has its refs
		branch, commit := r.head()
		states = append(states, r.state(GitRefs, fmt.Sprintln("HEAD", quoted(branch), commit), false))
	}
	if use.staged {
		states = append(states, r.stagedStates()...)
	}
	return slices.DeleteFunc(states, func(s State) bool { return use.unseen && len(s.Text) == 0 })
}

// addState lets the subfolders in which no git command was found share their states,
// since there can be more of them than a request has room for.
func addState(states []State, state State, use gitUse) []State {
	if use.top == "." {
		return append(states, state)
	}
	if !use.unseen {
		state.Name += " in " + use.top
		return append(states, state)
	}
	name := state.Name + " in other repositories"
	i := slices.IndexFunc(states, func(s State) bool { return s.Name == name })
	if i < 0 {
		i, states = len(states), append(states, State{Name: name})
	}
	states[i].Text = fmt.Appendf(states[i].Text, "# In %s:\n%s", quoted(use.top), state.Text)
	states[i].Partial = states[i].Partial || state.Partial
	return states
}

// fingerprint stands for a file whose text is not shown. It follows links, though
// not from the workspace out of it.
func (r repository) fingerprint(name string) string {
	real, _ := r.disk.resolve(name)
	if r.disk.holds(name) && !r.disk.holds(real) {
		return fmt.Sprintf("a link out of the workspace, to a path with SHA-256 %x", sha256.Sum256([]byte(real)))
	}
	info, err := r.disk.lstat(real)
	if err != nil {
		return "missing"
	}
	if !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0 {
		return "not a file"
	}
	file, err := r.disk.open(real)
	if err != nil {
		return "unreadable"
	}
	defer func() { _ = file.Close() }()
	sum := hmac.New(sha256.New, r.key) // a config can hold a password
	_, err = io.Copy(sum, io.LimitReader(file, 16*filetree.MaxStoredBytes))
	if err != nil {
		return "unreadable"
	}
	return fmt.Sprintf("keyed digest %.16x", sum.Sum(nil))
}

// state hides that of a foreign repository, and still changes with it.
func (r repository) state(name, text string, partial bool) State {
	if r.foreign {
		text = fmt.Sprintf("The repository is kept outside the workspace, and is not shown.\nSHA-256 %x\n", sha256.Sum256([]byte(text)))
	}
	return State{name, []byte(text), partial || r.foreign}
}

// readable reports whether anything is to be read: a foreign folder must be a repository.
func (r repository) readable() bool { return !r.foreign || r.valid() }

// quoted keeps a name from posing as further lines or columns.
func quoted(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) || r == '"' || r == '(' || r == '\uFFFD' }) {
		return strconv.Quote(name)
	}
	return name
}

// configState leaves out what is ordinary if no git command was found.
func (r repository) configState(use gitUse) State {
	var text strings.Builder
	partial := false
	for i, name := range r.configFiles() {
		if !r.readable() || i > 0 && !r.disk.exists(name) {
			continue
		}
		content, err := r.disk.read(name, filetree.MaxShownBytes)
		config, understood := parseConfig(string(content))
		for _, s := range config {
			if use.unseen && s.harmless() && !s.leadsElsewhere() {
				continue
			}
			line, masked := s.shown()
			if masked {
				partial, line = true, line+"  # NOT SHOWN in full"
			}
			fmt.Fprintln(&text, strings.ToValidUTF8(line, "?"))
		}
		if !understood || err != nil && !missing(err) {
			partial = true
			fmt.Fprintln(&text, "# Some lines are not understood, and are NOT SHOWN.")
		}
		about := path.Base(name)
		if use.unseen {
			about += ", with its settings that start nothing"
		}
		fmt.Fprintf(&text, "# %s: %s\n", about, r.fingerprint(name))
	}
	return r.state(GitConfig, text.String(), partial)
}

func (r repository) hooksState() State {
	var text strings.Builder
	own, partial := r, false
	own.foreign = false
	if !r.readable() {
		return r.state(GitHooks, "", true)
	}
	for _, hook := range own.hooks() {
		name := path.Join(r.common, "hooks", hook)
		fmt.Fprintf(&text, "%s: %s", quoted(hook), r.fingerprint(name))
		// Outside the workspace a hook is often a link to a script, whose run bit is what counts.
		info, err := r.disk.lstat(name)
		if !r.disk.holds(name) {
			info, err = os.Stat(native(name))
		}
		if err == nil && info.Mode()&0o111 == 0 {
			text.WriteString(", not executable")
		}
		text.WriteString("\n")
		if r.disk.holds(name) {
			continue // the tree shows it
		}
		content, err := r.disk.read(name, filetree.MaxShownBytes)
		if err != nil || !filetree.IsText(content) {
			partial = true
			continue
		}
		for line := range strings.Lines(string(content)) {
			fmt.Fprintln(&text, "    "+strings.TrimSuffix(line, "\n"))
		}
	}
	return r.state(GitHooks, text.String(), partial)
}

// refsText lists HEAD, the local refs, and whatever else the command names. Remote
// refs move with every fetch, so one counts only if it is named.
func (r repository) refsText(use gitUse) string {
	if !r.readable() {
		return ""
	}
	var text strings.Builder
	head := r.refText(r.dir + "/HEAD")
	fmt.Fprintln(&text, "HEAD", quoted(head))

	refs, err := r.refs()
	named := set{strings.TrimPrefix(head, "ref: "): true}
	guessed := set{} // git switch takes a branch that is not here from whichever remote has it
	for _, name := range use.names {
		for _, full := range []string{name, "refs/" + name, "refs/remotes/" + name, "refs/remotes/" + name + "/HEAD"} {
			named[full] = true
		}
		guessed[name] = refs["refs/heads/"+name] == "" && name != "HEAD"
	}
	counts := func(name string) bool {
		_, branch, _ := strings.Cut(strings.TrimPrefix(name, "refs/remotes/"), "/")
		return use.anyName || named[name] || guessed[branch] || !among(name, "refs/remotes/* refs/prefetch/*")
	}
	// Git follows up to five refs that stand for others.
	for range 5 {
		for name, value := range refs {
			if target, symbolic := strings.CutPrefix(value, "ref: "); symbolic && counts(name) {
				named[target] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if counts(name) {
			fmt.Fprintln(&text, quoted(name), quoted(refs[name]))
		}
	}

	// These change a commit's parents or message, or what a name means.
	files := []string{"shallow", "info/grafts", "reftable/tables.list"}
	if use.staged {
		files = append(files, "MERGE_HEAD", "MERGE_MSG", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "info/attributes", "info/exclude", "info/sparse-checkout")
	}
	if use.anyName {
		files = append(files, "FETCH_HEAD", "ORIG_HEAD")
	}
	if branch, _ := strings.CutPrefix(head, "ref: "); slices.Contains(use.names, "logs/HEAD") && fs.ValidPath(branch) {
		files = append(files, "logs/"+branch) // which is what @{1} goes by
	}
	if err != nil {
		files = append(files, "packed-refs")
	}
	for _, name := range use.names {
		if fs.ValidPath(name) && !among(name, "HEAD . refs/* index config") {
			files = append(files, name)
		}
	}
	slices.Sort(files)
	for _, name := range slices.Compact(files) {
		for _, base := range slices.Compact([]string{r.dir, r.common}) {
			if r.disk.exists(base+"/"+name) && !r.disk.isFolder(base+"/"+name) {
				fmt.Fprintln(&text, quoted(name), quoted(r.refText(base+"/"+name)))
			}
		}
	}
	return text.String()
}

func (r repository) stagedStates() []State {
	if !r.readable() {
		return []State{r.state(GitStaged, "", true)}
	}
	var text, private strings.Builder
	prefix := ""
	if r.disk.holds(r.top) && r.top != r.disk.top {
		prefix = r.disk.name(r.top) + "/"
	}
	config, _ := r.config()
	entries, err := r.staged(config)
	if err != nil {
		fmt.Fprintf(&text, "The index is not understood.\nindex: %s\n", r.fingerprint(r.dir+"/index"))
		files, _ := r.disk.list(r.dir)
		for _, file := range files {
			if strings.HasPrefix(file.Name(), "sharedindex.") {
				fmt.Fprintf(&text, "%s: %s\n", quoted(file.Name()), r.fingerprint(r.dir+"/"+file.Name()))
			}
		}
	}
	for _, e := range entries {
		if e.stage != 0 {
			e.notes += fmt.Sprintf(" (side %d of a conflict)", e.stage)
		}
		if !r.private.MatchPath(prefix + e.path) {
			fmt.Fprintf(&text, "%06o %x %s%s\n", e.mode, e.id, quoted(e.path), e.notes)
			continue
		}
		// Git's id would let a reader test guesses at the content.
		blinded := tree.Blind(r.key, prefix+e.path, statement.Digest(fmt.Sprintf("%x", e.id)))
		fmt.Fprintf(&private, "%06o keyed digest %.32s %s%s\n", e.mode, blinded, quoted(e.path), e.notes)
	}
	states := []State{r.state(GitStaged, text.String(), err != nil)}
	if private.Len() > 0 {
		states = append(states, r.state(GitStagedPrivate, private.String(), false))
	}
	return states
}
