package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// maxNames bounds each list of the files that stay on the server.
const maxNames = 100

var (
	errCancelled = errors.New("it was cancelled")
	errTimedOut  = errors.New("timed out")
)

// A run is one request, from when it is checked until it is forgotten.
type run struct {
	// store acts for the requester.
	store     *kernel.Client
	statement statement.Digest
	// job tells it from a later run with the same record number, as after a restore.
	job     string
	request kernel.Request
	note    *note

	// These are set unless a denial was foreseen.
	secrets map[string]string
	outputs *outputs
	hosted  *tray.Hosted

	// These are set once it is allowed.
	decision  kernel.Decision
	startedAt time.Time
	stop      context.CancelCauseFunc
	printed   printed

	// done is closed once the rest is set, and the log has the end.
	done    chan struct{}
	end     protocol.End
	endedAt time.Time
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// discard undoes the preparing of a run that does not start.
func (r *run) discard() {
	if r.hosted != nil {
		r.hosted.Discard()
	}
	r.outputs.close()
	r.note.close(true)
}

// work runs the command, and logs how it ended. Screen words an error for the requester.
func (r *run) work(ctx context.Context, log *slog.Logger, screen func(error) error) {
	defer close(r.done)
	log.Info("a run starts")
	secret := newMask(r.secrets)
	result, err := r.launch(ctx, secret)
	r.end = protocol.End{Started: result.Started, ExitCode: result.ExitCode, TimedOut: result.TimedOut, Kept: names(result.Kept, secret)}
	var failure error
	switch {
	case result.TimedOut:
		failure = errTimedOut
	case errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errCancelled):
		failure, r.end.Cancelled = context.Cause(ctx), true
	case errors.Is(err, context.Canceled):
		failure = errors.New("the server was stopped, and the command with it")
		r.end.Error = failure.Error()
	case err != nil:
		// It can quote the name of a file that the command wrote.
		if masked := secret.text(err.Error()); masked != err.Error() {
			err = errors.New(masked)
		}
		failure = screen(err)
		r.end.Error = strings.ToValidUTF8(failure.Error(), "\uFFFD")
	}
	var heldBack []string
	if len(result.Outputs) > 0 {
		r.end.Outputs, heldBack = r.outputs.offer(result.Outputs, secret, wasKilled(ctx, result))
	}
	r.end.HeldBack = names(append(heldBack, result.HeldBack...), secret)
	err = r.store.Finish(ctx, r.decision, result.ExitCode, failure)
	r.note.close(err == nil)
	if err != nil {
		r.end.Error = strings.TrimPrefix(fmt.Sprintf("%s; the command's outcome is not logged: %v", r.end.Error, screen(err)), "; ")
	}
	if len(heldBack) > 0 {
		log.Warn("a run's outputs are held back", "folder", r.outputs.folder.Root)
	}
	log.Info("a run has ended", "exit_code", result.ExitCode, "kept_in", result.KeptIn)
	r.secrets, r.hosted, r.endedAt = nil, nil, time.Now()
}

func (r *run) launch(ctx context.Context, secret mask) (tray.Result, error) {
	if r.hosted == nil {
		return tray.Result{ExitCode: launch.ExitNotStarted}, fault.New(kernel.ErrRefused, "ask again", "the rules changed while the request was being checked")
	}
	stdout, stderr := secret.writer(stream{&r.printed, false}), secret.writer(stream{&r.printed, true})
	result, err := r.hosted.Run(ctx, r.decision, r.secrets, stdout, stderr)
	killed := wasKilled(ctx, result)
	stdout.flush(killed)
	stderr.flush(killed)
	return result, err
}

// wasKilled reports whether a command may have been stopped in the middle of writing.
func wasKilled(ctx context.Context, result tray.Result) bool {
	const bySignal, lastSignal = 128, 64
	return result.TimedOut || ctx.Err() != nil || result.ExitCode > bySignal && result.ExitCode <= bySignal+lastSignal
}

// names returns the first of some paths, fit to be sent.
func names(paths []string, secret mask) (shown []string) {
	for _, path := range paths[:min(len(paths), maxNames)] {
		shown = append(shown, strings.ToValidUTF8(secret.text(path), "\uFFFD"))
	}
	return shown
}
