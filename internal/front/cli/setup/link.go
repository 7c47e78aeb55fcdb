package setup

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// LinkCommand builds "kgov link".
func LinkCommand(s *session.Session) *cobra.Command {
	var storeID string
	command := spec.New(s, spec.Spec{
		Use: "link [ROOT|URL]", Short: "Let this folder use a server, or share another workspace's store",
		Long: `URL is that of "kgov serve": https://..., http://127.0.0.1:PORT or unix:PATH. The
id of its store is pinned. The key of --key or KGOV_KEY is remembered for reading.

For a git worktree or a folder that was moved, ROOT is the other workspace's
folder, or where it used to be. In its place, --db can name the store. A worktree
inside its workspace works without this, but its tickets then bind that too.`,
		Example: "kgov link https://kgov.example.com --key ~/.ssh/id_ed25519\nkgov link ../main",
		Run: func(args []string) (err error) {
			if err := s.OnlyOutside(session.StoreFile); err != nil {
				return err
			}
			var other workspace.Workspace
			switch {
			case len(args) == 1 && workspace.IsServer(args[0]):
				other, err = workspace.At(args[0], ".")
			case len(args) == 1 && s.DB == "":
				other, err = workspace.FindRoot(args[0])
				if errors.Is(err, workspace.ErrNone) {
					err = fault.New(workspace.ErrNone, "name a folder that is or was governed, or a server with its scheme, as in https://HOST", "%v", err.Error())
				}
			case s.DB != "":
				other, err = workspace.At(s.DB, cmp.Or(strings.Join(args, ""), "."))
			default:
				return exit.Usagef("ROOT or URL is missing")
			}
			if err != nil {
				return err
			}
			if other.Server != "" {
				return linkServer(s, other, statement.Digest(storeID))
			}
			if storeID != "" {
				return exit.Usagef("--store-id goes with a server's URL")
			}
			k, err := s.OpenWorkspace(other)
			if err != nil {
				return err
			}
			if _, err := k.Checkpoint(s.Ctx); err != nil {
				return fault.Wrap(err, "the store to link to")
			}
			linked, err := workspace.Link(".", other)
			if err != nil {
				return err
			}
			k, err = s.OpenWorkspace(linked)
			if err != nil {
				return err
			}
			return status(s, k)
		},
	})
	spec.SafeguardFlag(command, &storeID, "store-id", "require the server's store to have this `ID`, and pin that in place of any other")
	return command
}

// linkServer changes nothing unless the server has the right store, and takes the key if one is named.
func linkServer(s *session.Session, w workspace.Workspace, expected statement.Digest) (err error) {
	if expected != "" {
		if err := expected.Check(); err != nil {
			return fault.WithHint(fault.Wrap(err, "--store-id"), "`kgov status` on the server shows it")
		}
	}
	if _, err := s.OpenWorkspace(w); err != nil {
		return err
	}
	served, err := s.Server().StoreID(s.Ctx)
	if err != nil {
		return err
	}
	w.Store = cmp.Or(expected, w.Store, served)
	if err := remote.CheckPin(w, served); err != nil {
		return err
	}
	if s.Key != "" {
		w.Key, err = filepath.Abs(s.Key)
		if err != nil {
			return err
		}
		k, err := s.OpenWorkspace(w)
		if err != nil {
			return err
		}
		if _, err := k.Overview(s.Ctx); err != nil {
			return err
		}
	}
	linked, err := workspace.Link(".", w)
	if err != nil {
		return err
	}
	k, err := s.OpenWorkspace(linked)
	if err != nil {
		return err
	}
	if w.Key != "" {
		s.Err.Sayf("note: whatever runs here reads the store with the key %s; to change that, link again with another --key", text.Word(w.Key))
		return status(s, k)
	}
	return s.Emit(map[string]string{"root": linked.Root, "db": linked.Server, "store_id": string(served)}, func() {
		s.Out.Sayf("linked to %s, and pinned its store's id: %s", linked.Server, served)
		s.Err.Sayf("  next: `kgov status --key FILE`; a server has no guest")
	})
}
