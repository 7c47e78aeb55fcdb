package bind

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxVisits bounds the names that a command's folders and globs look through.
const maxVisits = 5 * maxPinnedFiles

// An emptiness says whether a pattern may match nothing.
type emptiness bool

const (
	mustMatch  emptiness = false
	mayBeEmpty emptiness = true
)

// pinPattern pins one item of an entry's files or inputs: a file, a folder or a glob.
func (r *resolver) pinPattern(pattern string, empty emptiness) ([]statement.Pin, error) {
	if err := checkLength(pattern); err != nil {
		return nil, err
	}
	pattern = path.Clean(pattern)
	var glob string
	start := r.inspectAndRecord(filepath.Join(r.Root, pattern))
	// The text alone says what is a glob. If the files had a say, one named
	// "*.sh" could take the place of all that the signer meant.
	if strings.ContainsAny(pattern, filetree.GlobCharacters) {
		if err := filetree.CheckGlob("files", pattern); err != nil {
			return nil, err
		}
		base, _ := doublestar.SplitPattern(pattern)
		glob = pattern
		start = r.inspectAndRecord(filepath.Join(r.Root, base))
	}
	if err := r.checkInside(start); err != nil {
		return nil, err
	}
	if start.escapes && start.isDir() {
		return nil, fault.New(statement.ErrMalformed, "pin files inside the workspace", "files: %q leads out of the workspace, to %s", pattern, start.real)
	}
	w, err := r.walkAndRecord(start, glob)
	if err != nil {
		return nil, err
	}
	if !w.matched && empty == mayBeEmpty {
		return nil, nil
	}
	if !w.matched {
		// To a signed entry, a file that is gone is one that has changed.
		if r.command.Entry.Signature != "" {
			return []statement.Pin{{Path: pattern}}, nil
		}
		return nil, fault.New(fs.ErrNotExist, "put the file back, or correct the path: --pin starts at the current folder, and an entry's files at the workspace root",
			"the pinned %q matches no file", pattern)
	}
	pins, err := r.pinPaths(slices.Clone(w.found))
	if err != nil || len(pins) > 0 && len(pins) <= maxListedFiles {
		return pins, err
	}
	return mergePins(pattern, pins), nil
}

// A walk gathers what a folder or a glob covers. It follows links, as the command
// would, except out of the workspace. A folder that it comes to by several ways goes by
// the one with the fewest links, and the other links are pinned by where they lead.
type walk struct {
	*resolver
	start pathInfo
	// glob is empty if the pattern is a plain path.
	glob string
	// wasConfined is how the resolver stood when the walk was made.
	wasConfined bool
	matched     bool
	found       []pathInfo

	// linked are the folders behind links, which wait until the others are done.
	linked  []folder
	entered map[folderKey]bool
	// folderStamps and followed are all that the walk went by. While they stand, so does found.
	folderStamps []stamp
	followed     []lookup
}

// A folder is one that a walk is to enter.
type folder struct {
	pathInfo
	// included is set if it or a folder above it matched, which takes in all that it holds.
	included bool
	// wanted is what the glob asks of its contents otherwise.
	wanted filetree.Remainder
}

// A folderKey is equal for two ways to a folder that would find the same in it.
type folderKey struct {
	real, wanted string
	included     bool
}

// walkAndRecord walks, and keeps the walk for recheck.
func (r *resolver) walkAndRecord(start pathInfo, glob string) (*walk, error) {
	w, err := r.walk(start, glob)
	r.walks = append(r.walks, w)
	return w, err
}

func (r *resolver) walk(start pathInfo, glob string) (*walk, error) {
	w := &walk{resolver: r, start: start, glob: glob, wasConfined: r.confined, entered: map[folderKey]bool{}}
	top := folder{pathInfo: start, wanted: filetree.RemainderOf(glob)}
	if start.name != "." {
		top.wanted = top.wanted.In(start.name)
	}
	err := w.visit(top)
	for i := 0; err == nil && i < len(w.linked); i++ {
		err = w.enter(w.linked[i])
	}
	return w, err
}

// visit gathers a path, and what is under it if it is a folder.
func (w *walk) visit(p folder) error {
	w.visits++
	if w.visits > maxVisits || len(w.found) > maxPinnedFiles {
		return limitError(p.name)
	}
	if err := cmp.Or(w.ctx.Err(), w.checkInside(p.pathInfo)); err != nil {
		return err
	}
	if !p.included && w.matches(p.name) && (p.info != nil || p.link != "") {
		p.included = true
		w.matched = true
	}
	if !p.isDir() {
		// The manifest holds the signature, so it is pinned only if named outright.
		// Python's bytecode is left out too, and the command is kept from reading it.
		leftOut := slices.Contains(w.manifests, p.name) || path.Ext(p.name) == ".pyc" && path.Base(path.Dir(p.name)) == "__pycache__"
		if p.included && (!leftOut || p.path == w.start.path) {
			w.found = append(w.found, p.pathInfo)
		}
		return nil
	}
	if !p.included && !w.mayHoldMatch(p.name) {
		return nil
	}
	if p.link == "" {
		return w.enter(p)
	}
	w.found = append(w.found, p.pathInfo)
	if !p.escapes {
		w.linked = append(w.linked, p)
	}
	return nil
}

func (w *walk) matches(name string) bool {
	return w.glob == "" || doublestar.MatchUnvalidated(w.glob, name)
}

func (w *walk) mayHoldMatch(dir string) bool {
	return dir == "." || strings.Contains(w.glob, "**") || strings.Count(dir, "/") < strings.Count(w.glob, "/")
}

func (w *walk) enter(dir folder) error {
	if dir.included {
		dir.wanted = nil
	}
	key := folderKey{dir.real, strings.Join(dir.wanted, "\x00"), dir.included}
	if w.entered[key] {
		return nil
	}
	w.entered[key] = true
	w.folderStamps = append(w.folderStamps, stampOf(dir.real))
	children, err := os.ReadDir(dir.real)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a build's folders come and go
		return fault.Wrapf(err, "pinning %q", dir.name)
	}
	for _, entry := range children {
		child := folder{pathInfo: w.child(dir, entry), included: dir.included}
		if child.isDir() {
			child.wanted = dir.wanted.In(entry.Name())
		}
		if err := w.visit(child); err != nil {
			return err
		}
	}
	return nil
}

// child is inspect, with fewer look-ups for what is known to be no link.
func (w *walk) child(dir folder, entry fs.DirEntry) pathInfo {
	childPath := filepath.Join(dir.path, entry.Name())
	p := pathInfo{path: childPath, real: childPath, controlled: true, name: path.Join(dir.name, entry.Name())}
	if entry.Type().IsRegular() && !dir.included && !w.matches(p.name) {
		return p
	}
	info, err := entry.Info()
	if err == nil && dir.link == "" && (info.Mode().IsRegular() || info.IsDir()) {
		p.info = info
		return p
	}
	p = w.inspect(childPath)
	w.followed = append(w.followed, lookupOf(p))
	return p
}
