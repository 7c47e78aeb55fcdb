package run

import (
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// WaitFlags say whether a command waits for its approval.
type WaitFlags struct {
	wait    bool
	timeout time.Duration
}

// AddTo gives a command these flags.
func (f *WaitFlags) AddTo(command *cobra.Command) {
	command.Flags().BoolVar(&f.wait, "wait", false, "wait for approval, then run")
	command.Flags().DurationVar(&f.timeout, "wait-timeout", 0, "wait for approval for at most this `DURATION`, then exit 75")
}

// Options gives a command this process's streams and signals, and these flags.
func (f WaitFlags) Options(s *session.Session) tray.RunOptions {
	options := Options(s)
	options.Wait, options.WaitTimeout = f.wait, f.timeout
	return options
}

// Flags are how a command is asked for.
type Flags struct {
	waiting     WaitFlags
	request     requestFlags
	dryRun      bool
	stdin       string
	attachments []string
}

// AddTo gives a command these flags.
func (f *Flags) AddTo(command *cobra.Command) {
	f.waiting.AddTo(command)
	f.request.add(command)
	flags := command.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "decide only: run nothing and open no ticket")
	flags.StringVar(&f.stdin, "stdin", "", "wait for standard input before a ticket binds it; as --stdin=private, show it to nobody (`MODE`)")
	flags.Lookup("stdin").NoOptDefVal = "wait"
	flags.StringArrayVar(&f.attachments, "attach", nil, "give the approvers this `FILE` to read, such as a plan; may be repeated")
}

func (f Flags) options(s *session.Session) (options tray.RunOptions, err error) {
	var said kernel.Request
	if err := f.request.fill(&said); err != nil {
		return options, err
	}
	options = f.waiting.Options(s)
	options.For, options.Params, options.NotSecret = said.For, said.Params, s.NotSecret
	switch f.stdin {
	case "":
	case "wait":
		options.Input = tray.InputAwaited
	case "private":
		options.Input = tray.InputPrivate
	default:
		return options, exit.Usagef("write --stdin or --stdin=private, not --stdin=%s", text.Word(f.stdin))
	}
	if s.Prepare && (f.stdin != "" || len(f.attachments) > 0) {
		return options, exit.Usagef("a request that is signed elsewhere has no --stdin and no --attach")
	}
	options.Attachments = map[string][]byte{}
	for _, name := range f.attachments {
		if options.Attachments[filepath.ToSlash(input.ShownName(name))], err = input.ReadFile(name, filetree.MaxStreamBytes); err != nil {
			return options, err
		}
	}
	return options, nil
}
