package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/zqk-governance/kgov/internal/fault"
)

// What a run's folder holds.
const (
	copyName     = "copy"
	replacedName = "replaced"
	// The lock is held until the run ends. One that is there and free is a killed kgov's.
	lockName = "lock"
	// The items are written just before the command starts, and its id just after.
	itemsName, processName = "items", "process"
	newItemsName           = itemsName + ".new"
)

// A runFolder holds one run's copy, and tells other processes whether it is in use.
type runFolder struct {
	folder string
	lock   *flock.Flock
}

func (r *runFolder) path(name string) string { return filepath.Join(r.folder, name) }

// beginRun makes and locks a new folder under parent, if there is room.
func beginRun(ctx context.Context, parent string) (*runFolder, error) {
	s, err := openShelf(ctx, parent)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.checkRoom(); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(s.folder, "snapshot-")
	if err != nil {
		return nil, err
	}
	r := &runFolder{folder, flock.New(filepath.Join(folder, lockName))}
	if err := r.lock.Lock(); err != nil {
		return nil, fault.Combine(err, os.RemoveAll(folder))
	}
	return r, nil
}

// end leaves only what is kept, and no folder if that is nothing.
func (r *runFolder) end() {
	// Windows removes no open file. The items go last, so that a process which
	// takes the lock meanwhile does not think that the command never started.
	_ = r.lock.Unlock()
	for _, name := range []string{lockName, processName, newItemsName, itemsName, "."} {
		_ = os.Remove(r.path(name))
	}
}

// Starting must be called before a command starts in the copy. If this process is then
// killed, what the command wrote can be told from what it was given.
func (c *Copy) Starting() error {
	for _, way := range c.waysBack {
		if err := c.disable(way); err != nil {
			return err
		}
	}
	var items bytes.Buffer
	if err := json.MarshalWrite(&items, c.items, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return err
	}
	// Half a list would have the copy kept for good, though no command ever ran in it.
	if err := os.WriteFile(c.run.path(newItemsName), items.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(c.run.path(newItemsName), c.run.path(itemsName))
}

// Started notes the command's process, which may outlive this one and still need the copy.
func (c *Copy) Started(pid int) {
	_ = os.WriteFile(c.run.path(processName), []byte(strconv.Itoa(pid)), 0o600) // the command is running either way
}

// settle reports whether a run is over. If its kgov was killed, settle removes the
// copy, but for what the command wrote.
func settle(folder string) (over bool) {
	r := &runFolder{folder, flock.New(filepath.Join(folder, lockName), flock.SetFlag(os.O_RDWR))}
	locked, err := r.lock.TryLock()
	if !locked {
		return errors.Is(err, os.ErrNotExist)
	}
	if r.commandLives() {
		_ = r.lock.Unlock()
		return false
	}
	items, err := os.ReadFile(r.path(itemsName))
	_, lockErr := os.Lstat(r.path(lockName)) // it is gone if the run was just ending
	c := &Copy{Root: r.path(copyName), run: r}
	switch {
	case lockErr != nil:
		r.end()
	case errors.Is(err, os.ErrNotExist):
		c.Discard()
	default:
		_ = json.Unmarshal(items, &c.items) // a file that is not listed is kept
		c.identity, _ = os.Lstat(c.Root)
		_, _ = c.Finish() // with no outputs it copies nothing, and what it cannot remove is kept
	}
	return true
}

func (r *runFolder) commandLives() bool {
	noted, _ := os.ReadFile(r.path(processName))
	pid, err := strconv.Atoi(string(noted))
	if err != nil || pid <= 0 {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	// In a container, often nothing reaps an orphan that has ended.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) && !bytes.Contains(status, []byte("\nState:\tZ"))
}
