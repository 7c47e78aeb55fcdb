// Package confine says what a sandbox of a governed workspace shows and hides. It serves
// `kgov sandbox`, and the commands that run in the sandbox.
package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// system asks once, since it finds out by trying.
var system = sync.OnceValue(sandbox.Available)

// Available says why a workspace's commands cannot be confined, if they cannot.
func Available(w workspace.Workspace) error {
	if err := checkStore(w); err != nil {
		return err
	}
	return system()
}

func checkStore(w workspace.Workspace) error {
	if w.Touches(w.DB) {
		return fault.New(sandbox.ErrUnavailable, "move the store out of it, and run `kgov link --db FILE`",
			"the store %s is in the workspace, which a sandbox can write", text.Word(w.DB))
	}
	return nil
}

// Root returns the folder that a workspace's sandboxes can write. Only a file in there says
// that a folder is a nested worktree, so that has no say in what is covered.
func Root(w workspace.Workspace) string { return cmp.Or(w.Outer, w.Root) }

// Private returns what a sandbox covers, by paths from its Root.
func Private(w workspace.Workspace, settings graph.Settings) filetree.Patterns {
	w.Root = Root(w)
	return filetree.Patterns(settings.Private).AlsoIn(w.Nested)
}

// Homes returns the folder that holds an account's private homes for a workspace's store.
func Homes(w workspace.Workspace, account statement.AccountID) (string, error) {
	state, err := workspace.StateDir()
	return filepath.Join(state, "sandbox", "homes", string(statement.DigestOf([]byte(w.DB))[:12]), string(account)), err
}

// Spec returns a sandbox that hides the store, the key from init and those given. It lacks
// its home, its program and its streams.
func Spec(w workspace.Workspace, settings graph.Settings, keys ...ssh.Signer) (sandbox.Spec, error) {
	spec := sandbox.Spec{Root: Root(w), Private: Private(w, settings), Hide: []string{w.DB}}
	// Its locks, the key that binds secrets, and what a migration or a restore has kept.
	beside, _ := os.ReadDir(filepath.Dir(w.DB))
	for _, entry := range beside {
		if strings.HasPrefix(entry.Name(), filepath.Base(w.DB)+".") {
			spec.Hide = append(spec.Hide, filepath.Join(filepath.Dir(w.DB), entry.Name()))
		}
	}
	paths := []string{w.Key, os.Getenv("KGOV_KEY")}
	for _, key := range keys {
		if file, ok := key.(*validation.KeyFile); ok && file != nil {
			paths = append(paths, file.Path)
		}
	}
	for _, path := range paths {
		if whole, err := filepath.Abs(path); err == nil && path != "" {
			spec.Hide = append(spec.Hide, whole)
		}
	}
	return spec, checkStore(w)
}

// Served returns the sandbox of a command that a server runs in a copy, with a home that is new.
// It lacks its program and its streams. Remove deletes that home.
func Served(w workspace.Workspace, root string, hide []string) (spec sandbox.Spec, remove func(), err error) {
	spec, err = Spec(w, graph.Settings{})
	if err != nil {
		return spec, nil, err
	}
	spec.Root, spec.Served, spec.Hide = root, true, append(spec.Hide, hide...)
	spec.Home, remove, err = NewHome(filepath.Join(workspace.HostFolder(w.DB), "homes"))
	return spec, remove, err
}

// NewHome returns a home under a folder, for one use.
func NewHome(homes string) (home string, remove func(), err error) {
	if err := atomicfile.MkdirAll(homes); err != nil {
		return "", nil, err
	}
	once, err := os.MkdirTemp(homes, "once-")
	return filepath.Join(once, "home"), func() { _ = atomicfile.RemoveAll(once) }, err
}

// Changes puts what a sandbox has changed into one line, or returns "".
func Changes(changes []sandbox.Change) string {
	if len(changes) == 0 {
		return ""
	}
	var names []string
	for _, change := range changes {
		names = append(names, text.Word(change.Path)+" ("+string(change.Kind)+")")
	}
	return "read these before you use the workspace outside, since they can run by themselves: " + strings.Join(names, ", ")
}
