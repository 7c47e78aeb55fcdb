package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

// Among servers that share a log, a run belongs to the one whose append allowed it. The others
// pass calls about it on. If its server dies they log that its outcome is unknown: nothing is
// started twice.

// watchTime is how often a server looks for runs that have lost theirs.
const watchTime = 2 * time.Second

// errNobodyHasIt is the kind of error for a run that no server which is in touch has.
var errNobodyHasIt = errors.New("no server has the run")

// A question is a caller's call, as one server passes it to the others.
type question struct {
	Caller statement.AccountID `json:"caller"`
	// Run is what the call is about, unless it is a list.
	Run    uint64 `json:"run"`
	Method string `json:"method"`
	Body   []byte `json:"body"`
}

// join starts to answer for this server's runs, and to watch the others'.
func (r *Runner) join(ctx context.Context) error {
	if r.peers == nil {
		return nil
	}
	if err := r.peers.Answer(ctx, r.answer); err != nil {
		return err
	}
	go func() {
		for {
			select {
			case <-time.After(watchTime):
				r.settleForOthers(r.life)
			case <-r.life.Done():
				return
			}
		}
	}()
	return nil
}

func (r *Runner) settleForOthers(ctx context.Context) {
	abandoned, _ := r.peers.Abandoned(ctx) // the server's log tells of its database
	for _, job := range abandoned {
		err := r.settleStart(ctx, job.State, "")
		if err == nil {
			err = r.peers.Settle(ctx, job.ID)
		}
		// A refusal means that another server was first.
		if err != nil && ctx.Err() == nil && !errors.Is(err, kernel.ErrRefused) {
			r.log.Error("the end of an abandoned run is not logged", "cause", err.Error())
		}
	}
}

func jobName(s *statement.Statement) string { return string(s.SignedBy) + " " + s.ID }

// answer says nothing of a run that this server does not have. It checks the caller's right as for any call.
func (r *Runner) answer(ctx context.Context, content []byte) (answer []byte) {
	defer func() { // as a server does for its own calls
		if cause := recover(); cause != nil {
			answer = remote.Encode(nil, r.screen(fmt.Errorf("panic: %v", cause)))
		}
	}()
	var q question
	if json.Unmarshal(content, &q) != nil {
		return nil
	}
	handlers := []remote.Handler{protocol.List.Handle(0, serve(r, q.Caller, r.listOwn))}
	if r.has(q.Run) {
		handlers = append(handlers, protocol.Follow.Handle(0, serve(r, q.Caller, r.follow)),
			protocol.Fetch.Handle(0, serve(r, q.Caller, r.fetch)), protocol.Cancel.Handle(0, serve(r, q.Caller, r.cancel)))
	}
	named := slices.IndexFunc(handlers, func(handler remote.Handler) bool { return handler.Name == q.Method })
	if named < 0 {
		return nil
	}
	return remote.Encode(handlers[named].Serve(ctx, q.Body))
}

// elsewhere is the Transport to whichever other server has a run.
type elsewhere struct {
	*Runner
	caller statement.AccountID
	run    uint64
}

func (e elsewhere) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	content, err := json.Marshal(question{e.caller, e.run, method, body})
	if err != nil {
		return nil, err
	}
	for answer, err := range e.peers.Ask(ctx, content) {
		if len(answer) > 0 || err != nil {
			return answer, err
		}
	}
	return nil, errNobodyHasIt
}

// anywhere serves a call about a run at the server that has it. If none does, it is served here, from the log.
func anywhere[In, Out any](r *Runner, method remote.Method[In, Out], runOf func(In) uint64, here served[In, Out]) served[In, Out] {
	return func(ctx context.Context, caller statement.AccountID, in In) (out Out, err error) {
		if r.peers == nil {
			return here(ctx, caller, in)
		}
		entry, found, err := r.readable(ctx, caller, runOf(in))
		if err != nil {
			return out, err
		}
		if found != nil || entry.Statement == nil || !entry.Request().ForRunner() {
			return here(ctx, caller, in)
		}
		out, err = method.Call(ctx, elsewhere{r, caller, entry.Seq}, in)
		if !errors.Is(err, errNobodyHasIt) {
			return out, err
		}
		unsettled, err := r.peers.Unsettled(ctx, jobName(entry.Statement))
		if err != nil {
			return out, err
		}
		if unsettled && entry.Unfinished {
			// Its server comes back, or its end is logged, well within a caller's patience.
			return out, fault.New(storage.ErrBusy, "try again", "the server of the run %d is out of touch", entry.Seq)
		}
		return here(ctx, caller, in)
	}
}

// list returns the runs of every server, newest first.
func (r *Runner) list(ctx context.Context, caller statement.AccountID, _ remote.None) ([]protocol.Run, error) {
	listed, err := r.listOwn(ctx, caller, remote.None{})
	if r.peers == nil || err != nil {
		return listed, err
	}
	content, err := json.Marshal(question{Caller: caller, Method: string(protocol.List), Body: []byte("{}")})
	if err != nil {
		return nil, err
	}
	for answer, err := range r.peers.Ask(ctx, content) {
		theirs, err := protocol.List.Call(ctx, arrived{answer, err}, remote.None{})
		if err != nil {
			return nil, err
		}
		listed = append(listed, theirs...)
	}
	slices.SortFunc(listed, func(a, b protocol.Run) int { return cmp.Compare(b.Run, a.Run) })
	return listed, nil
}

// arrived is the Transport of a call whose answer is here already.
type arrived struct {
	answer []byte
	err    error
}

func (a arrived) Call(context.Context, string, []byte) ([]byte, error) { return a.answer, a.err }
