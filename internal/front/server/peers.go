package server

import (
	"context"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/peers"
)

// sharedLogins makes a login at any server of a group good at all of them.
//
// They agree on the secret of their stamps, so whoever reads the database or its backups could
// make one. That only keeps strangers' guesses away from the database. What makes a token good
// is that its hash is claimed there.
type sharedLogins struct {
	group peers.Group

	// The tokens that were found good are in two generations, each of which outlasts a token.
	mutex          sync.RWMutex
	since          time.Time
	newer, earlier map[string]bool
}

// Join makes the server one of a group. Call it before it serves.
func (s *Server) Join(ctx context.Context, group peers.Group) error {
	secret, err := group.Agree(ctx, "secret of stamps", newSecret())
	if err != nil {
		return err
	}
	s.stamps, s.shared = newStamps(secret, s.stamps.now), &sharedLogins{group: group}
	return nil
}

// admit spends a challenge on a token, and reports whether that was its first use at any server.
// For a server on its own, this and knows have nothing to add.
func (l *sharedLogins) admit(ctx context.Context, challenge, token string) (bool, error) {
	if l == nil {
		return true, nil
	}
	first, err := l.group.Claim(ctx, forChallenge+" "+challenge, ChallengeLife)
	if !first || err != nil {
		return false, err
	}
	_, err = l.group.Claim(ctx, forToken+" "+token, TokenLife)
	return true, err
}

// knows reports whether a server of the group gave out a token whose stamp is right.
func (l *sharedLogins) knows(ctx context.Context, token string) (bool, error) {
	if l == nil {
		return true, nil
	}
	l.mutex.RLock()
	known := l.newer[token] || l.earlier[token]
	l.mutex.RUnlock()
	if known {
		return true, nil
	}
	known, err := l.group.Claimed(ctx, forToken+" "+token)
	if !known || err != nil {
		return false, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.since) > TokenLife {
		l.since, l.newer, l.earlier = time.Now(), map[string]bool{}, l.newer
	}
	l.newer[token] = true
	return true, nil
}
