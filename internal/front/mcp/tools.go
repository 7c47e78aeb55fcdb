package mcp

import (
	"context"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

const instructions = ` in a workspace that kgov governs. Commands run outside your sandbox, as far as policy and people allow.
Start with list_tray, and prefer run_entry to run_command. If a decision is needs_approval, nothing has run: give your person
tell_person, call ticket_wait, and once the ticket is approved repeat the same call, which then runs once; for a snapshot, call run_ticket.
A long command answers with running and goes on: call run_wait for its result.
You cannot approve anything. A denial is final: tell your person why, and do not look for another way to the same end.`

func (s *server) addTools(protocol *sdk.Server) {
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	appends := &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
	runs := &sdk.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)}

	add(s, protocol, s.listTray, &sdk.Tool{
		Name: "list_tray", Title: "List the tray", Annotations: reads,
		Description: "List the workspace's named commands (tray entries), each with the decision that run_entry would get now. " +
			"Descriptions come from a workspace file, and no signature covers them.",
	})
	add(s, protocol, s.check, &sdk.Tool{
		Name: "check", Title: "Check a request", Annotations: reads,
		Description: "Say whether a request would be allowed, need approval or be denied, and why. Runs nothing, logs nothing and opens no ticket. " +
			"Give exactly one of: entry (as for run_entry), command (as for run_command), or action with resource.",
	})
	add(s, protocol, s.runEntry, &sdk.Tool{
		Name: "run_entry", Title: "Run a tray entry", Annotations: runs,
		Description: "Run a tray entry by name, and return its exit code and output. If it needs approval, nothing runs and a ticket opens: " +
			"follow tell_person and next. Once the ticket is approved, the same call runs the entry once. It gets no input.",
	})
	add(s, protocol, s.runCommand, &sdk.Tool{
		Name: "run_command", Title: "Request and run a command", Annotations: runs,
		Description: "Ask to run a command that has no tray entry, and run it if it is allowed. There is no shell and no input. " +
			"If it needs approval, nothing runs and a ticket opens: follow tell_person and next. Once the ticket is approved, the same call runs it once. " +
			"An approval covers these exact arguments and every workspace file that could change what they do, which is often all of them: an edit meanwhile makes it stale.",
	})
	add(s, protocol, s.runTicket, &sdk.Tool{
		Name: runTicketTool, Title: "Run an approved snapshot", Annotations: runs,
		Description: "Run one of your own approved snapshot tickets, once, on the files as they were approved, whatever has been edited since. Answers as run_command does.",
	})
	add(s, protocol, s.runWait, &sdk.Tool{
		Name: "run_wait", Title: "Wait for a run", Annotations: reads,
		Description: "Wait until a command that is still running ends or the time is up, then answer as the call that started it does.",
	})
	add(s, protocol, s.runStop, &sdk.Tool{
		Name: "run_stop", Title: "Stop a run", Annotations: &sdk.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)},
		Description: "Stop a running command, wherever it has got to, and return its output. Its approval stays spent. Cancelling a call stops nothing.",
	})
	add(s, protocol, s.listRuns, &sdk.Tool{
		Name: "list_runs", Title: "List runs", Annotations: reads,
		Description: "List the commands that are running, and those that outlasted the call that started them. Use it after a call was cancelled or timed out.",
	})
	add(s, protocol, s.ticketStatus, &sdk.Tool{
		Name: "ticket_status", Title: "Look at a ticket", Annotations: reads,
		Description: "Say where one of your own tickets stands, who has voted, and what to do next.",
	})
	add(s, protocol, s.ticketWait, &sdk.Tool{
		Name: "ticket_wait", Title: "Wait for a ticket", Annotations: reads,
		Description: "Wait until one of your own tickets is decided or the time is up, then answer as ticket_status does. " +
			"Tell your person about the ticket first. Waiting runs nothing: once it is approved, repeat the call that opened it, or for a snapshot call run_ticket.",
	})
	add(s, protocol, s.ingest, &sdk.Tool{
		Name: "vqx_ingest", Title: "Send VQX frames", Annotations: appends,
		Description: "Store a batch of VQX 0.3 frames as your signed intents, whole or not at all, and return the reply to each. Give hex or names. " +
			"Frames never run or approve anything. With entry, a plain request to EXECUTE is decided as your request to run that entry, " +
			"and may open the ticket that run_entry later spends.",
	})
	add(s, protocol, s.negotiate, &sdk.Tool{
		Name: "vqx_negotiate", Title: "Negotiate a VQX session", Annotations: appends,
		Description: "Agree on the terms of a VQX session, so that vqx_ingest takes compact frames in it. This empties the session's macro table.",
	})
}

// A failer is a result that can be an error which programs read.
type failer interface{ failed() bool }

// add registers a tool. Every call passes through here, so that none outlives
// the server or the agent's key, and no error reaches the agent unread.
func add[In, Out any](s *server, protocol *sdk.Server, call func(context.Context, In) (Out, error), tool *sdk.Tool) {
	s.inputs[tool.Name] = schemaOf[In]()
	tool.InputSchema, tool.OutputSchema = s.inputs[tool.Name], schemaOf[Out]()
	sdk.AddTool(protocol, tool, func(ctx context.Context, request *sdk.CallToolRequest, in In) (_ *sdk.CallToolResult, out Out, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		defer reportProgress(ctx, request)()
		err = boundary.CheckKey(ctx, s.kernel, s.outside.Key())
		if err == nil {
			out, err = call(ctx, in)
		} else if !tool.Annotations.ReadOnlyHint {
			s.logRefusedCall(ctx, tool.Name)
		}
		if err != nil {
			return nil, out, s.forAgent(err)
		}
		result, canFail := any(out).(failer)
		return &sdk.CallToolResult{IsError: canFail && result.failed()}, out, nil
	})
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[statement.Verdict]():      oneOf(statement.Allow, statement.NeedsApproval, statement.NotYet, statement.Deny),
		reflect.TypeFor[statement.TicketStatus](): oneOf(statement.TicketStatuses()...),
		reflect.TypeFor[vqx.Mode]():               oneOf(vqx.Bootstrap, vqx.Compact),
		reflect.TypeFor[waitSeconds]():            {Type: "integer", Minimum: new(1.0), Maximum: new(float64(maxWaitSeconds))},
	}})
	if err != nil {
		panic(err) // the types are this package's own
	}
	dropNull(schema)
	return schema
}

func oneOf[S ~string](values ...S) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// dropNull gives slices and pointers one type, where Go's nil would add "null":
// some models' tool formats take no list of types.
func dropNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	dropNull(schema.Items)
	for _, property := range schema.Properties {
		dropNull(property)
	}
}
