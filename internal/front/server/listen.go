package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Listener is a bound address.
type Listener struct {
	net.Listener
	// URL is how a client on this machine names it.
	URL string
	// Certificate is nil for plain HTTP.
	Certificate *Certificate
}

// Listen binds HOST:PORT or unix:PATH. Without a certificate, the host must be this machine's loopback.
func Listen(address string, certificate *Certificate) (*Listener, error) {
	if _, isSocket := workspace.SocketOf(address); isSocket {
		if certificate != nil {
			return nil, fault.New(kernel.ErrMalformed, "leave out --tls-cert and --tls-key", "a Unix socket is served without TLS")
		}
		return listenOnSocket(address)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fault.New(kernel.ErrMalformed, "give HOST:PORT or unix:PATH", "%q is not an address to listen on", address)
	}
	scheme := "https"
	if certificate == nil {
		scheme = "http"
		if !workspace.IsLoopback(host) {
			return nil, fault.New(kernel.ErrMalformed, "add --tls-cert and --tls-key, or listen on 127.0.0.1 behind a proxy that has TLS",
				"plain HTTP is only for loopback, and %s can be reached from other machines", address)
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.WithHint(err, "choose another --listen, or stop what is using it")
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	url, err := workspace.ParseServer(scheme + "://" + net.JoinHostPort(host, port))
	return &Listener{listener, url, certificate}, err
}

func listenOnSocket(address string) (*Listener, error) {
	url, err := workspace.ParseServer(address)
	if err != nil {
		return nil, err
	}
	path, _ := workspace.SocketOf(url)
	// A server that was killed leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if strings.Contains(err.Error(), "refused") {
			_ = os.Remove(path) // or Listen says what is wrong
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fault.WithHint(err, "choose a short path in a folder that you can write, or stop what is using it")
	}
	// As on loopback, any user may connect, and only a key gets further.
	return &Listener{Listener: listener, URL: url}, os.Chmod(path, 0o666) //nolint:gosec // see above
}

// names are the spellings of the listener's own address. Another program may have the same
// port at any other.
func (l *Listener) names() []string {
	address, ok := l.Addr().(*net.TCPAddr)
	if !ok {
		return []string{l.URL}
	}
	var hosts []string
	switch {
	case address.IP.IsUnspecified():
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	case address.IP.IsLoopback():
		hosts = []string{"localhost", address.IP.String()}
	}
	names := []string{l.URL}
	scheme, _, _ := strings.Cut(l.URL, ":")
	for _, host := range hosts {
		name, _ := workspace.ParseServer(scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port)))
		names = append(names, name)
	}
	return names
}

// Serve answers until ctx ends. It then takes no new calls, tells those who wait to come
// back, and gives the rest stopTime to end. Call it once.
func (s *Server) Serve(ctx context.Context, listener *Listener) error {
	defer s.stop()
	own := listener.names()
	if s.options.URL == "" || slices.Contains(own, s.options.URL) {
		s.names, s.mayHaveProxy = own, false
	}
	var accepted net.Listener = newConnections(listener, &s.metrics, MaxConnections)
	if listener.Certificate != nil {
		accepted = tls.NewListener(accepted, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: listener.Certificate.get})
	}
	return s.run(ctx, s, accepted)
}

// ServeMonitoring is Serve for health and metrics alone, in plain HTTP.
func (s *Server) ServeMonitoring(ctx context.Context, listener net.Listener) error {
	return s.run(ctx, s.monitoring(), newConnections(listener, new(metrics), maxMonitoring))
}

func (s *Server) run(ctx context.Context, handler http.Handler, listener net.Listener) error {
	back := newReturns(listener.Addr())
	defer back.close()
	calls, endCalls := context.WithCancel(context.WithValue(context.Background(), returnsKey{}, back))
	defer endCalls()
	server := &http.Server{
		Handler: handler, ReadTimeout: sendingTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeader,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), BaseContext: func(net.Listener) context.Context { return calls },
	}
	go func() { _ = server.Serve(back) }() // it ends only when it is closed
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.stop()
	// What is still going after a moment is a stream or a wait, which only ends when it is told to.
	defer time.AfterFunc(2*time.Second, endCalls).Stop()
	bounded, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	if err := errors.Join(server.Shutdown(bounded), back.await(bounded)); errors.Is(err, context.DeadlineExceeded) {
		s.log.Warn("calls were cut off")
	}
	return server.Close()
}
