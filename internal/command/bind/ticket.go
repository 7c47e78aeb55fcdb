package bind

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/command/tree"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Bound is a command as a ticket binds it, with the content behind its digests.
type Bound struct {
	statement.Binding
	// Attributes is set for a snapshot that has files, as in statement.Notes.
	Attributes statement.Digest
	tree       *tree.Tree
	// inputs has the content of those that may be stored.
	inputs map[statement.Digest][]byte
}

// ForTicket binds all that a resolved command can reach. Streams may be nil.
func (b Binder) ForTicket(ctx context.Context, resolved *Resolved, streams *Streams) (*Bound, error) {
	r := resolved.resolver
	key, err := hostKey(b.Workspace)
	if err != nil {
		return nil, err
	}
	bound := &Bound{inputs: map[statement.Digest][]byte{}}
	if err := b.bindTree(ctx, r, key, bound); err != nil {
		return nil, err
	}
	bound.Inputs = streams.bind(key, bound.inputs)
	bound.Passed = passed(r.command.Entry, key)
	if r.command.Entry.Run == statement.RunSnapshot {
		err = bound.noteAttributes()
	} else {
		err = b.bindStates(ctx, r, key, bound)
	}
	if err != nil {
		return nil, err
	}
	// Walking a tree gives time to swap what was pinned before it.
	return bound, r.recheck()
}

func (b *Bound) noteAttributes() error {
	list, err := b.tree.Attributes()
	if len(list) > 0 {
		b.Attributes = statement.DigestOf(list)
		b.inputs[b.Attributes] = list
	}
	return err
}

// bindStates binds what a command that runs in place goes by, beside files.
func (b Binder) bindStates(ctx context.Context, r *resolver, key []byte, bound *Bound) error {
	states, err := reach.GitState(ctx, b.Workspace, r.analysis, bound.tree.Checkouts, key, b.Private)
	if err != nil {
		return err
	}
	if bound.Whole && b.Workspace.Outer != "" {
		outer, err := b.outerState(ctx, key)
		if err != nil {
			return err
		}
		states = append(states, outer)
	}
	for _, state := range slices.Concat(states, r.analysis.RemovalState()) {
		digest := statement.DigestOf(state.Text)
		bound.inputs[digest] = state.Text
		bound.Inputs = append(bound.Inputs, statement.Input{Name: state.Name, Kind: statement.InputState, SHA256: digest, Partial: state.Partial})
	}
	bound.Host, err = os.Hostname()
	return err
}

func (b Binder) bindTree(ctx context.Context, r *resolver, key []byte, bound *Bound) (err error) {
	options := b.treeOptions(key)
	options.Portable = r.command.Entry.Run == statement.RunSnapshot
	if !r.command.Outside() {
		options.Folders = []string{cmp.Or(r.command.Dir, ".")}
	}
	if options.Portable {
		options.Folders = append(options.Folders, r.foldersWrittenIn()...)
	}
	options.Named = map[string]statement.Digest{}
	bound.Whole = r.command.TakesWholeTree() || slices.Contains(r.folders, ".")
	for _, folder := range r.folders {
		if folder == "." {
			continue
		}
		w, err := r.walkAndRecord(r.inspect(filepath.Join(r.Root, folder)), "")
		if err != nil {
			return err
		}
		for _, p := range w.found {
			options.Named[p.name] = ""
		}
		options.Folders = append(options.Folders, folder)
	}
	for name := range r.pinned {
		options.Named[name] = r.digests[name]
	}
	maps.DeleteFunc(options.Named, func(name string, _ statement.Digest) bool { return !fs.ValidPath(name) })
	if bound.Whole {
		bound.LeftOut = options.Volatile
		bound.tree, err = tree.Whole(ctx, options)
	} else {
		bound.tree, err = tree.OfNamed(ctx, options)
	}
	if err == nil {
		bound.Tree = bound.tree.Root
	}
	return err
}

// foldersWrittenIn returns the existing folders that a command enters or is known to write in, which its snapshot needs.
func (r *resolver) foldersWrittenIn() (folders []string) {
	names := slices.Clone(r.analysis.Writes)
	for _, output := range r.command.Entry.Outputs {
		base, _ := doublestar.SplitPattern(path.Clean(output))
		names = append(names, base, output)
	}
	for _, simple := range r.analysis.Commands {
		names = append(names, simple.Dir)
	}
	for _, name := range names {
		for name = path.Clean(name); name != "." && fs.ValidPath(name); name = path.Dir(name) {
			if p := r.inspect(filepath.Join(r.Root, name)); p.isDir() && p.link == "" && !r.isPrivate(p) && !slices.Contains(strings.Split(name, "/"), ".git") {
				folders = append(folders, name)
				break
			}
		}
	}
	return folders
}

func (b Binder) treeOptions(key []byte) tree.Options {
	w := b.Workspace
	options := tree.Options{
		Root: w.Root, Volatile: b.Volatile, Private: b.Private, Key: key, Progress: b.Progress,
		Cache: filepath.Join(HostFolder(w), "tree-"+string(statement.DigestOf([]byte(w.Root))[:16])),
	}
	if b.Held {
		options.Cache += "-held"
	}
	// A store inside its workspace changes with every request.
	if name, err := filepath.Rel(w.Root, w.DB); err == nil && filepath.IsLocal(name) {
		own := "/" + filetree.Literal(filepath.ToSlash(name))
		for _, suffix := range []string{"", ".lock", ".turnstile", ".tray", ".local", workspace.HostSuffix + "-*"} {
			options.Volatile = append(slices.Clip(options.Volatile), own+suffix)
		}
	}
	return options
}

// Everything returns the tree of the whole workspace, and a source of its files.
func (b Binder) Everything(ctx context.Context) (statement.Digest, filetree.Source, error) {
	key, err := hostKey(b.Workspace)
	if err != nil {
		return "", nil, err
	}
	whole, err := tree.Whole(ctx, b.treeOptions(key))
	if err != nil {
		return "", nil, err
	}
	return whole.Root, whole.Read, nil
}

// Read is a filetree.Source of all that is bound and not private.
func (b *Bound) Read(digest statement.Digest) ([]byte, error) {
	if content, ok := b.inputs[digest]; ok {
		return content, nil
	}
	return b.tree.Read(digest)
}

// Passed returns what a Binding holds of the variables that an entry passes on.
func (b Binder) Passed(entry statement.Entry) (map[string]statement.Digest, error) {
	if len(entry.PassEnv) == 0 {
		return nil, nil
	}
	key, err := hostKey(b.Workspace)
	return passed(entry, key), err
}

func passed(entry statement.Entry, key []byte) (digests map[string]statement.Digest) {
	for _, name := range entry.PassEnv {
		if value, set := os.LookupEnv(name); set {
			if digests == nil {
				digests = map[string]statement.Digest{}
			}
			digests[name] = keyed(key, []byte(name+"="+value))
		}
	}
	return digests
}
