package db

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func detachCommand(s *session.Session, open database.Opener) *cobra.Command {
	var log database.Flag
	command := spec.New(s, spec.Spec{
		Use: "detach", Short: "Take the log back from PostgreSQL, into the store's file",
		Long: `The file gets every record and stored file, and is then a store of its own. Open
tickets stay open. The database is closed for good, so every server on it stops.
If --db names no file yet, one is built.`,
		Example: "kgov db detach --log postgres://kgov@localhost/kgov",
		Run: func([]string) error {
			if log.Address() == "" {
				return exit.Usagef("--log is missing")
			}
			return withDatabase(s, open, log, func(k *kernel.Kernel, shared database.Log) error { return detach(s, k, shared) })
		},
	})
	log.AddTo(command)
	return command
}

// withDatabase is for upkeep, which never moves a store into a database.
func withDatabase(s *session.Session, open database.Opener, log database.Flag, use database.Upkeep) error {
	if err := s.OnlyOutside(session.StoreFile); err != nil {
		return err
	}
	return open(log, func(k *kernel.Kernel, shared database.Log) error {
		follows, err := k.Follows(s.Ctx)
		if err != nil {
			return err
		}
		if !follows {
			return fault.New(kernel.ErrMalformed, "name a server's file with --db; a store of its own takes neither --log nor "+database.Variable,
				"the store %s follows no database", k.Workspace().DB)
		}
		return use(k, shared)
	})
}

func detach(s *session.Session, k *kernel.Kernel, shared database.Log) error {
	path := k.Workspace().DB
	if err := s.Confirm("Move the log to " + text.Line(path) + ", and stop every server on this database?"); err != nil {
		return err
	}
	if err := shared.BringHome(s.Ctx); err != nil {
		return err
	}
	if err := s.While("detaching", func() error { return k.Detach(s.Ctx, shared) }); err != nil {
		return err
	}
	checkpoint, err := k.Checkpoint(s.Ctx)
	if err != nil {
		return err
	}
	result := struct {
		DB         string               `json:"db"`
		Checkpoint statement.Checkpoint `json:"checkpoint"`
	}{path, checkpoint}
	return s.Emit(result, func() {
		s.Out.Sayf("%s is a store of its own, with %s", text.Line(path), text.Count(checkpoint.Size, "record"))
		s.Err.Sayf("  next: run `kgov serve` with neither --log nor %s; the database and the other servers' files can be removed", database.Variable)
	})
}
