package graph

import (
	"iter"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A NodeID names any node: an account, policy, ticket or intent by its id, a
// key by its fingerprint, and the rest as RoleNode and EntryNode spell them.
type NodeID string

// SettingsNode is the one node that holds the store's settings.
const SettingsNode NodeID = "settings"

const (
	rolePrefix  = "role:"
	entryPrefix = "entry:"
)

// RoleNode returns a role's node id.
func RoleNode(name string) NodeID { return NodeID(rolePrefix + name) }

// EntryNode returns the node id of an adopted or revoked tray entry.
func EntryNode(digest statement.Digest) NodeID { return NodeID(entryPrefix + digest) }

// An EdgeType says how two nodes are related.
type EdgeType string

// The edge types. The first three are ZQK's.
const (
	EdgeProposed EdgeType = "PROPOSED" // account to the ticket that it opened
	EdgeApproved EdgeType = "APPROVED" // account to ticket, with its Vote
	EdgeModified EdgeType = "MODIFIED" // ticket to what it changed
	EdgeRejected EdgeType = "REJECTED" // account to ticket, with its Vote
	EdgeHasKey   EdgeType = "HAS_KEY"  // account to key
	EdgeHasRole  EdgeType = "HAS_ROLE" // account to role
	EdgeSent     EdgeType = "SENT"     // account to intent
	EdgeOpened   EdgeType = "OPENED"   // intent to the ticket that it opened or joined
)

// An Edge is identified by its ends and its type.
type Edge struct {
	From NodeID   `json:"from"`
	Type EdgeType `json:"type"`
	To   NodeID   `json:"to"`
	// Vote is set on EdgeApproved and EdgeRejected.
	Vote *Vote `json:"vote,omitzero"`
}

// Joined reports whether an EdgeOpened is from an intent that found its ticket open
// already. The ids that one record makes differ only in their prefix and last byte.
func (e Edge) Joined() bool {
	stem := func(id NodeID) NodeID { return id[len("INT-") : len(id)-len("ff")] }
	return e.Type == EdgeOpened && stem(e.From) != stem(e.To)
}

// A Vote is the proof on an approval or a rejection.
type Vote struct {
	Key statement.Fingerprint `json:"key"`
	// Signature covers the statement in the log at Record.
	Signature string    `json:"signature"`
	Record    uint64    `json:"record"`
	At        time.Time `json:"at"`
	Comment   string    `json:"comment,omitempty"`
	// Lasting are an approval's terms, and UsesBefore how often its ticket had been used.
	Lasting    *statement.Lasting `json:"lasting,omitzero"`
	UsesBefore int                `json:"uses_before,omitzero"`
}

func edgeKey(near NodeID, kind EdgeType, far NodeID) string {
	return string(near) + separator + string(kind) + separator + string(far)
}

// Edge returns one edge, if it exists.
func (g *Graph) Edge(from NodeID, kind EdgeType, to NodeID) (Edge, bool) {
	value, ok := g.rows.Get(outgoingRows + edgeKey(from, kind, to))
	edge := Edge{From: from, Type: kind, To: to}
	if len(value) > 0 {
		edge.Vote = decode[*Vote](value)
	}
	return edge, ok
}

// Outgoing yields the edges from a node: of one type, or of all if kind is "".
func (g *Graph) Outgoing(from NodeID, kind EdgeType) iter.Seq[Edge] {
	return g.edges(outgoingRows, from, kind)
}

// Incoming yields the edges to a node: of one type, or of all if kind is "".
func (g *Graph) Incoming(to NodeID, kind EdgeType) iter.Seq[Edge] {
	return g.edges(incomingRows, to, kind)
}

func (g *Graph) edges(index string, near NodeID, only EdgeType) iter.Seq[Edge] {
	prefix := index + string(near) + separator
	if only != "" {
		prefix += string(only) + separator
	}
	return func(yield func(Edge) bool) {
		for far := range g.rows.Scan(prefix, "") {
			kind := string(only)
			if only == "" {
				kind, far, _ = strings.Cut(far, separator)
			}
			edge := Edge{From: near, Type: EdgeType(kind), To: NodeID(far)}
			if index == incomingRows {
				edge.From, edge.To = edge.To, edge.From
			}
			if edge.Type == EdgeApproved || edge.Type == EdgeRejected {
				edge = must(g.Edge(edge.From, edge.Type, edge.To))
			}
			if !yield(edge) {
				return
			}
		}
	}
}

// PutEdge adds or replaces an edge.
func (w Writer) PutEdge(edge Edge) {
	var value []byte
	if edge.Vote != nil {
		value = encode(edge.Vote)
	}
	w.rows.Put(outgoingRows+edgeKey(edge.From, edge.Type, edge.To), value)
	w.rows.Put(incomingRows+edgeKey(edge.To, edge.Type, edge.From), nil)
}

// DeleteEdge removes an edge, if it exists.
func (w Writer) DeleteEdge(from NodeID, kind EdgeType, to NodeID) {
	w.rows.Delete(outgoingRows + edgeKey(from, kind, to))
	w.rows.Delete(incomingRows + edgeKey(to, kind, from))
}
