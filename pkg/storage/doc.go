// Package storage is the bbolt file under a governance store: locks,
// transactions, checksums, migration, backup, compaction and packing. It knows nothing
// of what the rows mean.
//
// Most programs want package kernel instead. Here, start at [Open], then
// [Store.View] and [Store.Update]; a new file starts as a [Draft].
//
// Reads return no errors. Damage ends the whole transaction with [ErrDamaged],
// so no caller can mistake an unreadable row for an absent one.
package storage
