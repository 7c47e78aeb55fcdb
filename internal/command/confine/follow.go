package confine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// settingPause is how often a running sandbox reads the setting private again.
const settingPause = 2 * time.Second

// FollowPrivate sends what Private returns each time that it is no longer what is known, until ctx ends.
// If the store refuses to say, as a server does once an agent is suspended, it calls fail and closes the channel.
func FollowPrivate(ctx context.Context, store *kernel.Client, known filetree.Patterns, fail func(error)) <-chan filetree.Patterns {
	changes := make(chan filetree.Patterns)
	go func() {
		var out chan<- filetree.Patterns // nil while there is nothing to send
		refused := false
		for ticks := time.Tick(settingPause); ; {
			select {
			case <-ctx.Done():
				return
			case out <- known:
				out = nil
			case <-ticks:
				overview, err := store.Overview(ctx)
				// One refusal can come of a server that was restarted just after a login.
				again := refused
				if refused = errors.Is(err, kernel.ErrInvalid); refused && again {
					fail(err)
					close(changes)
					return
				}
				if err != nil {
					continue // the covers stay as they are until the store answers
				}
				if now := Private(store.Workspace(), overview.Settings); !slices.Equal(now, known) {
					known, out = now, changes
				}
			}
		}
	}()
	return changes
}
