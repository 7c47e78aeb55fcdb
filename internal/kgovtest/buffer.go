package kgovtest

import (
	"bytes"
	"sync"
)

// A Buffer collects what a process or a logger writes, and can be read meanwhile.
type Buffer struct {
	mu      sync.Mutex
	written bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written.String()
}
