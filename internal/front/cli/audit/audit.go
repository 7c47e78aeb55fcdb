// Package audit holds the commands that read, export and verify the log.
package audit

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov audit". With no transport, what must reach a witness is handed over to kgovd.
func Command(s *session.Session, transport witness.Transport) *cobra.Command {
	return spec.Group("audit", "Read, export and verify the log", logCommand(s), showCommand(s),
		verifyCommand(s, transport), reportCommand(s, transport), accessCommand(s, transport), checkpointCommand(s, transport),
		spec.New(s, spec.Spec{
			Use: "export [FILE]", Short: "Write the whole log as JSON Lines",
			Long:    "An export can be verified and questioned with no store, and restored from. It\nholds commands and reasons, and no secrets unless they were typed into those.",
			Example: "kgov audit export log.jsonl",
			Run:     s.WithKernel(func(k *kernel.Kernel, args []string) error { return export(s, k, args) }),
		}))
}

func export(s *session.Session, k *kernel.Kernel, args []string) error {
	defer s.CatchInterrupt()()
	progress, stop := s.Progress("exporting")
	var checkpoint statement.Checkpoint
	fill := func(w io.Writer) (err error) {
		defer stop()
		checkpoint, err = k.Export(s.Ctx, w, progress)
		return err
	}
	name := input.FileArg(args)
	switch {
	case name == "-" && s.Out.IsTerminal:
		stop()
		return exit.Usagef("an export is exact bytes, unfit for a terminal: name a FILE or redirect it")
	case name == "-":
		return fill(os.Stdout)
	}
	if err := atomicfile.Write(name, 0o600, atomicfile.Publish, fill); errors.Is(err, os.ErrExist) {
		return fault.New(os.ErrExist, "choose another name, or move that file away", "%s already exists", name)
	} else if err != nil {
		return err
	}
	result := struct {
		File    string `json:"file"`
		Records uint64 `json:"records"`
	}{name, checkpoint.Size}
	return s.Emit(result, func() { s.Out.Sayf("wrote %s to %s", text.Count(checkpoint.Size, "record"), name) })
}
