package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// The server's few places bound the memory of the largest calls. A caller sets the pace at which
// its bytes cross, so those wait in a file, and a place is held only while the server itself works.

// receiveInBulk returns the body of a call that is large, or whose answer may be.
func (s *Server) receiveInBulk(control *http.ResponseController, r *http.Request, who *caller, c *call) ([]byte, error) {
	if _, err := c.take(r.Context(), who.bulk); err != nil {
		return nil, err
	}
	if r.ContentLength > 0 { // net/http lifts it once the body is read
		_ = control.SetReadDeadline(time.Now().Add(timeFor(r.ContentLength)))
	}
	if r.ContentLength <= remote.SmallBody {
		body, err := readBody(r)
		if err == nil && remote.AnswersInBulk(c.method) {
			c.leavePlace, err = c.take(r.Context(), s.bulk)
		}
		return body, err
	}
	file, err := s.spool(c, r.Body)
	if _, ours := errors.AsType[*fs.PathError](err); err != nil && !ours {
		return nil, errCutShort()
	}
	if err != nil {
		return nil, err
	}
	c.leavePlace, err = c.take(r.Context(), s.bulk)
	if err != nil {
		return nil, err
	}
	body := make([]byte, r.ContentLength)
	_, err = io.ReadFull(file, body)
	return body, err
}

// sendInBulk writes the answer to such a call, or any long one. It lets go of the answer's body.
func (s *Server) sendInBulk(control *http.ResponseController, w io.Writer, answer *reply, c *call) {
	size := int64(len(answer.body))
	var body io.Reader = bytes.NewReader(answer.body)
	if c.leavePlace != nil && size > remote.SmallBody {
		file, err := s.spool(c, bytes.NewReader(answer.body))
		if err == nil {
			body, answer.body = file, nil
		}
	}
	// With no room on disk, a large answer is sent from its place.
	if c.leavePlace != nil && len(answer.body) <= remote.SmallBody {
		c.leavePlace()
	}
	_ = control.SetWriteDeadline(time.Now().Add(timeFor(size)))
	_, _ = io.Copy(w, body) // a caller who missed it asks again
}

// spool returns content as a file, which lasts as long as the call.
func (s *Server) spool(c *call, content io.Reader) (*os.File, error) {
	folder := workspace.HostFolder(s.kernel.Workspace().DB)
	if err := atomicfile.MkdirAll(folder); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "call-")
	if err != nil {
		return nil, err
	}
	stays := os.Remove(file.Name()) != nil // only Windows keeps an open file's name
	c.release = append(c.release, func() {
		_ = file.Close()
		if stays {
			_ = os.Remove(file.Name())
		}
	})
	// Hiding the file's ReadFrom keeps the content's errors apart from its own.
	if _, err := io.Copy(struct{ io.Writer }{file}, content); err != nil {
		return nil, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, err
}

// take holds one of the places until leave is called, or the call has been answered.
func (c *call) take(ctx context.Context, places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		leave = sync.OnceFunc(func() { <-places })
		c.release = append(c.release, leave)
		return leave, nil
	case <-time.After(bulkQueueingTime):
	case <-ctx.Done():
	}
	return nil, storage.ErrBusy
}
