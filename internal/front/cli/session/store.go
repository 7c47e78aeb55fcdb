package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/warm"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Workspace returns the workspace of --db, or else of the current folder.
func (s *Session) Workspace() (workspace.Workspace, error) {
	if s.Inside() {
		k, err := s.Client()
		if err != nil {
			return workspace.Workspace{}, err
		}
		return k.Workspace(), nil
	}
	if s.DB != "" {
		return workspace.At(s.DB, ".")
	}
	return workspace.Find(".")
}

// Client returns the store's service. It is all that most commands may use.
func (s *Session) Client() (*kernel.Client, error) {
	if s.Inside() {
		b, err := s.Broker()
		if err != nil {
			return nil, err
		}
		return b.Store, nil
	}
	k, err := s.Kernel()
	if err != nil {
		return nil, err
	}
	return k.Client, nil
}

// Kernel returns the store with its file, for upkeep. It opens it on first use.
func (s *Session) Kernel() (*kernel.Kernel, error) {
	if s.opened != nil {
		return s.opened, nil
	}
	w, err := s.Workspace()
	if err != nil {
		return nil, err
	}
	_, err = s.OpenWorkspace(w)
	return s.opened, err
}

// OpenWorkspace opens a workspace's store, in place of any that is open.
func (s *Session) OpenWorkspace(w workspace.Workspace) (*kernel.Client, error) {
	if err := s.OnlyOutside(StoreFile); err != nil {
		return nil, err
	}
	_ = s.Close() // only link has one open, and it has written nothing
	older := kernel.OnMigration(s.migrationObserver())
	if mayBeBackup(w) {
		if looksLikeExport(w.DB) {
			return nil, fault.New(kernel.ErrMalformed, "give it as the argument of `kgov audit verify`, `log`, `show`, `report` or `access`",
				"%s is an export, and not a store", text.Word(w.DB))
		}
		older = kernel.WithoutMigration(surviveClosedPipe)
	}
	options := []kernel.Option{older, kernel.WithDialer(dial, func() (ssh.Signer, error) { return s.loginKey(w) })}
	if s.willWrite {
		options = append(options, kernel.AboutToWrite())
	}
	return s.keep(kernel.OpenWorkspace(w, options...))
}

// ExpectWrite says, before the store is opened, that this run will sign and log something.
func (s *Session) ExpectWrite() {
	warm.For(warm.Writing)
	s.willWrite = true
}

// IsCopy reports whether a client reads a file that follows a database.
func (s *Session) IsCopy(k *kernel.Client) (bool, error) {
	if s.Inside() || k.Workspace().Server != "" {
		return false, nil
	}
	file, err := s.Kernel()
	if err != nil {
		return false, err
	}
	return file.Follows(s.Ctx)
}

// mayBeBackup goes by the fact that a backup has no workspace.
func mayBeBackup(w workspace.Workspace) bool { return len(w.Registered().Roots) == 0 }

// CheckNotBackup refuses a write to a copy of this folder's own store. It would seem to take
// effect, and would only make the copy unfit to restore.
func (s *Session) CheckNotBackup(k *kernel.Client) error {
	named := k.Workspace()
	if s.Inside() || named.Server != "" || !mayBeBackup(named) {
		return nil
	}
	here, err := workspace.Find(".")
	if err != nil || here.Server != "" || workspace.Resolve(here.DB) == named.DB {
		return nil //nolint:nilerr // with no file here to mistake it for, this may be the store itself
	}
	if id := s.idOf(here); id != "" {
		if copied, err := k.Checkpoint(s.Ctx); err != nil || copied.Store == id {
			return cmp.Or(err, fault.New(kernel.ErrRefused, "leave out --db, and unset KGOV_DB; to go back to that copy, run `kgov db restore FILE`",
				"%s is a copy of this folder's store, and what is written there would not count", text.Word(named.DB)))
		}
	}
	return nil
}

// idOf returns the id of a workspace's store, or "" if that cannot be read.
func (s *Session) idOf(w workspace.Workspace) statement.Digest {
	k, err := kernel.OpenWorkspace(w, kernel.WithoutMigration(nil))
	if err != nil {
		return ""
	}
	defer func() { _ = k.Close() }()
	checkpoint, _ := k.Checkpoint(s.Ctx)
	return checkpoint.Store
}

// looksLikeExport keeps a file of JSON from being reported as a damaged store.
func looksLikeExport(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 2)
	_, err = io.ReadFull(text.NewReader(file), start)
	return err == nil && string(start) == `{"`
}

// Create makes a workspace's store, and keeps it as the session's. FirstFiles, if not
// nil, has the files of the genesis's tree.
func (s *Session) Create(w workspace.Workspace, genesis statement.Genesis, firstFiles filetree.Source) (*kernel.Client, error) {
	k, err := s.keep(kernel.Create(s.Ctx, w.DB, genesis))
	if err == nil && firstFiles != nil {
		err = s.opened.StoreFirstTree(s.Ctx, firstFiles)
	}
	return k, err
}

