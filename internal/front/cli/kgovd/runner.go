package kgovd

import (
	"context"
	"log/slog"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/serve"
	"github.com/zqk-governance/kgov/internal/runner"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// drainTime is how long runs may go on once the server is told to stop. With the server's
// own stop, it is within the time that the systemd unit allows.
const drainTime = 25 * time.Second

// checkGuarded refuses a runner whose commands could write the database.
func checkGuarded(ctx context.Context, store served, flags serve.Flags) error {
	if !flags.Runner || store.db == nil {
		return nil
	}
	address, err := store.db.Unguarded(ctx)
	if address == "" {
		return err
	}
	return fault.New(kernel.ErrMalformed, "change `trust` to scram-sha-256 in the host lines of pg_hba.conf; or use the database's socket, and set its listen_addresses to ''",
		"the runner's commands have this machine's network, and the database lets them in at %s with no password", address)
}

// startRunner returns nil if the flags ask for none.
func startRunner(ctx context.Context, store served, flags serve.Flags, log *slog.Logger) (*runner.Runner, error) {
	if !flags.Runner {
		return nil, nil
	}
	hide := append([]string{flags.TLSKey, flags.Sign, flags.Notify.File}, store.credentials...)
	return runner.New(ctx, store.Kernel, runner.Options{Secrets: flags.Secrets, Hide: hide, Peers: store.peers(), Logger: log})
}

// afterRuns returns a context that ends once ctx has and the runs are over, so that their
// requesters can follow them to the end. Call forget when the server has stopped.
func afterRuns(ctx context.Context, runs *runner.Runner) (_ context.Context, forget func()) {
	if runs == nil {
		return ctx, func() {}
	}
	after, end := context.WithCancel(context.WithoutCancel(ctx))
	stopping, stop := context.WithCancel(ctx)
	context.AfterFunc(stopping, func() {
		defer end()
		draining, cancel := context.WithTimeout(after, drainTime)
		defer cancel()
		runs.Close(draining)
	})
	return after, func() {
		stop()
		<-after.Done()
		runs.Forget()
	}
}
