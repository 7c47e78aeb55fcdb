// Package statement defines what is signed and what is logged.
//
// Start at [Request], which is what a program asks for. A [Statement] wraps one
// [Body] with who, where and when; an [Envelope] is its exact bytes plus a
// signature; a [Record] is an envelope as the log keeps it. Everything here is
// plain data with a shape check. Package kernel does the work.
package statement
