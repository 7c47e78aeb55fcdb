// Package db holds the commands that back up, restore, purge and compact the store.
package db

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/audit"
	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Command builds "kgov db".
func Command(s *session.Session, open database.Opener) *cobra.Command {
	return spec.Group("db", "Back up, restore and compact the store",
		spec.New(s, spec.Spec{
			Use: "backup FILE", Short: "Copy the store to a new file, while others work", Example: "kgov db backup ~/backups/app.db",
			Run: s.WithKernel(func(k *kernel.Kernel, args []string) error {
				if args[0] == "-" {
					return exit.Usagef("a backup is a file; `kgov audit export` writes to a pipe, and can be restored from too")
				}
				defer s.CatchInterrupt()()
				if err := s.While("backing up", func() error { return k.Backup(s.Ctx, args[0]) }); err != nil {
					return err
				}
				return s.Emit(map[string]string{"file": args[0]}, func() { s.Out.Sayf("backed up to %s", args[0]) })
			}),
		}),
		restoreCommand(s), purgeCommand(s, open), detachCommand(s, open), resetClockCommand(s),
		spec.New(s, spec.Spec{
			Use: "compact", Short: "Compress the store's history, and give its free space back", Long: "Others wait until it is done.", Example: "kgov db compact",
			Run: s.WithKernel(func(k *kernel.Kernel, _ []string) error {
				var size struct {
					Before int64 `json:"bytes_before"`
					After  int64 `json:"bytes_after"`
				}
				if err := s.CheckNotBackup(k.Client); err != nil {
					return err
				}
				defer s.CatchInterrupt()()
				err := s.While("compacting", func() (err error) {
					size.Before, size.After, err = k.Compact(s.Ctx)
					return err
				})
				if err != nil {
					return err
				}
				return s.Emit(size, func() { s.Out.Sayf("compacted from %d to %d bytes", size.Before, size.After) })
			}),
		}))
}

func restoreCommand(s *session.Session) *cobra.Command {
	var pinned audit.Checkpoints
	command := spec.New(s, spec.Spec{
		Use: "restore FILE", Short: "Rebuild the store from a backup, an export or its own log",
		Long: `FILE is verified first, and the old file is kept. A restore never drops records
of a sound store, and carries over a damaged one's as far as they can be read.
It is logged, and ends every open ticket.`,
		Example: "kgov db restore ~/backups/app.db --checkpoint checkpoint.txt",
		Run: func(args []string) error {
			if err := s.OnlyOutside(session.StoreFile); err != nil {
				return err
			}
			w, err := s.Workspace()
			fresh := errors.Is(err, workspace.ErrNone)
			if fresh {
				w, err = workspace.New(".")
			}
			if err != nil {
				return err
			}
			if w.Server != "" {
				return fault.New(kernel.ErrMalformed, "run it there, with --db FILE", "this needs the store's file, which is on the server %s", w.Server)
			}
			if fresh {
				s.Err.Say(present.Warning, "note: no store governs "+text.Word(w.Root)+", so this makes it a new workspace. To mend another's store, run this in that one's folder")
				if err := propose.ConfirmAtTerminal(s, "Make a new workspace here?"); err != nil {
					return err
				}
			}
			if _, err := os.Stat(w.DB); err == nil {
				if err := s.Confirm("Replace " + text.Line(w.DB) + ", and end its open tickets?"); err != nil {
					return err
				}
			}
			from := args[0]
			if from == "-" {
				from = os.Stdin.Name()
			}
			var restored kernel.Restored
			err = pinned.Replay(s, "restoring", func(options kernel.AuditOptions) (err error) {
				restored, err = kernel.Restore(s.Ctx, w.DB, from, options)
				return err
			})
			if err == nil && fresh {
				err = w.Register()
			}
			if err != nil {
				return err
			}
			return reportRestore(s.Output, w.DB, restored)
		},
	})
	pinned.AddFlag(command)
	return command
}

func reportRestore(o *output.Output, db string, restored kernel.Restored) error {
	result := struct {
		DB string `json:"db"`
		kernel.Restored
	}{db, restored}
	return o.Emit(result, func() {
		f := audit.ReportFields(restored.Report)
		if restored.Salvaged > 0 {
			f.Add("Salvaged", present.Plain, text.Count(restored.Salvaged, "later record")+" from the damaged store")
		}
		if restored.Lost > 0 {
			f.Add("Lost", present.Warning, text.Count(restored.Lost, "record")+", from the damage on")
		}
		if restored.Files > 0 {
			f.Add("Files", present.Plain, text.Count(restored.Files, "stored file")+" carried over")
		}
		f.Add("Store", present.Added, text.Line(db))
		f.Add("Old file", present.Plain, text.Line(restored.Kept))
		o.Out.Fields(f)
		o.Err.Sayf("  next: make again any revocation or suspension that came after record %d", restored.Records-1)
	})
}
