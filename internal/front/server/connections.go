package server

import (
	"container/list"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// connections keeps a listener within the limits. When all are taken, the machine that has the
// most loses its oldest, so that a few cannot shut the others out.
type connections struct {
	net.Listener
	metrics *metrics
	most    int64

	mutex sync.Mutex
	// open has each machine's connections, oldest first.
	open map[netip.Addr]*list.List
}

func newConnections(listener net.Listener, m *metrics, most int64) *connections {
	return &connections{Listener: listener, metrics: m, most: most, open: map[netip.Addr]*list.List{}}
}

func (c *connections) Accept() (net.Conn, error) {
	for {
		accepted, err := c.Listener.Accept()
		if err != nil {
			return nil, err
		}
		peer, _ := netip.ParseAddrPort(accepted.RemoteAddr().String())
		conn := &connection{Conn: accepted, all: c, machine: machineOf(peer.Addr().Unmap())}
		surplus := c.add(conn)
		if surplus != nil {
			c.metrics.refusedConnections.Add(1)
			_ = surplus.Close()
		}
		if surplus != conn {
			return conn, nil
		}
	}
}

// add returns the connection that must be closed, if one must.
func (c *connections) add(conn *connection) (surplus *connection) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.open[conn.machine] == nil {
		c.open[conn.machine] = list.New()
	}
	own := c.open[conn.machine]
	conn.listed = own.PushBack(conn)
	all := c.metrics.connections.Add(1)
	// A proxy on this machine speaks for everybody.
	if own.Len() > MaxFromAddress && conn.machine.IsValid() && !conn.machine.IsLoopback() {
		return conn
	}
	if all <= c.most {
		return nil
	}
	surplus, most := conn, own.Len()
	for _, other := range c.open {
		if other != own && other.Len() >= most {
			surplus, most = other.Front().Value.(*connection), other.Len()
		}
	}
	return surplus
}

func (c *connections) remove(conn *connection) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if conn.listed == nil {
		return
	}
	own := c.open[conn.machine]
	own.Remove(conn.listed)
	conn.listed = nil
	if own.Len() == 0 {
		delete(c.open, conn.machine)
	}
	c.metrics.connections.Add(-1)
}

// A connection gives up on any write that its peer does not take in time.
type connection struct {
	net.Conn
	all     *connections
	machine netip.Addr
	listed  *list.Element
	// timed is set while one deadline covers many writes.
	timed atomic.Bool
}

func (c *connection) Write(p []byte) (int, error) {
	if !c.timed.Load() {
		_ = c.Conn.SetWriteDeadline(time.Now().Add(timeFor(int64(len(p)))))
	}
	return c.Conn.Write(p)
}

func (c *connection) SetWriteDeadline(t time.Time) error {
	c.timed.Store(!t.IsZero())
	if t.IsZero() {
		return nil // the next write sets its own
	}
	return c.Conn.SetWriteDeadline(t)
}

// SetDeadline is how net/http lifts both when it gives a connection up.
func (c *connection) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *connection) Close() error {
	c.all.remove(c)
	return c.Conn.Close()
}

// CloseWrite lets net/http have a refusal read before it hangs up on an unread body.
func (c *connection) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}
