package storage

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
)

var (
	// ErrNoStore means that there is no file at the store's path.
	ErrNoStore = errors.New("no store")
	// ErrExists means that a file is in the way of a new store or backup.
	ErrExists = errors.New("file exists")
	// ErrDamaged means that the file is cut short, corrupt or not a store.
	ErrDamaged = errors.New("store is damaged")
	// ErrListInDoubt is the kind of ErrDamaged that Store.RebuildList may mend.
	ErrListInDoubt = errors.New("list of free pages is in doubt")
	// ErrNewerFormat means that a later release of kgov wrote the file.
	ErrNewerFormat = errors.New("store has a newer format")
	// ErrOlderFormat means that the store must go through Store.Migrate.
	ErrOlderFormat = errors.New("store has an older format")
	// ErrBusy means that another process held the store for all of LockWait.
	ErrBusy = errors.New("store is busy")
	// ErrClosed means that the Store was used after Close.
	ErrClosed = errors.New("store is closed")
)

const restoreHint = "run `kgov db restore FILE` with a backup, an export, or the store's own file to rebuild it from its log"

func damaged(path string, cause error) error {
	return fault.New(ErrDamaged, restoreHint, "the store %s is damaged: %v", path, cause)
}

// damage is what Abort panics with.
type damage string

// listedUnsealed may be the fault of the list and not of the pointer.
const listedUnsealed damage = "it points to a page that is listed as free"

// Abort ends the running transaction with ErrDamaged. It is for code that finds
// a row which passed its checksum and still makes no sense.
func Abort(format string, args ...any) {
	panic(damage(fmt.Sprintf(format, args...)))
}

// guard runs fn and turns damage into an error: ours, bbolt's assertions, and
// the memory faults of a mapped file that points outside itself. Any other
// panic is the caller's own and goes on.
func guard(path string, fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		_, ours := cause.(damage)
		_, memoryFault := cause.(interface{ Addr() uintptr })
		if !ours && !memoryFault && !raisedInBolt() {
			panic(cause)
		}
		err = damaged(path, fmt.Errorf("%v", cause))
		if cause == listedUnsealed {
			err = fault.New(ErrDamaged, "run `kgov status` in the store's workspace, which mends that list if nothing else is wrong; failing that, "+restoreHint, "%v", err.Error())
		}
	}()
	return fn()
}

// raisedInBolt reports whether bbolt is on the panicking stack. kgov never runs
// callers' code from inside bbolt, so such a panic is bbolt's.
func raisedInBolt() bool {
	return strings.Contains(string(debug.Stack()), "go.etcd.io/bbolt")
}
