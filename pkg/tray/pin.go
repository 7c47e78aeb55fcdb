package tray

import (
	"context"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Request returns the request to run an entry here and now, with extra arguments.
// For a typed command, pass an entry without a Name. If the request turns out to
// need a ticket, [Tray.Bind] completes it.
func (t *Tray) Request(entry statement.Entry, args []string, reason string) (kernel.Request, error) {
	a, err := t.newAttempt("", RunOptions{Args: args, Reason: reason})
	if err == nil {
		err = a.describe(entry)
	}
	if err != nil {
		return kernel.Request{}, err
	}
	return a.request, nil
}

// Pin returns the entry with the digests of what it pins, as they are now. A private
// file's is keyed, so a signature over it holds only for this user on this machine.
func (t *Tray) Pin(entry statement.Entry) (statement.Entry, error) {
	if err := t.checkRoot(); err != nil {
		return entry, err
	}
	overview, err := t.store.Overview(t.ctx)
	if err != nil {
		return entry, err
	}
	return t.binder().WithSettings(nil, filetree.Patterns(overview.Settings.Private)).Pin(t.ctx, entry)
}

// Cover returns the entry, pinned, with the workspace files that its arguments
// name, and its scripts, added to its Files. Without that, trusting `psql -f fix.sql` would trust
// whatever fix.sql comes to hold.
func (t *Tray) Cover(entry statement.Entry) (statement.Entry, error) {
	a, err := t.newAttempt("", RunOptions{})
	if err != nil {
		return entry, err
	}
	return a.binder.Cover(t.ctx, entry)
}

// Files returns a source of the files that a pinned entry pins, for showing them to
// whoever is to trust it. Private and large ones are missing from it.
func (t *Tray) Files(pinned statement.Entry) (func(statement.Digest) ([]byte, error), error) {
	a, err := t.newAttempt("", RunOptions{})
	if err == nil {
		err = a.describe(pinned)
	}
	if err != nil {
		return nil, err
	}
	return a.resolved.Read, nil
}

// FirstTree returns the tree of a workspace that has no store yet, for its genesis, and
// a source of the files that Kernel.StoreFirstTree then keeps.
func FirstTree(ctx context.Context, w workspace.Workspace, genesis statement.Genesis) (statement.Digest, func(statement.Digest) ([]byte, error), error) {
	settings := kernel.FirstSettings(genesis)
	return bind.Binder{Workspace: w}.WithSettings(filetree.Patterns(settings.Volatile), filetree.Patterns(settings.Private)).Everything(ctx)
}

// Escapes reports whether a pin is a link that leads out of the workspace.
func Escapes(pin statement.Pin) bool { return bind.Escapes(pin) }

func (t *Tray) binder() bind.Binder {
	return bind.Binder{
		Workspace:    t.workspace,
		Manifests:    []string{ManifestPath, OwnManifestPath},
		ConfineEntry: t.confinement >= ConfineAll,
		ConfineArgs:  t.confinement != 0,
		ForSandbox:   t.takesTurns,
	}
}
