package present

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	// maxVisits bounds a walk of a tree, and maxPathBytes the paths that it spells.
	maxVisits    = 100_000
	maxPathBytes = 16 << 20
	// listedGitFiles is how many of git's own files are worth naming.
	listedGitFiles = 12
)

// walk visits what differs between an older tree and the command's, and returns a
// warning if it could not see all of that.
func (c *commandReader) walk(old statement.Digest, visit func(filetree.Change) error) (warning Fields) {
	visits, pathBytes := 0, 0
	err := filetree.Diff(c.get, old, c.command.Bound.Tree, func(change filetree.Change) error {
		visits++
		pathBytes += len(change.Path) + len(change.New.Target) + len(change.Old.Target)
		if visits > maxVisits || pathBytes > maxPathBytes {
			return errTooMuch
		}
		return visit(change)
	})
	if err == nil {
		return nil
	}
	why := text.Escape(err.Error())
	switch {
	case errors.Is(err, filetree.ErrMissing):
		why = "a folder's listing is not stored"
	case errors.Is(err, errTooMuch):
		c.Cut = true
		why += "; see " + c.filesCommand("--all")
	}
	c.noteUnread("the rest of the tree")
	warning.Add("Not shown", Warning, "THE REST OF THE TREE, where anything may have changed: "+why)
	return warning
}

// dependency reports whether a path is only named. What a command is known to read
// is shown, whatever its folder is called.
func (c *commandReader) dependency(path string) bool {
	if !filetree.Dependency(path) || !c.command.Bound.Whole && c.command.Reach == statement.ReachFiles {
		return false
	}
	return !c.pinnedAt(path)
}

// pinnedAt reports whether one file is pinned at a path, or below it.
func (c *commandReader) pinnedAt(path string) bool {
	_, found := slices.BinarySearch(c.pinned, path)
	below, _ := slices.BinarySearch(c.pinned, path+"/")
	return found || below < len(c.pinned) && strings.HasPrefix(c.pinned[below], path+"/")
}

// gitsOwn reports whether a path is where git keeps its books. Its hooks and
// configuration can start programs, and are not; nor is a name that git does not use.
func gitsOwn(path string) bool {
	_, inside, found := strings.Cut("/"+path, "/.git/")
	top, _, _ := strings.Cut(inside, "/")
	switch top {
	case "refs", "reftable", "packed-refs", "logs", "objects", "index", "description", "branches", "shallow", "rr-cache", "MERGE_MSG", "MERGE_MODE":
		return true
	case "hooks":
		return strings.HasSuffix(inside, ".sample")
	}
	return found && (strings.HasSuffix(inside, "HEAD") && inside == top || inside == "info/exclude" || inside == "info/refs")
}

// gitsLine is a line of a ref or of a list of them, or a comment.
var gitsLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:\^?[0-9a-f]{40,64}|ref:)(?:\srefs/[\w./+@^{}-]+)?|# .*|)$`)
})

// inGitsForm reports whether a file at one of git's paths can be no code. Any folder can be named .git.
func (c *commandReader) inGitsForm(change filetree.Change) bool {
	switch next, name := change.New, path.Base(change.Path); {
	case next.Name == "" || next.Kind == filetree.Folder:
		return true
	case next.Kind == filetree.Binary:
		return path.Ext(name) == ".ref"
	case next.Kind != filetree.Text:
		return false
	case path.Ext(name) == ".sample" || name == "description":
		return change.Old.Name == ""
	}
	content, err := c.get(change.New.Digest)
	return change.New.Size == 0 || err == nil && !slices.ContainsFunc(strings.Split(string(content), "\n"), func(line string) bool { return !gitsLine().MatchString(line) })
}

func isGitConfig(path string) bool {
	_, inside, _ := strings.Cut("/"+path, "/.git/")
	inside = strings.TrimSuffix(inside, ".worktree")
	return inside == "config" || strings.HasPrefix(inside, "modules/") && strings.HasSuffix(inside, "/config")
}

func treeFile(path string, item filetree.Item, role string) file {
	f := file{ShownFile: ShownFile{Path: path, Role: role}, inTree: true}
	if item.Kind == filetree.Text || item.Kind == filetree.Binary {
		f.SHA256 = item.Digest
	}
	f.leadsOut = item.Kind == filetree.Link && filetree.LeadsOut(path, item.Target)
	return f
}

// describe says what an item is, unless it is a text file.
func describe(item filetree.Item) []string {
	switch item.Kind {
	case filetree.Folder:
		return []string{"a folder of " + text.Count(item.Size, "item")}
	case filetree.Binary:
		return []string{"binary, " + text.Count(item.Size, "byte")}
	case filetree.Private:
		return []string{"private: bound, and never shown"}
	case filetree.Stamped:
		return []string{text.Count(item.Size, "byte") + ", bound by its size and times"}
	case filetree.Link:
		return []string{"a link to " + text.Word(item.Target)}
	case filetree.Special:
		return []string{"not a plain file, or unreadable"}
	}
	return nil
}

func runBit(old, next filetree.Item) []string {
	switch {
	case old.Runnable == next.Runnable || next.Name == "":
		return nil
	case old.Name == "":
		return []string{"executable"}
	case next.Runnable:
		return []string{"now executable"}
	}
	return []string{"no longer executable"}
}

