package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/migrations"
)

const fileMode = 0o600

// use says how a Store treats its file.
type use int

const (
	shared  use = iota // other processes use it too, so every lease is locked
	draft              // nobody else knows of it, and it is synced once, at the end
	archive            // a backup: only read, and given no lock files
	// These two are like archive, and do without the list of free pages. That is
	// safe because nothing that they read is used until a replay has verified it.
	replaying
	salvage // read even if its header is damaged
)

// A Store is one store file, shared with other processes. It holds the file
// only for moments at a time, and is safe for concurrent use.
type Store struct {
	path  string
	use   use
	steps []migrations.Step
	// anyFormat lets a shared store be read in an older format.
	anyFormat bool

	opening chan struct{} // held by the goroutine that opens a lease
	writes  writeQueue

	expectsWrite atomic.Bool

	mu      sync.Mutex
	current *lease
	closed  bool
}

func newStore(path string, use use) *Store {
	return &Store{
		path: path, use: use, steps: migrations.Steps(),
		opening: make(chan struct{}, 1), writes: writeQueue{turn: make(chan struct{}, 1)},
	}
}

// Open returns the store at path. The file is first read by the first transaction.
func Open(path string) (*Store, error) { return open(path, shared) }

// OpenArchive opens a backup for reading, and leaves no lock files beside it.
func OpenArchive(path string) (*Store, error) { return open(path, archive) }

// OpenSalvage opens a damaged file to read what is left. It may show the state
// before the last commit, so nothing may be decided from it.
func OpenSalvage(path string) (*Store, error) { return open(path, salvage) }

func open(path string, use use) (*Store, error) {
	// Every spelling of the path must arrive at the same lock files.
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noStore(path)
	}
	if err != nil {
		return nil, fault.Wrap(err, "opening the store")
	}
	if info, err := os.Stat(resolved); err == nil && !info.Mode().IsRegular() {
		return nil, fault.WithHint(fmt.Errorf("%s is not a file", path), "name the store's file; `kgov status` shows it")
	}
	return newStore(resolved, use), nil
}

// ExpectWrite has the file opened for writing the next time that it is opened at all.
func (s *Store) ExpectWrite() { s.expectsWrite.Store(true) }

// Path returns the real path of the store's file.
func (s *Store) Path() string { return s.path }

// Close gives up the file once running transactions end.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.retire(nil)
	return nil
}

func (s *Store) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// View runs fn on a consistent view of the store. Rows that fn writes are seen
// by fn alone and then dropped. Other processes cannot write meanwhile, so fn
// must not wait for anything.
func (s *Store) View(ctx context.Context, fn func(*Tx) error) error {
	l, err := s.enter(ctx, false)
	if err != nil {
		return err
	}
	defer s.leave(l)
	return s.transact(l, false, fn)
}
