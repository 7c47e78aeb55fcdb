package runner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// followWait is shorter than the time for which proxies bear a silent connection.
const followWait = 20 * time.Second

// Handlers returns the runner's methods for a caller whom the server has authenticated.
// Those of a nil runner say that there is none.
func (r *Runner) Handlers(caller graph.Account) []remote.Handler {
	return []remote.Handler{
		protocol.Submit.Handle(2*remote.SmallBody, serve(r, caller.ID, r.submit)),
		protocol.Follow.Handle(remote.SmallBody, serve(r, caller.ID, anywhere(r, protocol.Follow, func(at protocol.Position) uint64 { return at.Run }, r.follow))),
		protocol.Fetch.Handle(remote.SmallBody, serve(r, caller.ID, anywhere(r, protocol.Fetch, func(part protocol.Part) uint64 { return part.Run }, r.fetch))),
		protocol.Cancel.Handle(remote.SmallBody, serve(r, caller.ID, anywhere(r, protocol.Cancel, func(run uint64) uint64 { return run }, r.cancel))),
		protocol.List.Handle(remote.SmallBody, serve(r, caller.ID, r.list)),
	}
}

// A served is one of the runner's methods.
type served[In, Out any] = func(ctx context.Context, caller statement.AccountID, in In) (Out, error)

func serve[In, Out any](r *Runner, caller statement.AccountID, method served[In, Out]) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		if r == nil {
			return out, fault.New(kernel.ErrRefused, "its operator starts it with `kgov serve --runner --secrets FILE`", "this server has no runner")
		}
		out, err = method(ctx, caller, in)
		return out, r.screen(err)
	}
}

// screen keeps a requester from learning of the server's files through an error.
func (r *Runner) screen(err error) error {
	log := boundary.Log{Logger: r.log, Where: "the server's log"}
	err = log.Screen(err)
	// Snapshots and homes are all in this folder, whose name ends like this however it is reached or quoted.
	ownFolder := workspace.HostFolder("")
	if err == nil || !strings.Contains(err.Error()+kernel.Hint(err), ownFolder) {
		return err
	}
	log.Warn("a request was refused", "cause", err.Error(), "next", kernel.Hint(err))
	return fault.New(kernel.ErrRefused, "the server's log tells its operator more", "%s", r.withoutFolders(err.Error()))
}

// withoutFolders words the paths in a snapshot as its requester knows them, and leaves out the runner's others.
func (r *Runner) withoutFolders(message string) string {
	folder := bind.HostFolder(r.store.Workspace())
	for _, spelled := range []string{workspace.Resolve(folder), folder} {
		message = strings.ReplaceAll(message, spelled, "\x00")
	}
	message = regexp.MustCompile(`\x00/snapshots/[^/]+/copy\b`).ReplaceAllString(message, ".")
	message = regexp.MustCompile(`["']?\x00[^\s"':,]*["']?`).ReplaceAllString(message, "the runner's folder")
	if strings.Contains(message, workspace.HostFolder("")) {
		return "the runner cannot run this"
	}
	return message
}

// readable returns the record that allowed a run, if the caller may read it, and the run if the runner has it.
func (r *Runner) readable(ctx context.Context, caller statement.AccountID, record uint64) (kernel.LogEntry, *run, error) {
	entry, err := r.store.As(caller).Record(ctx, record)
	if err != nil || entry.Statement == nil {
		return entry, nil, err
	}
	job := jobName(entry.Statement)
	return entry, r.find(func(one *run) bool { return one.decision.Record == record && one.job == job }), nil
}

// held returns a run that the runner has, if the caller may read it.
func (r *Runner) held(ctx context.Context, caller statement.AccountID, record uint64) (*run, error) {
	_, found, err := r.readable(ctx, caller, record)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, fault.New(kernel.ErrNotFound, fmt.Sprintf("`kgov runner attach %d` says how it ended", record),
			"the runner has no run %d: it keeps the last %d, and none over a restart", record, keepEnded)
	}
	return found, nil
}

func (r *Runner) follow(ctx context.Context, caller statement.AccountID, from protocol.Position) (protocol.Progress, error) {
	entry, found, err := r.readable(ctx, caller, from.Run)
	if err != nil {
		return protocol.Progress{}, err
	}
	if found == nil {
		end, err := r.loggedEnd(ctx, entry)
		return protocol.Progress{Next: from.Offset, End: end}, err
	}
	limit := time.After(followWait)
	for {
		ended := found.ended() // first, so that no output comes after the end
		progress, all, grown := found.printed.since(from.Offset)
		if ended && all {
			progress.End = &found.end
		}
		if ended || len(progress.Pieces) > 0 {
			return progress, nil
		}
		select {
		case <-grown:
		case <-found.done:
		case <-limit:
			return progress, nil
		case <-ctx.Done():
			return progress, nil // a server that is stopping has not failed
		}
	}
}

func (r *Runner) fetch(ctx context.Context, caller statement.AccountID, part protocol.Part) ([]byte, error) {
	found, err := r.held(ctx, caller, part.Run)
	if err != nil {
		return nil, err
	}
	if found.decision.Requester != caller {
		return nil, fault.New(kernel.ErrRefused, "name that account's key with --key FILE", "only %s, who asked for the run %d, gets its outputs", found.decision.Requester, part.Run)
	}
	return found.outputs.read(part)
}

func (r *Runner) cancel(ctx context.Context, caller statement.AccountID, record uint64) (remote.None, error) {
	found, err := r.held(ctx, caller, record)
	if err != nil {
		return remote.None{}, err
	}
	// An admin must be able to, since a requester who is suspended no longer can.
	if requester := found.decision.Requester; requester != caller {
		member, err := r.store.As(caller).Member(ctx, caller)
		if err != nil {
			return remote.None{}, err
		}
		if !member.ActiveHuman() || !member.HasRole(statement.RoleAdmin) {
			return remote.None{}, fault.New(kernel.ErrRefused, "name such a key with --key FILE", "only an admin or %s, who asked for the run %d, can cancel it", requester, record)
		}
	}
	found.stop(fmt.Errorf("%w by %s", errCancelled, caller))
	return remote.None{}, nil
}

func (r *Runner) listOwn(ctx context.Context, caller statement.AccountID, _ remote.None) (listed []protocol.Run, err error) {
	r.mu.Lock()
	runs := slices.Clone(r.runs)
	r.mu.Unlock()
	for _, one := range slices.Backward(runs) {
		d := one.decision
		_, found, err := r.readable(ctx, caller, d.Record)
		if fault.IsAny(err, kernel.ErrNotFound) || err == nil && found != one {
			continue
		}
		if err != nil {
			return nil, err
		}
		line := protocol.Run{Run: d.Record, Entry: one.request.Resource, Requester: d.Requester, Ticket: d.Ticket, StartedAt: one.startedAt}
		if one.ended() {
			line.ExitCode = &one.end.ExitCode
		}
		listed = append(listed, line)
	}
	return listed, nil
}
