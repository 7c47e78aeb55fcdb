package audit

import (
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/handover"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/witnessing"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func checkpointCommand(s *session.Session, transport witness.Transport) *cobra.Command {
	var keyFile string
	var cosigned bool
	var flags witnessing.Flags
	command := spec.New(s, spec.Spec{
		Use: "checkpoint", Short: "Print the log's head, to keep somewhere else",
		Long: `With it, "kgov audit verify --checkpoint" catches any later change to the history so far.
A witness cosigns it only if it extends the last that it saw. If one does not,
the exit code is 1, and the note has the cosignatures of the others.`,
		Example: "kgov audit checkpoint > checkpoint.txt\nkgov audit checkpoint --sign ~/log.key --witness https://witness.example.com --witness-key witness.vkey",
		Run: func([]string) error {
			switch {
			case cosigned && (keyFile != "" || len(flags.URLs)+len(flags.Keys) > 0):
				return exit.Usagef("--cosigned only prints what is kept, so it goes with no --sign or --witness")
			case len(flags.URLs) > 0 && keyFile == "":
				return exit.Usagef("--witness needs --sign, since a witness takes only signed checkpoints")
			case len(flags.Keys) > 0 && len(flags.URLs) == 0:
				return exit.Usagef("--witness-key goes with --witness")
			case len(flags.URLs) > 0 && transport == nil:
				return handover.Give(s)
			}
			k, err := s.Kernel()
			if err != nil {
				return err
			}
			if cosigned {
				return printKept(s, witness.Log{Kernel: k})
			}
			checkpoint, err := k.Checkpoint(s.Ctx)
			if err != nil {
				return err
			}
			if keyFile == "" {
				return s.Emit(checkpoint, func() { s.Out.Raw(checkpoint.String()) })
			}
			_, witnesses, err := flags.Read(transport)
			if err != nil {
				return err
			}
			return signCheckpoint(s, witness.Log{Kernel: k}, checkpoint, keyFile, witnesses)
		},
	})
	spec.SafeguardFlag(command, &keyFile, "sign", "print a C2SP note, signed with the Ed25519 key in `KEYFILE`")
	command.Flags().BoolVar(&cosigned, "cosigned", false, "print the last note that each witness cosigned")
	flags.AddTo(command, "have the witness at this `URL` cosign it")
	return command
}

type printedNote struct {
	statement.Checkpoint
	Note   string `json:"note"`
	Origin string `json:"origin"`
	LogKey string `json:"log_key,omitempty"`
}

func printNotes(s *session.Session, notes witness.Notes, logKey string) error {
	printed := printedNote{Note: notes.String(), Origin: witness.Origin(notes[0].Store), LogKey: logKey}
	for _, n := range notes {
		if n.Size > printed.Size {
			printed.Checkpoint = n.Checkpoint
		}
	}
	return s.Emit(printed, func() {
		for _, line := range text.Lines(printed.Note) { // a server chooses what its notes hold
			s.Out.Raw(line + "\n")
		}
	})
}

func printKept(s *session.Session, log witness.Log) error {
	notes, err := log.Kept(s.Ctx)
	if err != nil {
		return err
	}
	if len(notes) == 0 {
		return fault.New(kernel.ErrNotFound, "run `kgov audit checkpoint --sign KEYFILE --witness URL`, or give those flags to `kgov serve`", "no cosigned note is kept with this store")
	}
	return printNotes(s, notes, "")
}

func signCheckpoint(s *session.Session, log witness.Log, checkpoint statement.Checkpoint, keyFile string, witnesses []witness.Witness) error {
	signer, err := witnessing.Signer(s, log.Workspace(), checkpoint.Store, keyFile)
	if err != nil {
		return err
	}
	if len(witnesses) == 0 {
		signed, err := signer.Note(checkpoint)
		if err != nil {
			return err
		}
		s.Err.Sayf("a witness needs the origin %s and the key %s", signer.Name(), signer.Key)
		return printNotes(s, witness.Notes{signed}, signer.Key)
	}
	notes, failures := make(witness.Notes, len(witnesses)), make([]error, len(witnesses))
	var asking sync.WaitGroup
	for i, w := range witnesses {
		asking.Go(func() { notes[i], failures[i] = log.Cosign(s.Ctx, w, signer, checkpoint) })
	}
	asking.Wait()
	for _, err := range failures {
		if err != nil {
			s.Complain(err.Error(), kernel.Hint(err))
		}
	}
	notes = slices.DeleteFunc(notes, func(n witness.Note) bool { return n.Size == 0 })
	if len(notes) > 0 {
		if len(witnesses[0].Keys) == 0 {
			s.Err.Say(present.Warning, "note: the cosignature was not checked, since no --witness-key was given")
		}
		if err := printNotes(s, notes, signer.Key); err != nil {
			return err
		}
	}
	if errors.Join(failures...) != nil {
		return exit.Code(exit.Error)
	}
	return nil
}
