// Package account holds the commands that enrol people, agents and their keys:
// account, key and agent.
package account

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov account".
func Command(s *session.Session) *cobra.Command {
	change := func(op statement.Op, use, short, example string) *cobra.Command {
		return spec.WithReason(s, spec.New(s, spec.Spec{
			Use: use, Short: short, Example: example, Complete: []complete.Completer{complete.Accounts, complete.Roles},
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				return propose.Changes(s, k, statement.Change{Op: op, Account: statement.AccountID(args[0])})
			}),
		}))
	}
	return spec.Group("account", "Enrol people and agents, and give them roles", accountAddCommand(s), inviteCommand(s), loginCommand(s),
		listCommand(s), historyCommand(s),
		spec.New(s, spec.Spec{
			Use: "show ACC-ID", Short: "Show an account with its roles and keys", Example: "kgov account show ACC-ana",
			Complete: []complete.Completer{complete.Accounts},
			Run:      s.WithClient(func(k *kernel.Client, args []string) error { return showAccount(s, k, args) }),
		}),
		change(statement.SuspendAccount, "suspend ACC-ID", "Stop an account from acting or voting; for an agent, one admin is enough", "kgov account suspend ACC-bot"),
		change(statement.ResumeAccount, "resume ACC-ID", "Let a suspended account act again", "kgov account resume ACC-bot"),
		grantCommand(s),
		ungrantCommand(s))
}

func ungrantCommand(s *session.Session) *cobra.Command {
	return spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "ungrant ACC-ID ROLE", Short: "Take a role from an account", Example: "kgov account ungrant ACC-ana signer",
		Complete: []complete.Completer{complete.Accounts, complete.Roles},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			ungrant := statement.Change{Op: statement.UngrantRole, Account: statement.AccountID(args[0]), Role: args[1]}
			if err := checkRoleKnown(s, k, ungrant); err != nil {
				return err
			}
			return propose.Changes(s, k, ungrant)
		}),
	}))
}

// checkRoleKnown keeps a slip in a role's name from passing for the role's removal. To take
// away a role that exists, or that the account once held, may be repeated.
func checkRoleKnown(s *session.Session, k *kernel.Client, ungrant statement.Change) error {
	if err := ungrant.Check(); err != nil || statement.BuiltInRole(ungrant.Role) {
		return err
	}
	for _, err := range k.Holders(s.Ctx, ungrant.Role) {
		return err
	}
	member, err := k.Member(s.Ctx, ungrant.Account)
	if err != nil {
		return err
	}
	if ended, err := k.EndedRoles(s.Ctx, member.Account, []string{ungrant.Role}); err != nil || len(ended) > 0 {
		return err
	}
	return fault.New(kernel.ErrNotFound, "its roles are: "+cmp.Or(text.Join(member.Roles), "none"), "nobody has the role %q, and %s never had it", ungrant.Role, member.ID)
}

func grantCommand(s *session.Session) *cobra.Command {
	var until string
	var command *cobra.Command
	command = spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "grant ACC-ID ROLE", Short: "Give an account a role",
		Long:     "Granting a role again replaces its end; without --until, it then has none.",
		Example:  "kgov account grant ACC-ana signer\nkgov account grant ACC-cy sre --until 8h",
		Complete: []complete.Completer{complete.Accounts, complete.Roles},
		Run: s.WithClient(func(k *kernel.Client, args []string) (err error) {
			grant := statement.Change{Op: statement.GrantRole, Account: statement.AccountID(args[0]), Role: args[1]}
			// An empty value, as from an unset variable, must not mean for ever.
			if command.Flags().Changed("until") {
				grant.Expires, err = calendar.ParseEnd(k.Now(), until)
			}
			if err != nil {
				return err
			}
			if member, _ := k.Member(s.Ctx, grant.Account); grant.Expires.IsZero() && !member.Until[grant.Role].IsZero() {
				s.Err.Say(present.Warning, "note: "+string(member.ID)+" has that role until "+member.Until[grant.Role].Format(time.RFC3339)+", and this takes that end away")
				if err := propose.ConfirmAtTerminal(s, "Sign this?"); err != nil {
					return err
				}
			}
			return propose.Changes(s, k, grant)
		}),
	}))
	command.Flags().StringVar(&until, "until", "", "end it at this `TIME`, or after a length such as 8h or 7d")
	return command
}

