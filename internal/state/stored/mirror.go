package stored

import (
	"iter"
	"slices"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// These keep one store's files the same as another's.

// Digests yields the stored files whose digests follow a given one, in order.
func (f Files) Digests(after statement.Digest) iter.Seq[statement.Digest] {
	return func(yield func(statement.Digest) bool) {
		for key := range f.rows.Scan(indexRows, string(after)+"\x00") {
			if !yield(statement.Digest(key)) {
				return
			}
		}
	}
}

// Written returns the files whose State this transaction may have changed.
func (f Files) Written() (digests []statement.Digest) {
	for _, rows := range []string{indexRows, unneededRows} {
		for key := range f.rows.Written(rows) {
			digests = append(digests, statement.Digest(key))
		}
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// A State is all that is known of a file beside its content. One that is not stored has no holders.
type State struct {
	Holders []statement.AccountID
	// Unneeded is since when nothing has needed it, in seconds from 1970, or zero.
	Unneeded int64
}

// Equal reports whether two states are the same.
func (s State) Equal(other State) bool {
	return s.Unneeded == other.Unneeded && slices.Equal(s.Holders, other.Holders)
}

// State returns a file's state.
func (f Files) State(digest statement.Digest) State {
	entry, _ := f.Entry(digest)
	return State{entry.Holders, int64(f.number(unneededRows + string(digest)))}
}

// ContentWritten reports whether this transaction has stored a file's content.
func (f Files) ContentWritten(digest statement.Digest) bool {
	entry, _ := f.Entry(digest)
	for range f.rows.Written(chunkKey(entry.firstChunk)) {
		return entry.Size > 0
	}
	return false
}

// Digest returns the SHA-256 of the file's content.
func (f File) Digest() statement.Digest { return f.digest }

// SetState gives a state with holders to a file that is stored.
func (f Files) SetState(digest statement.Digest, state State) {
	f.reprieve(digest)
	if state.Unneeded != 0 {
		f.rows.Put(unneededRows+string(digest), encodeNumber(uint64(state.Unneeded)))
	}
	entry, _ := f.Entry(digest)
	holders := state.Holders
	kept := 0 // mostly, one is added at the end
	for kept < min(len(entry.Holders), len(holders)) && entry.Holders[kept] == holders[kept] {
		kept++
	}
	for _, holder := range entry.Holders[kept:] {
		f.charge(holder, -entry.Size-Overhead)
	}
	for _, holder := range holders[kept:] {
		f.charge(holder, entry.Size+Overhead)
	}
	entry.Holders = holders
	f.rows.Put(indexRows+string(digest), entry.encode())
}
