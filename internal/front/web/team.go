package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// TeamOptions say where a Team is served.
type TeamOptions struct {
	// URL is the server's, as people reach it.
	URL string
	// Logger hears of each login, refusal and signature, and of no secret. It may be nil.
	Logger *slog.Logger
	// Peers, if set, are the other servers of the log, which then share the sessions.
	Peers peers.Group
}

// A Team is the inbox of everyone in a store. It holds no key: a person signs each
// statement with a passkey, and the rules check it like any other.
type Team struct {
	// plain has the store and the templates, and belongs to nobody.
	plain  *Server
	kernel *kernel.Client
	logger *slog.Logger
	store  statement.Digest
	origin statement.Origin
	// host is the only Host header that gets a page.
	host string

	logins   *logins
	sessions sessions
	// strangers counts by address, and people by account.
	strangers, people *limiter
	handler           http.Handler
}

// NewTeam returns the handler for every path that is not the API's.
func NewTeam(ctx context.Context, k *kernel.Client, options TeamOptions) (*Team, error) {
	origin, err := kernel.InboxOrigin(options.URL)
	if err != nil {
		return nil, err
	}
	overview, err := k.Overview(ctx)
	if err != nil {
		return nil, err
	}
	t := &Team{
		plain: &Server{kernel: k, project: overview.Settings.Project, lookout: new(present.Lookout)}, kernel: k, logger: options.Logger, store: overview.Checkpoint.Store, origin: origin,
		logins: newLogins(k.Now), strangers: newLimiter(k.Now, attemptsAMinute), people: newLimiter(k.Now, pagesAMinute),
	}
	_, t.host, _ = strings.Cut(string(origin), "://")
	if t.logger == nil {
		t.logger = slog.New(slog.DiscardHandler)
	}
	t.sessions = t.logins
	if options.Peers != nil {
		if err := t.join(ctx, options.Peers); err != nil {
			return nil, err
		}
	}
	t.handler = protect(t.routes())
	t.plain.templates, err = t.plain.parseTemplates()
	return t, err
}

func (t *Team) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setHeaders(w.Header())
	switch {
	case strings.EqualFold(r.Host, t.host), strings.EqualFold(r.Host, t.host+":443"):
		t.handler.ServeHTTP(w, r)
	case r.Method == http.MethodGet && t.isAlias(r.Host):
		http.Redirect(w, r, string(t.origin)+"/"+strings.TrimLeft(r.URL.RequestURI(), "/"), http.StatusSeeOther)
	default:
		http.Error(w, "the inbox is at "+string(t.origin)+"; a proxy must pass the Host header on", http.StatusMisdirectedRequest)
	}
}

// isAlias reports whether a host is another spelling of the inbox's, as 127.0.0.1 is of localhost.
func (t *Team) isAlias(host string) bool {
	scheme, _, _ := strings.Cut(string(t.origin), ":")
	origin, _ := kernel.InboxOrigin(scheme + "://" + host)
	return origin == t.origin
}

func (t *Team) routes() http.Handler {
	mux := http.NewServeMux()
	serveAssets(mux)
	mux.Handle("GET /{$}", t.outside(t.home))
	mux.Handle("GET /enter", t.outside(t.openLink))
	mux.Handle("GET /invite", t.outside(t.openLink))
	mux.Handle("POST /login", t.outside(t.loginByPasskey))
	mux.Handle("POST /enter", t.outside(t.loginByLink))
	mux.Handle("POST /invite", t.outside(t.welcome))
	mux.Handle("POST /invite-key", t.outside(t.askForProof))
	mux.Handle("POST /invite-proof", t.outside(t.proposePasskey))

	for name, show := range pages() {
		mux.Handle("GET /"+name, t.inside(byPerson, onPages(show)))
	}
	mux.Handle("GET /{other...}", t.inside(byScript, onPages((*Server).noSuchPage)))
	mux.Handle("GET /inbox-now", t.inside(byScript, onPages((*Server).inboxNow)))
	mux.Handle("GET /pulse", t.inside(byScript, onPages((*Server).pulse)))
	mux.Handle("POST /vote", t.inside(byPerson, onPages((*Server).vote)))
	mux.Handle("POST /always", t.inside(byPerson, onPages((*Server).proposeAlways)))
	mux.Handle("POST /revoke", t.inside(byPerson, t.revoke))
	mux.Handle("POST /sign", t.inside(byPerson, t.sign))
	mux.Handle("POST /lock", t.inside(byPerson, t.logOut))
	return mux
}

