package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// errTaken means that a folder is in, or holds, a workspace already.
var errTaken = errors.New("already a workspace")

// New chooses the default place for the store of a new workspace at dir, and
// writes nothing. Create the store at DB, then call Register.
func New(dir string) (Workspace, error) {
	root, state, err := checkNewRoot(dir, Workspace{})
	if err != nil {
		return Workspace{}, err
	}
	name := text.Clip(filepath.Base(root), 40) + "-" + strings.ToLower(rand.Text()[:8])
	w := Workspace{DB: filepath.Join(state, "stores", name, "store.db")}
	return w.rootedAt(root), nil
}

// Link lets dir share the store of another workspace. Inside that workspace, dir must be
// a git worktree.
func Link(dir string, other Workspace) (Workspace, error) {
	root, _, err := checkNewRoot(dir, other)
	if err != nil {
		return Workspace{}, err
	}
	if top := gitTop(root); top != root && isWorktree(top) && exists(filepath.Join(other.Root, ".git")) && !other.Assumed {
		// Policies name folders and files from the root, and would miss them from here.
		return Workspace{}, fault.New(statement.ErrMalformed, "run it in "+text.Word(top), "%s is only a part of its worktree, and %s is a whole checkout", root, other.Root)
	}
	w := other.Registered().rootedAt(root)
	was, err := w.register()
	if err != nil || was.DB != w.DB || exists(was.Root) {
		return w, err
	}
	// It was moved here, and a new folder at the old path is not to get this store.
	return w.without(was.Root)
}

// Unlink ends the governing of a root, which need not exist any more. It leaves the store as it is.
func Unlink(dir string) (Workspace, error) {
	w, err := FindRoot(dir)
	named, _ := filepath.Abs(dir)
	if errors.Is(err, ErrMoved) {
		if was, forgetErr := forgetFolder(Resolve(named)); was.DB != "" {
			w, _ = load(was.DB, "") // it only names the store
			return w.rootedAt(Resolve(named)), forgetErr
		}
	}
	if err != nil {
		return w, err
	}
	if w.Follow(named).Real != w.Root || w.Outer != "" {
		return w, fault.New(statement.ErrMalformed, "name the workspace's top folder", "%s is a part of the workspace %s", named, cmp.Or(w.Outer, w.Root))
	}
	_, err = w.without(w.Root)
	return w, err
}

// without takes a root from the store's own, and from those that Find knows.
func (w Workspace) without(root string) (Workspace, error) {
	state, err := StateDir()
	if err != nil {
		return w, err
	}
	w.Roots = slices.DeleteFunc(slices.Clone(w.Roots), func(other string) bool { return other == root })
	if exists(w.DB) {
		err = w.Save()
	}
	if err != nil {
		return w, err
	}
	return w, os.Remove(rootFilePath(state, root))
}

// checkNewRoot checks that dir can become a root of the store of a workspace, or of a new one if
// that has no DB. It returns its real path and the state directory.
func checkNewRoot(dir string, of Workspace) (root, state string, err error) {
	db := of.DB
	root, err = realDir(dir)
	if err != nil {
		return "", "", err
	}
	state, err = StateDir()
	if err != nil {
		return "", "", err
	}
	if Within(root, Resolve(state)) {
		return "", "", fault.New(errTaken, "use the project's own folder, or set XDG_STATE_HOME to a folder outside it",
			"stores are kept in %s, and whoever can write to %s could change them there", state, root)
	}
	others, err := readRootFiles(state)
	if err != nil {
		return "", "", err
	}
	for _, other := range others {
		switch {
		case other.Root == root && !exists(other.DB): // its store is lost, so a new one may take its place
		case other.Root == root && Resolve(other.DB) == Resolve(db): // linking again is harmless, and renews a server's pin or key
		case other.Root == root && linkOf(other).Server != "":
			// A store that has moved to another address is still the same store.
			if was := linkOf(other); of.Server == "" || was.Store != of.Store {
				return "", "", fault.New(errTaken, unlinkHint(root),
					"%s is governed already, by another store at %s", root, was.Server)
			}
		case other.Root != root && Resolve(other.DB) == Resolve(db) && (worktreeIn(other.Root, root) || worktreeIn(root, other.Root)):
		case Within(other.Root, root):
			return "", "", fault.New(errTaken, "`kgov status` shows it; "+unlinkHint(other.Root), "%s is governed already, by the store of %s", root, other.Root)
		case Within(root, other.Root) && exists(other.Root):
			return "", "", fault.New(errTaken, "workspaces do not nest: use a folder that does not hold it; or, "+unlinkHint(other.Root), "%s holds the workspace %s", root, other.Root)
		}
	}
	return root, state, nil
}

