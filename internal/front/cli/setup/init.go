// Package setup holds the commands that give a folder a store and describe it:
// init, link and status.
package setup

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

type initOptions struct{ project, account, from string }

// InitCommand builds "kgov init".
func InitCommand(s *session.Session) *cobra.Command {
	var options initOptions
	command := spec.New(s, spec.Spec{
		Use: "init", Short: "Make the store for this folder",
		Long: `The store is kept outside the folder, under your state directory. The key named
by --key becomes the first admin's; without one, a key with a passphrase is made.
With --from, the file names the admins, and no private key need be here at all.`,
		Example: "kgov init\nkgov init --account ACC-ana --key ~/.ssh/id_ed25519\nkgov init --from governance.yaml",
		Run:     func([]string) error { return initialise(s, options) },
	})
	command.Flags().StringVar(&options.project, "project", "", "the `NAME` that entry signatures cover (default: the folder's)")
	command.Flags().StringVar(&options.account, "account", "", "the first admin's `ACC-ID` (default: from your login name)")
	command.Flags().StringVar(&options.from, "from", "", "start from this governance `FILE`")
	return command
}

type initResult struct {
	Store   statement.Digest    `json:"store_id"`
	DB      string              `json:"db"`
	Root    string              `json:"root"`
	Project string              `json:"project"`
	Account statement.AccountID `json:"account"`
	Key     string              `json:"key,omitempty"`
}

func initialise(s *session.Session, options initOptions) (err error) {
	if err := s.OnlyOutside(session.StoreFile); err != nil {
		return err
	}
	w, err := newWorkspace(s)
	if err != nil {
		return err
	}
	if main, found := workspace.MainCheckout(w.Root); found {
		s.Err.Say(present.Warning, "note: this is a worktree of "+text.Word(main.Root)+", and a new store has none of its policies; `kgov link "+text.Argument(main.Root)+"` shares its store")
		if err := propose.ConfirmAtTerminal(s, "Make a new store all the same?"); err != nil {
			return err
		}
	}
	result := initResult{DB: w.DB, Root: w.Root, Project: cmp.Or(options.project, filepath.Base(w.Root))}
	genesis := statement.Genesis{Project: result.Project}
	locate := func(err error) error { return err }
	if options.from != "" {
		file, err := input.ReadGovernance(options.from)
		if err != nil {
			return err
		}
		founding := file.Founding()
		genesis.Changes = founding.Changes()
		locate = founding.Locate
		propose.NoteDropped(s, kernel.FirstSettings(statement.Genesis{}), genesis.Changes...)
		if err := propose.CheckNames(s, nil, w, genesis.Changes); err != nil {
			return err
		}
	}
	if options.from != "" && len(genesis.Changes) <= propose.ShownChanges {
		s.Err.Fields(present.Changes(genesis.Changes))
		if err := propose.ConfirmAtTerminal(s, "Start from this?"); err != nil {
			return err
		}
	}
	if s.DB == "" {
		// The store's folder is new, so nothing else is lost with it.
		defer func() {
			if err != nil {
				_ = os.RemoveAll(filepath.Dir(w.DB))
			}
		}()
	}
	if options.from == "" || s.Key != "" || options.account != "" {
		result.Account, err = addFirstAdmin(s, &w, &genesis, options.account)
		if err != nil {
			return err
		}
	}
	firstFiles := takeFirstTree(s, w, &genesis)
	var k *kernel.Client
	err = s.While("making the store", func() (err error) {
		k, err = s.Create(w, genesis, firstFiles)
		return locate(err)
	})
	if err != nil {
		return err
	}
	if err := remember(s, w); err != nil {
		return err
	}
	checkpoint, err := k.Checkpoint(s.Ctx)
	if err != nil {
		return err
	}
	result.Store = checkpoint.Store
	result.Key = w.Key
	return s.Emit(result, func() { describeInit(s.Output, result) })
}

// firstTreeTime keeps init from seeming to hang in a vast folder.
const firstTreeTime = 30 * time.Second

// takeFirstTree puts the workspace as it is now in the genesis, so that a first ticket
// can show what has changed. It returns the tree's files, or nil if it could not.
func takeFirstTree(s *session.Session, w workspace.Workspace, genesis *statement.Genesis) (files filetree.Source) {
	limited, cancel := context.WithTimeout(s.Ctx, firstTreeTime)
	defer cancel()
	err := s.While("reading the workspace", func() (err error) {
		genesis.Tree, files, err = tray.FirstTree(limited, w, *genesis)
		return err
	})
	if err != nil {
		s.Err.Say(present.Warning, "note: the workspace could not be read whole, so a command's first ticket will list its files and show no changes: "+err.Error())
	}
	return files
}

