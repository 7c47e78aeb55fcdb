// Package boundary is where an agent that is kept from the machine meets it: over MCP, or
// through a sandbox's broker. It settles what is believed of such an agent, which is only
// the [Words] that it asks for, and what an answer may tell it.
//
// Start at [NewDesk]. Every error on its way to the agent goes through [Desk.Screen].
package boundary

import (
	"context"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// Outside is what the agent can have done for it: by a [Desk], or by a client of one.
type Outside interface {
	// Key signs what the agent says for itself. A request to run an entry that frames are
	// about needs only its Resource and Reason.
	Key() kernel.HeldKey
	// Describe returns the request that the words make.
	Describe(context.Context, Words) (Described, error)
	// Check says what that request would get.
	Check(context.Context, Words) (kernel.Decision, error)
	// Run asks for the command, and runs it if it is allowed. The words take the place of
	// the options that they have too.
	Run(context.Context, Words, tray.RunOptions) (tray.Result, error)
}

// Words are all that an agent says of a command. Just one of Entry, Typed and Ticket is set.
type Words struct {
	Entry string `json:"entry,omitempty"`
	// Typed is a command with no entry, so its name, pins and signature count for nothing.
	Typed *statement.Entry `json:"typed,omitzero"`
	// Ticket is a snapshot's. It is not for Check.
	Ticket statement.TicketID `json:"ticket,omitempty"`
	// Worktree is the path from the root of the git worktree that the agent is in, if any.
	Worktree string `json:"worktree,omitempty"`

	Args      []string            `json:"args,omitempty"`
	Reason    string              `json:"reason,omitempty"`
	For       statement.AccountID `json:"for,omitempty"`
	Params    map[string]string   `json:"params,omitempty"`
	NotSecret bool                `json:"not_secret,omitzero"`
}

// In returns options that say what the words do.
func (w Words) In(options tray.RunOptions) tray.RunOptions {
	options.Args, options.Reason, options.For, options.Params, options.NotSecret = w.Args, w.Reason, w.For, w.Params, w.NotSecret
	return options
}

// Staleness says what has changed under an open ticket for a command that runs outside. What cannot be
// compared is not known to be stale.
func Staleness(ctx context.Context, outside Outside, ticket kernel.Ticket) string {
	request := ticket.Subject.Request
	if !ticket.Status.Open() || request == nil || request.Command == nil || request.Command.Entry.Run == statement.RunSnapshot {
		return ""
	}
	now, err := outside.Check(ctx, Words{Ticket: ticket.ID})
	if err != nil || now.Replaces != ticket.ID {
		return ""
	}
	return now.Reason
}

// Described is a command as it would run outside.
type Described struct {
	Request kernel.Request `json:"request"`
	// Unset are the variables that it asks to be passed, and that are not set out there.
	Unset []string `json:"unset,omitempty"`
}
