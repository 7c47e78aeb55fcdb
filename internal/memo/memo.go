// Package memo is a bounded map for values that can be worked out again.
package memo

import "sync"

// Map remembers values by key. It is safe for concurrent use, and its zero
// value is ready. A nil Map remembers nothing.
type Map[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
	weight int
}

// budget bounds one Map, in the bytes that its callers estimate.
const budget = 32 << 20

// Get returns what was remembered for key.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	if m == nil {
		return value, false
	}
	m.mu.RLock()
	value, ok = m.values[key]
	m.mu.RUnlock()
	return value, ok
}

// Put remembers a value of about size bytes. A full map starts afresh, which
// costs a few repeated reads and no bookkeeping on the way to a hit.
func (m *Map[K, V]) Put(key K, value V, size int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || m.weight+size > budget {
		m.values, m.weight = map[K]V{}, 0
	}
	m.values[key] = value
	m.weight += size
}