// newWorkspace decides where a new store goes.
func newWorkspace(s *session.Session) (workspace.Workspace, error) {
	if s.DB == "" {
		return workspace.New(".")
	}
	if workspace.IsServer(s.DB) {
		return workspace.Workspace{}, fault.New(kernel.ErrMalformed, "`kgov link URL` uses a server's store", "init makes a file, and --db or KGOV_DB names a server")
	}
	w, err := workspace.At(s.DB, ".")
	if err != nil {
		return w, err
	}
	if _, err := os.Lstat(w.DB); err == nil {
		return w, fault.New(storage.ErrExists, "choose another --db; kgov never overwrites a store", "%s already exists", w.DB)
	}
	if w.Touches(w.DB) {
		s.Err.Say(present.Warning, "note: the store is inside the workspace, so whoever writes files here can rewrite it")
	}
	return workspace.Workspace{Root: w.Root, Roots: []string{w.Root}, DB: w.DB}, nil
}

// remember makes the store findable, unless it is one that is named each time.
func remember(s *session.Session, w workspace.Workspace) error {
	if s.DB != "" {
		return w.Save()
	}
	return w.Register()
}

// addFirstAdmin enrols the named key, or a new one, unless the genesis has it.
func addFirstAdmin(s *session.Session, w *workspace.Workspace, genesis *statement.Genesis, account string) (statement.AccountID, error) {
	id := statement.AccountID(cmp.Or(account, loginAccount()))
	if err := id.Check(); err != nil {
		return "", err
	}
	key, err := firstKey(s, *w, id)
	if err != nil {
		return "", err
	}
	w.Key, err = filepath.Abs(key.Path)
	if err != nil {
		return "", err
	}
	for _, change := range genesis.Changes {
		if listed, err := validation.ParseKeyLine(change.Key); err == nil && listed.Material() == key.Public.Material() {
			if account != "" && change.Account != id {
				return "", exit.Usagef("the file gives that key to %s, not %s", change.Account, id)
			}
			return change.Account, nil
		}
	}
	if !slices.ContainsFunc(genesis.Changes, func(c statement.Change) bool { return c.Account == id }) {
		genesis.Changes = append(genesis.Changes, statement.Change{Op: statement.PutAccount, Account: id, Kind: statement.Human})
	}
	genesis.Changes = append(genesis.Changes,
		statement.Change{Op: statement.GrantRole, Account: id, Role: statement.RoleAdmin},
		statement.Change{Op: statement.AddKey, Account: id, Key: key.Public.String()})
	return id, nil
}

func firstKey(s *session.Session, w workspace.Workspace, id statement.AccountID) (*validation.KeyFile, error) {
	if s.Key != "" {
		key, err := s.OpenKey(s.Key)
		if err != nil {
			return nil, err
		}
		return key, key.CheckNotExposed(w)
	}
	passphrase, err := s.NewPassphrase("name an existing key with --key FILE")
	if err != nil {
		return nil, err
	}
	path, err := session.NewKeyPath(string(id))
	if err != nil {
		return nil, err
	}
	return validation.GenerateKeyFile(path, string(id), passphrase)
}

func loginAccount() string {
	id := "ACC-" + strings.ReplaceAll(cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME")), ".", "-")
	if statement.AccountID(id).Check() != nil || strings.EqualFold(id, string(statement.Guest)) {
		return "ACC-admin"
	}
	return id
}

func describeInit(o *output.Output, r initResult) {
	var f present.Fields
	f.Add("Workspace", present.Plain, text.Line(r.Root))
	f.Add("Store", present.Plain, text.Line(r.DB))
	f.Add("Store id", present.Plain, string(r.Store))
	f.Add("First admin", present.Plain, string(r.Account))
	f.Add("Key", present.Plain, text.Line(r.Key))
	o.Out.Fields(f)
	o.Err.Sayf("  next: `kgov hook install CLIENT` governs a coding agent, `kgov agent add ACC-ID` enrols any other, and `kgov tray add NAME -- PROGRAM ARGS` names a command")
}
