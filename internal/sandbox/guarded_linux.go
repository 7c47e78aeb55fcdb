package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/text"
)

// guarded is the workspace as the first process keeps it: its covers, and the holds on it.
type guarded struct {
	// mounts are the workspace and, for a linked worktree, its repository.
	mounts []int
	// listener is where holders connect. The record is kept open to show that the sandbox lives.
	listener, record *os.File
	// stop ends the sandbox.
	stop func(why string)

	mutex sync.Mutex
	// guards has the mounts on single files and folders, by their last name.
	guards   map[string][]*guard
	folders  map[string]int
	events   int
	watching bool
	// pins, once there is one, is where late pins are mounted, and has the copies that late covers show.
	pins   *view
	copies int
	holds  int
	// held are the ids of the mounts that are read-only only for a hold.
	held map[uint64]bool
}

// A guard is a mount on a name. The kernel takes it away if the name is removed or
// replaced from outside. It is known by its open folder, which the program may rename.
type guard struct {
	step   message
	folder int
	mount  uint64
	// late is set if it came after the start. Its folder is then open for it alone.
	late bool
	// text is the source that a late step gave it, and wasFrozen is set if it was only read-only before that.
	text      string
	wasFrozen bool
}

func (g *guard) name() string { return filepath.Base(g.step.arg(0)) }

func mountID(from int, name string) uint64 {
	var stat unix.Statx_t
	_ = unix.Statx(from, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id
}

func (g *guard) intact() bool { return mountID(g.folder, g.name()) == g.mount }

// put mounts the guard. An inode that is not empty must be that of the file.
func (g *guard) put(inode string) error {
	target, err := openPlain(g.folder, g.name(), unix.O_PATH)
	if err != nil {
		return err
	}
	defer closeFd(target)
	var stat unix.Stat_t
	err = unix.Fstat(target, &stat)
	if err != nil || inode != "" && inode != strconv.FormatUint(stat.Ino, 10) {
		return unix.ESTALE
	}
	source, attributes := target, uint64(readOnly)
	switch g.step.verb {
	case doPin:
		attributes = writable
	case doCover:
		source, err = openPlain(unix.AT_FDCWD, g.step.arg(2), unix.O_PATH)
		if err != nil {
			return err
		}
		defer closeFd(source)
	}
	mount, err := cloneOf(source, attributes)
	if err != nil {
		return err
	}
	defer closeFd(mount)
	g.mount = mountID(mount, "")
	return moveOnto(mount, target)
}

// guard carries out a step. A folder's own guard must come before those in it.
func (w *guarded) guard(step message) (err error) {
	parent := filepath.Dir(step.arg(0))
	folder, open := w.folders[parent]
	if !open {
		folder, err = w.openFolder(parent)
		if err != nil {
			return err
		}
		w.folders[parent] = folder
	}
	g := &guard{step: step, folder: folder}
	w.guards[g.name()] = append(w.guards[g.name()], g)
	return g.put(step.arg(1))
}

// openFolder opens a folder that is to have a guard, and has it watched.
func (w *guarded) openFolder(path string) (folder int, err error) {
	if w.guards == nil {
		w.guards, w.folders = map[string][]*guard{}, map[string]int{}
		w.events, err = unix.InotifyInit1(unix.IN_CLOEXEC)
		if err != nil {
			return -1, os.NewSyscallError("inotify_init", err)
		}
	}
	folder, err = openPlain(unix.AT_FDCWD, path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	_, err = unix.InotifyAddWatch(w.events, pathOf(folder), unix.IN_MOVE|unix.IN_DELETE)
	return folder, os.NewSyscallError("inotify_add_watch", err)
}

// start checks the guards a last time before the program runs, and lets holders in.
func (w *guarded) start() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, guards := range w.guards {
		for _, g := range guards {
			if !g.intact() && !w.mayMend(g) {
				return stepError{g.step, unix.ESTALE}
			}
		}
	}
	if w.listener == nil {
		return nil
	}
	listener, err := net.FileListener(w.listener)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.(*net.UnixListener).AcceptUnix()
			if err != nil {
				// The program can use up this process's descriptors, or lower its limit.
				w.stop("it could take no more covers: " + err.Error())
				return
			}
			go w.serveHolder(channel{conn})
		}
	}()
	return nil
}

func (w *guarded) lose(g *guard) {
	w.stop(text.Word(g.step.arg(0)) + " was moved, removed or replaced from outside, and so lost its cover")
}

// stands reports whether a guard is intact, or is a late one that could be renewed.
func (w *guarded) stands(g *guard) bool { return g.intact() || g.late && w.renew(g) == nil }

// watchFromNow is for when the program has started.
func (w *guarded) watchFromNow() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.startWatching()
}

