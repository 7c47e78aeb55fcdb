package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/jobs"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// This file lets a run outlast the call that asked for it.

type job = jobs.Job[*run]

// A run is a request on its way to a decision, and perhaps to a command's end.
type run struct {
	words boundary.Words
	boundary.Described

	// asked is the same for calls that ask for the same, and left is closed once the call that
	// made this run is over. told is set once an answer has told the agent of it.
	asked string
	left  <-chan struct{}
	told  atomic.Bool

	stdout, stderr output
	// started is closed once decision is set, as the command starts.
	started  chan struct{}
	decision kernel.Decision
	// These are set once the job has ended.
	result tray.Result
	err    error
}

func (s *server) work(ctx context.Context, r *run) {
	options := tray.RunOptions{
		Stdout: &r.stdout, Stderr: &r.stderr,
		Starting: func(decision kernel.Decision) {
			r.decision = decision
			close(r.started)
		},
	}
	r.result, r.err = s.outside.Run(ctx, r.words, options)
}

// adopt returns the run of an earlier call for the same, which the client gave up on. An
// agent's answer to a time-out is to call again, and that must not deploy twice.
func (s *server) adopt(asked string) *job {
	// The SDK acts on a cancellation in the background, so the call behind it can come first.
	patience, cancel := context.WithTimeout(context.Background(), time.Second/2)
	defer cancel()
	for _, j := range s.runs.List() {
		if j.State.asked != asked || j.State.told.Load() {
			continue
		}
		select {
		case <-j.State.left:
		case <-patience.Done():
		}
		select {
		case <-j.State.left:
			if !j.State.told.Load() {
				return j
			}
		default:
		}
	}
	return nil
}

func (seconds waitSeconds) deadline() time.Time {
	return time.Now().Add(time.Duration(cmp.Or(seconds, defaultWaitSeconds)) * time.Second)
}

// await answers once a run has ended, or is still going at the deadline. If the call is
// cancelled first, the run goes on.
func (s *server) await(ctx context.Context, j *job, deadline time.Time) (runResult, error) {
	// Until the start there is no decision to give, so the deadline waits for that.
	select {
	case <-j.State.started:
	case <-j.Done():
	case <-ctx.Done():
	}
	select {
	case <-time.After(time.Until(deadline)):
	case <-j.Done():
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return runResult{}, err
	}
	j.State.told.Store(true)
	return s.newRunResult(j)
}

func (s *server) newRunResult(j *job) (runResult, error) {
	r, ended := j.State, j.Ended()
	result := runResult{Run: j.ID, Ran: true, Running: !ended}
	if ended {
		result.answer, result.Ran = s.newAnswer(r.result.Decision, spenderOf(&r.Request)), r.result.Started
	} else {
		result.answer = s.newAnswer(r.decision, toolFor(&r.Request))
		result.Next = "it is still running: call run_wait with this run for its result, or run_stop to end it; do not ask for it again"
	}
	if result.Verdict != statement.Deny {
		result.unsetVariables = s.unset(r.Unset)
	}
	if !result.Ran {
		return result, r.err
	}
	result.Stdout, result.StdoutCut = r.stdout.text()
	result.Stderr, result.StderrCut = r.stderr.text()
	if !ended {
		return result, nil
	}
	result.ExitCode, result.TimedOut, result.Outputs = &r.result.ExitCode, r.result.TimedOut, r.result.Outputs
	result.Kept, result.KeptIn = firstNames(slices.Concat(r.result.HeldBack, r.result.Kept)), r.result.KeptIn
	result.Replaced, result.ReplacedIn = firstNames(r.result.Replaced), r.result.ReplacedIn
	result.Confined = r.result.Confined
	result.Stopped = errors.Is(r.err, context.Canceled)
	if r.err != nil && !result.Stopped {
		result.Warning = s.forAgent(r.err).Error()
	}
	return result, nil
}

// firstNames keeps a build's litter from filling the agent's context.
func firstNames(names []string) []string { return names[:min(len(names), 100)] }

type runInput struct {
	Run string `json:"run" jsonschema:"the run's id, from the call that started it or from list_runs"`
}

type runWaitInput struct {
	runInput
	Timeout waitSeconds `json:"timeout_seconds,omitempty" jsonschema:"how long to wait; 45 if left out"`
}

func (s *server) job(id string) (*job, error) {
	j := s.runs.Get(id)
	if j == nil {
		return nil, fault.New(kernel.ErrNotFound, "list_runs shows those that it has, and ticket_status how an approved run ended", "this server has no run %q", id)
	}
	return j, nil
}

func (s *server) runWait(ctx context.Context, in runWaitInput) (runResult, error) {
	j, err := s.job(in.Run)
	if err != nil {
		return runResult{}, err
	}
	return s.await(ctx, j, in.Timeout.deadline())
}

func (s *server) runStop(ctx context.Context, in runInput) (runResult, error) {
	j, err := s.job(in.Run)
	if err != nil {
		return runResult{}, err
	}
	j.Stop()
	return s.await(ctx, j, waitSeconds(defaultWaitSeconds).deadline())
}

type runList struct {
	Runs []listedRun `json:"runs"`
}

type listedRun struct {
	Run         string `json:"run"`
	Entry       string `json:"entry,omitempty"`
	CommandLine string `json:"command_line"`
	Running     bool   `json:"running"`
}

func (s *server) listRuns(context.Context, struct{}) (runList, error) {
	list := runList{Runs: []listedRun{}}
	for _, j := range s.runs.List() {
		entry := j.State.Request.Command.Entry
		entry.Argv = j.State.Request.Command.Argv()
		list.Runs = append(list.Runs, listedRun{j.ID, entry.Name, text.Clip(present.CommandLine(entry), maxProse), !j.Ended()})
	}
	return list, nil
}
