package server

import (
	"context"

	"github.com/zqk-governance/kgov/internal/peers"
)

// Join makes the server one of a group, whose challenges and tokens are good at all of them.
// Call it before it serves.
func (s *Server) Join(ctx context.Context, group peers.Group) error {
	secret, err := group.Agree(ctx, "secret of stamps", newSecret())
	if err != nil {
		return err
	}
	s.stamps, s.peers = newStamps(secret, s.stamps.now), group
	return nil
}

// spend reports whether this is a challenge's first use, at any server.
func (s *Server) spend(ctx context.Context, challenge string) (first bool, err error) {
	if s.peers == nil {
		return s.stamps.spend(challenge), nil
	}
	return s.peers.Claim(ctx, forChallenge+" "+challenge, ChallengeLife)
}