// OpenCopy verifies an export or a backup, and keeps it as the session's store. The
// name "-" is an export on standard input.
func (s *Session) OpenCopy(name string, options kernel.AuditOptions) (_ *kernel.Client, report kernel.Report, err error) {
	surviveClosedPipe()
	var k *kernel.Kernel
	if name == "-" {
		k, report, err = kernel.OpenExport(s.Ctx, os.Stdin, options)
	} else {
		k, report, err = kernel.OpenFile(s.Ctx, name, options)
	}
	client, err := s.keep(k, err)
	return client, report, err
}

func (s *Session) keep(k *kernel.Kernel, err error) (*kernel.Client, error) {
	s.opened = k
	// A link holds no file, and its kgovd would inherit the signals that a Brief run ignores.
	if !s.Brief || s.Server() == nil {
		s.letGoBeforeStopping()
	}
	if err != nil {
		return nil, err
	}
	return k.Client, nil
}

// Close closes the store, if one was opened.
func (s *Session) Close() error {
	if s.broker != nil {
		s.broker.Close()
	}
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}

// CloseBeforeExit leaves a workspace's file to the exit, which closes it sooner. An exit would
// not wait for a server's kgovd, nor remove the temporary copy of an older backup.
func (s *Session) CloseBeforeExit() {
	if s.opened != nil && (s.Server() != nil || mayBeBackup(s.opened.Workspace())) {
		_ = s.Close() // every write was durable when it returned
	}
}

// An Action is the body of a command.
type Action func(args []string) error

// WithKernel is the body of a command that needs the store's file.
func (s *Session) WithKernel(run func(k *kernel.Kernel, args []string) error) Action {
	return func(args []string) error {
		k, err := s.Kernel()
		if err != nil {
			return err
		}
		return run(k, args)
	}
}

// WithClient is the body of a command that needs the store's service.
func (s *Session) WithClient(run func(k *kernel.Client, args []string) error) Action {
	return func(args []string) error {
		k, err := s.Client()
		if err != nil {
			return err
		}
		return run(k, args)
	}
}

// Briefly is WithClient for a Brief run.
func (s *Session) Briefly(run func(k *kernel.Client, args []string) error) Action {
	return func(args []string) error {
		s.Brief = true
		return s.WithClient(run)(args)
	}
}

// migrationObserver shows that a migration is under way, and says what came of it.
func (s *Session) migrationObserver() kernel.MigrationObserver {
	var report kernel.Progress
	stop := func() {}
	return kernel.MigrationObserver{
		Progress: func(done, total uint64) {
			if report == nil {
				report, stop = s.Progress("migrating the store")
			}
			report(done, total)
		},
		Ended: func(migration kernel.Migration, err error) {
			stop()
			if err != nil {
				return
			}
			s.Err.Say(present.Warning, fmt.Sprintf("note: the store was migrated, and record %d raises its rules; the old file is kept as %s", migration.Record, text.Line(migration.Kept)))
			fields := present.Upgrade(migration.Upgrade)
			if entries := s.EntriesNeedingTickets(); len(entries) > 0 {
				fields.Add("Entries affected", present.Warning, text.Join(entries), "their signatures no longer cover all that they run, so each run needs a ticket or a permit",
					"sign or adopt each again; if `kgov tray explain NAME` gives the reach workspace, first add `run: sandbox` to it")
			}
			fields = append(fields, present.Lapsed(tray.Open(s.opened).Lapsed(s.Ctx))...)
			if len(fields) == 0 {
				fields.Add("Affected", present.Plain, "no open ticket, and no entry of this workspace")
			}
			s.Err.Fields(fields)
		},
	}
}

// CheckAccountFilter keeps a misspelt account from reading as one that did nothing.
func (s *Session) CheckAccountFilter(k *kernel.Client, id statement.AccountID) (err error) {
	if id != "" && id != statement.Guest && !s.Inside() {
		_, err = k.Member(s.Ctx, id)
	}
	if errors.Is(err, kernel.ErrRefused) {
		return nil // a server does not tell an agent which accounts there are
	}
	return err
}

// EntriesNeedingTickets names the trusted entries whose signatures do not cover all that
// they can run. It passes over those that cannot be read, which cannot run either.
func (s *Session) EntriesNeedingTickets() (names []string) {
	t := tray.Open(s.opened).WithContext(s.Ctx)
	manifest, err := t.Load()
	if err != nil {
		return nil
	}
	for _, entry := range manifest.Entries {
		request, err := t.Request(entry.Entry, nil, "")
		if err != nil || kernel.BeyondSignature(request.Command) == "" {
			continue
		}
		if trust, _ := s.opened.Trust(s.Ctx, request.Command.Entry); trust.Trusted() {
			names = append(names, entry.Name)
		}
	}
	return names
}