func unlinkHint(root string) string {
	return "to leave that store, run `kgov unlink " + text.Argument(root) + "`"
}

func linkOf(registered rootFile) Workspace {
	w, _ := load(registered.DB, registered.Root) // what cannot be read leads to no server
	return w
}

func worktreeIn(outer, dir string) bool { return Within(outer, dir) && isWorktree(dir) }

// readRootFiles returns every root that this user has registered. After an error it
// still returns those that it could read.
func readRootFiles(state string) (all []rootFile, err error) {
	files, err := os.ReadDir(filepath.Join(state, rootsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		var registered rootFile
		found, unreadable := readJSON(filepath.Join(state, rootsName, file.Name()), &registered)
		if found {
			all = append(all, registered)
		}
		err = cmp.Or(err, unreadable)
	}
	return all, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Save writes the roots and the key beside the store. That is all that a store
// named outright needs.
func (w Workspace) Save() error {
	if w.Server != "" {
		if err := w.saveStandIn(); err != nil {
			return err
		}
	}
	return writeJSON(localFilePath(w.DB), localFile{Roots: w.Roots, Key: w.Key, Server: w.Server, Store: w.Store}, atomicfile.ReplaceLike(w.DB))
}

// Register saves the workspace, and makes Find lead from its root to its store.
func (w Workspace) Register() error {
	_, err := w.register()
	return err
}

// register also returns the root at which the folder used to stand, if it was moved here.
func (w Workspace) register() (was rootFile, err error) {
	if err := w.Save(); err != nil {
		return was, err
	}
	if err := w.NoteRoot(); err != nil {
		return was, err
	}
	return forgetFolder(cmp.Or(w.Outer, w.Root))
}

// keptFolders bounds the folders that are remembered for a root which is checked out afresh again and again.
const keptFolders = 8

// NoteRoot makes Find lead from the root to its store, and know the folder again if it is moved.
func (w Workspace) NoteRoot() error {
	state, err := StateDir()
	if err != nil {
		return err
	}
	root := cmp.Or(w.Outer, w.Root) // only Link makes a worktree a root in its own right
	var known rootFile
	_, _ = readJSON(rootFilePath(state, root), &known) // one that is damaged is replaced
	id := folderID(root)
	switch {
	case known.DB != w.DB:
		known = rootFile{Root: root, DB: w.DB}
	case id == "" || slices.Contains(known.Folders, id):
		return nil
	}
	if id != "" {
		known.Folders = append(known.Folders[max(0, len(known.Folders)+1-keptFolders):], id)
	}
	return known.save(state)
}

func (r rootFile) save(state string) error {
	return writeJSON(rootFilePath(state, r.Root), r, atomicfile.Replace)
}

func writeJSON[T any](path string, value T, replace func(temp, path string) error) error {
	content, err := json.Marshal(value)
	if err == nil {
		err = atomicfile.MkdirAll(filepath.Dir(path))
	}
	if err == nil {
		err = atomicfile.Write(path, 0o600, replace, atomicfile.Bytes(append(content, '\n')))
	}
	return fault.Wrapf(err, "writing %s", path)
}
