package account

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// KeyCommand builds "kgov key".
func KeyCommand(s *session.Session) *cobra.Command {
	return spec.Group("key", "Make, enrol and revoke keys", keyGenerateCommand(s), keyAddCommand(s),
		spec.WithReason(s, spec.New(s, spec.Spec{
			Use: "revoke FINGERPRINT", Short: "Revoke a key for ever",
			Long:     "Anyone may revoke a key of their own at once. Revoking another's takes the quorum.\nThe key's open votes stop counting, and entries that it signed stop running.",
			Example:  "kgov key revoke SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
			Complete: []complete.Completer{complete.Keys},
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				return propose.Changes(s, k, statement.Change{Op: statement.RevokeKey, Fingerprint: fingerprintOf(args[0])})
			}),
		})),
		keyListCommand(s), keyHistoryCommand(s))
}

func keyGenerateCommand(s *session.Session) *cobra.Command {
	var unprotected bool
	var comment string
	command := spec.New(s, spec.Spec{
		Use: "generate [FILE]", Short: "Make an Ed25519 key pair",
		Long:    "Writes FILE and FILE.pub in OpenSSH's formats; by default in your state directory.",
		Example: "kgov key generate\nkgov key generate ~/bot.key --no-passphrase",
		Run: func(args []string) (err error) {
			var passphrase []byte
			if !unprotected {
				passphrase, err = s.NewPassphrase("add --no-passphrase for an agent's key")
				if err != nil {
					return err
				}
			}
			path := strings.Join(args, "")
			if path == "" {
				path, err = session.NewKeyPath("key")
				if err != nil {
					return err
				}
			}
			if err := atomicfile.MkdirAll(filepath.Dir(path)); err != nil {
				return err
			}
			key, err := validation.GenerateKeyFile(path, comment, passphrase)
			if err != nil {
				return err
			}
			made := struct {
				Key         string                `json:"key"`
				PublicFile  string                `json:"public_file"`
				Public      string                `json:"public"`
				Fingerprint statement.Fingerprint `json:"fingerprint"`
			}{path, path + ".pub", key.Public.String(), validation.Fingerprint(key.Public)}
			return s.Emit(made, func() {
				var f present.Fields
				f.Add("Private key", present.Plain, text.Line(made.Key))
				f.Add("Public key", present.Plain, text.Line(made.PublicFile))
				f.Add("Fingerprint", present.Plain, string(made.Fingerprint))
				s.Out.Fields(f)
			})
		},
	})
	command.Flags().BoolVar(&unprotected, "no-passphrase", false, "leave the key unprotected, for an agent or a script")
	command.Flags().StringVar(&comment, "comment", "", "label the public key with `TEXT`")
	return command
}

func keyAddCommand(s *session.Session) *cobra.Command {
	var expires string
	var entriesOnly bool
	var command *cobra.Command
	command = spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "add ACC-ID PUBFILE", Short: "Enrol a public key for an account",
		Long:     "PUBFILE holds OpenSSH public keys, a PEM public key, or ZQK's P-256 hex.\nAdding a key again replaces its end; without --expires, it then has none. It stays\nfor entries only, unless you say --entries-only=false.",
		Example:  "kgov key add ACC-ana laptop.pub --expires 2030-01-31",
		Complete: []complete.Completer{complete.Accounts, nil},
		Run: s.WithClient(func(k *kernel.Client, args []string) (err error) {
			terms := statement.Change{Account: statement.AccountID(args[0]), EntriesOnly: entriesOnly}
			if expires != "" {
				terms.Expires, err = calendar.ParseEnd(k.Now(), expires)
				if err != nil {
					return err
				}
			}
			account, err := k.Member(s.Ctx, terms.Account)
			if err != nil {
				return err
			}
			changes, err := keyChanges(k, terms, account.Kind, args[1:])
			if err != nil {
				return err
			}
			if !command.Flags().Changed("entries-only") {
				keepEntriesOnly(changes, account.Keys)
			}
			return propose.Changes(s, k, changes...)
		}),
	}))
	spec.SafeguardFlag(command, &expires, "expires", "end it at this `TIME`, or after a length such as 90d")
	command.Flags().BoolVar(&entriesOnly, "entries-only", false, "let it sign tray entries and nothing else")
	return command
}

// keepEntriesOnly keeps the renewal of a key from letting it vote.
func keepEntriesOnly(changes []statement.Change, held []graph.Key) {
	for i, change := range changes {
		keys, _ := validation.ParsePublicKeys([]byte(change.Key)) // it was written from one
		changes[i].EntriesOnly = slices.ContainsFunc(held, func(key graph.Key) bool {
			return key.EntriesOnly && len(keys) == 1 && key.Fingerprint == validation.Fingerprint(keys[0])
		})
	}
}

// keyChanges returns the changes that enrol the keys in some files, on given terms.
func keyChanges(k *kernel.Client, terms statement.Change, kind statement.AccountKind, files []string) (changes []statement.Change, err error) {
	for _, name := range files {
		content, err := input.ReadFile(name, validation.MaxKeyFileBytes)
		if err != nil {
			return nil, err
		}
		keys, err := validation.ParsePublicKeys(content)
		if err != nil {
			return nil, fault.Wrap(err, input.ShownName(name))
		}
		for _, key := range keys {
			if err := validation.CheckPrivateHalf(k.Workspace().Registered(), name, key); err != nil && kind == statement.Human {
				return nil, err
			}
			terms.Op = statement.AddKey
			terms.Key = key.String()
			changes = append(changes, terms)
		}
	}
	return changes, nil
}

func keyListCommand(s *session.Session) *cobra.Command {
	var expiring string
	command := spec.New(s, spec.Spec{
		Use: "list [ACC-ID]", Short: "List the enrolled keys", Example: "kgov key list\nkgov key list ACC-ana\nkgov key list --expiring 30d",
		Complete: []complete.Completer{complete.Accounts},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			now, keys := k.Now(), k.Keys(s.Ctx)
			if len(args) > 0 {
				account, err := k.Member(s.Ctx, statement.AccountID(args[0]))
				if err != nil {
					return err
				}
				keys = output.Each(account.Keys)
			}
			if expiring != "" {
				by, err := calendar.ParseEnd(k.Now(), expiring)
				if err != nil {
					return err
				}
				keys = endingBy(keys, now, by)
			}
			return output.Listing[graph.Key]{Key: "keys", Headings: []string{"ACCOUNT", "FINGERPRINT", "STATE", "KEY"}, Row: func(key graph.Key) []string {
				return []string{string(key.Account), string(key.Fingerprint), present.KeyState(key, now), present.KeyLabel(key)}
			}}.Print(s.Output, keys)
		}),
	})
	command.Flags().StringVar(&expiring, "expiring", "", "only those that work now, and expire by this `TIME` or within a length such as 30d")
	return command
}

func endingBy(keys iter.Seq2[graph.Key, error], now, by time.Time) iter.Seq2[graph.Key, error] {
	return func(yield func(graph.Key, error) bool) {
		for key, err := range keys {
			if (err != nil || key.EndsBetween(now, by)) && !yield(key, err) {
				return
			}
		}
	}
}
