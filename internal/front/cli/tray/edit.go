package tray

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// pinning says whether files that an entry's arguments name join its pins.
type pinning struct{ skip bool }

func (p *pinning) add(command *cobra.Command) {
	command.Flags().BoolVar(&p.skip, "no-auto-pin", false, "do not pin the files that arguments name, such as an output file")
}

// pin returns an entry as it is to be trusted: pinned, and without any old signature.
func (p pinning) pin(s *session.Session, t *tray.Tray, entry statement.Entry) (statement.Entry, error) {
	entry.SignedBy, entry.Signature = "", ""
	if err := credential.InEntry(entry); err != nil && !s.NotSecret {
		return entry, err
	}
	pin := t.Cover
	if p.skip {
		pin = t.Pin
	}
	pinned, err := pin(entry)
	if added := pinned.Files[min(len(entry.Files), len(pinned.Files)):]; len(added) > 0 {
		s.Err.Sayf("note: pinning %s, which it names or loads; if the command changes such a file, add --no-auto-pin", text.Words(added))
	}
	if i := slices.IndexFunc(pinned.Pins, func(pin statement.Pin) bool { return pin.Keyed }); i >= 0 {
		s.Err.Sayf("note: the pin of %s takes in a private file, so the entry can be trusted only for this user on this machine; "+
			"if that file holds no secret, an admin can run `kgov config add private '!NAME'` first", text.Word(pinned.Pins[i].Path))
	}
	return pinned, err
}

func addCommand(s *session.Session) *cobra.Command {
	var flags run.CommandFlags
	var auto pinning
	var approvals int
	var runner bool
	var description string
	var inputs []string
	var command *cobra.Command
	command = spec.New(s, spec.Spec{
		Use: "add NAME -- PROGRAM [ARGS...]", Short: "Add an entry to " + tray.ManifestPath,
		Long: `The entry runs in the current folder, and pins the workspace files that its
arguments name. It needs approval each time until it is signed or adopted.`,
		Example: "kgov tray add test -- go test ./...\nkgov tray add deploy --approvals 1 --pass-env DEPLOY_TOKEN -- sh deploy.sh",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			if command.ArgsLenAtDash() == 0 {
				return exit.Usagef("NAME is missing: it goes before --")
			}
			entry, err := flags.Entry(k.Workspace(), args[1:])
			if err != nil {
				return err
			}
			entry.Name = args[0]
			entry.Approvals, entry.Runner = approvals, runner
			if runner {
				entry.Run = cmp.Or(entry.Run, statement.RunSnapshot)
			}
			if entry.Inputs, err = run.FromRoot(k.Workspace(), inputs); err != nil {
				return err
			}
			if entry.Program == statement.DefaultProgram {
				entry.Program = "" // as ZQK writes it
			}
			t := tray.Open(k)
			entry, err = auto.pin(s, t, entry)
			if err != nil {
				return err
			}
			entry, explain := chooseRun(s, t, entry, flags.SaysWhere())
			if err := t.Add(tray.Entry{Entry: entry, Description: description}); err != nil {
				return err
			}
			if err := showEntry(s, k, args); err != nil {
				return err
			}
			explain()
			name := entry.Name
			if s.NotSecret {
				name += " --not-secret"
			}
			if auto.skip {
				name += " --no-auto-pin"
			}
			s.Err.Sayf("  next: a signer trusts it with `kgov tray sign %s`, or the admins with `kgov tray adopt %[1]s`", name)
			return nil
		}),
	})
	command.Flags().IntVar(&approvals, "approvals", 0, "need `N` admins' approval for each run, even once it is signed")
	command.Flags().StringArrayVar(&inputs, "input", nil, "have each ticket pin this file, folder or `GLOB`, and no signature; may be repeated")
	command.Flags().BoolVar(&runner, "runner", false, "have the server run it, as a snapshot, with the server's values for each --secret")
	command.Flags().StringVar(&description, "description", "", "say what it is for, in `TEXT`")
	flags.AddTo(command)
	auto.add(command)
	spec.NotSecretFlag(s, command)
	return command
}

