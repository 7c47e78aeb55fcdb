package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A reply is the answer to a call, ready to send.
type reply struct {
	status int
	body   []byte
}

// advice returns the header that says what to do about a refusal, or no name.
func (r reply) advice() (name, value string) {
	switch r.status {
	case http.StatusUnauthorized:
		return "WWW-Authenticate", "Bearer"
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return "Retry-After", "1"
	}
	return "", ""
}

// A call is what is logged and counted of one. It has nothing that the caller wrote.
type call struct {
	method  string
	account statement.AccountID
	// token is that of the request, once it has been opened.
	token *stamp
	// leavePlace is set while the call has one of the server's places for bulk.
	leavePlace func()
	// release frees what the call holds, once its answer is sent.
	release []func()
}

func (c *call) end() {
	for _, release := range c.release {
		release()
	}
}

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, method string) (status int) {
	began, c := time.Now(), call{method: "unknown", token: new(stamp)}
	defer c.end()
	control := http.NewResponseController(w)
	answer := s.answer(control, r, method, &c)
	header := w.Header()
	header.Set("Content-Type", overhttp.ContentType)
	header.Set("Content-Length", strconv.Itoa(len(answer.body)))
	name, value := answer.advice()
	if name != "" {
		header.Set(name, value)
	}
	if r.Body != http.NoBody {
		header.Set("Connection", "close") // or the refusal would wait for a body that nobody wants
	}
	w.WriteHeader(answer.status)
	if c.leavePlace != nil || len(answer.body) > bulkBytes {
		s.sendInBulk(control, w, &answer, &c)
	} else {
		_, _ = w.Write(answer.body) // a caller who missed it asks again
	}
	s.record(r, &c, answer.status, time.Since(began))
	return answer.status
}

// record counts a call, and logs it.
func (s *Server) record(r *http.Request, c *call, status int, took time.Duration) {
	s.metrics.count(c.method, status, took)
	// Reads are many and change nothing, and so are the calls of a flood.
	if status == http.StatusOK && remote.OnlyReads(c.method) || status == http.StatusTooManyRequests {
		return
	}
	s.log.LogAttrs(r.Context(), slog.LevelInfo, "call", slog.String("method", c.method), slog.String("account", string(c.account)),
		slog.Int("status", status), slog.Int64("micros", took.Microseconds()), slog.String("from", overhttp.SenderName(r)))
}

func (s *Server) answer(control *http.ResponseController, r *http.Request, method string, c *call) reply {
	if r.Method != http.MethodPost {
		if !s.strangers.allow(r) { // or a stranger could fill the log
			return tooMany("this address")
		}
		return refusal(http.StatusMethodNotAllowed, fault.New(kernel.ErrMalformed, "see /openapi.json", "every call is a POST"))
	}
	handler, open := s.open[method]
	var who *caller
	if !open {
		var err error
		who, err = s.callerOf(r, c.token)
		if err != nil {
			return s.turnAway(r, err)
		}
		c.account = who.account.ID
		handler = who.methods[method]
	}
	if handler.Serve != nil {
		c.method = method
	}
	switch {
	case open && !s.strangers.allow(r):
		return tooMany("this address")
	case !open && !who.enter(c):
		return tooMany(string(c.account))
	case handler.Serve == nil:
		return refusal(http.StatusNotFound, fault.New(kernel.ErrMalformed, "check the server's release and flags", "the server has no method %.100q", method))
	case r.ContentLength < 0:
		return refusal(http.StatusLengthRequired, fault.New(kernel.ErrMalformed, "send Content-Length", "the call does not say how long it is"))
	case r.ContentLength > int64(handler.MaxBody):
		return refusal(http.StatusRequestEntityTooLarge,
			fault.New(kernel.ErrMalformed, "send less at a time", "%s is given %d bytes; the limit is %d", method, r.ContentLength, handler.MaxBody))
	}
	var body []byte
	var err error
	if r.ContentLength > bulkBytes || remote.AnswersInBulk(method) {
		body, err = s.receiveInBulk(control, r, who, c)
	} else {
		body, err = readBody(r)
	}
	if err != nil {
		return s.replyOf(nil, err)
	}
	r.Body = http.NoBody
	serve := func() reply { return s.serve(r.Context(), handler, body) }
	// A read is never answered from memory: an allow from a check must be today's.
	once := r.Header.Get(overhttp.OnceHeader)
	if once != "" && !open && !remote.OnlyReads(method) {
		return s.answers.once(r.Context(), attemptOf(c.account, method, once, body), serve)
	}
	began := time.Now()
	answer := serve()
	if !open && remote.OnlyReads(method) && time.Since(began) > longRead {
		_, err := s.kernel.Authenticate(r.Context(), statement.Fingerprint(c.token.subject))
		if fault.IsAny(err, kernel.ErrInvalid, kernel.ErrRefused) {
			return s.turnAway(r, err)
		} else if err != nil { // not the caller's doing, so its address is not charged
			return s.replyOf(nil, err)
		}
	}
	return answer
}

