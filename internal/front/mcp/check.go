package mcp

import (
	"context"
	"slices"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/toolcall"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

type checkInput struct {
	Entry string   `json:"entry,omitempty" jsonschema:"a tray entry's name"`
	Args  []string `json:"args,omitempty" jsonschema:"extra arguments for the entry"`

	Command []string `json:"command,omitempty" jsonschema:"a program and its arguments"`
	setting

	Action   string            `json:"action,omitempty" jsonschema:"an action that is not a command, such as report.read"`
	Resource string            `json:"resource,omitempty" jsonschema:"what the action is done to"`
	Params   map[string]string `json:"params,omitempty" jsonschema:"the parameters of the entry, command or action"`
}

func (s *server) check(ctx context.Context, in checkInput) (answer, error) {
	entry := in.Entry != "" || len(in.Args) > 0
	command := len(in.Command) > 0 || in.given()
	action := in.Action+in.Resource != ""
	var decision kernel.Decision
	var err error
	tool := toolFor(nil)
	switch {
	case entry && !command && !action:
		tool = "run_entry"
		decision, err = s.outside.Check(ctx, boundary.Words{Entry: in.Entry, Args: in.Args, For: s.person, Params: in.Params})
	case command && !entry && !action:
		var words boundary.Words
		tool = "run_command"
		words, err = commandInput{Command: in.Command, setting: in.setting, Params: in.Params}.words(s.person)
		if err == nil {
			decision, err = s.outside.Check(ctx, words)
		}
	case action && !entry && !command && in.Action != statement.ActionRun:
		request := kernel.Request{Action: in.Action, Resource: in.Resource, For: s.person, Params: in.Params}
		err = toolcall.AsCalled(ctx, s.kernel, &request)
		if err == nil {
			decision, err = s.kernel.Check(ctx, s.account, request)
		}
	default:
		err = fault.New(kernel.ErrMalformed, "give entry (with args), command (with dir, pins, env, pass_env, timeout), or an action other than run (with resource)",
			"check takes exactly one kind of request")
	}
	return s.newAnswer(decision, tool), err
}

type listInput struct {
	After string `json:"after,omitempty" jsonschema:"to go on with a long list, the last answer's more_after"`
}

type listResult struct {
	Entries   []listedEntry `json:"entries"`
	MoreAfter string        `json:"more_after,omitempty" jsonschema:"set if there are more entries: pass it as after"`
}

type listedEntry struct {
	Name        string             `json:"name"`
	Description string             `json:"description,omitempty"`
	CommandLine string             `json:"command_line"`
	Verdict     statement.Verdict  `json:"decision" jsonschema:"what run_entry would get now, with no extra arguments"`
	Reason      string             `json:"reason"`
	Ticket      statement.TicketID `json:"ticket,omitempty" jsonschema:"your open ticket to run it"`
}

func (s *server) listTray(ctx context.Context, in listInput) (listResult, error) {
	manifest, err := boundary.Manifest(s.kernel.Workspace())
	if err != nil {
		return listResult{}, err
	}
	start := slices.IndexFunc(manifest.Entries, func(e tray.Entry) bool { return e.Name == in.After }) + 1
	if start == 0 && in.After != "" {
		return listResult{}, fault.New(kernel.ErrNotFound, "list again, without after", "there is no tray entry %q", in.After)
	}
	page, result := manifest.Entries[start:], listResult{Entries: []listedEntry{}}
	if len(page) > entriesPerPage {
		page, result.MoreAfter = page[:entriesPerPage], page[entriesPerPage-1].Name
	}
	for _, entry := range page {
		decision, err := s.checkEntry(ctx, entry.Name)
		if err != nil {
			return listResult{}, err
		}
		result.Entries = append(result.Entries, listedEntry{
			entry.Name, text.Clip(entry.Description, maxProse), text.Clip(present.CommandLine(entry.Entry), maxProse),
			decision.Verdict, text.Clip(decision.Reason, maxProse), decision.Ticket,
		})
	}
	return result, nil
}

// checkEntry counts an entry that cannot be pinned as denied, so that it does
// not hide the others.
func (s *server) checkEntry(ctx context.Context, name string) (kernel.Decision, error) {
	words := boundary.Words{Entry: name, For: s.person}
	described, err := s.outside.Describe(ctx, words)
	if fault.IsAny(err, tray.ErrUnpinned, tray.ErrOutside, kernel.ErrNotFound) {
		return kernel.Decision{Verdict: statement.Deny, Reason: s.screen(err).Error()}, nil
	} else if err != nil {
		return kernel.Decision{}, err
	}
	// The store alone answers without hashing the workspace.
	decision, err := s.kernel.Check(ctx, s.account, described.Request)
	if decision.WantsSandbox {
		return s.outside.Check(ctx, words)
	}
	return decision, err
}
