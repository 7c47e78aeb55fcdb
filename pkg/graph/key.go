package graph

import (
	"iter"
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Key is a public key. It belongs to one account for ever.
type Key struct {
	Fingerprint statement.Fingerprint `json:"fingerprint"`
	Account     statement.AccountID   `json:"account"`
	// Public is an authorized_keys line.
	Public      string    `json:"public"`
	Expires     time.Time `json:"expires,omitzero"`
	EntriesOnly bool      `json:"entries_only,omitzero"`
	Revoked     bool      `json:"revoked,omitzero"`
	Changed     uint64    `json:"changed"`
}

// ExpiredAt reports whether the key's time has run out.
func (k Key) ExpiredAt(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// EndsBetween reports whether the key works at one time, and will have expired by another.
func (k Key) EndsBetween(now, by time.Time) bool {
	return !k.Revoked && !k.ExpiredAt(now) && k.ExpiredAt(by)
}

// SignsStatementsAt reports whether the key can request, vote and propose.
func (k Key) SignsStatementsAt(now time.Time) bool {
	return !k.Revoked && !k.EntriesOnly && !k.ExpiredAt(now)
}

func keyRow(fingerprint statement.Fingerprint) string { return keyRows + string(fingerprint) }

// Key returns a key by its fingerprint.
func (g *Graph) Key(fingerprint statement.Fingerprint) (Key, bool) {
	return cachedGet(g, g.cached.keys, fingerprint, keyRow, func(id statement.Fingerprint, key Key) (statement.Fingerprint, *Key) { return id, &key })
}

// KeyWithMaterial returns the key made of this material, however it was encoded.
func (g *Graph) KeyWithMaterial(material statement.Digest) (Key, bool) {
	fingerprint, ok := g.rows.Get(materialRows + string(material))
	if !ok {
		return Key{}, false
	}
	return must(g.Key(statement.Fingerprint(fingerprint))), true
}

// KeysOf yields an account's keys, revoked ones included.
func (g *Graph) KeysOf(account statement.AccountID) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for edge := range g.Outgoing(NodeID(account), EdgeHasKey) {
			if !yield(must(g.Key(statement.Fingerprint(edge.To)))) {
				return
			}
		}
	}
}

// AddKey adds a key, and claims its material for its account.
func (w Writer) AddKey(key Key, material statement.Digest) {
	w.PutKey(key)
	w.rows.Put(materialRows+string(material), []byte(key.Fingerprint))
	w.PutEdge(Edge{From: NodeID(key.Account), Type: EdgeHasKey, To: NodeID(key.Fingerprint)})
}

// PutKey replaces a key that was added before.
func (w Writer) PutKey(key Key) { w.putGoverning(keyRow(key.Fingerprint), encode(key)) }
