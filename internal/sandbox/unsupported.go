//go:build !linux

package sandbox

import (
	"context"
	"net"
	"os"
	"runtime"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
)

// Init does nothing on this system.
func Init() {}

// Available says that this system cannot confine.
func Available() error {
	return fault.New(ErrUnavailable, "run kgov in a Linux virtual machine, or in WSL 2 on Windows",
		"the sandbox needs Linux's namespaces, and this is %s", runtime.GOOS)
}

// A Sandbox never exists on this system.
type Sandbox struct{}

// Prepare does nothing on this system.
func Prepare() {}

// Start refuses.
func Start(context.Context, Spec) (*Sandbox, error) { return nil, Available() }

// Hold has no sandbox to hold.
func Hold(context.Context, string) (*Held, error) { return &Held{Release: func() {}}, nil }

// AlsoPrivate has no sandbox to ask.
func AlsoPrivate(string) (filetree.Patterns, error) { return nil, nil }

// Survey has nothing to note.
func Survey(context.Context, string, filetree.Patterns) (written func(path string) bool, err error) {
	return func(string) bool { return false }, nil
}

// Cover has no sandbox to cover anything in.
func Cover(context.Context, string, filetree.Patterns, func(path string) bool) error { return nil }

func (*Sandbox) Broker() net.Listener     { return nil }
func (*Sandbox) Proxy() net.Listener      { return nil }
func (*Sandbox) Stopped() <-chan struct{} { return nil }
func (*Sandbox) Signal(os.Signal)         {}
func (*Sandbox) Wait() (Outcome, error)   { return Outcome{}, Available() }

// Own has no folder to name.
func Own() string { return "" }

// Written has no sandbox to tell of.
func Written() []string { return nil }

// Repository matters to no sandbox here.
func Repository(root string) string { return root }
