package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxPayloadBytes has room for an image that a tool has read.
const maxPayloadBytes = 64 << 20

// A payload has the fields that kgov reads, of all the clients.
type payload struct {
	Event, Session, Dir, Tool, CallID string
	Input                             value
	// These come after the call.
	Response, Error value

	// Claude Code's.
	Server struct {
		Name string `json:"name"`
	}
	// Codex's.
	Remote bool
	// Gemini CLI's.
	MCP struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	}
	// Copilot CLI's, which names no event.
	CamelSession, CamelTool string
	CamelInput, Result      value
	// Cursor's.
	CursorVersion, Conversation, ServerName string
	Roots                                   []string
	Output, ErrorMessage                    value
}

// fields takes the place of struct tags, which package json would study anew at every call.
func (p *payload) fields() map[string]any {
	return map[string]any{
		"hook_event_name": &p.Event, "session_id": &p.Session, "cwd": &p.Dir, "tool_name": &p.Tool, "tool_use_id": &p.CallID,
		"tool_input": &p.Input, "tool_response": &p.Response, "error": &p.Error,
		"mcp_server": &p.Server, "tool_target_is_remote": &p.Remote, "mcp_context": &p.MCP,
		"sessionId": &p.CamelSession, "toolName": &p.CamelTool, "toolArgs": &p.CamelInput, "toolResult": &p.Result,
		"cursor_version": &p.CursorVersion, "conversation_id": &p.Conversation, "mcp_server_name": &p.ServerName,
		"workspace_roots": &p.Roots, "tool_output": &p.Output, "error_message": &p.ErrorMessage,
	}
}

// An Event is a call that is about to be made, or has ended.
type Event struct {
	Call toolcall.Call
	// Outcome is set once it has ended.
	Outcome *toolcall.Outcome
	// Unreadable is why the call has no Does. That matters only where it is governed.
	Unreadable error
	// Sender is the client that sent it. Cursor also runs Claude Code's hooks.
	Sender Client
}

// Read reads one payload.
func (c Client) Read(r io.Reader) (Event, error) {
	p, err := readPayload(r)
	if err != nil {
		return Event{}, c.misread(err)
	}
	sender := c
	if p.CursorVersion != "" {
		sender = cursor()
	}
	if p.CamelTool != "" && sender.Name == "copilot" {
		p.Session, p.Tool, p.Input, p.Event = p.CamelSession, p.CamelTool, p.CamelInput, sender.before
		if p.Result.present() || p.Error.present() {
			p.Event = sender.after[0]
		}
	}
	event, err := sender.eventOf(p)
	event.Call.Client, event.Unreadable = c.Name, c.misread(event.Unreadable)
	return event, c.misread(err)
}

func readPayload(r io.Reader) (p payload, _ error) {
	content, err := text.ReadAll(r, "it", maxPayloadBytes)
	if err != nil {
		return p, err
	}
	var members map[string]value
	if err := decode(bytes.TrimPrefix(content, []byte(byteOrderMark)), &members); err != nil {
		return p, err
	}
	for name, field := range p.fields() {
		if member, given := members[name]; given {
			if err := decode(member, field); err != nil {
				return p, fault.Wrap(err, name)
			}
		}
	}
	return p, nil
}

func (c Client) misread(err error) error {
	return fault.WithHint(fault.Wrapf(err, "kgov cannot read this call of %s's", c.Title), "if "+c.Title+" is newer than kgov, update kgov")
}

func (c Client) eventOf(p payload) (event Event, err error) {
	ended := slices.Contains(c.after, p.Event)
	switch {
	case p.Event != c.before && !ended:
		return event, fmt.Errorf("the event %.100q is not one that kgov hooks", p.Event)
	case p.Tool == "":
		return event, errors.New("it names no tool")
	}
	call := toolcall.Call{Tool: p.Tool, Session: cmp.Or(p.Conversation, p.Session), ID: p.CallID, Dir: p.Dir}
	call.Origins, err = c.origins(p)
	if err != nil {
		return event, err
	}
	if call.Dir == "" && len(p.Roots) > 0 {
		call.Dir = p.Roots[0]
	}
	a := newArguments(p.Input)
	if call.ID == "" {
		call.ID = p.Tool + " " + string(statement.DigestOf(a.whole.readable()))
	}
	call.Does = c.deed(p, a)
	if call.Does == nil {
		call.Does = a.other(false)
	}
	call.Reason = a.reason
	if filepath.IsAbs(a.dir) {
		call.Dir = a.dir
	} else if a.dir != "" {
		call.Dir = filepath.Join(call.Dir, a.dir)
	}
	if a.err != nil {
		call.Does = nil
	}
	event = Event{Call: call, Sender: c, Unreadable: fault.Wrapf(a.err, "the tool %.100q", p.Tool)}
	if ended {
		event.Outcome = c.outcomeOf(p, call)
	}
	return event, nil
}

func (c Client) outcomeOf(p payload, call toolcall.Call) *toolcall.Outcome {
	outcome := &toolcall.Outcome{
		Failed: p.Error.present() || p.ErrorMessage.present() || p.Response.member("error").present() ||
			p.Result.present() && p.Result.member("resultType").text() != "success",
	}
	if _, isShell := call.Does.(toolcall.Shell); isShell {
		if code, err := strconv.Atoi(c.exitCode(p)); err == nil {
			outcome.ExitCode = &code
		}
	}
	return outcome
}
