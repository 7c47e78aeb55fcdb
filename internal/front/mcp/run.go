package mcp

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/zqk-governance/kgov/internal/broker"
	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/jobs"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

type entryInput struct {
	Entry  string            `json:"entry" jsonschema:"the entry's name, from list_tray"`
	Args   []string          `json:"args,omitempty" jsonschema:"extra arguments; no signature covers them, so they usually need approval"`
	Params map[string]string `json:"params,omitempty" jsonschema:"what a policy asks to be told, such as a change number; logged, and shown to the approvers"`
	Reason string            `json:"reason,omitempty" jsonschema:"why you need it, for the approvers"`
	Wait   waitSeconds       `json:"wait_seconds,omitempty" jsonschema:"how long to wait for its end before answering that it is still running; 45 if left out"`
}

type commandInput struct {
	Command []string `json:"command" jsonschema:"the program, as PATH finds it or like ./tool, and then each argument"`
	setting
	Params map[string]string `json:"params,omitempty" jsonschema:"what a policy asks to be told, such as a change number; logged, and shown to the approvers"`
	Reason string            `json:"reason,omitempty" jsonschema:"why you need it, for the approvers"`
	Wait   waitSeconds       `json:"wait_seconds,omitempty" jsonschema:"how long to wait for its end before answering that it is still running; 45 if left out"`
}

type runTicketInput struct {
	ticketInput
	Wait waitSeconds `json:"wait_seconds,omitempty" jsonschema:"how long to wait for its end before answering that it is still running; 45 if left out"`
}

// A setting describes a command, beside its words.
type setting struct {
	Dir      string            `json:"dir,omitempty" jsonschema:"the folder to run the command in, from the workspace root"`
	Pins     []string          `json:"pins,omitempty" jsonschema:"more files, folders or globs, from the workspace root, whose content an approval should cover"`
	Env      map[string]string `json:"env,omitempty" jsonschema:"variables to set; their values are logged, and they always need approval"`
	PassEnv  []string          `json:"pass_env,omitempty" jsonschema:"names of the server's variables to pass on, for secrets; they always need approval"`
	Secrets  []string          `json:"secrets,omitempty" jsonschema:"like pass_env, for values that may change between the approval and the run"`
	Snapshot bool              `json:"snapshot,omitempty" jsonschema:"run in a private copy of pins and named files, or else of the workspace; its approval then never goes stale, and run_ticket spends it"`
	Outside  bool              `json:"unconfined,omitempty" jsonschema:"ask for a ticket to run with the server's keys, where workspace code would otherwise be confined"`
	Outputs  []string          `json:"outputs,omitempty" jsonschema:"files, folders or globs to copy back from the snapshot"`
	Timeout  string            `json:"timeout,omitempty" jsonschema:"stop the command after this long, such as 90s or 10m"`
}

func (s setting) given() bool {
	return s.Dir+s.Timeout != "" || s.Snapshot || s.Outside || len(s.Pins)+len(s.Env)+len(s.PassEnv)+len(s.Secrets)+len(s.Outputs) > 0
}

type runResult struct {
	answer
	Ran      bool   `json:"ran" jsonschema:"whether the command started"`
	Running  bool   `json:"running,omitempty" jsonschema:"set if it has not ended yet; stdout and stderr are what it has written so far"`
	Run      string `json:"run,omitempty" jsonschema:"the id for run_wait and run_stop"`
	Stopped  bool   `json:"stopped,omitempty" jsonschema:"set if run_stop ended it"`
	ExitCode *int   `json:"exit_code,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	Confined bool   `json:"confined,omitempty" jsonschema:"set if it ran in a sandbox, without keys or private files"`
	Stdout   string `json:"stdout,omitempty"`
	Stderr   string `json:"stderr,omitempty"`
	// The counts are apart from the text, in which a command could fake the mark.
	StdoutCut  int64    `json:"stdout_bytes_cut,omitempty" jsonschema:"how many bytes were left out of the middle of stdout"`
	StderrCut  int64    `json:"stderr_bytes_cut,omitempty" jsonschema:"how many bytes were left out of the middle of stderr"`
	Outputs    []string `json:"outputs,omitempty" jsonschema:"what was copied back from its snapshot"`
	Kept       []string `json:"kept,omitempty" jsonschema:"what else it wrote in its snapshot, up to 100 names"`
	KeptIn     string   `json:"kept_in,omitempty" jsonschema:"the folder that has those, for your person to open"`
	Replaced   []string `json:"replaced,omitempty" jsonschema:"files that outputs replaced and the snapshot did not hold, up to 100 names"`
	ReplacedIn string   `json:"replaced_in,omitempty" jsonschema:"the folder that has their old bytes"`
	Warning    string   `json:"warning,omitempty" jsonschema:"what went wrong in kgov after the command started"`
	Note       string   `json:"note,omitempty" jsonschema:"set if this is the result of an earlier call"`
	unsetVariables
}

type unsetVariables struct {
	Unset      []string `json:"unset,omitempty" jsonschema:"the variables of pass_env and secrets that the server does not have"`
	WhereToSet string   `json:"where_to_set,omitempty"`
}

// unset names what a command asks for and will not get. A client gives its servers few of
// its own variables, so that is the rule and not the exception.
func (s *server) unset(names []string) unsetVariables {
	if len(names) == 0 {
		return unsetVariables{}
	}
	who, where := "kgov's MCP server", `under "env" for the server kgov in the MCP client's configuration, and restart it`
	if _, inside := s.outside.(*broker.Client); inside {
		who, where = "the sandbox's broker", "where they start `kgov sandbox`"
	}
	return unsetVariables{names, who + " lacks " + text.Clip(text.Join(names), maxProse) + ", so the command does too. Your person can set that " + where}
}

