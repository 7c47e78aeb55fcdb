package kernel

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// How long a statement stays good: one that is signed at once, with time for a
// passphrase, and one that travels to its signer.
const (
	sentLifetime     = time.Hour
	preparedLifetime = 24 * time.Hour
)

// Lifetime returns how long the statement stays good.
func (d Draft) Lifetime() time.Duration {
	if d.Key != "" {
		return sentLifetime
	}
	return preparedLifetime
}

func (l local) PrepareDraft(ctx context.Context, draft Draft) ([]byte, error) {
	kind, err := draft.Body.Check()
	if err != nil {
		return nil, err
	}
	if err := l.screenBody(ctx, draft.Body); err != nil {
		return nil, err
	}
	id, err := uuid.NewV7()
	if err != nil {
		return nil, err
	}
	s := &statement.Statement{Version: statement.Version, Kind: kind, ID: id.String(), Body: draft.Body}
	err = l.view(ctx, func(v view) error {
		v.Now = governor.TimeOf(s, v.log, l.now())
		key, err := l.keyFor(v, draft)
		if err != nil {
			return err
		}
		if _, err := v.Speaker(key.Account, key.Fingerprint, kind); err != nil {
			return err
		}
		checkpoint := v.checkpoint()
		s.SignedBy, s.Store, s.Head = key.Account, checkpoint.Store, checkpoint.Head
		s.IssuedAt = v.Now.Truncate(time.Second)
		s.ExpiresAt = s.IssuedAt.Add(draft.Lifetime())
		// People sign these. With expiries due, only the write itself, which logs them, can tell.
		byPerson := kind == statement.KindChange || kind == statement.KindVote || kind == statement.KindResetClock
		// An invitation is shown to a stranger, so it is tried whatever is due.
		invited := s.Body.Change != nil && s.Body.Change.Invitation != nil
		if invited || byPerson && len(v.Graph.OverdueTickets(v.Now, 1)) == 0 {
			if err := l.governor.Rehearse(v.Graph, v.log, s, key.Fingerprint, v.Now); err != nil {
				return err
			}
			return checkReadable(v, s.Body.Vote)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.Marshal()
}

// keyFor returns a key that could sign the draft.
func (l local) keyFor(v view, draft Draft) (graph.Key, error) {
	if draft.Key != "" {
		key, err := l.enrolled(v, draft.Key)
		return key, fault.Combine(err, l.carryFor(v, key.Account))
	}
	if err := l.carryFor(v, draft.As); err != nil {
		return graph.Key{}, err
	}
	if _, ok := v.Graph.Account(draft.As); !ok {
		return graph.Key{}, noAccount(draft.As)
	}
	key, ok := v.WorkingKey(draft.As)
	if !ok {
		return key, fault.New(ErrInvalid, "an admin can run `kgov key add "+string(draft.As)+" PUBFILE`", "%s has no key that can sign", draft.As)
	}
	return key, nil
}
