// Package sandbox confines a program to a workspace, on Linux and as an ordinary user.
//
// [Start] runs this same program again as the first process of new namespaces, and
// sends it a plan, step by step. Everything is decided outside. The first process only
// carries out the steps, starts the confined program with no privileges, and then
// watches the covers, serves [Hold] and, on an older kernel, makes the program's connections.
//
// The package knows nothing of stores, tickets or policy.
package sandbox

import (
	"errors"
	"io"

	"github.com/zqk-governance/kgov/internal/filetree"
)

const (
	// ownFolder holds, inside, what the sandbox itself provides.
	ownFolder = "/run/kgov"
	// BrokerSocket is where [Sandbox.Broker] listens, inside.
	BrokerSocket = ownFolder + "/broker"
	// ProxyAddress is where [Sandbox.Proxy] listens, inside.
	ProxyAddress = "127.0.0.1:13128"
)

var (
	// ErrUnavailable means that this system cannot confine.
	ErrUnavailable = errors.New("the sandbox is not available")
	// ErrRefused means that what a Spec asks for cannot be confined.
	ErrRefused = errors.New("cannot be confined")
	// ErrBusy means that a sandbox has a file of the workspace open for writing.
	ErrBusy = errors.New("the workspace is being written")
	// ErrCoverLost means that a sandbox was stopped because a file that it must not
	// read or write was moved, removed or replaced from outside, or could not be covered.
	ErrCoverLost = errors.New("a cover was lost")
)

// A Spec says what to run, and what it may see. Its paths are absolute.
type Spec struct {
	// Root is the workspace, which is writable, at the same path inside.
	Root string
	// Dir is where the program starts. It defaults to Root.
	Dir string
	// Home is the folder that stands in for the user's home. It is made if need be, and
	// so is Home+".caches", which keeps what is added to the toolchains' caches.
	Home string
	// Read are further files and folders to show, read-only. One that the sandbox can write is refused.
	Read []string
	// Program, if set, is a file to show as Read does, unless it is in sight as a part of the workspace.
	Program string
	// Hide are files and folders to cover wherever they would show. kgov's state
	// directory and ssh-agent's socket need not be named.
	Hide []string
	// Private matches the workspace's files that are covered.
	Private filetree.Patterns
	// PrivateChanges, if set, gives what takes its place while the sandbox runs. No cover is taken away.
	// Closing it stops the sandbox.
	PrivateChanges <-chan filetree.Patterns
	// Argv is the program and its arguments. The program is looked up inside.
	Argv []string
	// Env is added, as NAME=value, to the sandbox's own variables: HOME, PATH, the
	// proxy, the locale and the toolchains'. It has no say in what is shown.
	Env []string
	// Holder, if set, is the hold that protects this very program, and so leaves it writable.
	// Any other holds it as usual.
	Holder *Held
	// Served is for a command that a server runs. Root is kgov's own copy, and so may be among
	// kgov's files. It has the machine's network, and so no broker or proxy. Of /etc it sees
	// only what every user can.
	Served bool
	// The streams are relayed, never handed over. Those that are terminals get a
	// terminal of the sandbox's own. A nil one is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A Held is a hold that is in force.
type Held struct {
	// Release ends it. It may be called again.
	Release func()
	// Descriptors are open until then. If this process ends, the hold lasts while another has them.
	Descriptors []uintptr
	// record is the path of its record in the registry.
	record string
}

// An Outcome is how a sandbox ended.
type Outcome struct {
	// Code is the program's exit code, or 128 plus the signal that ended it.
	Code int
	// CtrlC is set if that key ended it. Its own terminal took the key, so nothing outside got the signal.
	CtrlC bool
	// Changes are those to files that run by themselves later, in order of path.
	Changes []Change
}

// A Change is to a file that git, a shell, an editor or an agent's client obeys unasked.
type Change struct {
	// Path is from the root, or absolute if it is outside. Escape it to show it.
	Path string
	Kind ChangeKind
}

// A ChangeKind is a word for what happened to a file.
type ChangeKind string

// The kinds of change. Unreadable is of a folder that can no longer be searched.
const (
	Added      ChangeKind = "added"
	Changed    ChangeKind = "changed"
	Removed    ChangeKind = "removed"
	Unreadable ChangeKind = "unreadable"
)

// OwnHosts go round the proxy, to the sandbox's own loopback, where a test's servers listen.
const OwnHosts = "localhost,127.0.0.1,::1"