// longRead is the time after which a read may have waited for what came only once its key was revoked.
const longRead = 5 * time.Millisecond

// readBody takes memory for a large body only as its bytes arrive.
func readBody(r *http.Request) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, bulkBytes)+bytes.MinRead))
	if _, err := io.Copy(body, r.Body); err != nil {
		return nil, errCutShort()
	}
	return body.Bytes(), nil
}

func errCutShort() error {
	return fault.New(kernel.ErrMalformed, "try again", "the call was cut short, or came too slowly")
}

// turnAway answers a call whose token does not stand for a working key.
func (s *Server) turnAway(r *http.Request, err error) reply {
	switch {
	case !s.strangers.allow(r):
		return tooMany("this address")
	case errors.Is(err, kernel.ErrInvalid):
		return refusal(http.StatusUnauthorized, err)
	}
	return s.replyOf(nil, err)
}

func tooMany(from string) reply {
	return refusal(http.StatusTooManyRequests, fault.New(storage.ErrBusy, "try again, more slowly", "there are too many calls from %s", from))
}

func refusal(status int, err error) reply { return reply{status, remote.Encode(nil, err)} }

var errPanic = errors.New("panic")

func (s *Server) serve(ctx context.Context, handler remote.Handler, body []byte) (answer reply) {
	defer func() {
		if cause := recover(); cause != nil {
			answer = s.replyOf(nil, fmt.Errorf("%w in %s: %v", errPanic, handler.Name, cause))
		}
	}()
	result, err := handler.Serve(ctx, body)
	if decision, ok := result.(kernel.Decision); ok && err == nil {
		s.metrics.decided(handler.Name, decision.Verdict)
	}
	return s.replyOf(result, err)
}

// replyOf keeps what is wrong with the server's own machine for its log.
func (s *Server) replyOf(result any, err error) reply {
	if err == nil {
		return reply{http.StatusOK, remote.Encode(result, nil)}
	}
	_, ofAFile := errors.AsType[*fs.PathError](err)
	switch {
	case fault.IsAny(err, storage.ErrBusy, storage.ErrClosed, context.Canceled):
		return refusal(http.StatusServiceUnavailable, fault.New(storage.ErrBusy, "try again", "the server is busy, or is stopping"))
	case ofAFile || fault.IsAny(err, errPanic, storage.ErrDamaged, storage.ErrNoStore, storage.ErrNewerFormat, storage.ErrOlderFormat) ||
		strings.Contains(err.Error(), s.kernel.Workspace().DB):
		s.log.Error("a call failed", "cause", err.Error())
		told := errors.New("the server failed")
		if errors.Is(err, storage.ErrDamaged) {
			// This is about the team's own data, so only where the file is stays untold.
			told = fault.New(storage.ErrDamaged, "", "%s", strings.ReplaceAll(err.Error(), s.kernel.Workspace().DB, "the server's file"))
		}
		return refusal(http.StatusInternalServerError, fault.WithHint(told, "its log has the cause"))
	}
	return reply{statusOf(err), remote.Encode(result, err)}
}

func statusOf(err error) int {
	switch {
	case fault.IsAny(err, kernel.ErrRefused, kernel.ErrInvalid):
		return http.StatusForbidden
	case fault.IsAny(err, kernel.ErrNotFound, kernel.ErrNotStored):
		return http.StatusNotFound
	case fault.IsAny(err, kernel.ErrDuplicate, kernel.ErrUnchanged):
		return http.StatusConflict
	case fault.IsAny(err, kernel.ErrMalformed, validation.ErrKey):
		return http.StatusBadRequest
	}
	return http.StatusUnprocessableEntity
}
