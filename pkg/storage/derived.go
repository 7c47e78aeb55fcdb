package storage

import "sync/atomic"

// Derived remembers a value that follows from the rows alone, for as long as transactions
// start from the same commit. Its zero value is ready, and it is safe for concurrent use.
type Derived[T any] struct {
	last atomic.Pointer[derivation[T]]
}

type derivation[T any] struct {
	// commit is compared by address, and each opening of the file has its own.
	commit *meta
	value  T
}

// Get returns what derive would, which must read only through tx.
func (d *Derived[T]) Get(tx *Tx, derive func() T) T {
	if !tx.untouched() {
		return derive()
	}
	last := d.last.Load()
	if last == nil || last.commit != tx.pages.commit {
		last = &derivation[T]{tx.pages.commit, derive()}
		d.last.Store(last)
	}
	return last.value
}
