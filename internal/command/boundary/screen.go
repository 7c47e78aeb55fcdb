package boundary

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// Screen returns an error as the agent may read it, and logs what it leaves out.
func (d *Desk) Screen(err error) error { return d.log.Screen(err) }

// Screen is Desk.Screen, for whatever else acts for a caller on this machine.
func (l Log) Screen(err error) error {
	var frame *vqx.Error
	var program *exec.Error
	var file *fs.PathError
	switch {
	case err == nil || fault.IsAny(err, tray.ErrOutside, tray.ErrDetached, tray.ErrHeldBack, reach.ErrPrivateScript):
		return err
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, storage.ErrBusy):
		return fault.New(storage.ErrBusy, "try again", "the store is busy")
	case errors.Is(err, tray.ErrUnpinned):
		// This is one answer for many causes, since which of them holds can depend on what lies outside.
		l.Warn("a command was refused before any decision", "cause", err.Error())
		return fault.New(tray.ErrUnpinned,
			"name programs as PATH finds them or like ./tool, and pin plain files that exist; to use what lies outside, ask your person to add and sign a tray entry. "+
				"They can see the cause with `kgov check`, or in "+l.Where,
			"the command's program, folder or files cannot be pinned inside the workspace")
	case fault.IsAny(err, kernel.ErrMalformed, kernel.ErrRefused, kernel.ErrInvalid, kernel.ErrNotFound, kernel.ErrDuplicate, kernel.ErrUnchanged, kernel.ErrNotStored),
		fault.IsAny(err, exec.ErrNotFound, bind.ErrLateInput, tray.ErrWriting),
		errors.As(err, &frame), errors.As(err, &program), errors.As(err, &file) && file.Op == "fork/exec":
		return err
	}
	l.Error("a call failed", "cause", err.Error(), "next", kernel.Hint(err))
	withheld := fault.WithHint(errors.New("kgov could not complete the call"), "ask your person to read "+l.Where+", and to run `kgov status`")
	if errors.Is(err, tray.ErrIncomplete) {
		return fault.As(tray.ErrIncomplete, "", withheld)
	}
	return withheld
}
