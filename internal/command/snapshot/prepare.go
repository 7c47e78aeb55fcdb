package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// An output is a glob of paths from the root. It takes in all of a folder that it matches.
type output string

func parseOutput(pattern string) (output, error) {
	glob := path.Clean(pattern)
	if path.IsAbs(glob) || glob == ".." || strings.HasPrefix(glob, "../") {
		return "", fault.New(statement.ErrMalformed, "write it relative to the workspace root, and keep it inside", "outputs: %q is outside the workspace", pattern)
	}
	if pattern == "" {
		glob = "" // and not the whole root
	}
	return output(glob), filetree.CheckGlob("outputs", glob)
}

func (o output) matches(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(string(o), name) {
			return true
		}
	}
	return o == "."
}

// mayBeIn reports whether a folder could hold a match.
func (o output) mayBeIn(folder string) bool {
	base, _ := doublestar.SplitPattern(string(o))
	onTheWay := base == "." || strings.HasPrefix(base+"/", folder+"/") || strings.HasPrefix(folder, base+"/")
	return o.matches(folder) || onTheWay && (strings.Contains(string(o), "**") || strings.Count(folder, "/") < strings.Count(string(o), "/"))
}

func (c *Copy) isOutput(name string) bool {
	return slices.ContainsFunc(c.outputs, func(o output) bool { return o.matches(name) })
}

// A note is how a file of the workspace stood before the run.
type note struct {
	stamp tree.Stamp
	// digest is set if the file was so new that another write might leave its stamp the same.
	digest statement.Digest
}

// Prepare notes, before the run, how the workspace's files that match outputs stand.
// It refuses a copy that would use files which nobody has approved, and an output that
// would take the place of a private file.
func (c *Copy) Prepare(w workspace.Workspace, outputs []string, private filetree.Patterns) error {
	c.workspace, c.outputs, c.noted = w.Root, nil, map[string]note{}
	if err := c.checkApart(append([]string{w.Root}, w.Roots...)); err != nil {
		return err
	}
	for _, pattern := range outputs {
		o, err := parseOutput(pattern)
		if err != nil {
			return err
		}
		c.outputs = append(c.outputs, o)
	}
	root, err := os.OpenRoot(c.workspace)
	if err != nil {
		return fault.Wrap(err, "opening the workspace")
	}
	defer func() { _ = root.Close() }()
	c.noteFolder(root, ".")
	for _, name := range slices.Sorted(maps.Keys(c.noted)) {
		if _, listed := c.items[name]; private.Match(name) || !listed && isKey(root, name) {
			return fault.New(statement.ErrRefused, "run the command in place; or, if it does not use that file, name outputs that leave it out",
				"the output %q is a private file, which no snapshot holds: the command would run without it, and then replace it", name)
		}
	}
	return c.noteTimes()
}

func isKey(root *os.Root, name string) bool {
	file, err := tree.OpenPlain(root, filepath.FromSlash(name))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	content, _ := io.ReadAll(io.LimitReader(file, filetree.SmallBytes+1)) // a part is no key
	return filetree.IsKey(content)
}

// noteTimes lets Finish tell an output that was made again, with the same bytes, from one that was left alone.
func (c *Copy) noteTimes() error {
	c.modified = map[string]time.Time{}
	for name, item := range c.items {
		if item.Kind == filetree.Folder || !c.isOutput(name) {
			continue
		}
		info, err := os.Lstat(filepath.Join(c.Root, name))
		if err != nil {
			return err
		}
		c.modified[name] = info.ModTime()
	}
	return nil
}

// checkApart refuses a link to where the requester can write after the approval.
func (c *Copy) checkApart(roots []string) error {
	router, temporary := tree.NewRouter(c.Root), workspace.Temporary().Roots
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		if c.items[name].Kind != filetree.Link {
			continue
		}
		route, err := router.Follow(name)
		switch {
		case err != nil:
			return err
		case opensUp(route, roots):
			return fault.New(statement.ErrMalformed, "make the link relative, and ask for a new ticket",
				"the snapshot's link %q leads into the workspace", name)
		case opensUp(route, temporary):
			return fault.New(statement.ErrMalformed, "put the file itself in the workspace, or list the snapshot's files with --pin",
				"the snapshot's link %q leads into a temporary folder, where anyone could change it after the approval", name)
		}
	}
	return nil
}

// opensUp reports whether a route goes into one of the folders, or ends above one.
func opensUp(route tree.Route, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return route.EndOutside != "" && workspace.Within(route.EndOutside, folder) ||
			slices.ContainsFunc(route.Outside, func(step string) bool { return workspace.Within(folder, step) })
	})
}

// noteFolder passes over what it cannot read. A file with no note is never replaced.
func (c *Copy) noteFolder(root *os.Root, folder string) {
	entries, _ := os.ReadDir(filepath.Join(c.workspace, folder))
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case isGit(entry.Name()):
		case entry.IsDir() && slices.ContainsFunc(c.outputs, func(o output) bool { return o.mayBeIn(name) }):
			c.noteFolder(root, name)
		case entry.Type().IsRegular() && c.isOutput(name):
			var n note
			var err error
			n.stamp, err = tree.StampOf(filepath.Join(c.workspace, name))
			if err == nil && !n.stamp.Settled() {
				n.digest, err = digestOf(root, filepath.FromSlash(name))
			}
			if err == nil {
				c.noted[name] = n
			}
		}
	}
}

func digestOf(root *os.Root, name string) (statement.Digest, error) {
	file, err := tree.OpenPlain(root, name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, _, err := present(file)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return statement.Digest(hex.EncodeToString(sum.Sum(nil))), err
}

// present returns what a file holds now, so that reading it ends even if it keeps growing.
func present(file *os.File) (io.Reader, fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	return io.LimitReader(file, info.Size()), info, nil
}
