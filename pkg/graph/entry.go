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

// SignedVersions returns the digests under which an entry of this name has been
// asked for with a signer's signature. A signature outlives the manifest that
// held it, so these are what a revocation by name has to reach.
func (g *Graph) SignedVersions(name string) (digests []statement.Digest) {
	for digest := range g.rows.Scan(signedRows+name+separator, "") {
		digests = append(digests, statement.Digest(digest))
	}
	return digests
}

// NoteSigned adds to an entry's SignedVersions.
func (w Writer) NoteSigned(name string, digest statement.Digest) {
	key := signedRows + name + separator + string(digest)
	if _, noted := w.rows.Get(key); !noted {
		w.rows.Put(key, nil)
	}
}
