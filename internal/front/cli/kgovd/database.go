package kgovd

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/notify"
	"github.com/zqk-governance/kgov/internal/peers"
	"github.com/zqk-governance/kgov/internal/postgres"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A served is the store that a command works on, with its database if it has one.
type served struct {
	*kernel.Kernel
	db *postgres.DB
	// credentials are the files that may hold the servers' key, or the database's password or key.
	credentials []string
}

// peers returns nil for a store on its own.
func (s served) peers() peers.Group {
	if s.db == nil {
		return nil
	}
	return s.db
}

// close stops the kernel first, since it uses the database until then.
func (s served) close() {
	if s.db != nil {
		_ = s.Close() // the session closes it again, and reports
		s.db.Close()
	}
}

// openStore opens the store's file. Given a database, it builds one that does not exist.
func openStore(ctx context.Context, s *session.Session, flag database.Flag, log *slog.Logger) (store served, err error) {
	address := flag.Address()
	w, err := s.Workspace()
	if errors.Is(err, workspace.ErrNone) && address != "" {
		// `kgov init` would make another store than the database's.
		return store, fault.New(workspace.ErrNone, "name this server's file with --db; one that does not exist yet is built from the database", "%v", err.Error())
	}
	if err != nil {
		return store, err
	}
	if w.Server != "" {
		return store, fault.New(kernel.ErrMalformed, "name the store's file with --db", "the store is on the server %s, and this needs a file", w.Server)
	}
	if address == "" {
		store.Kernel, err = s.Kernel()
		return store, err
	}
	if err := os.Unsetenv(database.Variable); err != nil { // no child needs it
		return store, err
	}
	key, err := keyFileOf(w, flag.KeyFile())
	if err != nil {
		return store, err
	}
	store.credentials = append(postgres.CredentialFiles(address), string(key))
	store.db, err = postgres.Open(ctx, address, key, log)
	if err != nil {
		return store, err
	}
	if _, missing := os.Lstat(w.DB); errors.Is(missing, fs.ErrNotExist) {
		log.Info("building the store from the database")
		err = kernel.Build(ctx, w.DB, store.db)
	}
	if err == nil {
		store.Kernel, err = s.Kernel()
	}
	if err != nil {
		store.db.Close()
	}
	return store, err
}

// openerFor opens the database for a command at a terminal.
func openerFor(s *session.Session) database.Opener {
	return func(flag database.Flag, use database.Upkeep) error {
		store, err := openStore(s.Ctx, s, flag, slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer store.close()
		return use(store.Kernel, upkeepLog{store.db, store.Workspace()})
	}
}

type upkeepLog struct {
	*postgres.DB
	workspace workspace.Workspace
}

func (l upkeepLog) BringHome(ctx context.Context) error {
	return notify.BringHome(ctx, l.DB, notifyFolder(l.workspace))
}

// prepare returns once the store can decide: a copy of a database's log must follow that.
func (s served) prepare(ctx context.Context) error {
	if s.db == nil {
		return s.CheckCurrent(ctx)
	}
	return s.Follow(ctx, s.db)
}