// chooseRun puts an entry that any file of the workspace can change in the sandbox, where there
// is one. It leaves in place one that has a vote or secrets for each run, as a deploy has: that
// needs what a sandbox hides. Explain says what was chosen, or what could be.
func chooseRun(s *session.Session, t *tray.Tray, entry statement.Entry, chosen bool) (_ statement.Entry, explain func()) {
	request, err := t.Request(entry, nil, "")
	if err == nil {
		for _, note := range bind.Missing(request.Command) {
			s.Err.Say(present.Warning, "note: "+note)
		}
	}
	if err != nil || entry.Run != "" || request.Command.Reach == statement.ReachFiles {
		return entry, func() {}
	}
	var unavailable error
	if !s.Inside() {
		unavailable = t.CanConfine()
	}
	if chosen || unavailable != nil || entry.Approvals > 0 || len(entry.Passed())+len(entry.Inputs) > 0 {
		return entry, func() { explainRun(s, unavailable) }
	}
	entry.Run = statement.RunSandbox
	return entry, func() {
		s.Err.Sayf("note: any file in the workspace can change what this does, so it runs in the sandbox, without your keys and private files. " +
			"If it needs those, remove it and add it with --run in-place; each run then needs a ticket")
	}
}

// explainRun gives the choices for an entry that any file of the workspace can change.
func explainRun(s *session.Session, noSandbox error) {
	s.Err.Say(present.Warning, "note: any file in the workspace can change what this does, so each run needs a ticket even once it is signed. To run it unasked, set one of:")
	if noSandbox == nil {
		s.Err.Sayf("  run: sandbox      it runs whatever code is there, without your keys and private files (--run sandbox)")
	} else {
		s.Err.Sayf("  run: sandbox      on other machines only, since %s", text.Line(noSandbox.Error()))
	}
	s.Err.Sayf("  run: snapshot     it runs in a copy of its pinned files alone (--run snapshot --pin GLOB)")
	s.Err.Sayf("  run: unconfined   it runs whatever code is there, with its caller's privileges (--run unconfined)")
}

const keepOldUsage = "leave the versions that this replaces trusted"

func signCommand(s *session.Session) *cobra.Command {
	var forZQK, keepOld bool
	var keyPath string
	var auto pinning
	command := spec.New(s, spec.Spec{
		Use: "sign NAME", Short: "Sign an entry, so that it is trusted",
		Long: `Shows what the signature will allow, and writes it into the manifest. It takes the
signer role, or the admin role while the quorum is 1. It also proposes to revoke
the versions that this one replaces.`,
		Example:  "kgov tray sign test\nkgov tray sign purge-cache --zqk --key ~/.ssh/id_ecdsa",
		Complete: []complete.Completer{complete.Entries},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			format := tray.FormatKgov
			if forZQK || keyPath != "" {
				format = tray.FormatZQK
				auto.skip = true
			}
			if keyPath != "" {
				s.Key = keyPath
				if !filepath.IsAbs(keyPath) {
					s.Key = filepath.Join(k.Workspace().Root, keyPath)
				}
			}
			return signEntry(s, k, args[0], format, auto, keepOld)
		}),
	})
	command.Flags().BoolVar(&forZQK, "zqk", false, "write ZQK's signature, which covers only name and argv, with a P-256 key")
	command.Flags().BoolVar(&keepOld, "keep-old", false, keepOldUsage)
	command.Flags().StringVar(&keyPath, "key-path", "", "as in ZQK: --zqk with this key `FILE`, from the workspace root")
	auto.add(command)
	spec.NotSecretFlag(s, command)
	return command
}

func signEntry(s *session.Session, k *kernel.Client, name string, format tray.Format, auto pinning, keepOld bool) error {
	t := tray.Open(k)
	entry, err := t.Entry(name)
	if err != nil {
		return err
	}
	pinned, err := auto.pin(s, t, entry.Entry)
	if err != nil {
		return err
	}
	key, err := s.PersonKey(k)
	if err != nil {
		return err
	}
	allows, err := signatureAllows(s.Ctx, k, key, pinned, format)
	if err != nil {
		return err
	}
	files, err := t.Files(pinned)
	if err != nil {
		return err
	}
	fields := slices.Concat(present.Entry(pinned), present.EntryFiles(pinned, files))
	if was, err := t.Verify(s.Ctx, name); err == nil && was.State == validation.TrustInvalid {
		fields.Add("Until now", present.Warning, "denied: "+was.Reason)
	}
	fields.Add("Signing allows", present.Warning, allows)
	propose.Show(s, s.Err, fields)
	if err := s.Confirm("Sign " + name + "?"); err != nil {
		return err
	}
	if s.NotSecret {
		t = t.NotSecret()
	}
	signed, trust, err := t.Sign(s.Ctx, key, pinned, format)
	if err != nil {
		return err
	}
	result := struct {
		Status    string              `json:"status"`
		Name      string              `json:"name"`
		SignedBy  statement.AccountID `json:"signed_by"`
		Signature string              `json:"signature"`
		KeyPath   string              `json:"key_path"`
		validation.Trust
	}{"signed", name, signed.SignedBy, signed.Signature, key.Path, trust}
	if !trust.Trusted() {
		s.Err.Say(present.Warning, "note: kgov does not trust it ("+trust.Reason+"); `kgov tray adopt "+name+"` would")
	}
	err = s.Emit(result, func() { s.Out.Sayf("signed %s as %s", name, signed.SignedBy) })
	if err != nil || keepOld || !trust.Trusted() {
		return err
	}
	return revokeSuperseded(s, k, key, signed)
}

