package pgtest

import (
	"bytes"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A Cut is a way to lose a connection in the middle of a commit.
type Cut int32

// The cuts.
const (
	NoCut Cut = iota
	// CutRequest lets only the first half of an append through.
	CutRequest
	// CutAnswer lets a commit happen, and keeps its answer back.
	CutAnswer
	// CutAndDelay hangs up on the client, and then delivers its append all the same.
	CutAndDelay
)

// A Proxy stands between servers and a cluster, and cuts connections when told to.
type Proxy struct {
	// Folder has its socket.
	Folder string
	// Cuts counts the cuts that were made.
	Cuts atomic.Int64

	listener net.Listener
	next     atomic.Int32
	open     sync.Map
}

// NewProxy listens on a socket of its own.
func (c *Cluster) NewProxy() (*Proxy, error) {
	folder, err := os.MkdirTemp(c.Folder, "")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", c.socketIn(folder))
	if err != nil {
		return nil, err
	}
	p := c.ProxyOn(listener)
	p.Folder = folder
	return p, nil
}

// ProxyOn is NewProxy for any listener.
func (c *Cluster) ProxyOn(listener net.Listener) *Proxy {
	p, socket := &Proxy{listener: listener}, c.Socket()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client, socket)
		}
	}()
	return p
}

// CutNext cuts the next commit.
func (p *Proxy) CutNext(cut Cut) { p.next.Store(int32(cut)) }

// Close cuts every connection, and takes no more.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	for client := range p.open.Range {
		_ = client.(net.Conn).Close()
	}
}

func (p *Proxy) due(cut Cut) bool {
	if !p.next.CompareAndSwap(int32(cut), int32(NoCut)) {
		return false
	}
	p.Cuts.Add(1)
	return true
}

func (p *Proxy) carry(client net.Conn, socket string) {
	p.open.Store(client, true)
	defer p.open.Delete(client)
	defer func() { _ = client.Close() }()
	database, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer func() { _ = database.Close() }()
	go func() {
		defer func() { _ = client.Close() }()
		forward(client, database, func(part []byte) bool { return bytes.Contains(part, []byte("COMMIT\x00")) && p.due(CutAnswer) })
	}()
	forward(database, client, func(part []byte) bool {
		switch {
		case !bytes.Contains(part, []byte(`"seq":`)): // every record has that
			return false
		case p.due(CutRequest):
			_, _ = database.Write(part[:len(part)/2])
			return true
		case p.due(CutAndDelay):
			const delay = 300 * time.Millisecond
			_ = client.Close()
			time.Sleep(delay)
			_, _ = database.Write(part)
			time.Sleep(delay)
			return true
		}
		return false
	})
}

// forward copies until either end fails, or cut takes a part for itself.
func forward(to, from net.Conn, cut func(part []byte) bool) {
	buffer := make([]byte, 256<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || cut(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
