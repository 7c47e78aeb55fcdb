package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	// MaxConnections bounds a server's connections, and so its calls.
	MaxConnections = 64
	// sendingTime is how long a caller has to send the body that it has announced.
	sendingTime = 30 * time.Second
	// unreadNotes is how far a caller's notes may run ahead of its handler.
	unreadNotes = 16
)

// A Server answers calls on the connections of a listener.
type Server struct {
	Handlers []Handler
	// Kinds are the kinds of error that its own methods add to those of the Service.
	Kinds []Kind
	// Screen, if set, turns each error into what the caller is told.
	Screen func(error) error

	// large lets one large body at a time be in memory.
	large chan struct{}
}

// Serve answers until ctx ends or the listener fails. It closes the listener, and returns
// once every handler has.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	s.large = make(chan struct{}, 1)
	Accept(ctx, listener, MaxConnections, s.converse, func(conn net.Conn) {
		full := fault.New(storage.ErrBusy, "try again, with fewer commands at once", "kgov is serving %d connections already", MaxConnections)
		_ = newWire(conn).send(refusalFrame, Encode(nil, full))
	})
}

// Accept calls serve for each of a listener's connections, or refuse if most are being
// served, and then closes the connection. It ends as [Server.Serve] does.
func Accept(ctx context.Context, listener net.Listener, most int, serve func(context.Context, net.Conn), refuse func(net.Conn)) {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	places := make(chan struct{}, most)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) || err != nil && ctx.Err() != nil {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // descriptors or memory may come free
			continue
		}
		select {
		case places <- struct{}{}:
			serving.Go(func() {
				defer func() { <-places }()
				defer func() { _ = conn.Close() }()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				serve(ctx, conn)
			})
		default:
			refuse(conn)
			_ = conn.Close()
		}
	}
}

// A Caller is the other end of a call that is under way.
type Caller struct {
	wire  *wire
	notes chan Note
	// over is closed as the answer is about to be sent.
	over chan struct{}
}

type callerKey struct{}

// CallerOf returns the caller of the handler that was given ctx by a Server.
func CallerOf(ctx context.Context) *Caller { return ctx.Value(callerKey{}).(*Caller) }

// Notes returns what the caller says during the call. If too many go unread, the call ends.
func (c *Caller) Notes() <-chan Note { return c.notes }

// Tell sends a note, and waits while the caller is not reading.
func (c *Caller) Tell(name string, body []byte) error { return c.wire.send(name, body) }

func (c *Caller) waiting() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.over:
		return false
	default:
		return true
	}
}

// converse keeps reading during a call, so that the call ends when its caller goes.
func (s *Server) converse(ctx context.Context, conn net.Conn) {
	var answering sync.WaitGroup
	defer answering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { _ = conn.Close() }()
	w := newWire(conn)
	var caller *Caller
	for {
		name, size, err := w.readHeader()
		if err != nil {
			return
		}
		if caller.waiting() {
			if size > MaxNote || !caller.takeNote(name, size) {
				return
			}
			continue
		}
		answering.Wait()
		handler, body, done, err := s.readCall(ctx, w, name, size)
		if err != nil {
			_ = w.send(refusalFrame, Encode(nil, err))
			return
		}
		current := &Caller{w, make(chan Note, unreadNotes), make(chan struct{})}
		caller = current
		answering.Go(func() {
			answer := s.answer(context.WithValue(ctx, callerKey{}, current), handler, body)
			done()
			close(current.over)
			_ = w.send(answerFrame, answer)
		})
	}
}

func (c *Caller) takeNote(name string, size int64) bool {
	body, err := c.wire.readBody(size)
	if err != nil {
		return false
	}
	select {
	case c.notes <- Note{name, body}:
		return true
	default:
		return false
	}
}

// readCall reads the body of a call that is known and within its limit. Call done when
// the body is no longer needed.
func (s *Server) readCall(ctx context.Context, w *wire, name string, size int64) (_ Handler, body []byte, done func(), err error) {
	i := slices.IndexFunc(s.Handlers, func(h Handler) bool { return h.Name == name })
	if i < 0 {
		return Handler{}, nil, nil, fault.New(kernel.ErrMalformed, "use the same release of kgov at both ends", "there is no method %q", name)
	}
	if err := checkSize(name, size, s.Handlers[i].MaxBody); err != nil {
		return Handler{}, nil, nil, err
	}
	done = func() {}
	if size > SmallBody {
		select {
		case s.large <- struct{}{}:
			done = func() { <-s.large }
		case <-time.After(sendingTime):
			return Handler{}, nil, nil, fault.New(storage.ErrBusy, "try again when it has ended", "kgov is busy with another large call")
		case <-ctx.Done():
			return Handler{}, nil, nil, ctx.Err()
		}
	}
	_ = w.SetReadDeadline(time.Now().Add(sendingTime))
	body, err = w.readBody(size)
	_ = w.SetReadDeadline(time.Time{})
	if err != nil {
		done()
		return Handler{}, nil, nil, fault.New(kernel.ErrMalformed, "", "the call of %s was cut short", name)
	}
	return s.Handlers[i], body, done, nil
}

func (s *Server) answer(ctx context.Context, handler Handler, body []byte) []byte {
	result, err := serveSafely(ctx, handler, body)
	if err != nil && s.Screen != nil {
		err = s.Screen(err)
	}
	return Encode(result, err, s.Kinds...)
}

// serveSafely keeps one bad call from ending all the others.
func serveSafely(ctx context.Context, handler Handler, body []byte) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s failed: %v", handler.Name, cause)
		}
	}()
	return handler.Serve(ctx, body)
}
