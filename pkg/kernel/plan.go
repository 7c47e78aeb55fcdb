package kernel

import (
	"slices"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Plan is what a change set would do.
type Plan struct {
	Diffs []Diff `json:"diffs"`
	// Consequences are what follows from it that the diffs do not show.
	Consequences []string `json:"consequences"`
	// LastKeyOf is set if it revokes keys of one admin, whom the quorum cannot do without. Only they can make that change.
	LastKeyOf statement.AccountID `json:"last_key_of,omitempty"`
	// Base is the size of the log that the plan holds for. As a Proposal's Base,
	// it makes the change fail if the diff would no longer be this one.
	Base uint64 `json:"base"`
}

// QuorumLost tells of a store that has too few admins who can vote.
const QuorumLost = "fewer admins can vote than the quorum needs, so no change can pass; docs/reliability.md has the way out, under \"A lost quorum\""

// A Diff is one node before and after, as lines that are safe to print. A node
// that does not exist has none.
type Diff struct {
	Node   graph.NodeID `json:"node"`
	Before []string     `json:"before"`
	After  []string     `json:"after"`
}

// PlanOptions adjust Plan. The zero value is ready.
type PlanOptions struct {
	// Base is the Base of the ticket that holds the changes, if one does.
	Base uint64 `json:"base,omitzero"`
	// Entries are tray entries to watch for a gain or a loss of trust.
	Entries []statement.Entry `json:"entries,omitempty"`
}

// AffectsTrust reports whether changes could alter which tray entries are trusted.
// If not, a Plan has no use for Entries.
func AffectsTrust(changes []statement.Change) bool {
	return slices.ContainsFunc(changes, signature.AffectsTrust)
}
