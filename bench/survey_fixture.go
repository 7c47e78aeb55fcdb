package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

const (
	zqkObjects   = ".zqk/process"
	scriptPolicy = `@approvals("1") permit (principal, action == Action::"run", resource) when { context.prefixes.contains("sh deploy.sh") };`
)

// A fixture is a variant's own workspace, which probes may change.
type fixture struct {
	*site
	name                string
	arguments           int
	requester, approver ssh.Signer
	names               int
	// opened lasts for one probe, as an embedder's would for many calls.
	opened *kernel.Kernel
	// server lasts for one probe too. The folder linked is linked to it.
	server *daemon
	linked string
	// hooked is set once the hook is installed, and asks once the fallback is ask.
	hooked, asks bool
}

// ownQuestion is one that the agent is allowed in every store.
func ownQuestion() question {
	return question{account: agent, resource: resourceName(0), allowed: true}
}

func (b *bench) newFixture(v variant) (*fixture, error) {
	s, err := b.writableSite(v.shape)
	if err != nil {
		return nil, err
	}
	f := &fixture{site: s, name: v.name, arguments: v.arguments, requester: signerOf(agent), approver: signerOf(admin)}
	for name, content := range map[string]string{
		"extra.cedar": permit("extra", "extra"),
		"deploy.sh":   "if false; then make; fi\n", // which reaches the workspace, and starts nothing
		"tests.yaml": fmt.Sprintf("tests:\n  - {as: %[1]s, action: %s, resource: %s, expect: allow}\n  - {as: %[1]s, entry: %[4]s, expect: allow}\n",
			agent, useAction, resourceName(0), signedEntry),
	} {
		err = errors.Join(err, writeFile(filepath.Join(s.root, name), content))
	}
	for path := range strings.FieldsSeq(f.manyWords()) {
		err = errors.Join(err, writeFile(filepath.Join(s.root, path), "package main // "+path+"\n"))
	}
	err = errors.Join(err, s.withKernel(func(k *kernel.Kernel) error {
		return mustAllow(k.Propose(b.ctx, f.approver, "", statement.Change{Op: statement.PutPolicy, Policy: "POL-script", Cedar: scriptPolicy}))
	}))
	return f, errors.Join(err, s.writeTray(v.entries, v.pinned))
}

// fresh returns a name that the fixture has not used.
func (f *fixture) fresh() string {
	f.names++
	return "new-" + strconv.Itoa(f.names)
}

func (f *fixture) kernel() (k *kernel.Kernel, err error) {
	if f.opened == nil {
		f.opened, err = kernel.Find(f.root)
	}
	return f.opened, err
}

// tidy ends a probe. It leaves no ticket open and no large file behind, so that
// the next one starts from much the same state.
func (f *fixture) tidy() error {
	if f.server != nil {
		f.server.stop()
		f.server = nil
	}
	k, err := f.kernel()
	if err != nil {
		return err
	}
	for ticket, listErr := range k.Tickets(f.ctx, kernel.TicketFilter{Open: true}) {
		_, sendErr := k.Send(f.ctx, f.requester, statement.Body{Withdraw: &statement.Withdrawal{Ticket: ticket.ID}})
		err = errors.Join(err, listErr, sendErr)
	}
	f.opened = nil
	return errors.Join(err, k.Close(), os.RemoveAll(f.file("out")), os.RemoveAll(filepath.Join(f.root, zqkObjects)))
}

func (f *fixture) pendingTicket(k *kernel.Kernel) (kernel.Ticket, error) {
	return openTicket(f.ctx, k, f.requester, f.fresh())
}

// supply makes what a placeholder in a command line stands for.
func (f *fixture) supply(k *kernel.Kernel, placeholder string) (string, error) {
	name := f.fresh()
	path := filepath.Join(f.file("out"), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	newAccount := statement.AccountID("ACC-" + name)
	change := func(c statement.Change) error { return mustAllow(k.Propose(f.ctx, f.approver, "", c)) }
	switch placeholder {
	case "NEW":
		return name, nil
	case "NUMBER":
		return strconv.Itoa(1000 + f.names), nil
	case "ROOT":
		return f.root, nil
	case "ZQKROOT":
		account := "id: " + string(newAccount) + "\nkind: account\nstatus: active\n"
		return f.root, writeFile(filepath.Join(f.root, zqkObjects, "accounts", string(newAccount)+".yaml"), account)
	case "FILE":
		return path, nil
	case "FOLDER":
		folder := f.file(name) // it stays registered, so it must outlive the probe
		return folder, os.Mkdir(folder, 0o700)
	case "PUBFILE":
		return path, writeFile(path, publicLine(newAccount))
	case "BACKUP":
		return path, k.Backup(f.ctx, path)
	case "ACCOUNT", "SUSPENDED", "MEMBER":
		err := change(statement.Change{Op: statement.PutAccount, Account: newAccount, Kind: statement.Agent})
		switch placeholder {
		case "SUSPENDED":
			err = errors.Join(err, change(statement.Change{Op: statement.SuspendAccount, Account: newAccount}))
		case "MEMBER":
			err = errors.Join(err, change(statement.Change{Op: statement.GrantRole, Account: newAccount, Role: roleName(0)}))
		}
		return string(newAccount), err
	case "KEY":
		return string(validation.Fingerprint(signerOf(newAccount).PublicKey())),
			change(statement.Change{Op: statement.AddKey, Account: accountID(1), Key: publicLine(newAccount)})
	case "POLICY":
		return "POL-" + name, change(statement.Change{Op: statement.PutPolicy, Policy: statement.PolicyID("POL-" + name), Cedar: permit(name, name)})
	case "GOVERNANCE":
		return path, writeFile(path, "accounts:\n  - {id: "+string(newAccount)+", kind: agent}\n")
	case "ENTRY":
		return name, tray.Open(k).Add(tray.Entry{Entry: statement.Entry{Name: name, Program: "true", Files: []string{pinnedFolder}}})
	case "PENDING", "APPROVED":
		ticket, err := f.pendingTicket(k)
		if err == nil && placeholder == "APPROVED" {
			err = hasStatus(statement.Approved)(k.Vote(f.ctx, f.approver, ticket, statement.Approve, ""))
		}
		return ticket.ID.Short(), err
	case "INTENT":
		ingested, err := k.Ingest(f.ctx, f.requester, statusFrame())
		if err != nil {
			return "", err
		}
		id := string(ingested.Intents[0].ID)
		return id[len(id)-8:], nil
	case "STATEMENT", "ENVELOPE":
		envelope, err := f.presign(k, f.requester, ownQuestion())
		if placeholder == "STATEMENT" {
			return path, errors.Join(err, writeFile(path, envelope.Statement))
		}
		encoded, encodeErr := json.Marshal(envelope)
		return path, errors.Join(err, encodeErr, writeFile(path, string(encoded)))
	case "OFFER":
		offer, err := json.Marshal(vqx.Supported())
		return path, errors.Join(err, writeFile(path, string(offer)))
	case "FRAME":
		_, frame, err := f.run(f.command(agent, "", "vqx", "encode", "REQUEST", "PEER", "EXECUTE"))
		return path, errors.Join(err, writeFile(path, frame))
	}
	return f.supplyForRuns(k, placeholder, name)
}
