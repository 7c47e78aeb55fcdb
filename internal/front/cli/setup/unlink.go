package setup

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// UnlinkCommand builds "kgov unlink".
func UnlinkCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "unlink [ROOT]", Short: "Stop governing a folder, and keep its store",
		Long: `ROOT is a workspace's top folder, or where one used to be; by default, this folder.
Hooks leave new sessions alone there, and in any folder that was moved from there.
The store is not changed, and "kgov link" undoes this.`,
		Example: "kgov unlink ../old-checkout",
		Run: func(args []string) error {
			if err := s.OnlyOutside(session.StoreFile); err != nil {
				return err
			}
			dir := cmp.Or(strings.Join(args, ""), ".")
			if _, err := workspace.FindRoot(dir); err != nil && !errors.Is(err, workspace.ErrMoved) {
				return err
			}
			if err := s.Confirm("Stop governing " + cmp.Or(text.Words(args), "this folder") + "?"); err != nil {
				return err
			}
			w, err := workspace.Unlink(dir)
			if err != nil {
				return err
			}
			return s.Emit(map[string]string{"root": w.Root, "db": w.Name()}, func() {
				s.Out.Sayf("%s is no longer governed; to undo that, run `kgov link --db %s` there", text.Word(w.Root), text.Argument(w.Name()))
			})
		},
	})
}
