package kernel

import (
	"context"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Kernel is an open governance store: a Client of the store's file, and what
// can only be done with that file at hand. Keeping one open blocks nobody.
type Kernel struct {
	*Client
	file *file
	// link is set if the store is on a server. Whatever needs the file is then refused.
	link Link
	dial Dialer
	key  KeySource
}

// An Option adjusts a Kernel.
type Option func(*Kernel)

// WithClock replaces the system's clock, for tests.
func WithClock(now func() time.Time) Option {
	return func(k *Kernel) { k.clock, k.file.clock = now, now }
}

// AboutToWrite is for a short program that reads a little and then writes. Its first read
// takes the writer's lock, so that the file need not be opened twice.
func AboutToWrite() Option {
	return func(k *Kernel) {
		if k.file.away == nil {
			k.file.store.ExpectWrite()
		}
	}
}

func newKernel(store *storage.Store, options []Option) *Kernel {
	f := newFile(store)
	k := &Kernel{Client: NewClient(local{file: f}, workspace.Workspace{DB: store.Path()}), file: f}
	for _, option := range options {
		option(k)
	}
	return k
}

// Find opens the store of the workspace that holds dir.
func Find(dir string, options ...Option) (*Kernel, error) {
	w, err := workspace.Find(dir)
	if err != nil {
		return nil, err
	}
	return OpenWorkspace(w, options...)
}

// OpenWorkspace opens a workspace's store. For one on a server, see package servers.
func OpenWorkspace(w workspace.Workspace, options ...Option) (*Kernel, error) {
	if w.Server != "" {
		return openLinked(w, options)
	}
	k, err := Open(w.DB, options...)
	if err == nil {
		k.workspace = func() workspace.Workspace { return w }
	}
	return k, err
}

// Open opens the store at path, with no workspace around it. A store of an older
// format is migrated by the first call that needs it.
func Open(path string, options ...Option) (*Kernel, error) {
	store, err := storage.Open(path)
	if err != nil {
		return nil, err
	}
	return newKernel(store, options), nil
}

// Create makes a store at path and opens it. The genesis must enrol at least as
// many admins, with keys, as its quorum. The file appears whole or not at all,
// and never in place of another. The kernel's workspace is the one that is
// registered for the store, whether before this call or after it.
func Create(ctx context.Context, path string, genesis statement.Genesis, options ...Option) (*Kernel, error) {
	if err := credential.InGenesis(genesis); err != nil {
		return nil, err
	}
	draft, err := newDraftFor(path)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	if _, err := newKernel(draft.Store, options).file.observe(ctx, statement.Observation{Genesis: &genesis}); err != nil {
		return nil, err
	}
	if err := draft.Publish(path); err != nil {
		return nil, err
	}
	k, err := Open(path, options...)
	if err == nil {
		k.workspace = func() workspace.Workspace { return registeredFor(k.file.store.Path()) }
	}
	return k, err
}

// registeredFor returns the first workspace that uses a store, or one with no root.
func registeredFor(db string) workspace.Workspace {
	w, err := workspace.At(db, filepath.Dir(db))
	w = w.Registered()
	if err != nil || len(w.Roots) == 0 {
		return workspace.Workspace{DB: db}
	}
	w.Root = w.Roots[0]
	return w
}

func newDraftFor(path string) (*storage.Draft, error) {
	if err := atomicfile.MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return storage.NewDraft(filepath.Dir(path))
}

// Close lets go of the store. Every write was durable when it returned.
func (k *Kernel) Close() error {
	if k.link != nil {
		return k.link.Close()
	}
	return k.file.close()
}

// As returns a client for a host that serves one account, such as an agent in a
// sandbox. It submits and finishes only for that account, and reads only what the
// account may: a person everything, and an agent its own affairs.
func (k *Kernel) As(account statement.AccountID) *Client { return k.AsKey(account, nil) }

// AsKey is As for a host that has the account's key. If the store is on a server, that key
// logs in, so the server does the limiting.
func (k *Kernel) AsKey(account statement.AccountID, signer ssh.Signer) *Client {
	limited := *k.Client
	limited.Service = local{file: k.file, limited: true, caller: account}
	if k.link != nil {
		limited.Service = k.link.As(account, signer)
	}
	return &limited
}

// AsRunner is As for the server's runner. No other client can submit a request for an
// entry that says runner, or log how it ended.
func (k *Kernel) AsRunner(account statement.AccountID) *Client {
	limited := *k.Client
	limited.Service = local{file: k.file, limited: true, caller: account, runner: true}
	return &limited
}

// View calls fn with a consistent, read-only graph, valid until fn returns.
// Writers in other processes wait meanwhile, so fn must be quick, and must not
// call the Kernel.
func (k *Kernel) View(ctx context.Context, fn func(*graph.Graph) error) error {
	return k.file.view(ctx, func(v view) error { return fn(v.Graph) })
}

// Backup writes a consistent copy of the store to a new file. It migrates nothing.
func (k *Kernel) Backup(ctx context.Context, path string) error {
	if k.link != nil {
		return k.file.away
	}
	store := k.file.asItIs(ctx)
	return fault.Combine(store.Backup(ctx, path), store.Close())
}
