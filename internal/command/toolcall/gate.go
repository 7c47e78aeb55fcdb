package toolcall

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A Gate decides the calls of one agent in one workspace.
type Gate struct {
	store *kernel.Client
	key   ssh.Signer
	// keyFile is where the key is, unless confined says that it is outside this sandbox.
	keyFile  string
	confined bool
	agent    statement.AccountID
	wait     time.Duration
	// Slow, if set, is called when a call turns out to need approval. Binding files and
	// waiting for votes then take longer than a decision may.
	Slow func()
}

// Open returns the gate of an enrolled client.
func Open(ctx context.Context, store *kernel.Client, client string, enrolment Enrolment) (*Gate, error) {
	hint := installHint(store.Workspace(), client)
	key, err := validation.OpenKeyFile(enrolment.Key, nil)
	if err != nil {
		// The cause's own advice is to make some other key.
		return nil, fault.WithHint(errors.New("the agent's key cannot be used: "+err.Error()), hint)
	}
	account, err := store.AccountOf(ctx, key.PublicKey())
	if err != nil {
		return nil, err
	}
	if account.Kind != statement.Agent {
		return nil, fault.New(kernel.ErrRefused, hint, "the key is that of %s, a person, and a hook asks only for an agent", account.ID)
	}
	return &Gate{store: store, key: key, keyFile: key.Path, agent: account.ID, wait: enrolment.Wait(), Slow: func() {}}, nil
}

// OpenInside returns the gate of a client in a sandbox, whose broker holds its key.
func OpenInside(store *kernel.Client, agent statement.AccountID, key kernel.HeldKey, wait time.Duration) *Gate {
	return &Gate{store: store, key: key, confined: true, agent: agent, wait: wait, Slow: func() {}}
}

// Wait returns how long a call waits for a vote.
func (g *Gate) Wait() time.Duration { return g.wait }

// Root returns the workspace's root.
func (g *Gate) Root() string { return g.store.Workspace().Root }

// CheckSigner fails if the agent's key is revoked or has expired, or the agent is suspended.
func (g *Gate) CheckSigner(ctx context.Context) error {
	_, err := g.store.Authenticate(ctx, validation.Fingerprint(g.key.PublicKey()))
	return err
}

// Decide says whether a call may go ahead, and logs that, unless it is a read that
// policy permits. After any error, it may not.
func (g *Gate) Decide(ctx context.Context, call Call) (kernel.Decision, error) {
	call.Reason = text.Clip(strings.Join(text.ProseLines(call.Reason), "\n"), maxReason)
	file := expectStart(call)
	defer file.removeUnused()
	decision, err := g.ask(ctx, call)
	if errors.Is(err, kernel.ErrCapped) {
		return kernel.AtCap(err), nil
	}
	if err != nil || !decision.Allowed() || decision.Record == 0 {
		return decision, err
	}
	start := Start{DB: g.store.Workspace().DB, Record: decision.Record, RecordID: decision.RecordID, Account: decision.Requester}
	if err := file.keep(start); err != nil {
		err = fault.Wrap(err, "noting the call, to log its outcome")
		return kernel.Decision{}, fault.Combine(err, g.store.Finish(ctx, decision, statement.NoExitCode, fault.Wrap(err, "not run")))
	}
	return decision, nil
}

const maxReason = 400

func (g *Gate) ask(ctx context.Context, call Call) (kernel.Decision, error) {
	options := tray.RunOptions{
		Reason: call.Reason, Params: paramsOf(call), WaitTimeout: g.wait,
		Waiting: func(kernel.Decision) { g.Slow() },
		Hashing: func() (func(int64, int64), func()) {
			g.Slow()
			return nil, func() {}
		},
	}
	shell, isShell := call.Does.(Shell)
	if !isShell {
		return g.askForTool(ctx, call, options)
	}
	command := tray.ShellCommand{Program: "bash", Args: []string{"-c", shell.Line}, Dir: call.Dir, Keys: []string{g.keyFile}, Confined: g.confined}
	if shell.PowerShell {
		command.Program, command.Args = "powershell", []string{"-Command", shell.Line}
	}
	return tray.Open(g.store).AskForShell(ctx, g.key, command, options)
}

func paramsOf(call Call) map[string]string {
	return map[string]string{"client": call.Client, "tool": call.Tool}
}

func (g *Gate) askForTool(ctx context.Context, call Call, options tray.RunOptions) (kernel.Decision, error) {
	if _, isRead := call.Does.(Read); isRead {
		_, decision, err := g.check(ctx, call)
		if err != nil {
			return kernel.Decision{}, err
		}
		if decision.Allowed() && g.CheckSigner(ctx) == nil {
			return decision, nil
		}
	}
	// The request is made again after a wait, in which a link may have been pointed elsewhere.
	return tray.Open(g.store).Ask(ctx, g.key, func() (kernel.Request, error) {
		asked, decision, err := g.check(ctx, call)
		if err == nil && decision.Verdict == statement.NeedsApproval {
			g.Slow()
			err = g.store.Supply(ctx, statement.Subject{Account: g.agent, Request: &asked.Request}, asked.content)
		}
		return asked.Request, err
	}, options)
}

func (g *Gate) check(ctx context.Context, call Call) (request, kernel.Decision, error) {
	asked, err := g.requestFor(ctx, call)
	if err != nil {
		return asked, kernel.Decision{}, err
	}
	decision, err := g.store.Check(ctx, g.agent, asked.Request)
	return asked, decision, err
}

// Finish logs how a call ended, in the store at the start's DB. It leaves out the
// client's own words, which may quote a secret.
func (s Start) Finish(ctx context.Context, store *kernel.Client, outcome Outcome) error {
	code := statement.NoExitCode
	var failure error
	if outcome.ExitCode != nil {
		code = *outcome.ExitCode
	} else if outcome.Failed {
		failure = errors.New("the client says that it failed")
	}
	return store.Finish(ctx, kernel.Decision{Record: s.Record, RecordID: s.RecordID, Requester: s.Account}, code, failure)
}
