package db

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/tray"
)

func purgeCommand(s *session.Session, open database.Opener) *cobra.Command {
	var options kernel.PurgeOptions
	var log database.Flag
	command := spec.New(s, spec.Spec{
		Use: "purge", Short: "Drop the stored files that no open ticket needs",
		Long: `Stored files are the scripts, inputs and changes that approvers read. The log
holds only their digests, so every audit still passes. Finished tickets can no
longer show them, and a command's next ticket may show more as changed.
Without a purge, files go by themselves some time after they were last needed.

It also lists the folders in which your snapshots' runs left files, and asks
before it removes them. In a folder that is linked to a server, it does only that.`,
		Example: "kgov db purge",
		Run: func(args []string) error {
			if log.Address() == "" {
				return s.WithKernel(func(k *kernel.Kernel, _ []string) error { return purge(s, k, options) })(args)
			}
			return withDatabase(s, open, log, func(k *kernel.Kernel, shared database.Log) error {
				if err := k.Follow(s.Ctx, shared); err != nil {
					return err
				}
				return purge(s, k, options)
			})
		},
	})
	command.Flags().BoolVar(&options.All, "all", false, "drop every stored file, even those of open tickets")
	log.AddTo(command)
	return command
}

func purge(s *session.Session, k *kernel.Kernel, options kernel.PurgeOptions) error {
	if k.Workspace().Server != "" && !options.All {
		return purgeLinked(s, tray.Open(k))
	}
	if options.All {
		if err := s.Confirm("Drop every stored file? An open ticket cannot be approved until it is asked for again."); err != nil {
			return err
		}
	}
	release := s.CatchInterrupt()
	var purged kernel.Purged
	err := s.While("purging", func() (err error) {
		purged, err = k.Purge(s.Ctx, options)
		return err
	})
	release()
	if err != nil {
		return err
	}
	removed, err := removeKept(s, tray.Open(k))
	result := struct {
		kernel.Purged
		Folders []tray.KeptFolder `json:"removed_folders,omitempty"`
	}{purged, removed}
	return cmp.Or(s.Emit(result, func() {
		s.Out.Sayf("dropped %s (%s), and kept %d", text.Count(purged.Files, "stored file"), text.Count(purged.Bytes, "byte"), purged.Kept)
		if len(removed) > 0 {
			s.Out.Sayf("removed %s", text.Count(len(removed), "kept folder"))
		}
		if purged.Files > 0 {
			s.Err.Sayf("  next: `kgov db compact` removes those bytes from the disk; backups keep theirs")
		}
	}), err)
}

// purgeLinked frees what is on this machine. The stored files are the server's.
func purgeLinked(s *session.Session, t *tray.Tray) error {
	removed, err := removeKept(s, t)
	return cmp.Or(s.Emit(map[string][]tray.KeptFolder{"removed_folders": removed}, func() {
		s.Out.Sayf("removed %s", text.Count(len(removed), "kept folder"))
		s.Err.Sayf("  next: to drop stored files too, run this on the server")
	}), err)
}

// removeKept asks first, since a kept folder may have the only copy of a file.
func removeKept(s *session.Session, t *tray.Tray) (removed []tray.KeptFolder, err error) {
	folders, err := t.KeptFolders(s.Ctx)
	if err != nil || len(folders) == 0 {
		return nil, err
	}
	for _, kept := range folders {
		s.Err.Sayf("%s  (%s)", text.Word(kept.Folder), text.Count(kept.Bytes, "byte"))
	}
	if err := s.Confirm("Remove what snapshots left in these folders? It may be nowhere else."); err != nil {
		return nil, err
	}
	for _, kept := range folders {
		failure := kept.Remove()
		if failure == nil {
			removed = append(removed, kept)
		}
		err = fault.Combine(err, failure)
	}
	return removed, err
}
