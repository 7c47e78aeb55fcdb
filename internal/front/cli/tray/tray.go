// Package tray holds the commands that name, sign and run a workspace's entries.
package tray

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Command builds "kgov tray".
func Command(s *session.Session) *cobra.Command {
	named := []complete.Completer{complete.Entries}
	explain := spec.New(s, spec.Spec{
		Use: "explain NAME", Short: "Say what an entry would run, and whether it may", Example: "kgov tray explain deploy --as ACC-bot",
		Complete: named,
		Run:      s.WithClient(func(k *kernel.Client, args []string) error { return explainEntry(s, k, args) }),
	})
	spec.AsFlag(s, explain)
	return spec.Group("tray", "Name, sign and run the workspace's commands",
		addCommand(s), signCommand(s), runCommand(s), explain, adoptCommand(s), revokeCommand(s),
		spec.New(s, spec.Spec{
			Use: "remove NAME", Short: "Take an entry out of the manifest", Example: "kgov tray remove deploy", Complete: named,
			Long: "Its signature stays good for anyone who puts it back; \"kgov tray revoke\" ends that.",
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				if err := tray.Open(k).Remove(args[0]); err != nil {
					return err
				}
				return s.Emit(map[string]string{"status": "removed", "name": args[0]}, func() { s.Out.Sayf("removed %s", args[0]) })
			}),
		}),
		spec.New(s, spec.Spec{
			Use: "list", Short: "List the entries", Example: "kgov tray list",
			Run: s.WithClient(func(k *kernel.Client, _ []string) error { return listEntries(s, k) }),
		}),
		spec.New(s, spec.Spec{
			Use: "show NAME", Short: "Show an entry and what it pins", Example: "kgov tray show deploy", Complete: named,
			Run: s.WithClient(func(k *kernel.Client, args []string) error { return showEntry(s, k, args) }),
		}),
		spec.New(s, spec.Spec{
			Use: "verify [NAME]", Short: "Check signed_by against the graph",
			Long:    "Exits 77 if the named entry is not trusted; with no name, if any is invalid or revoked.",
			Example: "kgov tray verify\nkgov tray verify deploy", Complete: named,
			Run: s.Briefly(func(k *kernel.Client, args []string) error { return verifyEntries(s, k, args) }),
		}))
}

// An entryView has ZQK's keys for an entry, and ours.
type entryView struct {
	Name        string              `json:"name"`
	Description string              `json:"description"`
	Program     string              `json:"program"`
	Argv        []string            `json:"argv"`
	CommandLine string              `json:"command_line"`
	Dir         string              `json:"dir,omitempty"`
	Env         map[string]string   `json:"env,omitempty"`
	PassEnv     []string            `json:"pass_env,omitempty"`
	Files       []string            `json:"files,omitempty"`
	Secrets     []string            `json:"secrets,omitempty"`
	Inputs      []string            `json:"inputs,omitempty"`
	Run         statement.RunMode   `json:"run,omitempty"`
	Runner      bool                `json:"runner,omitzero"`
	Outputs     []string            `json:"outputs,omitempty"`
	Approvals   int                 `json:"approvals,omitzero"`
	Timeout     string              `json:"timeout,omitempty"`
	Pins        []statement.Pin     `json:"pins,omitempty"`
	SignedBy    statement.AccountID `json:"signed_by,omitempty"`
	BuiltIn     bool                `json:"built_in,omitzero"`
	Trusted     bool                `json:"trusted"`
	validation.Trust

	pinned statement.Entry
}

// viewEntry counts an entry that cannot be pinned as invalid: it cannot run.
func viewEntry(s *session.Session, k *kernel.Client, entry tray.Entry) (entryView, error) {
	pinned, err := tray.Open(k).Pin(entry.Entry)
	view := entryView{
		Name: entry.Name, Description: entry.Description, Program: cmp.Or(entry.Program, statement.DefaultProgram), Argv: entry.Argv,
		CommandLine: present.CommandLine(entry.Entry), Dir: entry.Dir, Env: entry.Env, PassEnv: entry.PassEnv, Files: entry.Files,
		Secrets: entry.Secrets, Inputs: entry.Inputs, Run: entry.Run, Runner: entry.Runner, Outputs: entry.Outputs,
		Approvals: entry.Approvals, Timeout: entry.Timeout, Pins: pinned.Pins, SignedBy: entry.SignedBy, BuiltIn: entry.BuiltIn, pinned: pinned,
	}
	if err != nil {
		view.Trust = validation.Trust{State: validation.TrustInvalid, Reason: err.Error()}
		return view, nil
	}
	view.Trust, err = tray.Open(k).Trust(s.Ctx, pinned)
	view.Trusted = view.Trust.Trusted()
	return view, err
}

