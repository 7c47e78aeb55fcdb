// Package runner is the part of a server that runs entries itself, with secrets that their
// requesters never have. Start at [New], and give a server [Runner.Handlers].
//
// Every request for such an entry comes here, signed. The runner makes its snapshot from stored
// files and checks it, and only then submits it. So a ticket is spent only on a run that is
// ready to start, and by the process that starts it.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/snapshot"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const (
	// maxRunning bounds the runs, together with the requests that are being checked.
	maxRunning = 8
	// keepEnded is how many ended runs can still be attached to.
	keepEnded = 32
	// lastCalls is how long Close gives requesters to hear of the last ends.
	lastCalls = 2 * time.Second
)

// Options say what a runner has.
type Options struct {
	// Secrets is the path of the secrets file. It is read again for each request.
	Secrets string
	// Hide are further files that no command may read, such as the server's TLS key.
	Hide []string
	// Peers, if set, are the other servers of the log.
	Peers  peers.Group
	Logger *slog.Logger
}

// A Runner is safe for concurrent use.
type Runner struct {
	store   *kernel.Kernel
	secrets string
	hide    []string
	peers   peers.Group
	log     *slog.Logger
	// places holds a token for each request that is being checked or run.
	places chan struct{}
	// life ends when the runs are to be stopped.
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	mu      sync.Mutex
	closing bool
	// submitting has a channel for each statement that is on its way to the log.
	submitting map[statement.Digest]chan struct{}
	// runs are in the order in which they started.
	runs []*run
}

// New returns a runner, if the secrets can be read and commands can be kept from them.
func New(ctx context.Context, store *kernel.Kernel, options Options) (*Runner, error) {
	r := &Runner{store: store, peers: options.Peers, log: options.Logger, places: make(chan struct{}, maxRunning), submitting: map[statement.Digest]chan struct{}{}}
	for _, path := range append([]string{options.Secrets}, options.Hide...) {
		whole, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		if path != "" {
			r.hide = append(r.hide, whole)
		}
	}
	if _, err := readSecrets(options.Secrets); err != nil {
		return nil, err
	}
	r.secrets = r.hide[0]
	if err := r.tryConfinement(ctx); err != nil {
		if errors.Is(err, sandbox.ErrUnavailable) {
			err = fault.WithHint(err, "or leave out --runner: all else works without it, and each job then holds its own credentials")
		}
		return nil, fault.Wrap(err, "the runner cannot keep commands from its secrets and the store")
	}
	r.settleAbandoned(ctx)
	r.life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := r.join(ctx); err != nil {
		r.end()
		return nil, err
	}
	return r, nil
}

// workspaceIn returns a workspace of the store in one of the runner's own folders.
func (r *Runner) workspaceIn(root string) workspace.Workspace {
	own := r.store.Workspace()
	return workspace.Workspace{Root: root, Roots: []string{root}, DB: own.DB, Key: own.Key}
}

// tryConfinement confines a shell as it would a command, and has that look.
func (r *Runner) tryConfinement(ctx context.Context) error {
	folder, err := newOutputs(ctx, snapshot.Parent(r.store.Workspace()))
	if err != nil {
		return err
	}
	defer folder.close()
	w := r.workspaceIn(folder.folder.Root)
	spec, remove, err := confine.Served(w, w.Root, r.hide)
	if err != nil {
		return err
	}
	defer remove()
	spec.Argv = slices.Concat([]string{"/bin/sh", "-c", `: > tried && for file; do if [ -s "$file" ]; then exit 1; fi; done`, "sh", w.DB}, r.hide)
	const moveThem = "keep them outside the system's folders and those on PATH, such as in /var/lib/kgov"
	box, err := sandbox.Start(ctx, spec)
	if err != nil && fault.Hint(err) == "" {
		return fault.WithHint(err, moveThem) // what hides the store there hides the snapshots beside it too
	}
	if err != nil {
		return err
	}
	outcome, err := box.Wait()
	if err == nil && outcome.Code != 0 {
		return fault.New(sandbox.ErrRefused, moveThem, "a trial command could see them, or could not write its own folder")
	}
	return err
}

// Close refuses new requests, and lets the runs go on until they end or ctx does. It then
// stops them. By the time it returns, their ends are in the log.
func (r *Runner) Close(ctx context.Context) {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	busy := len(r.places) > 0
	defer context.AfterFunc(ctx, r.end)()
	r.working.Wait()
	r.end()
	if busy {
		time.Sleep(lastCalls)
	}
}

// Forget lets go of the ended runs. Call it after Close, once nobody can ask for their outputs.
func (r *Runner) Forget() { r.dropEnded(0) }

// dropEnded forgets the oldest of the ended runs.
func (r *Runner) dropEnded(keep int) {
	r.mu.Lock()
	ended := slices.DeleteFunc(slices.Clone(r.runs), func(one *run) bool { return !one.ended() })
	slices.SortFunc(ended, func(a, b *run) int { return a.endedAt.Compare(b.endedAt) })
	dropped := ended[:max(len(ended)-keep, 0)]
	r.runs = slices.DeleteFunc(r.runs, func(one *run) bool { return slices.Contains(dropped, one) })
	r.mu.Unlock()
	for _, one := range dropped {
		if folder := one.outputs.close(); folder != "" {
			r.log.Warn("a run's outputs were not fetched, and are kept", "run", one.decision.Record, "folder", folder)
		}
	}
}

// has reports whether it has a run with this number.
func (r *Runner) has(record uint64) bool {
	return r.find(func(one *run) bool { return one.decision.Record == record }) != nil
}

func (r *Runner) find(match func(*run) bool) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.runs, match); i >= 0 {
		return r.runs[i]
	}
	return nil
}
