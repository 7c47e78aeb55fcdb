// Package run holds the commands that ask for something: check, request and exec.
// The tray's commands ask and run by the same functions.
package run

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/command/launch"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// ExecCommand builds "kgov exec".
func ExecCommand(s *session.Session) *cobra.Command {
	var flags Flags
	var extras CommandFlags
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "exec -- PROGRAM [ARGS...]", Short: "Run a command that has no entry, as policy and approvals allow",
		Long: `It runs in the current folder, with no shell and a short environment. An approval
holds only for what the approvers read: its scripts, its input, and every file that
could change what it does.`,
		Example: "kgov exec --wait --reason 'hotfix' -- sh deploy.sh\nkgov exec --run snapshot --pin charts --secret HELM_TOKEN -- helm upgrade web charts/web",
		Run: flags.WithClient(s, func(k *kernel.Client, args []string) error {
			entry, err := extras.Entry(k.Workspace(), args)
			if err != nil {
				return err
			}
			err = Start(s, k, flags, boundary.Words{Typed: &entry})
			if errors.Is(err, exit.Code(exit.Denied)) && s.Key == "" {
				noteMisplaced(s, args)
			}
			return err
		}),
	}))
	command.Flags().SetInterspersed(false)
	flags.AddTo(command)
	extras.AddTo(command)
	return command
}

// WithClient is the session's, for a command that calls Start.
func (f *Flags) WithClient(s *session.Session, run func(*kernel.Client, []string) error) session.Action {
	return func(args []string) error {
		if !f.dryRun && !s.Prepare {
			s.ExpectWrite()
		}
		return s.WithClient(run)(args)
	}
}

// Start runs a command, and reports how it went. With --dry-run or --prepare it runs nothing.
func Start(s *session.Session, k *kernel.Client, flags Flags, words boundary.Words) error {
	options, err := flags.options(s)
	if err != nil {
		return err
	}
	words.Reason, words.For, words.Params, words.NotSecret = s.Reason, options.For, options.Params, options.NotSecret
	if !flags.dryRun && !s.Prepare {
		return Run(s, k, words, options)
	}
	request, err := Describe(s, k, words)
	if err != nil {
		return err
	}
	if !s.Prepare {
		return dryRun(s, k, request)
	}
	if err := s.OnlyOutside("the files as they are outside"); err != nil {
		return err
	}
	if request, err = tray.Open(k).Bind(s.Ctx, statement.AccountID(s.As), request); err != nil {
		return err
	}
	return propose.PrintPrepared(s, k, statement.Body{Request: &request})
}

// Options gives a command this process's streams and signals.
func Options(s *session.Session) tray.RunOptions {
	return tray.RunOptions{
		Reason: s.Reason, Waiting: waiting(s.Output), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Notice: func(note string) { s.Err.Say(present.Warning, "note: "+note) },
		Hashing: func() (func(files, bytes int64), func()) {
			report, stop := s.ProgressOf("hashing the workspace", "files")
			return func(files, _ int64) { report(uint64(files), 0) }, stop
		},
		Signals: func() <-chan os.Signal {
			signals := make(chan os.Signal, 8)
			// Catching a signal that nohup ignores would stop the child ignoring it.
			if caught := slices.DeleteFunc(launch.Forwarded(), signal.Ignored); len(caught) > 0 {
				signal.Notify(signals, caught...)
			}
			return signals
		},
	}
}

// Report leaves standard output to the command, if one ran.
func Report(o *output.Output, result tray.Result, err error) error {
	if !result.Started {
		if err != nil {
			return err
		}
		return cmp.Or(o.Emit(result.Decision, func() { output.Decision(o.Err, result.Decision) }), exit.For(result.Decision))
	}
	if result.Confined && result.ExitCode != 0 {
		o.Err.Sayf("note: it ran in the sandbox, without keys or private files")
	}
	if result.TimedOut {
		o.Complain("the command ran past its timeout, and was stopped", "")
	}
	if err != nil {
		o.Complain(err.Error(), kernel.Hint(err))
	}
	if len(result.Outputs) > 0 {
		o.Err.Sayf("copied back from the snapshot: %s", text.Clip(text.Words(result.Outputs), 500))
	}
	if len(result.Replaced) > 0 {
		o.Err.Say(present.Warning, "note: it replaced "+text.Clip(text.Words(result.Replaced), 500)+", which the snapshot did not hold; the old bytes are in "+text.Word(result.ReplacedIn))
	}
	if len(result.Kept) > 0 {
		o.Err.Say(present.Warning, "note: it also wrote "+text.Clip(text.Words(result.Kept), 500)+", kept in "+text.Word(result.KeptIn))
	}
	if result.ExitCode == 0 && errors.Is(err, tray.ErrIncomplete) {
		return exit.Code(exit.Error)
	}
	if result.CtrlC {
		terminal.InterruptJob()
	}
	if result.ExitCode == 128+int(syscall.SIGINT) && o.Keyboard() != nil {
		terminal.DieInterrupted()
	}
	return exit.Code(result.ExitCode)
}

func dryRun(s *session.Session, k *kernel.Client, request kernel.Request) error {
	decision, err := Check(s, k, request)
	if err != nil {
		return err
	}
	command := request.Command
	result := struct {
		DryRun      bool            `json:"dry_run"`
		Entry       string          `json:"entry"`
		Binary      string          `json:"binary"`
		Argv        []string        `json:"argv"`
		CommandLine string          `json:"command_line"`
		Root        string          `json:"project_root"`
		Pins        []statement.Pin `json:"pins"`
		Checked
	}{true, request.Resource, command.Path, command.Argv(), text.Words(command.Words()), command.Root, command.AllPins(), newChecked(request, decision)}
	return cmp.Or(s.Emit(result, func() {
		s.Out.Fields(present.Request(&request, nil))
		Explain(s, decision)
	}), exit.For(decision))
}
