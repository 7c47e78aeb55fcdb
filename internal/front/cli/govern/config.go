package govern

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ConfigCommand builds "kgov config".
func ConfigCommand(s *session.Session) *cobra.Command {
	return spec.Group("config", "Read and change the store's settings",
		spec.WithReason(s, spec.New(s, spec.Spec{
			Use: "set NAME VALUE", Short: "Change a setting", Example: "kgov config set quorum 2\nkgov config set fallback deny",
			Complete: []complete.Completer{complete.Settings},
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				return set(s, k, statement.Change{Op: statement.SetSetting, Name: strings.ReplaceAll(args[0], "-", "_"), Value: args[1]})
			}),
		})),
		spec.WithReason(s, spec.New(s, spec.Spec{
			Use: "add NAME ITEM...", Short: "Add to a setting that is a list", Example: "kgov config add volatile dist/\nkgov config add private secrets.yaml",
			Complete: []complete.Completer{complete.Settings},
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				return addToList(s, k, strings.ReplaceAll(args[0], "-", "_"), args[1:])
			}),
		})),
		spec.New(s, spec.Spec{Use: "list", Short: "List the settings", Example: "kgov config list", Run: s.WithClient(func(k *kernel.Client, _ []string) error {
			overview, err := k.Overview(s.Ctx)
			if err != nil {
				return err
			}
			return output.Listing[graph.Setting]{Key: "settings", Headings: []string{"SETTING", "VALUE", "MEANING"}, Row: func(setting graph.Setting) []string {
				return []string{setting.Name, text.Clip(setting.Value, 40), setting.About}
			}}.Print(s.Output, output.Each(overview.Settings.List()))
		})}))
}

func set(s *session.Session, k *kernel.Client, change statement.Change) error {
	overview, err := k.Overview(s.Ctx)
	if err == nil && propose.NoteDropped(s, overview.Settings, change) {
		err = propose.ConfirmAtTerminal(s, "Sign this?")
	}
	if err != nil {
		return err
	}
	return propose.Changes(s, k, change)
}

func addToList(s *session.Session, k *kernel.Client, name string, items []string) error {
	overview, err := k.Overview(s.Ctx)
	if err != nil {
		return err
	}
	list, isList := overview.Settings.ListNamed(name)
	if !isList {
		return exit.Usagef("NAME must be volatile, private or carry_env, not %q", name)
	}
	return propose.Changes(s, k, statement.Change{Op: statement.SetSetting, Name: name, Value: strings.Join(slices.Concat(list, items), ",")})
}
