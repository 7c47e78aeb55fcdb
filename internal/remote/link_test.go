package remote_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// always is a Carrier with one reply.
type always remote.Reply

func (a always) Carry(context.Context, remote.Post) (remote.Reply, error) {
	return remote.Reply(a), nil
}
func (always) Close() error { return nil }

func TestALinkWaitsOutOnlyAServerThatItHasReached(t *testing.T) {
	for status, want := range map[int]time.Duration{remote.NoReply: 0, remote.Unusable: 0, 429: remote.Patience, 503: remote.Patience} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := remote.NewLink(always{status, remote.Encode(nil, errors.New("not now"))}, workspace.Workspace{}, nil).StoreID(t.Context())
			assert.EqualError(t, err, "not now")
			assert.WithinDuration(t, began.Add(want), time.Now(), time.Second, status)
		})
	}
}

// restarting is a Carrier whose server takes most of a link's patience to stop, and as long to start.
type restarting struct{ began time.Time }

func (r restarting) Carry(context.Context, remote.Post) (remote.Reply, error) {
	switch since := time.Since(r.began); {
	case since < remote.Patience*9/10:
		return remote.Reply{Status: 503, Body: remote.Encode(nil, errors.New("stopping"))}, nil
	case since < remote.Patience*18/10:
		return remote.Reply{Status: remote.NoReply, Body: remote.Encode(nil, errors.New("gone"))}, nil
	}
	return remote.Reply{Status: 400, Body: remote.Encode(nil, errors.New("back"))}, nil
}
func (restarting) Close() error { return nil }

func TestALinkWaitsForAStartAfterASlowStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := remote.NewLink(restarting{time.Now()}, workspace.Workspace{}, nil).StoreID(t.Context())
		assert.EqualError(t, err, "back")
	})
}
