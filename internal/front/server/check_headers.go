package server

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
)

const (
	checkLine = "POST " + overhttp.Prefix + remote.CheckName + " HTTP/1.1\r\n"
	headerEnd = "\r\n\r\n"
	// hostBytes make up the usual hosts. Any other is for net/http's server to judge.
	hostBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"
	// A connection remembers headersKept headers, of at most keptHeaderBytes each.
	headersKept, keptHeaderBytes = 4, 1 << 10
)

// checkHeaders parses the checks of one connection. A client sends the same few headers
// again and again, so each is parsed once.
type checkHeaders struct {
	first   *http.Request
	parsing *bufio.Reader
	known   map[string]*parsedCheck
}

// A parsedCheck is what follows from a header's bytes alone.
type parsedCheck struct {
	request *http.Request
	// token is filled in once its HMAC has been checked.
	token stamp
}

func newCheckHeaders(first *http.Request) *checkHeaders {
	return &checkHeaders{first, bufio.NewReaderSize(nil, checkBytes), map[string]*parsedCheck{}}
}

// wholeCheck returns the plain check that these bytes start with, and its length; or nil.
func (h *checkHeaders) wholeCheck(arrived []byte) (*parsedCheck, int) {
	before, rest, found := bytes.Cut(arrived, []byte(headerEnd))
	if !found || !bytes.HasPrefix(arrived, []byte(checkLine)) {
		return nil, 0
	}
	header := arrived[:len(before)+len(headerEnd)]
	check, known := h.known[string(header)]
	if !known {
		check = h.parse(header)
	}
	if check == nil || check.request.ContentLength > int64(len(rest)) {
		return nil, 0
	}
	body := rest[:check.request.ContentLength]
	check.request.Body = io.NopCloser(bytes.NewReader(body))
	return check, len(header) + len(body)
}

// parse returns nil unless these bytes are exactly the header of a plain check.
func (h *checkHeaders) parse(header []byte) *parsedCheck {
	source := bytes.NewReader(header)
	h.parsing.Reset(source)
	r, err := http.ReadRequest(h.parsing)
	endsEarly := source.Len()+h.parsing.Buffered() > 0
	if err != nil || endsEarly || r.Close || r.Host == "" || strings.Trim(r.Host, hostBytes) != "" || r.ContentLength < 0 {
		return nil
	}
	for name := range r.Header {
		// The parser lets "Content-Length : 5" through, and leaves it to net/http's server to refuse.
		if name == "Expect" || strings.Contains(name, " ") {
			return nil
		}
	}
	r.RemoteAddr = h.first.RemoteAddr
	check := &parsedCheck{request: r.WithContext(h.first.Context())}
	if len(h.known) == headersKept {
		clear(h.known)
	}
	if len(header) <= keptHeaderBytes {
		h.known[string(header)] = check
	}
	return check
}
