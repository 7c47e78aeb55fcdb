package runner

import (
	"context"
	"errors"
	"time"

	"github.com/zqk-governance/kgov/internal/command/snapshot"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// placeWait is how long a request waits for others to be checked, or to end.
const placeWait = 5 * time.Second

// submit decides a request, and starts it if it is allowed. The same statement always gets
// the answer that the log has for it, and starts nothing a second time.
func (r *Runner) submit(ctx context.Context, caller statement.AccountID, envelope statement.Envelope) (kernel.Decision, error) {
	signed, err := validation.Open(envelope)
	if err != nil {
		return kernel.Decision{}, err
	}
	request := signed.Statement().Body.Request
	if !request.ForRunner() || signed.Statement().SignedBy != caller {
		return kernel.Decision{}, fault.New(kernel.ErrRefused, "ask with `kgov tray run`", "the runner takes only its caller's own requests, for entries that say runner")
	}
	next := &run{store: r.store.AsRunner(caller), statement: statement.DigestOf([]byte(envelope.Statement)), job: jobName(signed.Statement()), request: *request, done: make(chan struct{})}
	leave, err := r.takeTurn(ctx, next.statement)
	if err != nil {
		return kernel.Decision{}, err
	}
	defer leave()
	if earlier := r.find(func(one *run) bool { return one.statement == next.statement }); earlier != nil {
		return earlier.decision, nil
	}
	release, err := r.takePlace(ctx)
	if err != nil {
		return kernel.Decision{}, err
	}
	decision, started, err := r.decide(ctx, signed.Statement(), next, envelope)
	if !started {
		next.discard()
		release()
		return decision, err
	}
	running, stop := context.WithCancelCause(r.life)
	next.decision, next.startedAt, next.stop = decision, r.store.Now(), stop
	r.mu.Lock()
	r.runs = append(r.runs, next)
	r.mu.Unlock()
	go func() {
		defer release()
		defer stop(nil)
		next.work(running, r.log.With("run", decision.Record, "entry", request.Resource, "account", caller), r.screen)
		r.dropEnded(keepEnded)
	}()
	return decision, nil
}

// decide gets a run ready, and then has the store decide. It reports whether that logged a start.
func (r *Runner) decide(ctx context.Context, asked *statement.Statement, next *run, envelope statement.Envelope) (_ kernel.Decision, started bool, _ error) {
	foreseen, err := next.store.Check(ctx, asked.SignedBy, next.request)
	if err != nil {
		return kernel.Decision{}, false, err
	}
	if foreseen.Verdict != statement.Deny { // a denial goes ahead, to be logged
		if err := r.prepare(ctx, asked.SignedBy, next, foreseen); err != nil {
			return kernel.Decision{}, false, err
		}
	}
	next.note, err = r.noteStart(ctx, asked)
	if err != nil {
		return kernel.Decision{}, false, err
	}
	// A caller that goes now must not leave a ticket spent and nothing started.
	decision, err := next.store.Submit(context.WithoutCancel(ctx), envelope)
	if errors.Is(err, kernel.ErrDuplicate) {
		decision, err = logged(ctx, next.store, decision.Record)
		return decision, false, err
	}
	if err != nil && !fault.IsAny(err, kernel.ErrRefused, kernel.ErrInvalid, kernel.ErrMalformed) {
		next.note.close(false) // the log may have it all the same
		next.note = nil
	}
	return decision, err == nil && decision.Allowed(), err
}

func (r *Runner) prepare(ctx context.Context, caller statement.AccountID, next *run, foreseen kernel.Decision) error {
	all, err := readSecrets(r.secrets)
	if err != nil {
		r.log.Error("the secrets cannot be read", "cause", err.Error(), "next", kernel.Hint(err))
		return fault.New(kernel.ErrRefused, "the server's log tells its operator why", "the runner cannot read its secrets")
	}
	if next.secrets, err = all.of(next.request.Command.Entry); err != nil {
		return err
	}
	if next.outputs, err = newOutputs(ctx, snapshot.Parent(r.store.Workspace())); err != nil {
		return err
	}
	t := tray.Open(kernel.NewClient(next.store.Service, r.workspaceIn(next.outputs.folder.Root)))
	next.hosted, err = t.Host(ctx, caller, next.request, foreseen, r.hide)
	return err
}

// logged returns the decision of an earlier try.
func logged(ctx context.Context, store *kernel.Client, record uint64) (kernel.Decision, error) {
	entry, err := store.Record(ctx, record)
	return kernel.Decision{
		Verdict: entry.Verdict, Cause: entry.Cause, Policies: entry.Policies, Ticket: entry.Ticket, Status: entry.Status, Approvals: entry.Approvals,
		Record: record, Reason: "this is the answer that the same statement got before",
	}, err
}

// takeTurn makes a second try of a statement wait for the first.
func (r *Runner) takeTurn(ctx context.Context, key statement.Digest) (leave func(), err error) {
	own := make(chan struct{})
	for {
		r.mu.Lock()
		other, taken := r.submitting[key]
		if !taken {
			r.submitting[key] = own
		}
		r.mu.Unlock()
		if !taken {
			return func() {
				r.mu.Lock()
				defer r.mu.Unlock()
				delete(r.submitting, key)
				close(own)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *Runner) takePlace(ctx context.Context) (release func(), err error) {
	const unspent = "ask again in a while; no ticket was spent"
	select {
	case r.places <- struct{}{}:
	case <-time.After(placeWait):
		return nil, fault.As(kernel.ErrRefused, "", fault.New(kernel.ErrCapped, unspent, "the runner has %d runs already", maxRunning))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		<-r.places
		return nil, fault.New(storage.ErrBusy, unspent, "the server is stopping")
	}
	r.working.Add(1)
	return func() {
		<-r.places
		r.working.Done()
	}, nil
}
