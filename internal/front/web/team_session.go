package web

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A login is one person's session in a Team.
type login struct {
	session
	account statement.AccountID
	// accountChanged ends the session of an account that was suspended, even if it is resumed.
	accountChanged uint64
	key            statement.Fingerprint
	// passkey and credential are empty for a login by link. The credential is the browser's
	// name for the passkey, and only spares the person a choice.
	passkey    *validation.PublicKey
	credential string
	// pages are those of `kgov ui`, as this person sees them.
	pages *Server
	// draft is what waits for the passkey.
	draft atomic.Pointer[draft]

	// These belong to sessions. Found is the session as a database last had it.
	began, used time.Time
	found       []byte
}

// logins holds the sessions of a server on its own, and what has been spent to begin them.
// It lives in memory: a restart ends every session, and every challenge and link from before it.
type logins struct {
	now     func() time.Time
	started time.Time
	secret  string

	mu sync.Mutex
	// byCookie is keyed by digest, so that the time of a look-up tells nothing of a cookie.
	byCookie map[statement.Digest]*login
	// spent has the time at which each would have run out anyway.
	spent map[string]time.Time
}

func newLogins(now func() time.Time) *logins {
	return &logins{now: now, started: now(), secret: rand.Text(), byCookie: map[statement.Digest]*login{}, spent: map[string]time.Time{}}
}

func cookieDigest(cookie string) statement.Digest { return statement.DigestOf([]byte(cookie)) }

// lapsed also holds if the clock has jumped back.
func (l *login) lapsed(now time.Time) bool {
	return now.Sub(l.used).Abs() >= sessionIdle || now.Sub(l.began).Abs() >= sessionLifetime
}

// begin takes from an account with too many sessions the one that was used longest ago.
func (s *logins) begin(_ context.Context, l *login, proof string, goodUntil time.Time) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if _, spent := s.spent[proof]; spent {
		return false, nil
	}
	// The margin is for a request that was checked just in time, and for a clock that is set back.
	maps.DeleteFunc(s.spent, func(_ string, until time.Time) bool { return now.After(until.Add(sessionIdle)) })
	s.spent[proof] = goodUntil

	maps.DeleteFunc(s.byCookie, func(_ statement.Digest, other *login) bool { return other.lapsed(now) })
	own := slices.DeleteFunc(slices.Collect(maps.Values(s.byCookie)), func(other *login) bool { return other.account != l.account })
	if len(own) >= sessionsAnAccount {
		oldest := slices.MinFunc(own, func(a, b *login) int { return a.used.Compare(b.used) })
		delete(s.byCookie, cookieDigest(oldest.cookie))
	}
	l.cookie, l.token, l.began, l.used = rand.Text(), rand.Text(), now, now
	s.byCookie[cookieDigest(l.cookie)] = l
	return true, nil
}

func (s *logins) find(_ context.Context, cookie string, active activity) (*login, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.byCookie[cookieDigest(cookie)]
	if l == nil || l.lapsed(s.now()) {
		return nil, nil
	}
	if active {
		l.used = s.now()
	}
	return l, nil
}

func (*logins) keeping(_ context.Context, _ *login, w http.ResponseWriter) http.ResponseWriter {
	return w
}

func (s *logins) end(_ context.Context, l *login) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCookie, cookieDigest(l.cookie))
	return nil
}

// newChallenge keeps nothing, so that strangers cannot fill the memory by asking.
func (s *logins) newChallenge() string {
	return s.seal(fmt.Sprintf("%d.%s", s.now().Add(challengeLifetime).Unix(), rand.Text()))
}

func (s *logins) seal(text string) string {
	mac := hmac.New(sha256.New, []byte(s.secret))
	_, _ = mac.Write([]byte(text)) // a hash takes everything
	return fmt.Sprintf("%s-%x", text, mac.Sum(nil))
}

// checkChallenge reports whether a challenge is this server's and still good, and until when.
func (s *logins) checkChallenge(challenge string) (time.Time, bool) {
	text, _, _ := strings.Cut(challenge, "-")
	digits, _, _ := strings.Cut(text, ".")
	seconds, _ := strconv.ParseInt(digits, 10, 64)
	until := time.Unix(seconds, 0)
	return until, sameSecret(challenge, s.seal(text)) && s.now().Before(until)
}
