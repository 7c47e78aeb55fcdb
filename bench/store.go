package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/storage"
)

const (
	project = "bench"
	// writers is how many goroutines write at once, and how many accounts they use.
	writers = 64
	// gatedAction needs one approval, in a store that has tickets.
	gatedAction = "deploy"
)

// A shape says what a store holds.
type shape struct {
	workload
	// keys counts the admin's, and one each for the first accounts.
	keys int
	// records are signed requests in the log.
	records int
	// roles are held by every account on top of its own, and have a policy each.
	roles int
	// unscoped policies have no scope, and are filed by a command's leading words. Unindexed
	// ones have neither, so they apply to every request. None of them matches any.
	unscoped, unindexed int
	// tickets are all finished. One in ten comes with an ingested frame.
	tickets int
}

func (w workload) shape() shape { return shape{workload: w, keys: 1 + writers} }

func (s shape) fileName() string {
	name := fmt.Sprintf("accounts%d-policies%d-keys%d-records%d-roles%d-unscoped%d-tickets%d",
		s.accounts, s.policies, s.keys, s.records, s.roles, s.unscoped, s.tickets)
	if s.unindexed > 0 {
		name += "-unindexed" + strconv.Itoa(s.unindexed)
	}
	return name + ".db"
}

func (s shape) genesis() statement.Genesis {
	changes := []statement.Change{
		{Op: statement.SetSetting, Name: "fallback", Value: "deny"},
		{Op: statement.SetSetting, Name: "records_per_hour", Value: "1000000000"},
		{Op: statement.SetSetting, Name: "bytes_per_hour", Value: "1000000000000"},
		{Op: statement.SetSetting, Name: "max_open_tickets", Value: "1000000"},
		{Op: statement.PutAccount, Account: admin, Kind: statement.Human},
		{Op: statement.GrantRole, Account: admin, Role: statement.RoleAdmin},
		{Op: statement.AddKey, Account: admin, Key: publicLine(admin)},
	}
	policy := func(id statement.PolicyID, cedar string) {
		changes = append(changes, statement.Change{Op: statement.PutPolicy, Policy: id, Cedar: cedar})
	}
	for i := range s.accounts {
		id := accountID(i)
		changes = append(changes,
			statement.Change{Op: statement.PutAccount, Account: id, Kind: statement.Agent},
			statement.Change{Op: statement.GrantRole, Account: id, Role: roleName(s.roleOf(i))})
		if i < s.keys-1 {
			changes = append(changes, statement.Change{Op: statement.AddKey, Account: id, Key: publicLine(id)})
		}
		for extra := range s.roles {
			changes = append(changes, statement.Change{Op: statement.GrantRole, Account: id, Role: roleName(s.policies + extra)})
		}
	}
	for role := range s.policies + s.roles {
		policy(policyID(role), policyText(role))
	}
	for i := range s.unscoped {
		policy(statement.PolicyID("POL-unscoped-"+strconv.Itoa(i)),
			fmt.Sprintf(`forbid (principal, action, resource) when { context.prefixes.contains("tool-%d") };`, i))
	}
	for i := range s.unindexed {
		policy(statement.PolicyID("POL-unindexed-"+strconv.Itoa(i)), unindexedPolicy(i))
	}
	if s.tickets > 0 {
		policy("POL-gated", fmt.Sprintf(`@approvals("1") permit (principal, action == Action::%q, resource);`, gatedAction))
		policy("POL-exec", `permit (principal, action == Action::"run", resource) when { context.prefixes.contains("true ad-hoc") };`)
	}
	return statement.Genesis{Project: project, Changes: changes}
}

