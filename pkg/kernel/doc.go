// Package kernel is the API of a governance store. It answers one question and
// keeps the proof: may this account do exactly this, now?
//
// Start at [Find], then [Kernel.Gate], which asks, waits for approval if that
// is needed, acts, and records the outcome:
//
//	k, err := kernel.Find(".")
//	...
//	defer k.Close()
//	request := kernel.Request{Action: "object.delete", Resource: "POL-7"}
//	err = k.Gate(ctx, signer, request, nil, func() error { return remove("POL-7") })
//
// The steps are also there one by one: [Kernel.Authorize], [Kernel.Wait] and
// [Kernel.Finish]. [Kernel.Check] decides and writes nothing. Every signed write
// is a statement that goes through [Kernel.Submit]. [Kernel.View] reads the
// graph, and [Kernel.Audit] replays the log. Package validation loads keys, and
// package tray runs commands.
//
// A denial is a [Decision], not an error, and the zero Decision allows nothing.
// Calls are safe for concurrent use, stop when their context ends, and see what
// other processes wrote. Nothing here prints, exits or keeps global state.
package kernel
