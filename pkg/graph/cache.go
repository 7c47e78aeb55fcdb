package graph

import (
	"crypto/sha256"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/zqk-governance/kgov/internal/memo"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// A Cache keeps decoded governance nodes between transactions. Its zero value
// is ready, and it is safe for concurrent use.
//
// It cannot outlive a change. Every write of a governance node is chained into
// the graph's revision, and each transaction reads the revision first and sees
// only what was cached under it. That holds whichever process wrote, and across
// a rollback or a restore.
type Cache struct {
	current  atomic.Pointer[generation]
	ofCommit storage.Derived[*generation]
}

type generation struct {
	revision string
	settings atomic.Pointer[Settings]
	accounts *memo.Map[statement.AccountID, *Account]
	keys     *memo.Map[statement.Fingerprint, *Key]
	scopes   *memo.Map[lookup, [2]targetRows]
}

// noGeneration remembers nothing.
var noGeneration = &generation{}

func (c *Cache) at(revision []byte) *generation {
	if current := c.current.Load(); current != nil && current.revision == string(revision) {
		return current
	}
	fresh := &generation{
		revision: string(revision),
		accounts: new(memo.Map[statement.AccountID, *Account]),
		keys:     new(memo.Map[statement.Fingerprint, *Key]),
		scopes:   new(memo.Map[lookup, [2]targetRows]),
	}
	c.current.Store(fresh)
	return fresh
}

// cachedGet reads a node through one of the generation's maps. Keep lays a node out for
// the map, and returns the key to file it under.
func cachedGet[K comparable, T any](g *Graph, cache *memo.Map[K, *T], id K, row func(K) string, keep func(K, T) (K, *T)) (node T, ok bool) {
	if known, ok := cache.Get(id); ok {
		return *known, true
	}
	value, ok := g.rows.Get(row(id))
	if !ok {
		return node, false
	}
	id, kept := keep(id, decode[T](value))
	cache.Put(id, kept, 2*len(value))
	return *kept, true
}

// together moves some strings to lie side by side, in room if they fit. With many accounts or
// policies, a decision's time goes on fetching memory, and it then fetches these at once.
// Nothing else may write to room.
func together(room []byte, texts ...*string) {
	size := 0
	for _, text := range texts {
		size += len(*text)
	}
	room = slices.Grow(room[:0], size)
	for _, text := range texts {
		if start := len(room); *text != "" {
			room = append(room, *text...)
			*text = unsafe.String(&room[start], len(*text)) //nolint:gosec // these bytes never change
		}
	}
}

// Revision changes with every write of a governance node.
func (g *Graph) Revision() string {
	revision, _ := g.rows.Get(revisionRow)
	return string(revision)
}

// putGoverning writes a node that decisions depend on, and moves the revision.
func (w Writer) putGoverning(key string, value []byte) {
	w.cached = noGeneration
	revision, _ := w.rows.Get(revisionRow)
	chain := sha256.New()
	chain.Write(revision)
	chain.Write([]byte(key + separator))
	chain.Write(value)
	w.rows.Put(revisionRow, chain.Sum(nil))
	w.rows.Put(key, value)
}
