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
