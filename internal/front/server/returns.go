package server

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"sync"
)

// A resumed connection starts with bytes that were read from it earlier.
type resumed struct {
	net.Conn
	earlier []byte
}

// unread returns a connection that gives again what its reader has buffered.
func unread(conn net.Conn, reader *bufio.Reader) *resumed {
	buffered, _ := reader.Peek(reader.Buffered())
	r, ok := conn.(*resumed)
	if !ok {
		r = &resumed{Conn: conn}
	}
	r.earlier = append(bytes.Clone(buffered), r.earlier...)
	return r
}

func (r *resumed) Read(p []byte) (int, error) {
	if len(r.earlier) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.earlier)
	r.earlier = r.earlier[n:]
	return n, nil
}

// CloseWrite is as for a connection.
func (r *resumed) CloseWrite() error { return r.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// returns is the listener by which net/http gets connections back.
type returns struct {
	address net.Addr
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc

	// mutex keeps away from growing once the listener is closed.
	mutex sync.Mutex
	away  sync.WaitGroup
}

type returnsKey struct{}

func newReturns(address net.Addr) *returns {
	open, end := context.WithCancel(context.Background())
	return &returns{address: address, conns: make(chan net.Conn), open: open, close: end}
}

// lend counts a connection as taken from net/http, unless the server is stopping. The caller ends that with away.Done.
func (r *returns) lend() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.open.Err() != nil {
		return false
	}
	r.away.Add(1)
	return true
}

// await is Shutdown for the connections that are away, of which net/http knows nothing.
func (r *returns) await(ctx context.Context) error {
	_ = r.Close()
	none := make(chan struct{})
	go func() {
		r.away.Wait()
		close(none)
	}()
	select {
	case <-none:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *returns) give(conn net.Conn) {
	select {
	case r.conns <- conn:
	case <-r.open.Done():
		_ = conn.Close()
	}
}

func (r *returns) Accept() (net.Conn, error) {
	select {
	case conn := <-r.conns:
		return conn, nil
	case <-r.open.Done():
		return nil, net.ErrClosed
	}
}

func (r *returns) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.close()
	return nil
}

func (r *returns) Addr() net.Addr { return r.address }