// revokeSuperseded proposes to end an entry's older versions, which anyone could put back.
func revokeSuperseded(s *session.Session, k *kernel.Client, key *validation.KeyFile, signed statement.Entry) error {
	changes, err := tray.Open(k).Superseded(s.Ctx, signed)
	if err != nil || len(changes) == 0 {
		return err
	}
	older := text.Count(len(changes), "older version")
	decision, err := k.Propose(s.Ctx, key, "the entry "+signed.Name+" was signed again", changes...)
	switch {
	case err != nil:
		return fault.WithHint(fault.Wrapf(err, "it is signed, but %s of it can still be put back", older), "an admin runs `kgov tray revoke "+string(changes[0].Digest)+"`")
	case decision.Allowed():
		s.Err.Sayf("revoked %s", older)
	default:
		s.Err.Say(present.Warning, "note: "+older+" can be put back until the admins approve the ticket "+decision.Ticket.Short())
	}
	return nil
}

func adoptCommand(s *session.Session) *cobra.Command {
	var auto pinning
	var keepOld bool
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "adopt NAME", Short: "Have the admins trust an entry as it is now",
		Long:    "A governance change: the quorum trusts this exact content, whatever its signature,\nand revokes the versions that it replaces.\nFiles that it newly pins are written into the manifest, with --prepare too.",
		Example: "kgov tray adopt deploy", Complete: []complete.Completer{complete.Entries},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			t := tray.Open(k)
			entry, err := t.Entry(args[0])
			if err != nil {
				return err
			}
			pinned, err := auto.pin(s, t, entry.Entry)
			if err != nil {
				return err
			}
			if entry.Signature != "" && !slices.Equal(pinned.Files, entry.Files) {
				s.Err.Say(present.Warning, "note: its signature does not cover those files, and is taken off now, even if the adoption has to wait for votes; --no-auto-pin keeps it")
			}
			err = adopt(s, k, pinned, keepOld)
			// The manifest must list the files that the adopted digest covers.
			if (err == nil || err == exit.Code(exit.NeedsApproval)) && !slices.Equal(pinned.Files, entry.Files) {
				return cmp.Or(t.Save(pinned), err)
			}
			return err
		}),
	}))
	command.Flags().BoolVar(&keepOld, "keep-old", false, keepOldUsage)
	auto.add(command)
	return command
}

// adopt shows an entry with its files, and stores those for the other admins.
func adopt(s *session.Session, k *kernel.Client, pinned statement.Entry, keepOld bool) error {
	t := tray.Open(k)
	files, err := t.Files(pinned)
	if err != nil {
		return err
	}
	var revocations []statement.Change
	if !keepOld {
		if revocations, err = t.Superseded(s.Ctx, pinned); err != nil {
			return err
		}
	}
	return propose.Adoption(s, k, pinned, files, revocations)
}

func revokeCommand(s *session.Session) *cobra.Command {
	return spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "revoke NAME", Short: "Have the admins deny an entry, whatever its signature",
		Long: `A governance change. It revokes the entry as it is now, and every version of it
that was adopted, waits to be, or was asked for while signed. In place of NAME, give
the digest of one version to revoke only that.`,
		Example: "kgov tray revoke deploy", Complete: []complete.Completer{complete.Entries},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			if digest := statement.Digest(args[0]); digest.Check() == nil {
				return propose.Changes(s, k, statement.Change{Op: statement.RevokeEntry, Digest: digest})
			}
			changes, everTrusted, err := tray.Open(k).Revocation(s.Ctx, args[0])
			if err != nil {
				return err
			}
			if !everTrusted {
				s.Err.Say(present.Warning, "note: the entry is not trusted as it stands, and no trusted version is on record: one that was signed and never run is not revoked by this")
			}
			return propose.Changes(s, k, changes...)
		}),
	}))
}
