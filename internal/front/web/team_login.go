package web

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const newLoginLink = "`kgov account login` prints a new one"

type loginView struct {
	// Prompt is nil where browsers have no passkeys.
	Prompt *prompt
	Notice *notice
}

func (t *Team) home(v visit) error {
	l, err := t.admit(v.Request, byScript)
	switch {
	case err != nil:
		return err
	case l == nil:
		t.askToLogIn(v.writer, http.StatusOK, "", nil)
	default:
		http.Redirect(v.writer, v.Request, "/inbox", http.StatusSeeOther)
	}
	return nil
}

// askToLogIn says nothing about the store. Next is the page to go on to.
func (t *Team) askToLogIn(w http.ResponseWriter, status int, next string, n *notice) {
	page := loginView{Notice: n}
	if _, ok := t.origin.RelyingParty(); ok {
		challenge := t.logins.newChallenge()
		page.Prompt = newPrompt("/login", "Log in with a passkey", []byte(challenge), validation.InboxNamespace)
		page.Prompt.Hidden = map[string]string{"challenge": challenge, "next": localPage(next)}
	}
	t.plain.outside(w, status, view{"login", page})
}

func (t *Team) loginByPasskey(v visit) error {
	err := t.beginByPasskey(v)
	if fault.IsAny(err, kernel.ErrInvalid, kernel.ErrMalformed) {
		t.logger.Warn("inbox: refused", "path", v.URL.Path, "address", addressOf(v.Request), "error", err.Error())
		t.askToLogIn(v.writer, http.StatusForbidden, v.PostFormValue("next"), noticeOf(err))
		return nil
	}
	return err
}

func (t *Team) beginByPasskey(v visit) error {
	challenge := v.PostFormValue("challenge")
	until, ok := t.logins.checkChallenge(challenge)
	if !ok {
		return fault.New(kernel.ErrInvalid, "try again", "the page was open for too long, or the server has restarted")
	}
	candidates, err := t.passkeysOf(v.Context(), v.bytes("user"))
	if err != nil {
		return err
	}
	assertion := t.assertionIn(v)
	for _, key := range candidates {
		if assertion.Verify(key, []byte(challenge), validation.InboxNamespace) == nil {
			l := &login{key: validation.Fingerprint(key), passkey: &key, credential: v.PostFormValue("credential")}
			return t.begin(v, l, challenge, until)
		}
	}
	// The same words for every failure, so that a stranger learns of no account.
	return fault.New(kernel.ErrInvalid, "a new passkey works once the admins have approved its ticket", "this is not the signature of a passkey that is enrolled here")
}

// A user handle is all that an authenticator says of whose passkey it used. It starts at
// random, since a device replaces any passkey that has the same handle. The rest is as much
// of the account's id as fits.
const (
	handleBytes  = 64
	handleRandom = 8
)

func newHandle(account statement.AccountID) []byte {
	handle := append([]byte(rand.Text()[:handleRandom]), account...)
	return handle[:min(len(handle), handleBytes)]
}

// passkeysOf returns the passkeys, in any state, of the accounts that a handle can stand for.
func (t *Team) passkeysOf(ctx context.Context, handle []byte) (keys []validation.PublicKey, err error) {
	if len(handle) <= handleRandom || len(handle) > handleBytes {
		return nil, nil
	}
	id := statement.AccountID(handle[handleRandom:])
	selection := kernel.Selection{Accounts: []statement.AccountID{id}}
	if len(handle) == handleBytes {
		selection.Accounts = nil
		for account, err := range t.kernel.Accounts(ctx, id) {
			if err != nil {
				return nil, err
			}
			if !strings.HasPrefix(strings.ToLower(string(account.ID)), strings.ToLower(string(id))) {
				break
			}
			selection.Accounts = append(selection.Accounts, account.ID)
		}
	}
	found, err := t.kernel.Governance(ctx, selection)
	if err != nil {
		return nil, err
	}
	for _, member := range found.Members {
		for _, enrolled := range member.Keys {
			if key, err := validation.ParseKeyLine(enrolled.Public); err == nil && key.IsPasskey() {
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}

// openLink is the page that a link opens. The code is in the fragment, which reaches no
// log or preview, and nothing is spent until the person presses the button.
func (t *Team) openLink(v visit) error {
	t.plain.outside(v.writer, http.StatusOK, view{"link", v.URL.Path})
	return nil
}

// readLink returns what the form's link says, if its signature is right and it is for this store.
func (t *Team) readLink(v visit) (statement.Envelope, *validation.Signed, error) {
	envelope, err := statement.ParseLinkCode(v.PostFormValue("code"))
	if err != nil {
		return envelope, nil, err
	}
	signed, err := validation.Open(envelope)
	if err != nil {
		return envelope, nil, malformed("copy the link again, whole", "the link is cut short or damaged")
	}
	if signed.Statement().Store != t.store {
		return envelope, nil, t.notOurs()
	}
	return envelope, signed, nil
}

func (t *Team) notOurs() error {
	return fault.New(kernel.ErrInvalid, "make one with --url "+string(t.origin), "the link was not made for this page")
}

func (t *Team) loginByLink(v visit) error {
	_, signed, err := t.readLink(v)
	if err != nil {
		return err
	}
	s, now := signed.Statement(), t.kernel.Now()
	until := s.IssuedAt.Add(min(s.ExpiresAt.Sub(s.IssuedAt), kernel.LoginLifetime))
	switch {
	case s.Body.Login == nil || s.Body.Login.Origin != t.origin || signed.ByPasskey():
		return t.notOurs()
	case !now.Before(until) || s.IssuedAt.After(now.Add(time.Second)):
		return fault.New(kernel.ErrInvalid, newLoginLink, "the link has expired")
	case s.IssuedAt.Before(t.logins.started.Truncate(time.Second)):
		return fault.New(kernel.ErrInvalid, newLoginLink, "the link is from before the server started")
	}
	return t.begin(v, &login{key: signed.Key()}, string(signed.Key())+s.ID, until)
}

// begin starts a session for a key that has just signed, if it is a person's and stands.
func (t *Team) begin(v visit, l *login, proof string, goodUntil time.Time) error {
	account, err := t.kernel.Person(v.Context(), l.key)
	if err != nil {
		return err
	}
	l.account, l.accountChanged = account.ID, account.Changed
	l.pages = t.pagesOf(l)
	first, err := t.sessions.begin(v.Context(), l, proof, goodUntil)
	if err != nil {
		return err
	}
	if !first {
		return fault.New(kernel.ErrInvalid, "log in again", "this was used before, and works once")
	}
	t.logger.Info("inbox: logged in", "account", l.account, "key", l.key, "address", addressOf(v.Request))
	http.SetCookie(v.writer, t.cookie(l.cookie))
	http.Redirect(v.writer, v.Request, localPage(v.PostFormValue("next")), http.StatusSeeOther)
	return nil
}

func (t *Team) logOut(c call) error {
	if err := t.sessions.end(c.Context(), c.login); err != nil {
		return err
	}
	gone := t.cookie("")
	gone.MaxAge = -1
	http.SetCookie(c.writer, gone)
	http.Redirect(c.writer, c.Request, "/", http.StatusSeeOther)
	return nil
}
