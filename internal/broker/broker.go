// Package broker is a sandbox's one way out. Outside, [Serve] holds an agent's key and answers
// on a Unix socket. Inside, [Dial] gives kgov what it would otherwise get from the store's
// file and from that key.
//
// It offers the methods of a kernel.Service, limited to the agent, and those of a
// boundary.Desk. Only values and bytes cross: never a descriptor or a signature.
package broker

import (
	"os"
	"runtime"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// Variable names the broker's socket, inside a sandbox.
const Variable = "KGOV_BROKER"

// Socket returns the path of the broker's socket, or "" outside a sandbox. A client may start
// its MCP servers without the variable. Set to nothing, it lets kgov use a store of its own.
func Socket() string {
	path, set := os.LookupEnv(Variable)
	if set || runtime.GOOS != "linux" {
		return path
	}
	if _, err := os.Lstat(sandbox.BrokerSocket); err != nil {
		return ""
	}
	return sandbox.BrokerSocket
}

// The broker's own methods.
const (
	hello    remote.Method[remote.None, greeting]              = "hello"
	send     remote.Method[statement.Body, kernel.Decision]    = "send"
	describe remote.Method[boundary.Words, boundary.Described] = "describe_command"
	check    remote.Method[boundary.Words, kernel.Decision]    = "check_command"
	run      remote.Method[runInput, tray.Result]              = "run_command"
)

// A greeting says whom and what a broker serves.
type greeting struct {
	Account statement.AccountID `json:"account"`
	// Key is in SSH's wire format.
	Key  []byte `json:"key"`
	Root string `json:"root"`
}

type runInput struct {
	Words       boundary.Words    `json:"words"`
	Attachments map[string][]byte `json:"attachments,omitempty"`
	Wait        bool              `json:"wait,omitzero"`
	WaitNanos   int64             `json:"wait_nanos,omitzero"`
	// HasStdin is set if the caller has input to give, and Input says how a ticket binds it.
	HasStdin bool           `json:"has_stdin,omitzero"`
	Input    tray.InputMode `json:"input,omitzero"`
}

// The broker's notes during a run.
const (
	noteAccepted = "accepted" // the caller may send notes now
	noteStdout   = "stdout"
	noteStderr   = "stderr"
	noteNotice   = "notice"   // a line
	noteWaiting  = "waiting"  // a decision
	noteStarting = "starting" // a decision
	noteCatch    = "catch"    // asks for signals from now on
	noteRead     = "read"     // asks for one noteStdin
)

// The caller's notes.
const (
	noteStdin  = "stdin"  // empty at the input's end
	noteSignal = "signal" // its number, as one byte
	noteStop   = "stop"   // with a body, a run on a server's runner is cancelled too
)

// kinds are the kinds of error that callers inside tell apart.
func kinds() []remote.Kind {
	return []remote.Kind{
		{Name: "outside", Err: tray.ErrOutside}, {Name: "unpinned", Err: tray.ErrUnpinned},
		{Name: "incomplete", Err: tray.ErrIncomplete}, {Name: "held_back", Err: tray.ErrHeldBack}, {Name: "writing", Err: tray.ErrWriting}, {Name: "detached", Err: tray.ErrDetached},
	}
}
