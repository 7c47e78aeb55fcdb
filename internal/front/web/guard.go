package web

import (
	"net/http"

	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	cookieName    = "kgov"
	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxFormBytes has room for the longest comment, with every byte a line break.
	maxFormBytes = 6*statement.MaxReasonBytes + 1<<10
)

func setHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
}

// protect refuses forms that are too long, or that another site sent.
func protect(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxFormBytes))
}

// guard stands before everything that is served.
func (s *Server) guard(next http.Handler) http.Handler {
	next = protect(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w.Header())
		// A site that points its own name at 127.0.0.1 still sends that name.
		if r.Host != s.host {
			http.Error(w, "kgov ui answers only at the address that it printed", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A visit is a request from inside a session.
type visit struct {
	*http.Request
	writer  http.ResponseWriter
	session *session
}

// hasToken reports whether a form is one of the session's own. Reading needs no token.
func (v visit) hasToken() bool {
	return v.Method != http.MethodPost || sameSecret(v.PostFormValue("token"), v.session.token)
}

func (v visit) refuseForm() {
	http.Error(v.writer, "this form is not from this session; reload the page", http.StatusForbidden)
}

func unreadable(err error) error {
	return malformed("go back and send less, or reload the page", "the request cannot be read: %v", err)
}

// A handler answers a visit, or returns an error for the page to explain.
type handler func(visit) error

// inside lets through only the session's own requests.
func (s *Server) inside(active activity, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := visit{Request: r, writer: w}
		// Another server on this host can plant a cookie of the same name.
		for _, cookie := range r.CookiesNamed(cookieName) {
			v.session = s.door.admit(r.PathValue("session"), cookie.Value, active)
			if v.session != nil {
				break
			}
		}
		switch err := v.ParseForm(); {
		case v.session == nil:
			s.locked(w, r)
		case err != nil:
			s.fail(v, unreadable(err))
		case !v.hasToken():
			v.refuseForm()
		default:
			if err := handle(v); err != nil {
				s.fail(v, err)
			}
		}
	}
}

func (s *Server) enter(w http.ResponseWriter, r *http.Request) {
	// A link checker or a browser's guess at the next page must not spend the link.
	if r.Method != http.MethodGet || r.Header.Get("Sec-Purpose") != "" {
		s.locked(w, r)
		return
	}
	entered := s.door.enter(r.URL.Query().Get("code"))
	if entered == nil {
		s.outside(w, http.StatusForbidden, view{"spent", s.door.fateOfCode(r.URL.Query().Get("code"))})
		return
	}
	home := "/" + entered.path + "/"
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: entered.cookie, Path: home, HttpOnly: true, SameSite: http.SameSiteStrictMode})
	// After a redirect, a link clicked in a web terminal would arrive without its
	// strict cookie. A refresh is this site's own navigation.
	w.Header().Set("Refresh", "0; url="+home+"inbox")
	s.outside(w, http.StatusOK, view{template: "entering"})
}

func (s *Server) locked(w http.ResponseWriter, r *http.Request) {
	s.outside(w, http.StatusForbidden, view{"locked", s.door.fateOfPath(r.PathValue("session"))})
}

func (s *Server) lock(v visit) error {
	s.door.lock()
	http.Redirect(v.writer, v.Request, "/", http.StatusSeeOther)
	return nil
}
