// Package web is the inbox in a browser. It shows what package present says and
// votes through the kernel, so it has no rules of its own.
//
// A [Server] is one person's, and holds an unlocked key, which makes the way in the
// part to read: guard.go has the checks on every request, and session.go the secrets.
// A [Team] shows the same pages to many people, who sign with passkeys.
package web

import (
	"context"
	"embed"
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

//go:embed assets templates
var files embed.FS

// Options say whose inbox a Server is.
type Options struct {
	// Account is whose tickets come first. It may be empty if Signer is nil.
	Account statement.AccountID
	// Signer is Account's key, and must ask for no passphrase. Without one the
	// pages are read-only, and give ReadOnly as the reason.
	Signer   ssh.Signer
	ReadOnly string
	// Port is on 127.0.0.1. Zero takes a free one.
	Port uint16
	// Idle is how long a session, or a link, lasts without being used.
	Idle time.Duration
	// Announce tells the terminal of each entry, vote and lock. It is called
	// from many goroutines.
	Announce func(event string)
}

// A Server shows one store to one person. One from Listen serves a browser at a time.
type Server struct {
	kernel    *kernel.Client
	options   Options
	project   string
	templates *template.Template
	lookout   *present.Lookout
	// shared is set on the pages of a Team, which has its own way in and needs no more fields.
	shared bool

	listener net.Listener
	// host is the only Host header that is answered.
	host string
	door door
}

// Listen opens the port. Nobody can enter until NewLink is called.
func Listen(ctx context.Context, k *kernel.Client, options Options) (*Server, error) {
	s := &Server{kernel: k, options: options, lookout: new(present.Lookout), door: door{now: k.Now, idle: options.Idle, announce: options.Announce}}
	overview, err := k.Overview(ctx)
	if err != nil {
		return nil, err
	}
	s.project = overview.Settings.Project
	if s.templates, err = s.parseTemplates(); err != nil {
		return nil, err
	}
	loopback := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), options.Port)
	if s.listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(loopback)); err != nil {
		return nil, fault.WithHint(err, "choose another --port, or leave it out to take a free one")
	}
	s.host = strings.TrimSuffix(s.listener.Addr().String(), ":80") // as browsers spell it
	return s, nil
}

// NewLink ends the session and any earlier link, and returns a link that lets
// one browser in, once. Whoever has it can vote with the key.
func (s *Server) NewLink() string { return "http://" + s.host + "/enter?code=" + s.door.newCode() }

// Serve answers until ctx ends, and then closes the port.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: s.guard(s.routes()), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, DisableGeneralOptionsHandler: true,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			s.door.watch()
		case err := <-failed:
			return err
		case <-ctx.Done():
			// A vote under way gets a moment to be answered; a browser's spare
			// connections would hold Shutdown for longer.
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
			defer cancel()
			_ = server.Shutdown(grace)
			return server.Close()
		}
	}
}

// routes keeps every page directly under the session's path, so that links are
// relative and no page spells that path out.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	serveAssets(mux)
	mux.HandleFunc("GET /enter", s.enter)
	s.routeTicketLinks(mux)
	mux.HandleFunc("/", s.locked)
	for name, show := range pages() {
		mux.Handle("GET /{session}/"+name, s.inside(byPerson, func(v visit) error { return show(s, v) }))
	}
	mux.Handle("GET /{session}/{other...}", s.inside(byScript, s.noSuchPage))
	mux.Handle("GET /{session}/inbox-now", s.inside(byScript, s.inboxNow))
	mux.Handle("GET /{session}/pulse", s.inside(byScript, s.pulse))
	mux.Handle("POST /{session}/vote", s.inside(byPerson, s.vote))
	mux.Handle("POST /{session}/always", s.inside(byPerson, s.proposeAlways))
	mux.Handle("POST /{session}/lock", s.inside(byPerson, s.lock))
	return mux
}

// pages are those that a person opens, by name.
func pages() map[string]func(*Server, visit) error {
	return map[string]func(*Server, visit) error{
		"inbox": (*Server).inbox, "tickets": (*Server).tickets, "ticket": (*Server).ticket, "accounts": (*Server).accounts, "account": (*Server).account,
		"policies": (*Server).policies, "policy": (*Server).policy, "log": (*Server).log, "record": (*Server).record,
		"role": (*Server).role, "key": (*Server).key, "intent": (*Server).intent, "expiring": (*Server).expiring, "settings": (*Server).settings,
		"next": (*Server).next, "typing": (*Server).typing, "search": (*Server).search, "overview": (*Server).overview, "always": (*Server).always,
	}
}

func (*Server) noSuchPage(visit) error {
	return fault.New(kernel.ErrNotFound, "choose one from the menu", "there is no such page")
}

func serveAssets(mux *http.ServeMux) {
	for _, name := range []string{"assets/style.css", "assets/find.css", "assets/live.js", "assets/ballot.js", "assets/keys.js", "assets/find.js", "assets/passkey.js", "assets/icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, name) })
	}
}
