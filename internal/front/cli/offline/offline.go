// Package offline holds the commands for a key that is on another machine than
// the store: sign and submit.
package offline

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/ticket"
	"github.com/zqk-governance/kgov/internal/front/cli/vqx"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// SignCommand builds "kgov sign".
func SignCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "sign FILE", Short: "Show a prepared statement and sign it, with no store at hand",
		Long: `FILE is what a command printed with --prepare. The envelope goes to standard
output, for "kgov submit". Nothing but the statement itself is trusted for what
is shown: the files that come with a vote must match its digests. They are left
out of what is signed.`,
		Example: `ssh build kgov -C app ticket approve 5e1c09af --prepare --as ACC-ana |
  kgov sign - --key ~/.ssh/id_ed25519 | ssh build kgov -C app submit -`,
		Run: func(args []string) error {
			if s.Key == "" {
				return exit.Usagef("name the key to sign with: --key FILE, or KGOV_KEY")
			}
			unsigned, err := input.ReadFile(args[0], statement.MaxStatementBytes)
			if err != nil {
				return err
			}
			parsed, err := statement.Parse(unsigned)
			if err != nil {
				if _, notEnvelope := statement.ParseEnvelope(unsigned); notEnvelope == nil {
					return fault.WithHint(fmt.Errorf("%s is signed already", input.ShownName(args[0])), "pass it to `kgov submit`")
				}
				return fault.Wrap(err, input.ShownName(args[0]))
			}
			key, err := s.OpenKey(s.Key)
			if err != nil {
				return err
			}
			if w, err := s.Workspace(); err == nil && (parsed.Kind == statement.KindVote || parsed.Kind == statement.KindChange || parsed.Kind == statement.KindResetClock) {
				if err := key.CheckNotExposed(w.Registered()); err != nil {
					return err
				}
			}
			if err := show(s, parsed); err != nil {
				return fault.Wrap(err, input.ShownName(args[0]))
			}
			if parsed.Shown != nil {
				unsigned, err = withoutShown(*parsed)
				if err != nil {
					return err
				}
			}
			if err := s.Confirm("Sign as " + string(parsed.SignedBy) + "?"); err != nil {
				return err
			}
			envelope, err := validation.Sign(key, unsigned)
			if err != nil {
				return err
			}
			encoded, err := output.Marshal(envelope)
			s.Out.Raw(string(encoded) + "\n")
			return err
		},
	})
}

// SubmitCommand builds "kgov submit".
func SubmitCommand(s *session.Session) *cobra.Command {
	var signature string
	command := spec.New(s, spec.Spec{
		Use: "submit FILE", Short: "Submit a statement that was signed elsewhere",
		Long: `FILE is an envelope from "kgov sign"; or, with --signature, the prepared statement
itself. It then acts as the command that prepared it would have.`,
		Example: "kgov submit vote.signed\nssh-keygen -Y sign -n kgov -f ~/.ssh/id_ed25519 vote.json\nkgov submit vote.json --signature vote.json.sig",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			envelope, err := readEnvelope(args[0], signature)
			if err := cmp.Or(err, s.CheckNotBackup(k)); err != nil {
				return err
			}
			return submit(s, k, envelope)
		}),
	})
	command.Flags().StringVar(&signature, "signature", "", "the `FILE` that ssh-keygen -Y sign -n kgov wrote")
	return command
}

func readEnvelope(name, signatureFile string) (statement.Envelope, error) {
	if signatureFile == "" {
		// The signed bytes are a string inside it, so the file's own line ends may vary.
		content, err := input.ReadText(name, statement.MaxRecordBytes)
		if err != nil {
			return statement.Envelope{}, err
		}
		if _, err := statement.Parse(content); err == nil {
			return statement.Envelope{}, fault.WithHint(fmt.Errorf("%s is a statement with no signature", input.ShownName(name)),
				"sign it with `kgov sign FILE`, or add --signature FILE")
		}
		if bytes.HasPrefix(content, []byte("-----BEGIN SSH SIGNATURE-----")) {
			return statement.Envelope{}, fault.WithHint(fmt.Errorf("%s is a signature with no statement", input.ShownName(name)),
				"run `kgov submit STATEMENT --signature "+text.Argument(name)+"`")
		}
		envelope, err := statement.ParseEnvelope(content)
		return envelope, fault.Wrap(err, input.ShownName(name))
	}
	unsigned, err := input.ReadFile(name, statement.MaxStatementBytes)
	if err != nil {
		return statement.Envelope{}, err
	}
	signature, err := input.ReadText(signatureFile, 2*statement.MaxSignatureBytes)
	return statement.Envelope{Statement: string(unsigned), Signature: string(signature)}, err
}

func submit(s *session.Session, k *kernel.Client, envelope statement.Envelope) error {
	parsed, err := statement.Parse([]byte(envelope.Statement))
	if err != nil {
		return err
	}
	if request := parsed.Body.Request; request != nil && request.Command != nil {
		// Whoever can swap the file could otherwise run it with the submitter's secrets.
		if err := show(s, parsed); err != nil {
			return err
		}
		if err := s.Confirm("Run it here, if it is allowed?"); err != nil {
			return err
		}
		result, err := tray.Open(k).RunSigned(s.Ctx, envelope, run.Options(s))
		return run.Report(s.Output, result, err)
	}
	if err := present.CheckVote(s.Ctx, k, parsed.Body.Vote); err != nil {
		return err
	}
	decision, err := k.Submit(s.Ctx, envelope)
	switch {
	case parsed.Kind == statement.KindIngest:
		ingested, err := k.IngestedBy(s.Ctx, decision, err)
		return vqx.ReportIngest(s.Output, parsed.Body.Ingest.Mode, ingested, err)
	case parsed.Kind == statement.KindChange:
		return propose.ReportChange(s, decision, err)
	case parsed.Kind == statement.KindRequest || parsed.Kind == statement.KindResetClock || err != nil:
		return run.ReportDecision(s.Output, decision, err)
	case parsed.Kind == statement.KindNegotiate:
		return vqx.ReportSession(s, k, parsed.SignedBy, parsed.Body.Negotiate.Session)
	}
	return ticket.Report(s, k, parsed.Body, decision)
}
