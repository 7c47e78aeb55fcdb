// Package mcp lets a sandboxed agent reach a store outside its sandbox, over
// the Model Context Protocol. Start at [Serve].
//
// The server acts as one agent account, and decides nothing: policy and people
// do. It can read more than its agent may, so package boundary settles what an
// answer may say of the machine that it runs on.
package mcp

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/jobs"
	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Options are what a server needs beside its agent.
type Options struct {
	Version string
	// For is the person for whom the agent works, who then cannot approve its commands. Whoever
	// configures the server says so, since a model could name anyone, or nobody.
	For statement.AccountID
	// In and Out carry the protocol, and nothing else.
	In  io.ReadCloser
	Out io.WriteCloser
	// Log gets the causes of errors that the agent may not see.
	Log io.Writer
}

type server struct {
	// inputs has each tool's schema.
	inputs map[string]*jsonschema.Schema
	// kernel is limited to what the agent may read and do.
	kernel  *kernel.Client
	account statement.AccountID
	person  statement.AccountID
	outside boundary.Outside
	// screen returns an error as the agent may read it.
	screen func(error) error
	log    *slog.Logger
	// life ends when the server is told to stop, and every call with it.
	life context.Context
	runs *jobs.Table[*run]
}

// Serve answers one client, for the agent that has the key, until the client closes its end or
// ctx ends. By the time it returns, every command that it started has ended, and that is in the log.
func Serve(ctx context.Context, k *kernel.Kernel, key *validation.KeyFile, options Options) error {
	if w := k.Workspace(); w.Registered().Root == "" {
		// A client starts its servers in any folder, often / or the home folder.
		return fault.New(workspace.ErrNone, "name the workspace with -C DIR, or add this folder with `kgov link`", "the store does not govern %s", w.Root)
	}
	account, err := k.AccountOf(ctx, key.PublicKey())
	if err != nil {
		return err
	}
	limited := k.As(account.ID)
	if err := boundary.CheckKey(ctx, limited, key); err != nil {
		return err
	}
	if err := key.Unlock(); err != nil {
		return err
	}
	desk := boundary.NewDesk(limited, account.ID, key, boundary.Log{Logger: slog.New(slog.NewTextHandler(options.Log, nil)), Where: "the MCP server's log"})
	return (&server{kernel: limited, account: account.ID, outside: desk, screen: desk.Screen}).serve(ctx, options)
}

// ServeInside is Serve for a server that is in a sandbox with its agent, and so has nothing to keep from it.
func ServeInside(ctx context.Context, b *broker.Client, options Options) error {
	return (&server{kernel: b.Store, account: b.Account, outside: b, screen: func(err error) error { return err }}).serve(ctx, options)
}

func (s *server) serve(ctx context.Context, options Options) error {
	s.log, s.life, s.runs = slog.New(slog.NewTextHandler(options.Log, nil)), ctx, jobs.NewTable[*run](ctx, maxRunning, keptRuns)
	defer s.runs.Close()
	s.person, s.inputs = options.For, map[string]*jsonschema.Schema{}
	protocol := sdk.NewServer(&sdk.Implementation{Name: "kgov", Version: options.Version}, &sdk.ServerOptions{
		Instructions: "You are " + string(s.account) + instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	protocol.AddReceivingMiddleware(omitNulls, s.explainArguments)
	s.addTools(protocol)
	err := protocol.Run(ctx, &sdk.IOTransport{Reader: options.In, Writer: options.Out, MaxLineLength: maxMessageBytes})
	if ctx.Err() != nil {
		return nil
	}
	return fault.WithHint(fault.Wrap(err, "talking to the MCP client"), "an MCP client starts this command; `kgov agent add ACC-ID` prints its configuration")
}

// forAgent puts an error and its next step in words that the agent may read.
func (s *server) forAgent(err error) error {
	err = s.screen(err)
	message := text.Clip(err.Error(), maxProse)
	next := kernel.Hint(err)
	if errors.Is(err, credential.ErrFound) { // its own hint names flags
		next = "leave it out; to give a command a credential, have your person set it for this server, and name the variable in secrets"
	}
	if next != "" {
		message += "\nnext: " + text.Clip(next, maxProse)
	}
	return errors.New(message)
}

// logRefusedCall has the store deny, and so log, the call of an agent that is suspended.
// Such an agent may read nothing, so its call cannot be worked out into a command.
func (s *server) logRefusedCall(ctx context.Context, tool string) {
	if _, err := s.kernel.Authorize(ctx, s.outside.Key(), kernel.Request{Action: statement.ActionMCP, Resource: "kgov/" + tool}); err != nil {
		s.log.Warn("a refused call is not in the log", "tool", tool, "cause", err.Error())
	}
}
