package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

const (
	// ChallengeLife leaves time to touch a hardware key.
	ChallengeLife = 2 * time.Minute
	// TokenLife bounds the use of a token that has leaked.
	TokenLife = 15 * time.Minute
)

func (s *Server) challenge(ctx context.Context, _ remote.None) (remote.Challenge, error) {
	checkpoint, err := s.kernel.Checkpoint(ctx)
	challenge, _ := s.stamps.issue(forChallenge, "", ChallengeLife)
	return remote.Challenge{Store: checkpoint.Store, Challenge: challenge}, err
}

func (s *Server) logIn(ctx context.Context, login validation.Login) (remote.Token, error) {
	spent := fault.New(kernel.ErrDuplicate, "sign a new one", "the challenge is used, has expired, or is not this server's")
	if !s.stamps.goodFor(forChallenge, s.stamps.open(login.Challenge)) {
		return remote.Token{}, spent
	}
	if !slices.Contains(s.names, login.Server) {
		hint := "use the address that it was started with, or give `kgov serve` this one with --url"
		if s.mayHaveProxy {
			hint = "run `kgov link " + s.options.URL + "`"
		}
		return remote.Token{}, fault.New(kernel.ErrRefused, hint, "the server does not go by the name %.200q", login.Server)
	}
	checkpoint, err := s.kernel.Checkpoint(ctx)
	if err != nil {
		return remote.Token{}, err
	}
	if login.Store != checkpoint.Store {
		return remote.Token{}, fault.New(kernel.ErrRefused, "check the address", "the login is for another store")
	}
	key, err := login.Key()
	if err != nil {
		return remote.Token{}, err
	}
	account, err := s.kernel.Authenticate(ctx, key)
	if err != nil {
		return remote.Token{}, err
	}
	// Only an enrolled key gets this far, so a stranger cannot fill the server's memory.
	first, err := s.spend(ctx, login.Challenge)
	if !first || err != nil {
		return remote.Token{}, cmp.Or(err, spent)
	}
	token, expires := s.stamps.issue(forToken, string(key), TokenLife)
	s.log.Info("login", "account", account.ID, "key", key)
	return remote.Token{Token: token, Account: account.ID, Expires: expires}, nil
}

// callerOf asks the store about the token's key every time, so that revoking a key or
// suspending an account takes effect at the next call.
func (s *Server) callerOf(r *http.Request, opened *stamp) (*caller, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if *opened == (stamp{}) {
		*opened = s.stamps.open(token)
	}
	if !s.stamps.goodFor(forToken, *opened) {
		return nil, fault.New(kernel.ErrInvalid, "log in with a key", "the call has no token, or one that has expired or is not this server's")
	}
	account, err := s.kernel.Authenticate(r.Context(), statement.Fingerprint(opened.subject))
	if err != nil {
		return nil, err
	}
	known, ok := s.callers.Load(account.ID)
	if !ok {
		known, _ = s.callers.LoadOrStore(account.ID, &caller{account, s.methodsFor(account), newAllowance(s.options.Rate)})
	}
	who := known.(*caller)
	if who.account.Changed != account.Changed {
		who = &caller{account, s.methodsFor(account), who.allowance}
		s.callers.Store(account.ID, who)
	}
	return who, nil
}