// pinnedFiles shows in full the text files that a command names, other than its scripts.
func (c *commandReader) pinnedFiles() {
	show := func(path string, item filetree.Item) {
		if item.Kind != filetree.Text || item.Size > filetree.MaxShownBytes || c.inFull[path] == item.Digest {
			return
		}
		f := treeFile(path, item, roleFile)
		f.about = runBit(filetree.Item{}, item)
		c.bound.addFile("File", c.whole(f))
		c.inFull[path] = item.Digest
	}
	if c.command.Bound.Whole {
		for _, path := range c.pinned {
			show(path, c.find(c.command.Bound.Tree, path))
		}
		return
	}
	var others Fields
	warning := c.walk(filetree.Empty, func(change filetree.Change) error {
		item := change.New
		switch {
		case c.dependency(change.Path):
			others.addFile("File", c.named(treeFile(change.Path, item, roleFile), Plain, append(describe(item), "dependencies")...))
			return fs.SkipDir
		case item.Kind == filetree.Text && item.Size <= filetree.MaxShownBytes:
			show(change.Path, item)
		case item.Kind == filetree.Text:
			others.addFile("File", c.tooLong(treeFile(change.Path, item, roleFile), item))
		case item.Kind != filetree.Folder:
			others.addFile("File", c.named(treeFile(change.Path, item, roleFile), Plain, slices.Concat(describe(item), runBit(filetree.Item{}, item))...))
		}
		return nil
	})
	c.bound = slices.Concat(c.bound, others, warning)
}

func (c *commandReader) tooLong(f file, item filetree.Item) Field {
	return c.unread(f, fmt.Errorf("its %d bytes are over the limit of %d", item.Size, filetree.MaxShownBytes))
}

func (c *commandReader) andMore(n int) []Line {
	if n == 0 {
		return nil
	}
	return []Line{{fmt.Sprintf("and %d more; see %s", n, c.filesCommand("--all")), Warning}}
}

// treeChanges shows what differs from the base: diffs first, then what is only named.
func (c *commandReader) treeChanges() Fields {
	var readable []filetree.Change
	var named, dependencies, git []Line
	moreGit, baseless := 0, c.baseless()
	warning := c.walk(c.baseTree, func(change filetree.Change) error {
		old, next := change.Old, change.New
		switch {
		case next.Name == "" && c.baseWhole && !c.command.Bound.Whole:
			return fs.SkipDir // it is not gone, but only not pinned
		case next.Name == "" && c.command.Entry.Run == statement.RunSnapshot && (old.Name == ".git" || old.Kind == filetree.Private):
			return fs.SkipDir // no snapshot holds it
		case old.Kind == filetree.Folder && next.Kind == filetree.Folder:
		case next.Kind == filetree.Text && c.diffed[change.Path] == next.Digest:
		case c.dependency(change.Path):
			dependencies = append(dependencies, c.nameChange(change, baseless && next.Name != ""))
			return fs.SkipDir
		case onlyHolds(old, next) || onlyHolds(next, old):
		case c.command.Bound.Whole && gitsOwn(change.Path) && c.inGitsForm(change) && !c.pinnedAt(change.Path):
			if len(git) < listedGitFiles {
				git = append(git, c.nameChange(change, false))
			} else {
				moreGit++
			}
		case next.Kind == filetree.Text && (old.Digest != next.Digest || old.Kind != filetree.Text):
			readable = append(readable, change)
		default:
			// Padding makes any module binary, or too large to read, and a shell runs the lines
			// of what looks like a key. Git's configuration is shown as a state.
			opaque := next.Kind == filetree.Binary || next.Kind == filetree.Stamped || next.Kind == filetree.Private && !isGitConfig(change.Path)
			named = append(named, c.nameChange(change, opaque && old.Digest != next.Digest))
		}
		return nil
	})
	var f Fields
	for _, change := range readable {
		f.addFile(c.textChange(change))
	}
	f.addBulky("Also changed", named)
	f.addBulky("Dependencies", dependencies)
	f.addBulky("Git's own files", append(git, c.andMore(moreGit)...))
	return append(f, warning...)
}

// onlyHolds reports whether a folder that came or went is told by what is in it.
func onlyHolds(folder, other filetree.Item) bool {
	return folder.Kind == filetree.Folder && folder.Digest != filetree.Empty && other.Name == ""
}

// changedFile says what a path has become, and what it was if that was another kind of thing.
func changedFile(change filetree.Change) file {
	old, next := change.Old, change.New
	f := treeFile(change.Path, next, roleChanged)
	f.about = slices.Concat(describe(next), runBit(old, next))
	switch {
	case old.Name == "":
		f.Role = roleNew
	case next.Name == "":
		f.Role, f.about = roleRemoved, describe(old)
	case old.Kind != next.Kind || old.Kind == filetree.Link:
		f.about = append(f.about, "was "+cmp.Or(strings.Join(describe(old), ""), "a text file"))
	}
	return f
}

func (c *commandReader) nameChange(change filetree.Change, unread bool) Line {
	f, tone := changedFile(change), Warning
	switch f.Role {
	case roleNew:
		tone = Added
	case roleRemoved:
		tone = Removed
	}
	if unread {
		c.noteUnread(f.name())
		f.about, tone = append(f.about, "NOT SHOWN"), Warning
	}
	line := c.named(f, tone).Lines[0]
	line.Text = fmt.Sprintf("%-7s  %s", f.Role, line.Text)
	return line
}

func (c *commandReader) textChange(change filetree.Change) (label string, field Field) {
	f, label := changedFile(change), "Changed"
	if f.Role == roleNew {
		label = "New"
	}
	switch {
	case change.New.Size > filetree.MaxShownBytes:
		return label, c.tooLong(f, change.New)
	case change.Old.Kind == filetree.Text && change.Old.Size <= filetree.MaxShownBytes:
		return label, c.difference(f, change.Path, change.Old.Digest)
	case c.inFull[change.Path] == f.SHA256:
		return label, c.named(f, Plain, "in full above")
	}
	return label, c.whole(f)
}
