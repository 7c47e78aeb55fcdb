// Package server offers a store to a team, as JSON over HTTP. Start at [New].
//
// It decides nothing. It finds out whose key a caller has, and hands the call to the store
// as that account may use it.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Options adjust a Server. The zero value is ready.
type Options struct {
	// URL is where people reach the server, as from workspace.ParseServer. A login must name
	// that. If it is empty, or the listener's own address, any spelling of that address will do.
	URL string
	// Inbox gets every path that is not the API's. It authenticates its own visitors.
	Inbox http.Handler
	// More returns further methods, for an active account that has logged in. It is called
	// again when the account changes, and must return the same names for every account.
	More func(caller graph.Account) []remote.Handler
	// Logger gets no token, signature, body or path.
	Logger *slog.Logger
	// Rate is the calls a second that one account may make; defaultRate if zero.
	Rate int
	// Witnesses, if not nil, adds how they have answered to the metrics.
	Witnesses *witness.Keeper
}

// A Server is an http.Handler, and [Server.Serve] runs it within the limits on connections.
type Server struct {
	kernel  *kernel.Kernel
	options Options
	log     *slog.Logger

	// names are those by which a login may know the server.
	names []string
	// mayHaveProxy is set if the server goes by another name than its listener's.
	mayHaveProxy bool
	// open are the methods that need no token.
	open map[string]remote.Handler
	// callers has a *caller for each account that has logged in.
	callers sync.Map

	stamps    stamps
	peers     peers.Group
	strangers addressLimits
	answers   answers
	waiters   waiters
	metrics   metrics
	// bulk has a place for each call that is being served with a large body or answer.
	bulk chan struct{}

	described   sync.Once
	description []byte

	// life ends when the server begins to stop.
	life context.Context
	stop context.CancelFunc
}

// New returns a server of a store's file.
func New(k *kernel.Kernel, options Options) *Server {
	options.Rate = cmp.Or(options.Rate, defaultRate)
	s := &Server{
		kernel: k, options: options, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		stamps: newStamps(newSecret(), k.Now), bulk: make(chan struct{}, bulkCalls),
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.open = byName(remote.GetChallenge.Handle(maxLogin, s.challenge), remote.LogIn.Handle(maxLogin, s.logIn))
	if options.URL != "" {
		s.names, s.mayHaveProxy = []string{options.URL}, true
	}
	return s
}

func byName(handlers ...remote.Handler) map[string]remote.Handler {
	named := make(map[string]remote.Handler, len(handlers))
	for _, handler := range handlers {
		named[handler.Name] = handler
	}
	return named
}

// methodsFor returns the methods that need a token, as one account gets them.
func (s *Server) methodsFor(account graph.Account) map[string]remote.Handler {
	store := held{s.kernel.Serving(account.ID), s}
	handlers := append(remote.ServedHandlers(store), remote.WaitForTicket.Handle(maxLogin, func(ctx context.Context, id statement.TicketID) (remote.None, error) {
		return remote.None{}, store.waitForTicket(ctx, id)
	}))
	handlers = append(handlers, witness.Log{Kernel: s.kernel}.Handlers()...)
	if s.options.More != nil {
		handlers = append(handlers, s.options.More(account)...)
	}
	return byName(handlers...)
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.doubtProxy(r)
	if method, ok := strings.CutPrefix(r.URL.Path, overhttp.Prefix); ok {
		status := s.serveCall(w, r, method)
		if method == remote.CheckName && status == http.StatusOK {
			s.serveMoreChecks(http.NewResponseController(w), r)
		}
		return
	}
	if !s.strangers.allow(r) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests from this address", http.StatusTooManyRequests)
		return
	}
	switch path := r.URL.Path; {
	case path == "/healthz":
		s.serveHealth(w, r)
	case path == "/openapi.json":
		w.Header().Set("Content-Type", overhttp.ContentType)
		_, _ = w.Write(s.openAPI())
	case path == "/metrics" && s.onlyLocal(r):
		s.serveMetrics(w, r)
	case path == "/metrics":
		http.Error(w, "metrics are on the address of --metrics", http.StatusForbidden)
	case s.options.Inbox != nil:
		http.MaxBytesHandler(s.options.Inbox, remote.SmallBody).ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) doubtProxy(r *http.Request) {
	if !s.mayHaveProxy {
		delete(r.Header, overhttp.ProxyHeader) // or anyone on this machine could pass for many
	}
}

// onlyLocal reports whether a request is from this machine, to a server with no proxy before it.
func (s *Server) onlyLocal(r *http.Request) bool {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return (host == "" || workspace.IsLoopback(host)) && !strings.HasPrefix(s.options.URL, "https:")
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if _, err := s.kernel.Overview(ctx); err != nil || s.life.Err() != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
