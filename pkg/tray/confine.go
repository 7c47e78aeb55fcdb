package tray

import (
	"errors"
	"path/filepath"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ErrOutside means that a confined tray refused a path.
var ErrOutside = bind.ErrOutside

// ErrUnpinned is the kind of any error in reading a command's files. Its words may tell of
// what lies outside the workspace.
var ErrUnpinned = errors.New("the command's files cannot be pinned")

// A Confinement is how much of a command must stay inside the workspace.
type Confinement int

// The confinements. The zero value confines nothing.
const (
	// ConfineArgs leaves an entry its own links: it is for one that is trusted.
	ConfineArgs Confinement = iota + 1
	// ConfineAll refuses the entry's own links out as well.
	ConfineAll
	// ConfineUntrusted is ConfineArgs for a trusted entry, and ConfineAll for any other
	// command, whose program must also be the workspace's or on PATH.
	ConfineUntrusted
)

// Confine returns a tray for a caller who may not know what lies outside the
// workspace. It refuses a path at the link that leads out, whatever is at the
// other end. The requests that it does make are the same as any tray's.
func (t *Tray) Confine(c Confinement) *Tray {
	confined := *t
	confined.confinement = c
	return &confined
}

// Brokered returns a tray that runs commands for a caller who could not run them
// itself, such as an agent in a sandbox. The rules then let no workspace code run
// unconfined that nobody has approved. A command takes nothing from this process's shell or
// terminal, and the workspace's sandboxes are read-only while it uses the workspace's files.
func (t *Tray) Brokered() *Tray {
	brokered := *t
	brokered.brokered = true
	return &brokered
}

// TakingTurns returns a brokered tray for a caller who cannot write to a workspace that is held.
// Its commands then cannot write there for it either, while another of them uses the files.
func (t *Tray) TakingTurns() *Tray {
	turning := *t.Brokered()
	turning.takesTurns = true
	return &turning
}

// command resolves an entry for a caller who may read its own requests, and not all that this
// process can. The hash of a file outside would tell it of that file.
// So only what a person has signed or adopted leads out.
func (a *attempt) command(entry statement.Entry, args []string, carried map[string]string) (*bind.Resolved, error) {
	resolved, err := a.binder.Command(a.ctx, entry, args, carried)
	if err == nil && a.confinement == ConfineUntrusted && filepath.IsAbs(resolved.Command.Program) {
		err = fault.New(ErrOutside, "name it as PATH finds it or like ./tool, or ask your person to add and sign a tray entry", "the program is outside the workspace")
	}
	if a.confinement != ConfineUntrusted || entry.Name == "" || !errors.Is(err, ErrOutside) {
		return resolved, err
	}
	vouching := a.vouchingBinder()
	pinned, failed := vouching.Pin(a.ctx, entry)
	if failed != nil {
		return nil, err
	}
	trust, unknown := a.store.Trust(a.ctx, pinned)
	if unknown != nil {
		return nil, unknown
	}
	if !trust.Trusted() {
		return nil, err
	}
	resolved, err = vouching.Command(a.ctx, entry, args, carried)
	if err == nil && resolved.Command.Entry.Digest() != pinned.Digest() {
		return nil, errors.New("the entry's files changed while they were being read")
	}
	return resolved, err
}

// vouchingBinder is the attempt's binder for an entry that people have vouched for.
func (a *attempt) vouchingBinder() bind.Binder {
	binder := a.binder
	binder.ConfineEntry = a.confinement == ConfineAll
	return binder
}

func unpinned(err error) error {
	if err == nil {
		return nil
	}
	return fault.As(ErrUnpinned, "", err)
}
