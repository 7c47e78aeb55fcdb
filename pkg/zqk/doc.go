// Package zqk holds what is particular to ZQK: its files, how it classes command
// lines, what it signs, and its built-in tray entries.
//
// Start at [Read], which reads a workspace's accounts and roles for a change set,
// or at [ReadOnly] and [MayDeleteGovernance], which the rules consult for
// commands that run zqk.
package zqk
