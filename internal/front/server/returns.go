package server

import (
	"bufio"
	"bytes"
	"context"
	"net"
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
}

type returnsKey struct{}

func newReturns(address net.Addr) *returns {
	open, end := context.WithCancel(context.Background())
	return &returns{address, make(chan net.Conn), open, end}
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
	r.close()
	return nil
}

func (r *returns) Addr() net.Addr { return r.address }
