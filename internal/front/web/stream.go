package web

import (
	"bytes"
	"net/http"
	"time"
)

// progressEvery is how often a page that is still being worked out says so.
const progressEvery = 150 * time.Millisecond

// A stream is a page that is sent as it is worked out, so a long search shows its rows as
// it finds them, needs no script to go on, and stops when the person leaves.
type stream struct {
	server *Server
	visit  visit
	sent   time.Time
}

// begin sends the frame and the start of a page. Its status is settled from here on.
func (s *Server) begin(v visit, f frame, start view) *stream {
	v.writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.writer.Header().Set("X-Accel-Buffering", "no") // for nginx, which would hold it back
	page := &stream{server: s, visit: v}
	page.send(view{"top", s.framed(v, f)}, start)
	return page
}

func (p *stream) send(views ...view) {
	var part bytes.Buffer
	for _, v := range views {
		if err := p.server.templates.ExecuteTemplate(&part, v.template, v.data); err != nil {
			panic(err) // which cuts the connection, so that half a page cannot pass for a whole one
		}
	}
	// A browser that has left needs no more, and its context ends the work.
	_, _ = part.WriteTo(p.visit.writer)
	_ = http.NewResponseController(p.visit.writer).Flush()
	p.sent = time.Now()
}

// quiet reports whether nothing has been sent for a while.
func (p *stream) quiet() bool { return time.Since(p.sent) >= progressEvery }

// end sends the rest of the page, or else what went wrong.
func (p *stream) end(err error, rest ...view) error {
	if err != nil {
		rest = []view{{"notice", noticeOf(err)}}
	}
	p.send(append(rest, view{template: "bottom"})...)
	return nil
}