// keptStore returns the path of a store that must not be written to. It is made
// on first use, through the public API, and appears only once it is whole.
func (b *bench) keptStore(s shape) (string, error) {
	path := filepath.Join(b.kept, s.fileName())
	switch err := b.readable(path); {
	case errors.Is(err, storage.ErrDamaged), errors.Is(err, storage.ErrNewerFormat):
		progress("this build cannot read a kept store: %v", err)
	case !errors.Is(err, storage.ErrNoStore):
		return path, err
	}
	progress("making %s", s.fileName())
	draft := filepath.Join(b.scratch, "draft.db")
	k, err := kernel.Create(b.ctx, draft, s.genesis())
	if err != nil {
		return "", err
	}
	if err := errors.Join(s.fillLog(b.ctx, k), k.Close()); err != nil {
		return "", errors.Join(err, os.Remove(draft))
	}
	return path, os.Rename(draft, path)
}

func (b *bench) readable(path string) error {
	k, err := kernel.Open(path)
	if err != nil {
		return err
	}
	_, err = k.Checkpoint(b.ctx)
	return errors.Join(err, k.Close())
}

func (s shape) fillLog(ctx context.Context, k *kernel.Kernel) error {
	signers, approver := writerSigners(), signerOf(admin)
	if err := authorizeAll(ctx, k, signers, s.questions(s.records, writers)); err != nil {
		return err
	}
	return inParallel(writers, s.tickets, func(i int) error {
		if i%10 == 0 {
			if _, err := k.Ingest(ctx, signers[i%writers], statusFrame()); err != nil {
				return err
			}
		}
		return finishTicket(ctx, k, signers[i%writers], approver, i)
	})
}

func authorizeAll(ctx context.Context, k *kernel.Kernel, signers []ssh.Signer, questions []question) error {
	return inParallel(writers, len(questions), func(i int) error {
		q := questions[i]
		return q.judge(allowedBy(k.Authorize(ctx, signers[q.asker], q.request())))
	})
}

const statusJSON = `["INFORM","COMPLETED"]`

func statusFrame() statement.Ingest {
	return statement.Ingest{Codec: "json", Mode: "bootstrap", Frames: [][]byte{[]byte(statusJSON)}}
}

func gatedRequest(resource string) kernel.Request {
	return kernel.Request{Action: gatedAction, Resource: resource}
}

func openTicket(ctx context.Context, k *kernel.Kernel, requester ssh.Signer, resource string) (kernel.Ticket, error) {
	decision, err := k.Authorize(ctx, requester, gatedRequest(resource))
	if err := hasStatus(statement.Pending)(decision, err); err != nil {
		return kernel.Ticket{}, err
	}
	return k.Ticket(ctx, decision.Ticket)
}

// finishTicket takes a new ticket to its end: withdrawn, rejected or used, in turn.
func finishTicket(ctx context.Context, k *kernel.Kernel, requester, approver ssh.Signer, i int) error {
	resource := "release-" + strconv.Itoa(i)
	ticket, err := openTicket(ctx, k, requester, resource)
	if err != nil {
		return err
	}
	switch i % 3 {
	case 0:
		return hasStatus(statement.Withdrawn)(k.Send(ctx, requester, statement.Body{Withdraw: &statement.Withdrawal{Ticket: ticket.ID}}))
	case 1:
		return hasStatus(statement.Rejected)(k.Vote(ctx, approver, ticket, statement.Reject, ""))
	}
	if err := hasStatus(statement.Approved)(k.Vote(ctx, approver, ticket, statement.Approve, "")); err != nil {
		return err
	}
	return k.Gate(ctx, requester, gatedRequest(resource), nil, func() error { return nil })
}

func hasStatus(want statement.TicketStatus) func(kernel.Decision, error) error {
	return func(d kernel.Decision, err error) error {
		if err == nil && d.Status != want {
			return fmt.Errorf("the ticket is %q, not %s: %s", d.Status, want, d.Reason)
		}
		return err
	}
}

// commits returns bbolt's own count of the commits to a file.
func commits(path string) (n int, err error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Minute})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bbolt.Tx) error { n = tx.ID(); return nil })
	return n, errors.Join(err, db.Close())
}
