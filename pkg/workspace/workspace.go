// Package workspace says where a folder's governance store is.
//
// Start at [Find]. Stores live under the user's state directory, outside the
// workspace, and are found by the workspace's real path. Nothing inside a
// workspace has a say in which store that is, because its files are what agents can write.
package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ErrNone means that no store governs a folder.
var ErrNone = errors.New("not in a workspace")

// A Workspace is a folder and the store that governs it.
type Workspace struct {
	// Root is the real path of the folder.
	Root string
	// DB is the store's file. With a Server it only stands for that, and what this
	// machine keeps for the store is beside it.
	DB string
	// Server is the address of the server that has the store, if one does.
	Server string
	// Store is the id that the server's store must have. It is pinned on first use.
	Store statement.Digest
	// Roots are all the folders that share the store, such as git worktrees.
	Roots []string
	// Outer is set if Root is a git worktree inside one of Roots, and is not linked. It is
	// that root. Only a file in the workspace then says that Root is a root.
	Outer string
	// Assumed is set if Root is only the folder in which a store was named.
	Assumed bool
	// Key is the key file that was given or made at init, or given to link, if any.
	Key string
}

// A rootFile, kept in the state directory, leads from a root to its store.
type rootFile struct {
	Root string `json:"root"`
	DB   string `json:"db"`
	// Folders tell the folders that have stood at Root from every other, wherever they are now.
	Folders []string `json:"folders,omitempty"`
}

// A localFile, kept beside a store, is what only this machine knows of it.
type localFile struct {
	Roots  []string         `json:"roots"`
	Key    string           `json:"key,omitempty"`
	Server string           `json:"server,omitempty"`
	Store  statement.Digest `json:"store_id,omitempty"`
}

func localFilePath(db string) string { return db + ".local" }

// HostSuffix follows a store's name in that of a HostFolder.
const HostSuffix = ".host"

// HostFolder returns where this user keeps what is theirs alone, beside a store.
func HostFolder(db string) string { return db + HostSuffix + "-" + strconv.Itoa(os.Getuid()) }

// StateDir returns the folder that holds this user's stores and keys.
func StateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "kgov"), nil
	}
	base, err := os.UserHomeDir()
	switch runtime.GOOS {
	case "windows":
		base, err = os.UserCacheDir() // %LocalAppData%
	case "darwin":
		base = filepath.Join(base, "Library", "Application Support")
	default:
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil || !filepath.IsAbs(base) {
		return "", fault.WithHint(errors.New("there is no home folder to keep stores in"), "set XDG_STATE_HOME to an absolute path, or name a store with --db")
	}
	return filepath.Join(base, "kgov"), nil
}

const rootsName = "roots"

// RootsDir returns the folder in which [Find] looks for this user's workspaces.
func RootsDir() (string, error) {
	state, err := StateDir()
	return filepath.Join(state, rootsName), err
}

func rootFilePath(state, root string) string {
	return filepath.Join(state, rootsName, string(statement.DigestOf([]byte(root))[:32])+".json")
}

// Find returns the workspace that holds dir, walking up from its real path.
func Find(dir string) (Workspace, error) {
	start, err := realDir(dir)
	if err != nil {
		return Workspace{}, err
	}
	return findFrom(start)
}

// FindRoot is Find for a folder that may since have been moved or removed.
func FindRoot(dir string) (Workspace, error) {
	start, err := filepath.Abs(dir)
	if err != nil {
		return Workspace{}, err
	}
	return findFrom(Resolve(start))
}

func findFrom(start string) (Workspace, error) {
	state, err := StateDir()
	if err != nil {
		return Workspace{}, err
	}
	for root := start; ; root = filepath.Dir(root) {
		var registered rootFile
		found, err := readJSON(rootFilePath(state, root), &registered)
		if err != nil {
			return Workspace{}, err
		}
		if found {
			return loadAt(registered, start)
		}
		if root == filepath.Dir(root) {
			return findByIdentity(state, start)
		}
	}
}

// findByIdentity finds a root that start spells in another way.
func findByIdentity(state, start string) (Workspace, error) {
	all, _ := readRootFiles(state) // another workspace's damaged file is not this folder's trouble
	for _, registered := range all {
		if (Workspace{Roots: []string{registered.Root}}).Follow(start).Controlled {
			return loadAt(registered, start)
		}
	}
	if err := checkNotMoved(start, all); err != nil {
		return Workspace{}, err
	}
	return Workspace{}, fault.New(ErrNone, "run `kgov init` in the workspace's top folder, `kgov link URL` if its store is on a server, or `kgov link ROOT` if it shares another folder's",
		"no store governs %s", start)
}

func loadAt(registered rootFile, dir string) (Workspace, error) {
	w, err := load(registered.DB, registered.Root)
	w, _ = w.Checkout(dir)
	return w, err
}

// At returns the workspace of a store that is named outright, by its file or its server. Its root is the
// store's checkout that holds dir, and otherwise dir itself.
func At(db, dir string) (Workspace, error) {
	start, err := realDir(dir)
	if err != nil {
		return Workspace{}, err
	}
	db, server, err := locate(db)
	if err != nil {
		return Workspace{}, err
	}
	w, err := load(db, "")
	w.Server = cmp.Or(server, w.Server)
	if checkout, held := w.Checkout(start); held {
		return checkout, err
	}
	w.Assumed = true
	return w.rootedAt(start), err
}

// locate returns the real path that a store's name leads to, and its server if it names one.
func locate(name string) (db, server string, err error) {
	if IsServer(name) {
		server, err = ParseServer(name)
		if err != nil {
			return "", "", err
		}
		db, err = standIn(server)
		return db, server, err
	}
	db, err = filepath.Abs(name)
	if resolved, err := filepath.EvalSymlinks(db); err == nil {
		db = resolved
	}
	return db, "", err
}

// Name returns what names the store to a user: its server, or else its file.
func (w Workspace) Name() string { return cmp.Or(w.Server, w.DB) }

func load(db, root string) (Workspace, error) {
	var saved localFile
	_, err := readJSON(localFilePath(db), &saved)
	return Workspace{DB: db, Roots: saved.Roots, Key: saved.Key, Server: saved.Server, Store: saved.Store}.rootedAt(root), err
}

// Registered returns the workspace without a root that is only assumed.
func (w Workspace) Registered() Workspace {
	if w.Assumed {
		w.Roots = slices.DeleteFunc(slices.Clone(w.Roots), func(root string) bool { return root == w.Root })
		w.Root, w.Assumed = "", false
	}
	return w
}

func (w Workspace) rootedAt(root string) Workspace {
	w.Root, w.Outer = root, ""
	if root != "" && !slices.Contains(w.Roots, root) {
		w.Roots = append(slices.Clip(w.Roots), root)
	}
	return w
}

func readJSON[T any](path string, into *T) (found bool, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	return err == nil, fault.WithHint(fault.Wrapf(err, "reading %s", path), "repair or remove that file, then run `kgov link --db FILE` in the workspace")
}
