// Package zqk holds what is particular to ZQK: how it classes command lines,
// what it signs, and its built-in tray entries.
//
// Start at [ReadOnly] and [MayDeleteGovernance], which the rules consult for
// commands that run zqk.
package zqk
