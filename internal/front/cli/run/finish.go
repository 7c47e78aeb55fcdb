package run

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// FinishCommand builds "kgov finish".
func FinishCommand(s *session.Session) *cobra.Command {
	var code uint32
	command := spec.New(s, spec.Spec{
		Use: "finish RECORD", Short: "Log how an allowed request turned out",
		Long: `RECORD is the number that "kgov request" gave with its allow. Use the same key.
Until then, the log and "kgov audit report" show the outcome as unknown.`,
		Example: "kgov finish 12 --exit-code 0",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			record, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return exit.Usagef("RECORD is the number that `kgov request` gave, not %q", args[0])
			}
			signer, err := s.Requester(k)
			if err != nil {
				return err
			}
			as, err := k.Asker(s.Ctx, signer)
			if err != nil {
				return err
			}
			start, err := k.Record(s.Ctx, record)
			if err != nil {
				return err
			}
			if err := checkFinishable(start, as); err != nil {
				return err
			}
			finish := statement.Finish{Start: record, By: as, ExitCode: int(code)}
			if err := k.SubmitFinish(s.Ctx, finish); err != nil {
				return err
			}
			return s.Emit(finish, func() { s.Out.Sayf("record %d ended: exit %d", record, code) })
		}),
	})
	command.Flags().Uint32Var(&code, "exit-code", 0, "it ended with this `CODE`; 0, the default, means that it succeeded")
	return command
}

// checkFinishable says why a record is the wrong one. The store would refuse most of these too, in fewer words.
func checkFinishable(start kernel.LogEntry, as statement.AccountID) error {
	const findIt = "`kgov audit log --kind request` marks the open ones with \"outcome unknown\""
	switch {
	case start.Verdict != statement.Allow:
		return fault.New(kernel.ErrRefused, findIt, "record %d is not a request that was allowed", start.Seq)
	case start.Request().Command != nil:
		return fault.New(kernel.ErrRefused, "finish only what `kgov request` allowed", "record %d is a command, and whatever started it logs how it ends", start.Seq)
	case start.Account != as:
		return fault.New(kernel.ErrRefused, "name the same key as for the request", "record %d allowed %s, so %s cannot finish it", start.Seq, start.Account, as)
	case !start.Unfinished:
		return fault.New(kernel.ErrRefused, findIt, "the outcome of record %d is in the log already", start.Seq)
	}
	return nil
}