// mayMend reports whether a guard's loss does no harm yet: it only forbids writing, and
// so does a hold. That lets an approved `git push -u` replace git's config.
func (w *guarded) mayMend(g *guard) bool { return w.holds > 0 && g.freezes() }

func (g *guard) freezes() bool { return g.step.verb == doFreeze || g.wasFrozen }

// startWatching needs the mutex.
func (w *guarded) startWatching() {
	if w.guards != nil && !w.watching {
		w.watching = true
		go w.watch()
	}
}

// watch ends the sandbox as soon as a guard is lost.
func (w *guarded) watch() {
	buffer := make([]byte, 16<<10)
	for {
		n, err := unix.Read(w.events, buffer)
		if err == unix.EINTR {
			continue
		}
		if err != nil {
			w.stop("its covers could not be watched: " + err.Error())
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[unix.SizeofInotifyEvent-4:]))
			w.check(string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")))
			events = events[end:]
		}
	}
}

// check tests the guards with a name. An event with none may stand for any that were dropped.
func (w *guarded) check(name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	suspects := w.guards[name]
	if name == "" {
		for _, guards := range w.guards {
			suspects = append(suspects, guards...)
		}
	}
	for _, g := range suspects {
		switch {
		case w.stands(g):
		case !w.mayMend(g):
			w.lose(g)
		case g.wasFrozen:
			_ = g.put("") // if that fails, the hold's end tries again
		}
	}
}

// serveHolder does what another kgov asks.
func (w *guarded) serveHolder(holder channel) {
	defer closeAll(holder)
	request, err := holder.receive()
	if err != nil {
		return
	}
	switch request.verb {
	case doCoverMore:
		w.coverMore(request)
	case doStop:
		w.stop(request.arg(0))
	default:
		w.holdFor(holder)
		return
	}
	_ = holder.send(say(saidDone))
}

// holdFor holds the workspace for as long as a connection is open.
func (w *guarded) holdFor(holder channel) {
	err := w.hold()
	for tries := 1; errors.Is(err, unix.EBUSY) && tries < busyTries; tries++ {
		time.Sleep(busyPause)
		err = w.hold()
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		_ = holder.send(say(saidBusy, findWriter(w.workspaceMounts())...))
	case err != nil:
		_ = holder.send(say(saidFailed, err.Error()))
	default:
		_ = holder.send(say(saidHeld))
		// One that gave up waiting for the answer says neither.
		first, _ := holder.receive()
		last, _ := holder.receive()
		w.endHold(first.verb != doKeep || last.verb == doRelease)
	}
}

// A write that is just ending need not fail a hold.
const (
	busyTries = 10
	busyPause = 20 * time.Millisecond
)

// holdUntilUnlocked joins a hold that began before the sandbox did.
func (w *guarded) holdUntilUnlocked(record *os.File) error {
	err := w.hold()
	if err != nil {
		return err
	}
	go func() {
		defer closeAll(record)
		if lock(record, unix.LOCK_SH) == nil {
			w.endHold(wasReleased(record))
		}
	}()
	return nil
}

// endHold stops the sandbox if the holder was killed, since nobody has then covered what was written meanwhile.
func (w *guarded) endHold(released bool) {
	if !released {
		w.stop("a kgov that held its workspace was killed, before it could cover the private files that its command wrote")
		return
	}
	w.release()
}

// workspaceMounts returns the mounts of the workspace and all those below them.
func (w *guarded) workspaceMounts() map[uint64]mountEntry {
	var tops []uint64
	for _, mount := range w.mounts {
		tops = append(tops, mountID(mount, ""))
	}
	return mountsUnder(tops)
}

func (w *guarded) hold() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.holds == 0 {
		w.held = map[uint64]bool{}
		for id, entry := range w.workspaceMounts() {
			w.held[id] = entry.writable
		}
		for _, mount := range w.mounts {
			err := unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
			if err != nil {
				w.thaw()
				return err
			}
		}
	}
	w.holds++
	return nil
}

func (w *guarded) release() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.holds--
	if w.holds > 0 {
		return
	}
	for _, guards := range w.guards {
		for _, g := range guards {
			if !w.stands(g) && (!g.freezes() || g.put("") != nil) {
				w.lose(g)
				return
			}
		}
	}
	w.thaw()
}

// thaw makes writable again what was so before the hold. It goes mount by mount, since
// the guards must stay read-only throughout. All are opened first, while no path can change.
func (w *guarded) thaw() {
	var mounts []int
	for id, entry := range w.workspaceMounts() {
		if !w.held[id] {
			continue
		}
		fd, err := openPlain(unix.AT_FDCWD, entry.path, unix.O_PATH)
		if err != nil {
			continue
		}
		defer closeFd(fd)
		if mountID(fd, "") == id {
			mounts = append(mounts, fd)
		}
	}
	for _, mount := range mounts {
		_ = unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	}
}
