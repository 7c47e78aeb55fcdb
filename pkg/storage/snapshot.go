package storage

import (
	"unsafe"

	"go.etcd.io/bbolt"
)

// transact runs fn in a transaction, which it rolls back unless fn commits.
func (s *Store) transact(l *lease, write bool, fn func(*Tx) error) error {
	return guard(s.path, func() error {
		if view := l.sharedView.Load(); view != nil {
			return l.share(view, fn)
		}
		tx := &Tx{packs: &l.packs}
		kept := false
		defer func() {
			if tx.bolt != nil && !kept {
				rollback(tx.bolt)
			}
		}()
		commit, err := l.begin(tx, write)
		if err != nil {
			return err
		}
		tx.pages.commit = commit
		// The header's checksum vouches for this pointer, whatever the list of free pages says.
		tx.pages.catalog = tx.pages.page(commit.field(metaCatalog))
		if !tx.pages.catalog.leaf() {
			corrupt()
		}
		if s.use != salvage && s.use != replaying {
			tx.pages.free = listIn(tx.pages.file, commit)
		}
		kept = !l.writable && l.sharedView.CompareAndSwap(nil, &Tx{bolt: tx.bolt, pages: tx.pages})
		return fn(tx)
	})
}

// share runs fn on the view of an earlier transaction.
func (l *lease) share(view *Tx, fn func(*Tx) error) error {
	tx := l.spareView.Swap(nil)
	if tx == nil {
		tx = &Tx{packs: &l.packs, bolt: view.bolt, pages: view.pages}
	}
	err := fn(tx)
	if tx.writes == 0 && !tx.careful {
		l.spareView.Store(tx)
	}
	return err
}

// begin starts tx, and returns the commit that it sees. A writer notes that
// commit before it can overwrite a meta page, so no reader meets one half written.
func (l *lease) begin(tx *Tx, write bool) (commit *meta, err error) {
	l.beginning.Lock()
	defer l.beginning.Unlock()
	if tx.bolt, err = l.db.Begin(write); err != nil {
		return nil, err
	}
	tx.pages = mapped(tx.bolt, l.readable)
	if tx.pages.pageSize < leastPageSize || uint64(len(tx.pages.file)) < tx.pages.pageSize+metaEnd {
		Abort("it is shorter than its header") // a salvage has made no check of that
	}
	id := uint64(tx.bolt.ID())
	if write {
		id--
	}
	for offset := uint64(0); l.commit == nil || l.commit.field(metaTxID) != id; offset += tx.pages.pageSize {
		if offset > tx.pages.pageSize {
			Abort("its header changed while it was open")
		}
		if m := meta(tx.pages.file[offset:]); m.sound() {
			l.commit = &m
		}
	}
	return l.commit, nil
}

// mapped returns bbolt's own mapping, which stays in place until tx ends.
func mapped(tx *bbolt.Tx, readable int64) snapshot {
	info := tx.DB().Info()
	start := *(**byte)(unsafe.Pointer(&info.Data))
	return snapshot{file: unsafe.Slice(start, max(min(tx.Size(), readable), 0)), pageSize: uint64(info.PageSize)}
}