// viewEntries returns the named entry, or all of them.
func viewEntries(s *session.Session, k *kernel.Client, names []string) (views []entryView, err error) {
	var entries []tray.Entry
	if len(names) > 0 {
		entry, err := tray.Open(k).Entry(names[0])
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	} else {
		manifest, err := tray.Open(k).Load()
		if err != nil {
			return nil, err
		}
		entries = manifest.Entries
	}
	views = make([]entryView, len(entries))
	for i, entry := range entries {
		views[i], err = viewEntry(s, k, entry)
		if err != nil {
			return nil, err
		}
	}
	return views, nil
}

func (v entryView) fields() (f present.Fields) {
	f.AddProse("About", v.Description)
	f = slices.Concat(present.Entry(v.pinned), f)
	f.Add("Digest", present.Plain, string(v.Digest))
	f.Add("Trust", present.Strong, string(v.State)+": "+v.Reason)
	return f
}

func listEntries(s *session.Session, k *kernel.Client) error {
	views, err := viewEntries(s, k, nil)
	if err != nil {
		return err
	}
	var result struct {
		Entries []entryView `json:"entries"`
		Meta    struct {
			Root  string `json:"project_root"`
			Count int    `json:"count"`
		} `json:"meta"`
	}
	result.Entries = views
	result.Meta.Root = k.Workspace().Root
	result.Meta.Count = len(views)
	return s.Emit(result, func() {
		if len(views) == 0 {
			s.Err.Sayf("no entries; `kgov tray add NAME -- PROGRAM ARGS` makes one")
			return
		}
		rows := s.Out.TableWithProse("DESCRIPTION", "ENTRY", "TRUST", "COMMAND", "DESCRIPTION")
		for _, v := range views {
			rows.Add(v.Name, string(v.State), text.Clip(v.CommandLine, 50), text.Gist(v.Description, 60))
		}
		rows.Flush()
	})
}

type shownEntry struct {
	entryView
	Root string `json:"project_root"`
}

func showEntry(s *session.Session, k *kernel.Client, args []string) error {
	views, err := viewEntries(s, k, args)
	if err != nil {
		return err
	}
	return s.Emit(shownEntry{views[0], k.Workspace().Root}, func() { s.Out.Fields(views[0].fields()) })
}

func explainEntry(s *session.Session, k *kernel.Client, args []string) error {
	views, err := viewEntries(s, k, args)
	if err != nil {
		return err
	}
	request, err := run.Describe(s, k, boundary.Words{Entry: views[0].Name})
	if err != nil {
		return err
	}
	as, err := s.Asker(k)
	if err != nil {
		return err
	}
	decision, err := run.Check(s, k, request)
	if err != nil && request.Command.Entry.Run == statement.RunSnapshot { // a reviewer's machine need not be able to run it
		s.Err.Say(present.Warning, "note: it could not run here: "+text.Line(err.Error()))
		decision, err = k.Check(s.Ctx, as, request)
	}
	if err != nil {
		return err
	}
	result := struct {
		shownEntry
		Binary  string              `json:"binary"`
		As      statement.AccountID `json:"as"`
		Check   kernel.Decision     `json:"check"`
		Reach   statement.Reach     `json:"reach"`
		Effects []statement.Effect  `json:"effects"`
	}{shownEntry{views[0], k.Workspace().Root}, request.Command.Path, as, decision, request.Command.Reach, request.Command.Effects}
	return s.Emit(result, func() {
		f := views[0].fields()
		f.Add("Program", present.Plain, text.Word(result.Binary))
		f.Add("Reach", present.Plain, string(result.Reach))
		f.Add("Effects", present.Plain, text.Join(result.Effects))
		f.Add("Decided for", present.Plain, string(as))
		s.Out.Fields(f)
		run.Explain(s, decision)
	})
}

func verifyEntries(s *session.Session, k *kernel.Client, args []string) error {
	views, err := viewEntries(s, k, args)
	if err != nil {
		return err
	}
	failed := slices.ContainsFunc(views, func(v entryView) bool {
		return v.State == validation.TrustInvalid || v.State == validation.TrustRevoked || len(args) > 0 && !v.Trusted
	})
	err = output.Listing[entryView]{Key: "entries", Headings: []string{"ENTRY", "TRUST", "WHY"}, Row: func(v entryView) []string {
		return []string{v.Name, string(v.State), v.Reason}
	}}.Print(s.Output, output.Each(views))
	if len(args) == 0 && !s.Inside() {
		if entries := s.EntriesNeedingTickets(); len(entries) > 0 {
			s.Err.Sayf("note: trusted, but not for all that they run, so each run needs a ticket or a permit: %s", text.Join(entries))
		}
	}
	if err == nil && failed {
		s.Err.Sayf("  next: review it with `kgov tray explain NAME`; if it is right, run `kgov tray adopt NAME` or, unless it is revoked, `kgov tray sign NAME`")
		return exit.Code(exit.Denied)
	}
	return err
}
