// Package graph is the typed view of a governance store: accounts, keys, roles,
// policies, tray entries, tickets and intents, and the edges between them,
// indexed both ways.
//
// Start at [Graph], which Kernel.View in package kernel hands out. A ticket's
// approvals are its incoming [EdgeApproved] edges. The graph is derived from
// the log and holds no rules; a [Writer] is for the code that derives it.
//
// Reads return no errors: damage ends the transaction instead (see package
// storage). Treat the slices and maps in returned nodes as read-only.
package graph
