package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/text"
)

// This file is the first process's part in late covers: it mounts what a plan asks for.

// coverMore carries out a late plan.
func (w *guarded) coverMore(request message) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for fields := range slices.Chunk(request.args, lateFields) {
		step := say(verb(fields[0]), fields[1:]...)
		var err error
		switch {
		case step.verb != doPin:
			err = w.coverFile(step)
		case hasInode(step):
			err = w.pinLate(step)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			w.stop(text.Word(step.arg(0)) + " could not be covered: " + err.Error())
			return
		}
	}
	w.startWatching()
}

// hasInode reports whether a step's own file is in sight at its path.
func hasInode(step message) bool {
	var stat unix.Stat_t
	return unix.Lstat(step.arg(0), &stat) == nil && strconv.FormatUint(stat.Ino, 10) == step.arg(1)
}

func (w *guarded) addLate(step message) (*guard, error) {
	folder, err := w.openFolder(filepath.Dir(step.arg(0)))
	if err != nil {
		return nil, err
	}
	g := &guard{step: step, folder: folder, late: true}
	w.guards[g.name()] = append(w.guards[g.name()], g)
	return g, nil
}

// renew puts a late cover on whatever has its name now, or forgets it if nothing has. Such a
// file, like an editor's swap file, often goes again, and that is no reason to stop the sandbox.
func (w *guarded) renew(g *guard) error {
	// The mount also fails if the file is replaced again meanwhile, as git does many times in a row.
	for range renewTries {
		if err := g.put(""); !errors.Is(err, unix.ENOENT) {
			return err
		}
		var stat unix.Stat_t
		if unix.Fstatat(g.folder, g.name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == unix.ENOENT {
			closeFd(g.folder)
			w.guards[g.name()] = slices.DeleteFunc(slices.Clone(w.guards[g.name()]), func(other *guard) bool { return other == g })
			return nil
		}
	}
	return errMoved
}

const renewTries = 100

// pinLate keeps a folder from being renamed. A mount in its place would split it in two: whoever
// is in it already would never see a later cover. But the kernel renames no folder that has a mount on it
// anywhere in the namespace. So that mount goes on a second view of it, which the program cannot reach.
func (w *guarded) pinLate(step message) error {
	folder, err := openPlain(unix.AT_FDCWD, step.arg(0), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer closeFd(folder)
	if err := w.needPins(); err != nil {
		return err
	}
	id, err := idOf(folder)
	if err != nil {
		return err
	}
	place := fmt.Sprintf("/%d-%d", id.device, id.inode)
	var stat unix.Stat_t
	if unix.Stat(pinsFolder+place, &stat) == nil {
		return nil
	}
	second, err := cloneOf(folder, readOnly)
	if err != nil {
		return err
	}
	defer closeFd(second)
	err = w.pins.attach(second, place)
	if err != nil {
		return err
	}
	top, err := w.pins.bind(emptyFolder, place, readOnly)
	closeFd(top)
	return err
}

func (w *guarded) needPins() error {
	if w.pins != nil {
		return nil
	}
	mount, err := newFileSystem("tmpfs", writable)
	if err != nil {
		return err
	}
	w.pins = &view{root: mount}
	return unix.MoveMount(mount, "", unix.AT_FDCWD, pinsFolder, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// copyMark begins a late cover's source that is a text to show, and not a path.
const copyMark = "="

// coverFile puts on one late cover. A guard that the name has already becomes the
// cover, since two would each take the other's mount for its own loss. One from the start must still not be lost.
func (w *guarded) coverFile(step message) (err error) {
	g, source := w.guardAt(step.arg(0)), step.arg(2)
	switch {
	case g != nil && g.step.verb == doCover:
		// Only a copy is renewed: none takes the place of a cover that shows nothing.
		if !strings.HasPrefix(g.text, copyMark) || g.text == source {
			return nil
		}
	case g != nil && g.step.verb == doFreeze && step.arg(1) == ifGuarded:
	case !hasInode(step):
		return nil // it is not shown here, or has moved, which the sender finds out
	}
	if text, isCopy := strings.CutPrefix(source, copyMark); isCopy {
		if step.args[2], err = w.writeCopy(text); err != nil {
			return err
		}
	}
	if g == nil {
		if g, err = w.addLate(step); err != nil {
			return err
		}
	}
	g.wasFrozen = g.wasFrozen || g.step.verb == doFreeze
	g.step, g.text = step, source
	if g.late {
		return w.renew(g)
	}
	return g.put("")
}

func (w *guarded) writeCopy(text string) (path string, err error) {
	if err := w.needPins(); err != nil {
		return "", err
	}
	w.copies++
	name := "/copy-" + strconv.Itoa(w.copies)
	return pinsFolder + name, w.pins.write(name, text, 0o444)
}

// guardAt returns the guard on what is at a path now, or nil.
func (w *guarded) guardAt(path string) *guard {
	folder, err := openPlain(unix.AT_FDCWD, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer closeFd(folder)
	wanted, _ := idOf(folder)
	for _, g := range w.guards[filepath.Base(path)] {
		if id, err := idOf(g.folder); err == nil && id == wanted {
			return g
		}
	}
	return nil
}
