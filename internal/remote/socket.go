package remote

import (
	"cmp"
	"context"
	"net"
	"sync"

	"github.com/zqk-governance/kgov/internal/fault"
)

// keptIdle is how many connections a Socket keeps for its next calls.
const keptIdle = 2

// A Socket is the Transport to a Server on a Unix socket. It is safe for concurrent use.
type Socket struct {
	Path string
	// Hint says what to do if the server cannot be reached.
	Hint string

	mutex sync.Mutex
	idle  []*wire
}

// Call implements Transport. The end of ctx ends the call at the server too.
func (s *Socket) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	w, err := s.take(ctx)
	if err != nil {
		return nil, err
	}
	answer, reusable, err := s.exchange(ctx, w, method, body, func(Note) {})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if reusable && len(s.idle) < keptIdle {
		s.idle = append(s.idle, w)
	} else {
		_ = w.Close()
	}
	return answer, err
}

// Close closes the connections that are not in use.
func (s *Socket) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, w := range s.idle {
		_ = w.Close()
	}
	s.idle = nil
}

func (s *Socket) take(ctx context.Context) (*wire, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		w := s.idle[last]
		s.idle = s.idle[:last]
		return w, nil
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.Path, Net: "unix"})
	if err != nil {
		return nil, s.lost(err)
	}
	return newWire(conn), nil
}

func (s *Socket) lost(err error) error {
	return fault.WithHint(fault.Wrapf(err, "talking to kgov at %s", s.Path), s.Hint)
}

func (s *Socket) exchange(ctx context.Context, w *wire, method string, body []byte, hear func(Note)) (answer []byte, reusable bool, err error) {
	if err := checkSize(method, int64(len(body)), LargeBody); err != nil {
		return nil, true, err
	}
	stop := context.AfterFunc(ctx, func() { _ = w.Close() })
	// A server that refuses a call unread says why before it hangs up.
	unsent := w.send(method, body)
	last, err := w.readAnswer(hear)
	reusable = stop() && last.Name == answerFrame
	if err != nil {
		return nil, false, cmp.Or(ctx.Err(), s.lost(cmp.Or(unsent, err)))
	}
	return last.Body, reusable, nil
}

func (w *wire) readAnswer(hear func(Note)) (Note, error) {
	for {
		name, size, err := w.readHeader()
		if err == nil {
			err = checkSize("the answer", size, LargeBody)
		}
		if err != nil {
			return Note{}, err
		}
		body, err := w.readBody(size)
		if err != nil || name == answerFrame || name == refusalFrame {
			return Note{name, body}, err
		}
		hear(Note{name, body})
	}
}

// A Dialogue is the Transport of one call during which both ends send notes.
type Dialogue struct {
	Socket *Socket
	// Hear is given each of the server's notes in turn, with the means to send one back.
	// That may be kept, and does nothing once the call is over.
	Hear func(note Note, tell func(name string, body []byte))
}

// Call implements Transport.
func (d Dialogue) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	w, err := d.Socket.take(ctx)
	if err != nil {
		return nil, err
	}
	// It is not used again, since a late note would be taken for a call.
	defer func() { _ = w.Close() }()
	tell := func(name string, body []byte) { _ = w.send(name, body) } // the answer, or its lack, says what happened
	answer, _, err := d.Socket.exchange(ctx, w, method, body, func(note Note) { d.Hear(note, tell) })
	return answer, err
}
