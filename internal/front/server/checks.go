package server

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
)

// For each request, net/http starts a goroutine to notice a caller who hangs up, which
// costs as much as a check does. So after a check, this file reads the connection for as
// long as more checks come. It parses with net/http's parser and asks Server.answer, like
// any call. At anything else, net/http gets the connection back, with that request unread.

// checkBytes is the longest check that is served here.
const checkBytes = 4 << 10

// serveMoreChecks takes over the connection of a check that has been answered.
func (s *Server) serveMoreChecks(control *http.ResponseController, first *http.Request) {
	back, ok := first.Context().Value(returnsKey{}).(*returns)
	if !ok || first.Close || !first.ProtoAtLeast(1, 1) || control.Flush() != nil || !back.lend() {
		return
	}
	defer back.away.Done()
	hijacked, buffered, err := control.Hijack()
	if err != nil {
		return
	}
	conn, returned := unread(hijacked, buffered.Reader), false
	defer func() {
		if !returned { // net/http recovers from a panic, but no longer closes this
			_ = conn.Close()
		}
	}()
	defer context.AfterFunc(s.life, func() { _ = conn.SetReadDeadline(time.Now()) })()
	_ = conn.SetWriteDeadline(time.Time{}) // so that each write gets its own
	incoming, headers := bufio.NewReaderSize(conn, checkBytes), newCheckHeaders(first)
	for s.awaitRequest(conn, incoming) {
		arrived, _ := incoming.Peek(incoming.Buffered())
		check, length := headers.wholeCheck(arrived)
		if check == nil {
			back.give(unread(conn, incoming))
			returned = true
			return
		}
		if s.serveCheck(conn, check) != nil {
			return
		}
		_, _ = incoming.Discard(length)
	}
}

// awaitRequest reports whether one has begun to arrive, before the connection is idle or the server stops.
func (s *Server) awaitRequest(conn net.Conn, incoming *bufio.Reader) bool {
	if conn.SetReadDeadline(time.Now().Add(idleTime)) != nil || s.life.Err() != nil {
		return false
	}
	// Some clients end a body with a newline that they do not count. net/http skips this many.
	start, err := incoming.Peek(4)
	_, _ = incoming.Discard(len(start) - len(bytes.TrimLeft(start, "\r\n")))
	return err == nil
}

// serveCheck is serveCall for a request that has arrived whole.
func (s *Server) serveCheck(conn net.Conn, check *parsedCheck) error {
	began, r, c := time.Now(), check.request, call{method: "unknown", token: &check.token}
	defer c.end()
	s.doubtProxy(r)
	answer := s.answer(nil, r, remote.CheckName, &c) // only a large body needs the controller
	_, err := conn.Write(responseOf(answer))
	s.record(r, &c, answer.status, time.Since(began))
	return err
}

func responseOf(answer reply) []byte {
	const headerRoom = 192
	response := append(make([]byte, 0, headerRoom+len(answer.body)), "HTTP/1.1 "...)
	response = append(strconv.AppendInt(response, int64(answer.status), 10), ' ')
	response = append(response, http.StatusText(answer.status)...)
	name, value := answer.advice()
	if name != "" {
		response = append(response, "\r\n"+name+": "+value...)
	}
	response = append(response, "\r\nContent-Type: "+overhttp.ContentType+"\r\nDate: "...)
	response = append(time.Now().UTC().AppendFormat(response, http.TimeFormat), "\r\nContent-Length: "...)
	response = append(strconv.AppendInt(response, int64(len(answer.body)), 10), "\r\n\r\n"...)
	return append(response, answer.body...)
}
