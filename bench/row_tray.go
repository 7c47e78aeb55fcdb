package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/zqk-governance/kgov/pkg/validation"
)

func (b *bench) trayVerify() error {
	const peer = "`ssh-keygen -Y verify`"
	for _, keyed := range b.keyShapes() {
		what := "`tray verify NAME`, whole process, " + count(keyed.policies) + " policies, " + count(keyed.keys) + " keys"
		keygen, err := exec.LookPath("ssh-keygen")
		if err != nil {
			b.skip(what, peer, err)
			continue
		}
		s, err := b.readOnlySite(keyed)
		if err != nil {
			return err
		}
		theirs, err := sshVerify(s, keygen, keyed.keys)
		if err := errors.Join(err, s.writeTray(1, 0)); err != nil {
			return err
		}
		ours := command{program: b.kgov, dir: s.root, args: []string{"tray", "verify", signedEntry}, want: string(admin)}
		results, err := b.race(b.processes, b.processSide("kgov", always(ours)), b.processSide("ssh-keygen", always(theirs)))
		if err != nil {
			return err
		}
		b.add(fasterBy(1.5, 2, what, results[0].median(), peer, results[1].median()))
	}
	return nil
}

// sshVerify writes the store's keys as allowed signers. The signer is in the
// middle, which is the average case for a search that stops at the first match.
func sshVerify(s *site, keygen string, keys int) (command, error) {
	const message = "true\n"
	var allowed strings.Builder
	for i := range keys - 1 {
		if i == keys/2 {
			fmt.Fprintln(&allowed, admin, publicLine(admin))
		}
		fmt.Fprintln(&allowed, accountID(i), publicLine(accountID(i)))
	}
	envelope, err := validation.Sign(signerOf(admin), []byte(message))
	return command{
		program: keygen, dir: s.home, stdin: message, want: `Good "kgov" signature for ` + string(admin),
		args: []string{"-Y", "verify", "-f", "allowed_signers", "-I", string(admin), "-n", validation.StatementNamespace, "-s", "message.sig"},
	}, errors.Join(err, writeFile(s.file("allowed_signers"), allowed.String()), writeFile(s.file("message.sig"), envelope.Signature))
}

func (b *bench) trayRun() error {
	const what, peer = "`tray run` of a signed `true`, durably logged", "`sudo -n true`"
	sudo, err := exec.LookPath("sudo")
	theirs := command{program: sudo, args: []string{"-n", "true"}}
	if err == nil {
		_, _, err = b.run(theirs) // it may want a password
	}
	if err != nil {
		b.skip(what, peer, err)
		return nil
	}
	s, err := b.writableSite(b.small.shape())
	if err != nil {
		return err
	}
	before, err := s.ledger()
	if err := errors.Join(err, s.writeTray(1, 0)); err != nil {
		return err
	}
	results, err := b.race(b.processes,
		b.processSide("kgov", always(s.command(agent, "", "tray", "run", signedEntry))), b.processSide("sudo", always(theirs)))
	if err != nil {
		return err
	}
	syncs, err := s.syncsSince(before, b.processes, 2) // a start and a finish
	if err != nil {
		return err
	}
	b.add(fasterBy(1, 2, what, results[0].median(), peer, results[1].median()).noting(syncs))
	return nil
}
