package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/migrations"
)

// A Draft is a store under a temporary name. It is filled like any other, but
// without syncing, and then either takes its real name in one step or is
// discarded.
type Draft struct{ *Store }

// NewDraft makes an empty store in dir, which must be on the file system of
// the path that it may later take. The caller must call Discard.
func NewDraft(dir string) (*Draft, error) {
	file, err := atomicfile.Temp(dir)
	if err != nil {
		return nil, fault.Wrap(err, "making a store")
	}
	return newDraftIn(file, migrations.Steps())
}

// newDraftIn makes an empty file a store.
func newDraftIn(file *os.File, steps []migrations.Step) (*Draft, error) {
	d := &Draft{newStore(file.Name(), draft)}
	d.steps = steps
	db, err := bbolt.Open(d.path, fileMode, &bbolt.Options{
		NoSync: true, NoGrowSync: true,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err == nil {
		err = db.Update(func(tx *bbolt.Tx) error { return migrations.Run(tx, steps, 0) })
		if err == nil {
			_, err = sealList(file)
		}
		err = fault.Combine(err, db.Close())
	}
	if err != nil {
		d.Discard()
		return nil, fault.Wrap(err, "making a store")
	}
	return d, nil
}

// Discard removes the draft, unless it has taken its real name.
func (d *Draft) Discard() {
	_ = d.Close()
	_ = os.Remove(d.path)
}

// SyncWhile calls fill, and meanwhile has the disk take what is written, so that little is
// left for Publish to wait for.
func (d *Draft) SyncWhile(fill func() error) error {
	file, err := os.OpenFile(d.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	filled, synced := make(chan struct{}), make(chan error)
	go func() {
		var err error // kept, since a later sync need not report it again
		for ticks := time.Tick(time.Second / 2); ; {
			select {
			case <-ticks:
				err = cmp.Or(err, file.Sync())
			case <-filled:
				synced <- cmp.Or(err, file.Close())
				return
			}
		}
	}()
	err = fill()
	close(filled)
	return fault.Combine(err, fault.Wrap(<-synced, "writing a store"))
}

// settle closes the draft and waits until its last lease has let go.
func (d *Draft) settle() error {
	_ = d.Close()
	db, err := bbolt.Open(d.path, fileMode, &bbolt.Options{Timeout: LockWait})
	if err != nil {
		return err
	}
	return db.Close()
}

// Publish gives the draft its real name, where no file may be.
func (d *Draft) Publish(path string) error {
	if err := d.settle(); err != nil {
		return err
	}
	return refuseOverwrite(atomicfile.Publish(d.path, path), path)
}

// Replace puts the draft in place of the store at path while no process uses
// it. It first calls check, which may read the old file with OpenSalvage, and
// returns the name under which it kept that file, if there was one.
func (d *Draft) Replace(ctx context.Context, path string, check func() error) (kept string, err error) {
	if err := d.settle(); err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	ctx, cancel := withLockWait(ctx)
	defer cancel()
	release, err := lockStore(ctx, path, true)
	if err != nil {
		return "", err
	}
	defer release()
	if err := check(); err != nil {
		return "", err
	}
	return d.takePlaceOf(path, path+".replaced")
}

// takePlaceOf gives a settled draft the name of the file at path, if there is
// one, and keeps that file under a name like keep. The caller holds its lock.
func (d *Draft) takePlaceOf(path, keep string) (kept string, err error) {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", atomicfile.Replace(d.path, path)
	}
	if err != nil {
		return "", err
	}
	// An earlier try may have died between keeping the file and replacing it.
	if earlier, err := os.Stat(keep); err != nil || !os.SameFile(old, earlier) {
		keep = unusedName(keep)
		if err := atomicfile.Duplicate(path, keep); err != nil {
			return "", fault.Wrap(err, "keeping the old store")
		}
	}
	return keep, atomicfile.Replace(d.path, path)
}

func refuseOverwrite(err error, path string) error {
	if errors.Is(err, fs.ErrExist) {
		return fault.New(ErrExists, "choose another name, or move that file away", "%s already exists", path)
	}
	return err
}