func accountAddCommand(s *session.Session) *cobra.Command {
	var kind, name string
	var roles, files []string
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "add ACC-ID", Short: "Enrol an account",
		Long:    "Only humans vote, and only they can hold the roles admin and signer.",
		Example: "kgov account add ACC-ben --kind human --role admin --pubkey ben.pub",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			put := statement.Change{Op: statement.PutAccount, Account: statement.AccountID(args[0]), Kind: statement.AccountKind(kind), Name: name}
			if err := put.Check(); err != nil {
				return err
			}
			keys, err := keyChanges(k, statement.Change{Account: put.Account}, put.Kind, files)
			if err != nil {
				return err
			}
			changes := slices.Concat([]statement.Change{put}, grants(put.Account, roles), keys)
			if _, missing := k.Member(s.Ctx, put.Account); missing == nil {
				// A slip of the id must not hand an existing account to a new key.
				if plan, err := k.Plan(s.Ctx, changes, kernel.PlanOptions{}); err != nil || len(plan.Diffs) > 0 {
					return fault.New(kernel.ErrMalformed, "change it with `kgov key add` or `kgov account grant`", "there is already an account %s", put.Account)
				}
			}
			err = propose.Changes(s, k, changes...)
			if errors.Is(err, kernel.ErrInvalid) && len(files) == 0 && strings.HasSuffix(s.Key, ".pub") {
				return fault.New(kernel.ErrInvalid, "--key is the key that signs; the new account's goes after --pubkey", "%v", err.Error())
			}
			return err
		}),
	}))
	command.Flags().StringVar(&kind, "kind", "", "human or agent")
	command.Flags().StringVar(&name, "name", "", "a `NAME` to show beside the id")
	command.Flags().StringSliceVar(&roles, "role", nil, "a `ROLE` to grant; may be repeated")
	command.Flags().StringArrayVar(&files, "pubkey", nil, "a public key `FILE` to enrol; may be repeated")
	_ = command.MarkFlagRequired("kind")
	return command
}

func grants(account statement.AccountID, roles []string) (changes []statement.Change) {
	for _, role := range roles {
		changes = append(changes, statement.Change{Op: statement.GrantRole, Account: account, Role: role})
	}
	return changes
}

func listCommand(s *session.Session) *cobra.Command {
	var role string
	command := spec.New(s, spec.Spec{
		Use: "list", Short: "List the accounts", Example: "kgov account list\nkgov account list --role sre",
		Run: s.WithClient(func(k *kernel.Client, _ []string) error {
			accounts, ifNone := k.Accounts(s.Ctx, ""), ""
			if role != "" {
				if err := statement.CheckRole(role); err != nil {
					return err
				}
				accounts, ifNone = k.Holders(s.Ctx, role), "check the role's name with `kgov account list`"
			}
			return output.Listing[graph.Account]{Key: "accounts", Headings: []string{"ACCOUNT", "KIND", "STATUS", "ROLES", "NAME"}, Prose: "NAME", IfNone: ifNone, Row: func(account graph.Account) []string {
				return []string{string(account.ID), string(account.Kind), string(account.Status), text.Clip(strings.Join(present.Roles(account), ","), 60), text.Gist(account.Name, statement.MaxNameBytes)}
			}}.Print(s.Output, accounts)
		}),
	})
	command.Flags().StringVar(&role, "role", "", "only those that hold this `ROLE` now")
	spec.OnlyOnce(command, "role")
	return command
}

func showAccount(s *session.Session, k *kernel.Client, args []string) error {
	account, err := k.Member(s.Ctx, statement.AccountID(args[0]))
	if err != nil {
		return err
	}
	var keys []present.Line
	for _, key := range account.Keys {
		keys = append(keys, present.Line{Text: string(key.Fingerprint) + "  " + present.KeyState(key, k.Now()) + "  " + present.KeyLabel(key)})
		revocation, err := present.Revocation(s.Ctx, k, key)
		if err != nil {
			return err
		}
		if revocation != "" {
			keys = append(keys, present.Line{Text: "  " + revocation, Tone: present.Prose})
		}
	}
	return s.Emit(account, func() {
		var f present.Fields
		f.Add("Account", present.Strong, string(account.ID))
		f.AddProse("Name", account.Name)
		f.Add("Kind", present.Plain, string(account.Kind))
		f.Add("Status", present.Plain, string(account.Status))
		f.Add("Roles", present.Plain, text.Join(present.Roles(account.Account)))
		f.AddLines("Keys", keys)
		s.Out.Fields(f)
	})
}
