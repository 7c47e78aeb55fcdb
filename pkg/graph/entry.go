package graph

import (
	"iter"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Entry is the admins' word on one tray entry's content: adopted, unless it
// is revoked.
type Entry struct {
	Digest  statement.Digest `json:"digest"`
	Name    string           `json:"name,omitempty"`
	Revoked bool             `json:"revoked,omitzero"`
	Changed uint64           `json:"changed"`
}

// Entry returns what the admins said of the entry with this digest.
func (g *Graph) Entry(digest statement.Digest) (Entry, bool) {
	return get[Entry](g, entryRows+string(digest))
}

// Entries yields every adopted or revoked entry.
func (g *Graph) Entries() iter.Seq[Entry] { return all[Entry](g, entryRows, "") }

// PutEntry adds or replaces an entry.
func (w Writer) PutEntry(entry Entry) {
	w.putGoverning(entryRows+string(entry.Digest), encode(entry))
}
