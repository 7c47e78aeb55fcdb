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

// startRunner returns nil if the flags ask for none.
func startRunner(ctx context.Context, store served, flags serve.Flags, log *slog.Logger) (*runner.Runner, error) {
	if !flags.Runner {
		return nil, nil
	}
	if store.db != nil && !store.db.NeedsCredential(ctx) {
		return nil, fault.New(kernel.ErrMalformed, "have pg_hba.conf ask for a password or a certificate, or reach the database by its socket and trust no host",
			"the runner's commands have this machine's network, and the database lets that in with no password")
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
