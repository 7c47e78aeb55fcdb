package boundary

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/validation"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A Desk acts for one agent, with its key and with this process's environment.
type Desk struct {
	store   *kernel.Client
	account statement.AccountID
	key     ssh.Signer
	log     Log
	// InSandbox is set if the agent is in a sandbox of kgov's, and so can be kept from writing.
	InSandbox bool
}

// A Log gets the causes of errors that the agent may not read.
type Log struct {
	*slog.Logger
	// Where tells the agent's person where to find it.
	Where string
}

// NewDesk returns the desk of an account, given a store that is limited to that account.
func NewDesk(store *kernel.Client, account statement.AccountID, key ssh.Signer, log Log) *Desk {
	return &Desk{store: store, account: account, key: key, log: log}
}

// CheckKey refuses a key that is not that of an agent who may sign now.
func CheckKey(ctx context.Context, store kernel.Service, key ssh.Signer) error {
	account, err := store.Authenticate(ctx, validation.Fingerprint(key.PublicKey()))
	if err == nil && account.Kind != statement.Agent {
		return fault.New(kernel.ErrRefused, "give the agent a key of its own with `kgov agent add ACC-ID`",
			"the key is that of %s, a person, and this acts only for an agent", account.ID)
	}
	return err
}

// Key implements Outside.
func (d *Desk) Key() kernel.HeldKey { return kernel.HeldKey{Public: d.key.PublicKey(), Send: d.send} }

// madeOutside reports whether a request is one that kgov acts on, and so makes itself.
func madeOutside(request *kernel.Request) bool {
	return request != nil && (request.Action == statement.ActionConnect || request.Command != nil && request.Command.Brokered)
}

// send signs the agent's own word. That may be false, so it must not pass for the desk's.
func (d *Desk) send(ctx context.Context, body statement.Body) (kernel.Decision, error) {
	if madeOutside(body.Request) {
		return kernel.Decision{}, fault.New(kernel.ErrRefused, "run the command with `kgov exec`, or just connect to the host",
			"only the broker makes the request for a command that it runs, or for a connection")
	}
	if body.Ingest != nil && body.Ingest.About != nil {
		frames := *body.Ingest
		t, request, err := d.request(ctx, Words{Entry: frames.About.Resource, Reason: frames.About.Reason, For: frames.About.For})
		if err == nil {
			request, err = t.BindAndStore(ctx, d.account, request)
		}
		if err != nil {
			return kernel.Decision{}, err
		}
		frames.About, body.Ingest = &request, &frames
	}
	return d.store.Send(ctx, d.key, body)
}

// Finish logs the agent's word on how something ended, if it did that itself.
func (d *Desk) Finish(ctx context.Context, finish statement.Finish) error {
	start, err := d.store.Record(ctx, finish.Start)
	if err != nil {
		return err
	}
	if start.Statement != nil && madeOutside(start.Request()) {
		return fault.New(kernel.ErrRefused, "", "the broker logs how record %d ends", finish.Start)
	}
	return d.store.SubmitFinish(ctx, finish)
}

// Describe implements Outside.
func (d *Desk) Describe(ctx context.Context, words Words) (Described, error) {
	request, err := d.requestOrTicket(ctx, words)
	if err != nil {
		return Described{}, err
	}
	entry := request.Command.Entry
	return Described{request, slices.DeleteFunc(entry.Passed(), func(name string) bool {
		_, set := os.LookupEnv(name)
		_, declared := entry.Env[name]
		return set || declared || entry.Runner
	})}, nil
}

func (d *Desk) requestOrTicket(ctx context.Context, words Words) (kernel.Request, error) {
	if words.Ticket == "" {
		_, request, err := d.request(ctx, words)
		return request, err
	}
	ticket, err := d.store.Ticket(ctx, words.Ticket)
	if err != nil {
		return kernel.Request{}, err
	}
	if request := ticket.Subject.Request; request != nil && request.Command != nil {
		return *request, nil
	}
	return kernel.Request{}, fault.New(kernel.ErrMalformed, "", "%s is not a ticket for a command", ticket.ID)
}

// Check implements Outside.
func (d *Desk) Check(ctx context.Context, words Words) (kernel.Decision, error) {
	if words.Ticket != "" {
		return d.checkTicket(ctx, words)
	}
	t, request, err := d.request(ctx, words)
	if err != nil {
		return kernel.Decision{}, err
	}
	return t.Check(ctx, d.account, request)
}

// checkTicket says what a ticket's command would get on today's files.
func (d *Desk) checkTicket(ctx context.Context, words Words) (kernel.Decision, error) {
	request, err := d.requestOrTicket(ctx, words)
	if err != nil {
		return kernel.Decision{}, err
	}
	worktree, inside := strings.CutPrefix(request.Command.Root+"/", d.store.Workspace().Root+"/")
	// The paths of a request that was not made here are only its requester's word.
	if !inside || !madeOutside(&request) {
		return d.store.Check(ctx, d.account, request)
	}
	t, _, err := d.trayIn(strings.TrimSuffix(worktree, "/"))
	if err != nil {
		return kernel.Decision{}, err
	}
	return t.Check(ctx, d.account, request)
}

// Run implements Outside.
func (d *Desk) Run(ctx context.Context, words Words, options tray.RunOptions) (tray.Result, error) {
	t, w, err := d.trayIn(words.Worktree)
	if err != nil {
		return tray.Result{}, err
	}
	if words.Ticket != "" {
		return t.RunTicket(ctx, d.key, words.Ticket, options)
	}
	entry, err := entryOf(w, words)
	if err != nil {
		return tray.Result{}, err
	}
	return t.Exec(ctx, d.key, entry, words.In(options))
}

func (d *Desk) request(ctx context.Context, words Words) (*tray.Tray, kernel.Request, error) {
	t, w, err := d.trayIn(words.Worktree)
	if err != nil {
		return nil, kernel.Request{}, err
	}
	entry, err := entryOf(w, words)
	if err != nil {
		return nil, kernel.Request{}, err
	}
	request, err := t.WithContext(ctx).Request(entry, words.Args, words.Reason)
	request.For, request.Params, request.NotSecret = words.For, words.Params, words.NotSecret
	return t, request, err
}

// trayIn returns the tray of the workspace, or of a git worktree inside it.
func (d *Desk) trayIn(worktree string) (*tray.Tray, workspace.Workspace, error) {
	w := d.store.Workspace()
	if worktree != "" {
		root := filepath.Join(w.Root, worktree)
		nested := filepath.IsLocal(worktree) && stat(w, worktree) == nil
		if nested {
			w, _ = w.Checkout(root)
		}
		if !nested || w.Root != root {
			return nil, w, fault.New(kernel.ErrNotFound, "ask from the workspace's top folder", "%q is not a git worktree inside the workspace", worktree)
		}
	}
	t := tray.Open(kernel.NewClient(d.store.Service, w)).Brokered().Confine(tray.ConfineUntrusted)
	if d.InSandbox {
		t = t.TakingTurns()
	}
	return t, w, nil
}
