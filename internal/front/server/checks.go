package server

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
)

// For each request, net/http starts a goroutine to notice a caller who hangs up, which
// costs as much as a check does. So after a check, this file reads the connection for as
// long as more checks come. It parses with net/http's parser and asks Server.answer, like
// any call. At anything else, or any refusal, net/http gets the connection back, with
// that request unread. A check changes nothing, so trying one twice is harmless.

const (
	checkLine = "POST " + overhttp.Prefix + remote.CheckName + " HTTP/1.1\r\n"
	// checkBytes is the longest check that is served here.
	checkBytes = 4 << 10
)

// serveMoreChecks takes over the connection of a check that has been answered.
func (s *Server) serveMoreChecks(control *http.ResponseController, first *http.Request) {
	back, ok := first.Context().Value(returnsKey{}).(*returns)
	if !ok || first.Close || !first.ProtoAtLeast(1, 1) || control.Flush() != nil {
		return
	}
	hijacked, buffered, err := control.Hijack()
	if err != nil {
		return
	}
	conn := unread(hijacked, buffered.Reader)
	defer context.AfterFunc(s.life, func() { _ = conn.SetReadDeadline(time.Now()) })()
	incoming, parsing := bufio.NewReaderSize(conn, checkBytes), bufio.NewReaderSize(nil, checkBytes)
	var response []byte
	for s.awaitRequest(conn, incoming) {
		arrived, _ := incoming.Peek(incoming.Buffered())
		r, length := wholeCheck(arrived, parsing)
		var body []byte
		if r != nil {
			r.RemoteAddr = first.RemoteAddr
			body = s.tryCheck(r)
		}
		if body == nil {
			back.give(unread(conn, incoming))
			return
		}
		_, _ = incoming.Discard(length)
		response = appendResponse(response[:0], body)
		if _, err := conn.Write(response); err != nil {
			break
		}
	}
	_ = conn.Close()
}

func appendResponse(response, body []byte) []byte {
	response = append(response, "HTTP/1.1 200 OK\r\nContent-Type: "+overhttp.ContentType+"\r\nDate: "...)
	response = append(time.Now().UTC().AppendFormat(response, http.TimeFormat), "\r\nContent-Length: "...)
	response = append(strconv.AppendInt(response, int64(len(body)), 10), "\r\n\r\n"...)
	return append(response, body...)
}

// awaitRequest reports whether one has begun to arrive, before the connection is idle or the server stops.
func (s *Server) awaitRequest(conn net.Conn, incoming *bufio.Reader) bool {
	if conn.SetReadDeadline(time.Now().Add(idleTime)) != nil || s.life.Err() != nil {
		return false
	}
	_, err := incoming.Peek(1)
	return err == nil
}

// wholeCheck returns the plain check that these bytes start with, and its length; or nil.
func wholeCheck(arrived []byte, parsing *bufio.Reader) (*http.Request, int) {
	if !bytes.HasPrefix(arrived, []byte(checkLine)) {
		return nil, 0
	}
	source := bytes.NewReader(arrived)
	parsing.Reset(source)
	r, err := http.ReadRequest(parsing)
	rest := source.Len() + parsing.Buffered()
	if err != nil || r.Close || r.Host == "" || r.ContentLength < 0 || r.ContentLength > int64(rest) {
		return nil, 0
	}
	for name := range r.Header {
		// The parser lets "Content-Length : 5" through, and leaves it to net/http's server to refuse.
		if name == "Expect" || strings.Contains(name, " ") {
			return nil, 0
		}
	}
	return r, len(arrived) - rest + int(r.ContentLength)
}

// tryCheck returns the answer's body, or nil if it is a refusal or is large.
func (s *Server) tryCheck(r *http.Request) []byte {
	began := time.Now()
	var c call
	defer c.end()
	s.doubtProxy(r)
	answer := s.answer(nil, r, remote.CheckName, &c) // only a large body needs the controller
	if answer.status != http.StatusOK || len(answer.body) > checkBytes {
		return nil
	}
	s.metrics.count(c.method, answer.status, time.Since(began))
	return answer.body
}
