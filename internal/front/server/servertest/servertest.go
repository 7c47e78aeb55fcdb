// Package servertest runs a real server on loopback for a test.
package servertest

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/front/server"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Server serves a store until the test ends.
type Server struct {
	*server.Server
	// URL is http://localhost:PORT, a name that browsers accept for passkeys.
	URL string
	// Stop stops the server, and returns when it has.
	Stop func()

	t     testing.TB
	root  string
	clock func() time.Time
}

// Start serves a store. Options, if not nil, is told the server's URL.
func Start(t testing.TB, k *kernel.Kernel, options func(url string) server.Options) *Server {
	t.Helper()
	return StartAt(t, k, "127.0.0.1:0", options)
}

// StartAt is Start on a given address.
func StartAt(t testing.TB, k *kernel.Kernel, address string, options func(url string) server.Options) *Server {
	t.Helper()
	listener, err := server.Listen(address, nil)
	require.NoError(t, err)
	s := &Server{URL: strings.Replace(listener.URL, "127.0.0.1", "localhost", 1), t: t, root: k.Workspace().Root, clock: k.Now}
	chosen := server.Options{URL: s.URL}
	if options != nil {
		chosen = options(s.URL)
	}
	s.Server = server.New(k, chosen)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx, listener) }()
	s.Stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})
	t.Cleanup(s.Stop)
	return s
}

// Workspace returns the store's workspace as another user has it, who is linked to the server.
func (s *Server) Workspace() workspace.Workspace {
	return workspace.Workspace{Root: s.root, Roots: []string{s.root}, Server: s.URL, DB: filepath.Join(s.t.TempDir(), "link")}
}

// Link returns a link that logs in with a key. It is the Transport for Options.More.
func (s *Server) Link(key ssh.Signer) *remote.Link {
	link := remote.NewLink(overhttp.New(s.URL), s.Workspace(), func() (ssh.Signer, error) { return key, nil })
	link.Clock = s.clock
	s.t.Cleanup(func() { _ = link.Close() })
	return link
}

// Client returns a client that logs in with a key.
func (s *Server) Client(key ssh.Signer) *kernel.Client {
	return kernel.NewClient(s.Link(key), s.Workspace())
}