func (s *server) runEntry(ctx context.Context, in entryInput) (runResult, error) {
	words := boundary.Words{Entry: in.Entry, Args: in.Args, Reason: in.Reason, For: s.person, Params: in.Params}
	return s.run(ctx, fmt.Sprintf("%q %q %q", in.Entry, in.Args, in.Params), in.Wait, words)
}

func (s *server) runCommand(ctx context.Context, in commandInput) (runResult, error) {
	words, err := in.words(s.person)
	if err != nil {
		return runResult{}, err
	}
	return s.run(ctx, fmt.Sprintf("%q %#v %q", in.Command, in.setting, in.Params), in.Wait, words)
}

func (s *server) runTicket(ctx context.Context, in runTicketInput) (runResult, error) {
	ticket, err := s.kernel.Ticket(ctx, in.Ticket)
	if err != nil {
		return runResult{}, err
	}
	request := ticket.Subject.Request
	if !isSnapshot(request) {
		return runResult{}, fault.New(kernel.ErrMalformed, "call "+toolFor(request)+" again, with the same arguments", "%s is not a ticket for a snapshot", ticket.ID)
	}
	return s.run(ctx, string(ticket.ID), in.Wait, boundary.Words{Ticket: ticket.ID})
}

func (in commandInput) words(person statement.AccountID) (boundary.Words, error) {
	if len(in.Command) == 0 || in.Command[0] == "" {
		return boundary.Words{}, fault.New(kernel.ErrMalformed, `write it like ["go", "test", "./..."]`, "the command names no program")
	}
	if len(in.Outputs) > 0 && !in.Snapshot {
		return boundary.Words{}, fault.New(kernel.ErrMalformed, `add "snapshot": true; in place, a command writes its files itself`, "only a snapshot has outputs")
	}
	entry := statement.Entry{Program: in.Command[0], Argv: in.Command[1:], Files: in.Pins, Env: in.Env, PassEnv: in.PassEnv, Timeout: in.Timeout}
	entry.Secrets, entry.Outputs = in.Secrets, in.Outputs
	if in.Snapshot {
		entry.Run = statement.RunSnapshot
	} else if in.Outside {
		entry.Run = statement.RunUnconfined
	}
	// One folder has one spelling, so that it has one ticket.
	if dir := path.Clean(in.Dir); dir != "." {
		entry.Dir = dir
	}
	return boundary.Words{Typed: &entry, Reason: in.Reason, For: person, Params: in.Params}, nil
}

// run lets the tray decide a request and start it, and waits a while for its end. The
// command gets no input, since no approval would cover that.
func (s *server) run(ctx context.Context, asked string, wait waitSeconds, words boundary.Words) (runResult, error) {
	deadline := wait.deadline()
	if earlier := s.adopt(asked); earlier != nil {
		result, err := s.await(ctx, earlier, deadline)
		result.Note = "nothing new was asked for: this is the run of your earlier call for the same, which was cancelled or timed out"
		return result, err
	}
	j, err := s.runs.Start(ctx, time.Until(deadline), func() (*run, error) {
		described, err := s.outside.Describe(ctx, words)
		return &run{words: words, Described: described, asked: asked, left: ctx.Done(), started: make(chan struct{})}, err
	}, s.work)
	if errors.Is(err, jobs.ErrFull) {
		return runResult{}, fault.New(kernel.ErrRefused, "list_runs shows them: wait for one with run_wait, or end it with run_stop, then call again",
			"%d commands are running already, so nothing was asked for and no ticket was spent", maxRunning)
	}
	if err != nil {
		return runResult{}, err
	}
	result, err := s.await(ctx, j, deadline)
	if j.State.told.Load() && !result.Running {
		s.runs.Forget(j)
		result.Run = ""
	}
	return result, err
}
