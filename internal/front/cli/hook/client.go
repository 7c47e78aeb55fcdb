package hook

import (
	"context"
	"os"
	"time"
)

// cancelIfClientGoes keeps a hook that waits from spending an approval on a call that nobody will
// make. A client that dies closes its pipes, and one that gives up may kill only the shell around kgov.
func cancelIfClientGoes(ctx context.Context, cancel func()) {
	parent := os.Getppid()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if os.Getppid() != parent || nobodyListens() {
				cancel()
			}
		}
	}
}
