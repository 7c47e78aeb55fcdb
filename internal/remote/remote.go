// Package remote carries a kernel.Service to another process.
//
// Each call is a [Method], declared once for both ends. A server offers the table that
// [Handlers] returns, and [Service] makes the same calls over any [Transport].
//
// One transport is JSON in frames on a Unix socket: see [Server] and [Socket]. It
// authenticates nobody, so give it a service that is already limited to what its callers
// may do. The other is a [Link] to `kgov serve`, which logs in with a key.
package remote

import (
	"context"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The limits on the body of a call or of its answer.
const (
	// SmallBody has room for any request, with escapes.
	SmallBody = 4 * statement.MaxRequestBytes
	// LargeBody has room for any statement, record or stored file.
	LargeBody = statement.MaxRecordBytes
)

// A Transport takes a call's body to a server, and returns that of its answer.
type Transport interface {
	Call(ctx context.Context, method string, body []byte) ([]byte, error)
}

// A Method is the name of a call that takes an In and gives an Out.
type Method[In, Out any] string

// None is the In or Out of a method that has none.
type None struct{}

// An answer has both parts if a method returns a value beside its error.
type answer[Out any] struct {
	Result Out      `json:"result,omitzero"`
	Error  *Failure `json:"error,omitzero"`
}

// nilStaysNil makes what arrives equal to what was sent.
var nilStaysNil = json.JoinOptions(json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))

// Call makes the call. An error of the server's keeps its words, hint and kinds: those of
// the Service, and any of more.
func (m Method[In, Out]) Call(ctx context.Context, transport Transport, in In, more ...Kind) (out Out, err error) {
	body, err := json.Marshal(in, nilStaysNil)
	if err != nil {
		return out, fault.New(statement.ErrMalformed, "use UTF-8", "the call cannot be sent, since it holds text that is not UTF-8: %v", err)
	}
	if body, err = transport.Call(ctx, string(m), body); err != nil {
		return out, err
	}
	var got answer[Out]
	if err := json.Unmarshal(body, &got); err != nil {
		return out, fault.WithHint(fault.Wrapf(err, "reading the answer to %s", m), "use the same release of kgov at both ends")
	}
	return got.Result, got.Error.asError(more)
}

// A Handler is the server's end of a Method.
type Handler struct {
	Name string
	// MaxBody bounds the call's body. A transport refuses more before it reads it.
	MaxBody int
	// Serve returns a value for [Encode], which holds even beside an error.
	Serve func(ctx context.Context, body []byte) (any, error)
	// In and Out are the method's types, for describing it.
	In, Out reflect.Type
}

// Handle returns the method's handler.
func (m Method[In, Out]) Handle(maxBody int, serve func(context.Context, In) (Out, error)) Handler {
	return Handler{string(m), maxBody, func(ctx context.Context, body []byte) (any, error) {
		var in In
		if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
			return nil, fault.New(statement.ErrMalformed, fault.Hint(err), "not a valid call of %s: %.500s", m, err.Error())
		}
		return serve(ctx, in)
	}, reflect.TypeFor[In](), reflect.TypeFor[Out]()}
}

// Encode returns the body of an answer.
func Encode(result any, err error, more ...Kind) []byte {
	body, err := json.Marshal(&answer[any]{result, failureOf(err, more)}, nilStaysNil)
	if err == nil && len(body) > LargeBody {
		err = fault.New(statement.ErrMalformed, "ask for fewer at a time", "the answer is longer than %d MiB", LargeBody>>20)
	}
	if err != nil {
		return Encode(nil, err)
	}
	return body
}
