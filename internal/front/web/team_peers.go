package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// sessions is where a Team keeps who is logged in.
type sessions interface {
	// begin spends a challenge or a link on a session, and reports false if it is spent already.
	begin(ctx context.Context, l *login, proof string, goodUntil time.Time) (bool, error)
	// find returns a cookie's session, or nil.
	find(ctx context.Context, cookie string, active activity) (*login, error)
	// keeping returns a writer whose answer leaves only once what has changed in a session is kept.
	keeping(ctx context.Context, l *login, w http.ResponseWriter) http.ResponseWriter
	end(ctx context.Context, l *login) error
}

// groupSessions are in the database, so that a browser may come to any server of a group.
// The forms' token follows from the cookie.
type groupSessions struct {
	group   peers.Group
	now     func() time.Time
	pagesOf func(*login) *Server
}

// A keptLogin is a login as the database has it.
type keptLogin struct {
	Account        statement.AccountID   `json:"account"`
	AccountChanged uint64                `json:"account_changed"`
	Key            statement.Fingerprint `json:"key"`
	Passkey        string                `json:"passkey,omitempty"`
	Credential     []byte                `json:"credential,omitempty"`
	Began          time.Time             `json:"began"`
	Used           time.Time             `json:"used"`
	Draft          []byte                `json:"draft,omitempty"`
	DraftUntil     time.Time             `json:"draft_until,omitzero"`
	DraftForm      signedForm            `json:"draft_form,omitzero"`
	Last           *signedForm           `json:"last,omitzero"`
	Receipts       []*receipt            `json:"receipts,omitempty"`
}

// join makes the sessions, challenges and links of one server those of its group.
func (t *Team) join(ctx context.Context, group peers.Group) error {
	secret, err := group.Agree(ctx, "secret of the inbox's challenges", []byte(t.logins.secret))
	if err != nil {
		return err
	}
	// The group knows which links are spent only from when its first inbox started.
	started, err := group.Agree(ctx, "start of the inbox", []byte(t.logins.started.Format(time.RFC3339Nano)))
	if err != nil {
		return err
	}
	t.logins.secret, t.sessions = string(secret), groupSessions{group, t.logins.now, t.pagesOf}
	return t.logins.started.UnmarshalText(started)
}

func sessionName(cookie string) string { return "session " + cookie }
func formToken(cookie string) string   { return string(statement.DigestOf([]byte("token " + cookie))) }

func (l *login) encode() ([]byte, error) {
	kept := keptLogin{
		Account: l.account, AccountChanged: l.accountChanged, Key: l.key, Credential: []byte(l.credential),
		Began: l.began, Used: l.used, Last: l.last.Load(), Receipts: l.receipts.all(),
	}
	if l.passkey != nil {
		kept.Passkey = l.passkey.String()
	}
	if d := l.draft.Load(); d != nil {
		kept.Draft, kept.DraftUntil, kept.DraftForm = d.unsigned, d.until, d.form
	}
	return json.Marshal(kept)
}

func decodeLogin(cookie string, content []byte) (*login, error) {
	var kept keptLogin
	if err := json.Unmarshal(content, &kept); err != nil {
		return nil, err
	}
	l := &login{account: kept.Account, accountChanged: kept.AccountChanged, key: kept.Key, credential: string(kept.Credential), began: kept.Began, used: kept.Used}
	l.cookie, l.token, l.found = cookie, formToken(cookie), content
	l.last.Store(kept.Last)
	l.receipts.unshown = kept.Receipts
	if len(kept.Draft) > 0 {
		l.draft.Store(&draft{kept.Draft, kept.DraftUntil, kept.DraftForm})
	}
	if kept.Passkey == "" {
		return l, nil
	}
	passkey, err := validation.ParseKeyLine(kept.Passkey)
	l.passkey = &passkey
	return l, err
}

func (s groupSessions) begin(ctx context.Context, l *login, proof string, goodUntil time.Time) (bool, error) {
	now := s.now()
	first, err := s.group.Claim(ctx, "proof "+proof, goodUntil.Sub(now)+sessionIdle)
	if !first || err != nil {
		return false, err
	}
	l.cookie, l.began, l.used = rand.Text(), now, now
	content, err := l.encode()
	if err == nil {
		_, err = s.group.Claim(ctx, sessionName(l.cookie), sessionLifetime)
	}
	if err != nil {
		return false, err
	}
	return true, s.group.Note(ctx, sessionName(l.cookie), content)
}

func (s groupSessions) find(ctx context.Context, cookie string, active activity) (*login, error) {
	content, err := s.group.Noted(ctx, sessionName(cookie))
	if len(content) == 0 || err != nil {
		return nil, err
	}
	l, err := decodeLogin(cookie, content)
	if err != nil || l.lapsed(s.now()) {
		return nil, fault.Wrap(err, "reading a session")
	}
	l.pages = s.pagesOf(l)
	// Not every page is worth a write.
	if bool(active) && s.now().Sub(l.used) > time.Minute {
		l.used = s.now()
	}
	return l, nil
}

func (s groupSessions) end(ctx context.Context, l *login) error {
	return s.group.End(ctx, sessionName(l.cookie), sessionLifetime)
}

func (s groupSessions) keeping(ctx context.Context, l *login, w http.ResponseWriter) http.ResponseWriter {
	return &keepingWriter{w, sync.OnceFunc(func() {
		if content, err := l.encode(); err == nil && !bytes.Equal(content, l.found) {
			// If this is lost, the next page lacks its receipt, or asks for the signature again.
			_ = s.group.Note(ctx, sessionName(l.cookie), content)
		}
	})}
}

type keepingWriter struct {
	http.ResponseWriter
	keep func()
}

func (w *keepingWriter) WriteHeader(status int) {
	w.keep()
	w.ResponseWriter.WriteHeader(status)
}

func (w *keepingWriter) Write(content []byte) (int, error) {
	w.keep()
	return w.ResponseWriter.Write(content)
}

func (w *keepingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
