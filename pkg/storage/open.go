package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/migrations"
)

// openLease locks the store and opens its file. A backup may have an older
// format: it is read for its log, and stays as it was made.
func (s *Store) openLease(ctx context.Context, write bool) (*lease, error) {
	release, err := s.hold(ctx, write)
	if err != nil {
		return nil, err
	}
	l := &lease{release: release, writable: write, readable: math.MaxInt64}
	err = s.openFile(l)
	if errors.Is(err, errUnvouched) {
		err = s.openRepaired(l)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// openRepaired is openFile for a file whose list of free pages cannot be trusted.
func (s *Store) openRepaired(l *lease) error {
	if err := s.repairList(); err != nil {
		return err
	}
	err := s.openFile(l)
	if errors.Is(err, errUnvouched) {
		return damaged(s.path, err)
	}
	return err
}

// hold takes what a lease needs before it opens the file.
func (s *Store) hold(ctx context.Context, write bool) (release func(), err error) {
	switch s.use {
	case draft:
		return func() {}, nil
	case shared:
		release, err = lockStore(ctx, s.path, write)
		// On a disk that is read-only or full, bbolt's own lock is enough for a reader.
		if write || !errors.Is(err, errNoLockFile) {
			return release, err
		}
	}
	bareFile.take()
	return bareFile.release, nil
}

// openFile may leave the file open beside an error; the caller closes the lease.
func (s *Store) openFile(l *lease) (err error) {
	var size int64
	write := l.writable
	options := &bbolt.Options{
		ReadOnly: !write, NoStatistics: true,
		NoSync: s.use == draft, NoGrowSync: s.use == draft,
		OpenFile: func(path string, flag int, mode os.FileMode) (file *os.File, err error) {
			file, size, err = s.openChecked(path, flag&^os.O_CREATE, write)
			l.file = file
			return file, err
		},
	}
	if s.use == draft && write {
		options.InitialMmapSize = draftMapping
	}
	err = guard(s.path, func() error {
		if l.db, err = openBolt(s.path, options); err != nil {
			return s.explain(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Growing by an eighth keeps the file close to what it holds.
	l.db.AllocSize = int(min(size/8, 16<<20))
	if s.use == salvage {
		l.readable = size
	}
	return s.transact(l, false, func(tx *Tx) error {
		format, err := s.readFormat(tx.bolt)
		l.packs.absent = !tx.Has(packsTable)
		switch {
		case err != nil || s.use != shared || s.anyFormat:
			return err
		case format < len(s.steps):
			return fault.New(ErrOlderFormat, "open it with package kernel, which migrates it", "the store %s has the older format %d", s.path, format)
		case tx.pages.listInDoubt():
			return fault.As(ErrListInDoubt, "", damaged(s.path, errors.New(string(listedUnsealed))))
		}
		return nil
	})
}

// openBolt first makes some quick tries at bbolt's own lock. A process that exits can give that
// up a moment after the store's, and bbolt would sleep for 50 ms.
func openBolt(path string, options *bbolt.Options) (*bbolt.DB, error) {
	const quickTries = 10
	options.Timeout = time.Nanosecond // one try; zero would be for ever
	for range quickTries {
		db, err := bbolt.Open(path, fileMode, options)
		if !errors.Is(err, bolterrors.ErrTimeout) {
			return db, err
		}
		time.Sleep(500 * time.Microsecond)
	}
	options.Timeout = LockWait
	return bbolt.Open(path, fileMode, options)
}

func (s *Store) openChecked(path string, flag int, write bool) (*os.File, int64, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, 0, err
	}
	size, err := s.checkUnlocked(file, write)
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

// An openedFile is as much of an *os.File as a check of its start needs.
type openedFile interface {
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

// checkUnlocked looks again before it calls a file damaged. bbolt has not locked it yet,
// so a reader without the store's lock may have met a commit half-way.
func (s *Store) checkUnlocked(file openedFile, write bool) (size int64, err error) {
	size, err = s.checkStart(file, write)
	if errors.Is(err, ErrDamaged) {
		return s.checkStart(file, write)
	}
	return size, err
}

func (s *Store) checkStart(file openedFile, write bool) (size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if s.use != salvage || info.Size() == 0 {
		err = checkHeader(file, info.Size(), write)
	}
	if err != nil && !errors.Is(err, errUnvouched) {
		err = damaged(s.path, err)
	}
	return info.Size(), err
}

func (s *Store) explain(err error) error {
	var refused *fs.PathError
	var failed syscall.Errno // such as no memory to map it: no fault of the file's
	switch {
	case fault.IsAny(err, ErrDamaged, errUnvouched):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return noStore(s.path)
	case errors.Is(err, bolterrors.ErrTimeout):
		return busy(s.path)
	case errors.As(err, &refused), errors.As(err, &failed):
		return fault.Wrap(err, "opening the store")
	}
	return damaged(s.path, err)
}

func noStore(path string) error {
	return fault.New(ErrNoStore, "run `kgov init` to make one, or `kgov db restore FILE` to bring it back",
		"there is no store at %s", path)
}

func (s *Store) readFormat(tx *bbolt.Tx) (int, error) {
	format, ok := migrations.Format(tx)
	if !ok {
		return 0, damaged(s.path, errors.New("it names no format, or is not a kgov store"))
	}
	if format > len(s.steps) {
		return 0, fault.New(ErrNewerFormat, "upgrade kgov; if no later release ever wrote this file, move it away and run `kgov db restore FILE`",
			"the store %s has format %d, and this kgov reads up to format %d", s.path, format, len(s.steps))
	}
	return format, nil
}

// rollback ends a transaction unless it was committed.
func rollback(tx *bbolt.Tx) { _ = tx.Rollback() }
