package tray

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Tray is the commands of one workspace, under its store. It reads the
// manifest afresh on every call, and is safe for concurrent use.
type Tray struct {
	store       Store
	workspace   workspace.Workspace
	ctx         context.Context
	confinement Confinement
	takesTurns  bool
	brokered    bool
	notSecret   bool
	// keys are guarded, beside those that kgov knows of.
	keys []string
}

// A Store is a *kernel.Kernel, or any other *kernel.Client.
type Store interface {
	kernel.Service
	Workspace() workspace.Workspace
	Call(ctx context.Context, method string, body []byte) ([]byte, error)
	CheckKey(context.Context, ssh.Signer) error
	Asker(context.Context, ssh.Signer) (statement.AccountID, error)
	Authorize(context.Context, ssh.Signer, kernel.Request) (kernel.Decision, error)
	Await(context.Context, ssh.Signer, func() (kernel.Request, error), func(kernel.Decision)) (kernel.Decision, error)
	Finish(ctx context.Context, allowed kernel.Decision, exitCode int, failure error) error
	Ticket(context.Context, statement.TicketID) (kernel.Ticket, error)
	Tickets(context.Context, kernel.TicketFilter) iter.Seq2[graph.Ticket, error]
	Wait(context.Context, statement.TicketID) (kernel.Ticket, error)
	Supply(context.Context, statement.Subject, func(statement.Digest) ([]byte, error)) error
	StoredFile(context.Context, statement.Digest) ([]byte, error)
}

// Open returns the tray of a kernel from kernel.Find or kernel.OpenWorkspace.
func Open(store Store) *Tray {
	return &Tray{store: store, workspace: store.Workspace(), ctx: context.Background()}
}

// WithContext returns a tray whose hashing of files stops when ctx ends. The
// calls that take a context do this themselves.
func (t *Tray) WithContext(ctx context.Context) *Tray {
	copied := *t
	copied.ctx = ctx
	return &copied
}

func (t *Tray) checkRoot() error {
	if t.workspace.Root == "" {
		return fault.New(workspace.ErrNone, "open it with kernel.Find or kernel.OpenWorkspace", "the store was opened without a workspace")
	}
	return nil
}

// Load reads the workspace's manifest.
func (t *Tray) Load() (*Manifest, error) {
	if err := t.checkRoot(); err != nil {
		return nil, err
	}
	return loadManifest(t.workspace.Root, parseManifest)
}

// Entry returns the manifest's entry with a name.
func (t *Tray) Entry(name string) (Entry, error) {
	if err := t.checkRoot(); err != nil {
		return Entry{}, err
	}
	m, err := loadManifest(t.workspace.Root, t.parserFor(name))
	if err != nil {
		return Entry{}, err
	}
	return m.Entry(name)
}

// Verify checks an entry, with its files as they are now, against the graph.
// Go by the result's Trusted method.
func (t *Tray) Verify(ctx context.Context, name string) (validation.Trust, error) {
	entry, err := t.Entry(name)
	if err != nil {
		return validation.Trust{}, err
	}
	pinned, err := t.WithContext(ctx).Pin(entry.Entry)
	if err != nil {
		return validation.Trust{}, err
	}
	return t.Trust(ctx, pinned)
}

// Trust checks a pinned entry against the graph. If it was trusted and has changed
// since, the reason says what changed.
func (t *Tray) Trust(ctx context.Context, pinned statement.Entry) (validation.Trust, error) {
	trust, err := t.store.Trust(ctx, pinned)
	if err == nil {
		trust.Reason = cmp.Or(t.changeSinceTrusted(ctx, pinned, trust), trust.Reason)
	}
	return trust, err
}

// Add puts a new entry in the manifest. It is untrusted until it is signed or
// adopted. Only a built-in entry can be replaced this way.
func (t *Tray) Add(entry Entry) error {
	err := fault.Combine(statement.CheckEntryName(entry.Name), entry.Check())
	if err != nil {
		return err
	}
	return t.edit(entry.Name, func(current Entry, exists bool) (*Entry, error) {
		if exists && !current.BuiltIn {
			return nil, fault.New(fs.ErrExist, "choose another name, or edit that entry in the folder .zqk", "there is already a tray entry %s", entry.Name)
		}
		return &entry, nil
	})
}

// Remove takes an entry out of the manifest. Its signature stays good for anyone
// who puts it back: revoking it is a governance change.
func (t *Tray) Remove(name string) error {
	return t.edit(name, func(current Entry, exists bool) (*Entry, error) {
		if !exists || current.BuiltIn {
			return nil, fault.New(kernel.ErrNotFound, "`kgov tray list` shows the entries", "the tray has no entry %q", name)
		}
		return nil, nil
	})
}

// Save writes an entry's Files and signature to the manifest, provided that the
// rest of it is still what the manifest says.
func (t *Tray) Save(entry statement.Entry) error {
	return t.edit(entry.Name, func(current Entry, exists bool) (*Entry, error) {
		next := Entry{Entry: entry, Description: current.Description}
		unchanged := current
		unchanged.Files, unchanged.SignedBy, unchanged.Signature = entry.Files, entry.SignedBy, entry.Signature
		// Cover only appends to Files, so any other difference is someone else's edit.
		n := len(current.Files)
		onlyAppended := n <= len(entry.Files) && slices.Equal(current.Files, entry.Files[:n])
		if !exists || !sameEntry(unchanged, next) || !onlyAppended {
			return nil, fault.WithHint(fmt.Errorf("the entry %s changed while it was being reviewed", entry.Name), "look at it again")
		}
		return &next, nil
	})
}
