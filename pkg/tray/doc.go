// Package tray runs commands only as policy and signed approvals allow.
//
// Start at [Open], then [Tray.Run] for an entry of the workspace's manifest,
// .zqk/tray.yaml, or [Tray.Verify] to check its signed_by against the graph.
// The manifest is only a list of commands: whoever edits it gains nothing,
// because trust comes from the store.
//
// No shell is involved. The workspace files that a command names are hashed,
// and a signature or an approval holds only for those contents.
package tray
