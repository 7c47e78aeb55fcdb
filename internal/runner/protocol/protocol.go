// Package protocol is the calls between a requester and a server's runner. Any of them can
// be made twice with no harm, as a link does when an answer is lost.
package protocol

import (
	"time"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The runner's methods. A run goes by the position of the record that allowed it.
const (
	// Submit takes a signed request for an entry that says runner, and starts it if it is allowed.
	Submit remote.Method[statement.Envelope, kernel.Decision] = "runner_submit"
	// Follow returns what a run has printed. It waits a while if there is nothing new.
	Follow remote.Method[Position, Progress] = remote.RunnerFollow
	// Fetch returns a part of an output, and nothing at its end.
	Fetch  remote.Method[Part, []byte]        = remote.RunnerFetch
	Cancel remote.Method[uint64, remote.None] = "runner_cancel"
	// List returns the runs that the runner still has and the caller may read.
	List remote.Method[remote.None, []Run] = remote.RunnerList
)

// A Position is a number of bytes into what a run has printed.
type Position struct {
	Run    uint64 `json:"run"`
	Offset int64  `json:"offset"`
}

// Progress is what came after a Position.
type Progress struct {
	// Skipped counts the bytes before Pieces that the runner no longer has.
	Skipped int64   `json:"skipped,omitzero"`
	Pieces  []Piece `json:"pieces,omitempty"`
	Next    int64   `json:"next"`
	// End is set with the last pieces.
	End *End `json:"end,omitzero"`
}

// A Piece is some of one stream, with the secrets masked.
type Piece struct {
	Stderr bool   `json:"stderr,omitzero"`
	Bytes  []byte `json:"bytes"`
}

// An End is how a run turned out.
type End struct {
	// Forgotten is set if this is from the log: what the run printed and wrote is no longer offered.
	Forgotten bool `json:"forgotten,omitzero"`
	Started   bool `json:"started"`
	ExitCode  int  `json:"exit_code"`
	TimedOut  bool `json:"timed_out,omitzero"`
	Cancelled bool `json:"cancelled,omitzero"`
	// Error is whatever else went wrong.
	Error   string   `json:"error,omitempty"`
	Outputs []Output `json:"outputs,omitempty"`
	// HeldBack are the first of the outputs that stay on the server, and Kept the first of
	// the other files that it wrote.
	HeldBack []string `json:"held_back,omitempty"`
	Kept     []string `json:"kept,omitempty"`
}

// An Output is a file for the requester.
type Output struct {
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	Runnable bool   `json:"runnable,omitzero"`
	// Shared is set if others than its owner could read it.
	Shared bool `json:"shared,omitzero"`
}

// A Part is a place in one of an End's Outputs.
type Part struct {
	Run    uint64 `json:"run"`
	Output int    `json:"output"`
	Offset int64  `json:"offset"`
}

// A Run is one line of a List.
type Run struct {
	Run       uint64              `json:"run"`
	Entry     string              `json:"entry"`
	Requester statement.AccountID `json:"requester"`
	Ticket    statement.TicketID  `json:"ticket,omitempty"`
	StartedAt time.Time           `json:"started_at"`
	// ExitCode is absent while it runs.
	ExitCode *int `json:"exit_code,omitzero"`
}