// A call is a visit by a person who is logged in, with the pages as they see them.
type call struct {
	visit
	login *login
	pages *Server
}

func onPages(show func(*Server, visit) error) func(call) error {
	return func(c call) error { return show(c.pages, c.visit) }
}

// outside serves those who are not logged in. Only a POST costs a signature check.
func (t *Team) outside(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && !t.strangers.allow(w, addressOf(r)) {
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxStrangerBytes)
		err := r.ParseForm()
		if err != nil {
			err = unreadable(err)
		} else {
			err = handle(visit{Request: r, writer: w})
		}
		if err != nil {
			t.turnAway(w, r, err)
		}
	}
}

// turnAway explains a refusal to a stranger, and tells only the log of any other failure.
func (t *Team) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	t.logger.Warn("inbox: refused", "path", r.URL.Path, "address", addressOf(r), "error", err.Error())
	status := statusOf(err)
	switch status {
	case http.StatusConflict:
		status = http.StatusForbidden
	case http.StatusInternalServerError:
		err = fault.WithHint(errors.New("the server failed"), "try again; its log says why")
	}
	t.plain.outside(w, status, view{"turned-away", noticeOf(err)})
}

// inside lets through only the requests of a person whose key and account still stand.
func (t *Team) inside(active activity, handle func(call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		l, err := t.admit(r, active)
		if err != nil {
			t.turnAway(w, r, err)
			return
		}
		if l == nil {
			t.askToLogIn(w, http.StatusForbidden, r.URL.RequestURI(), nil)
			return
		}
		if !t.people.allow(w, string(l.account)) {
			return
		}
		c := call{visit{r, t.sessions.keeping(r.Context(), l, w), &l.session}, l, l.pages}
		err = r.ParseForm()
		switch {
		case err != nil:
			err = unreadable(err)
		case !c.hasToken():
			c.refuseForm()
		default:
			err = handle(c)
		}
		if waiting, ok := errors.AsType[*draft](err); ok {
			err = t.askToSign(c, waiting)
		}
		if err != nil {
			c.pages.fail(c.visit, err)
		}
	}
}

// admit asks the store every time, so a revocation needs no message to take effect. It
// returns nil for a request with no session.
func (t *Team) admit(r *http.Request, active activity) (*login, error) {
	cookie, err := r.Cookie(t.cookie("").Name)
	if errors.Is(err, http.ErrNoCookie) {
		return nil, nil
	}
	l, err := t.sessions.find(r.Context(), cookie.Value, active)
	if l == nil {
		return nil, err
	}
	account, err := t.kernel.Person(r.Context(), l.key)
	switch {
	case err != nil && !errors.Is(err, kernel.ErrInvalid):
		return nil, err
	case err == nil && account.Changed == l.accountChanged:
		return l, nil
	}
	t.logger.Info("inbox: session ended", "account", l.account, "key", l.key)
	return nil, t.sessions.end(r.Context(), l)
}

// cookie is Lax, so that the link in a notification opens its ticket. No GET changes anything.
func (t *Team) cookie(value string) *http.Cookie {
	c := &http.Cookie{Name: "kgov-team", Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if strings.HasPrefix(string(t.origin), "https:") {
		c.Name, c.Secure = "__Host-"+c.Name, true
	}
	return c
}

func (t *Team) pagesOf(l *login) *Server {
	options := Options{Account: l.account, ReadOnly: "you logged in with a link. Vote with `kgov ticket approve`, or log in with a passkey"}
	if l.passkey != nil {
		options.Signer = kernel.HeldKey{Public: l.passkey, Send: func(ctx context.Context, body statement.Body) (kernel.Decision, error) {
			return kernel.Decision{}, t.prepare(ctx, l, body)
		}}
	}
	return &Server{kernel: t.kernel, options: options, project: t.plain.project, templates: t.plain.templates, lookout: t.plain.lookout, shared: true}
}

// localPage returns the page of this inbox that a path names, or else the first page.
func localPage(path string) string {
	u, err := url.Parse(path)
	if err != nil || pages()[strings.TrimPrefix(u.Path, "/")] == nil {
		return "/inbox"
	}
	return (&url.URL{Path: u.Path, RawQuery: u.Query().Encode()}).String()
}
