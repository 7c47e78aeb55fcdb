package tray

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// RunOptions adjust one run. The zero value asks once, and gives the command no
// input and discards its output.
type RunOptions struct {
	// Args are added to the entry's own. No signature covers them.
	Args   []string
	Reason string
	// For names the person on whose behalf a host asks, who then cannot approve.
	For    statement.AccountID
	Params map[string]string
	// Attachments are for the approvers to read, by name.
	Attachments map[string][]byte
	// NotSecret lets what looks like a credential be logged.
	NotSecret bool
	// Wait waits for approval, and calls Waiting, if set, when it starts to.
	Wait    bool
	Waiting func(kernel.Decision)
	// WaitTimeout implies Wait. When it runs out, the result has the open ticket.
	WaitTimeout time.Duration
	// Notice, if set, is told what the caller might not expect.
	Notice func(string)
	// Hashing, if set, is called when files are about to be read. It returns what to
	// tell how that gets on, from any goroutine, and what to call when it is over.
	Hashing func() (progress func(files, bytes int64), done func())

	// Stdin streams to a command that needs no ticket. For one that does, it is read
	// first, and bound. Input says how.
	Stdin          io.Reader
	Input          InputMode
	Stdout, Stderr io.Writer
	// Starting, if set, is given the decision once the command is about to start.
	Starting func(kernel.Decision)
	// Signals, if set, is called just before the start, and returns the signals
	// to pass on to the command. For the runner that is before the request, which may then start
	// nothing: a signal then ends the call.
	Signals func() <-chan os.Signal
}

// An InputMode says how a ticket binds standard input.
type InputMode int

// The modes.
const (
	// InputIfAny takes a pipe that is silent for a second to be no input.
	InputIfAny InputMode = iota
	// InputAwaited waits for it.
	InputAwaited
	// InputPrivate waits for it, and binds it without storing or showing it.
	InputPrivate
)

// ErrIncomplete is the kind of an error beside a command that ran: input came that it
// was not given, or an output of its snapshot was not copied back.
var ErrIncomplete = errors.New("the run is incomplete")

// ErrHeldBack is the kind of an ErrIncomplete that names outputs which were not copied back.
var ErrHeldBack = errors.New("outputs are held back")

// A Result is what came of asking to run a command.
type Result struct {
	Decision kernel.Decision
	// Started is set if the command ran. Only then do the others mean anything.
	Started bool
	// ExitCode is the command's own, or 128 plus the number of the signal that
	// ended it, or 124 if it timed out.
	ExitCode int
	TimedOut bool
	// Confined is set if it ran in the sandbox.
	Confined bool
	// CtrlC is set if that key ended it there. The sandbox has a terminal of its own, so the caller got no signal.
	CtrlC bool
	// Outputs were copied back from its snapshot. Kept is what else it wrote there,
	// which stays in KeptIn.
	Outputs, Kept []string
	KeptIn        string
	// HeldBack are there too: the outputs that could not safely be copied back.
	HeldBack []string
	// Replaced are the files that outputs took the place of, and that the snapshot did
	// not hold. Their old bytes are in ReplacedIn.
	Replaced   []string
	ReplacedIn string
}

// Run runs the manifest's entry if the signer may; a nil signer is the guest.
// When it may not, the result has the decision and the error is nil. The end of
// ctx stops the command and what it started, unless the server's runner has it: see ErrStop.
func (t *Tray) Run(ctx context.Context, signer ssh.Signer, name string, options RunOptions) (Result, error) {
	return t.run(ctx, signer, options, func() (statement.Entry, error) {
		entry, err := t.Entry(name)
		return entry.Entry, err
	})
}

// Exec is Run for a command that has no entry. Its Dir and Files start at the
// workspace root.
func (t *Tray) Exec(ctx context.Context, signer ssh.Signer, command statement.Entry, options RunOptions) (Result, error) {
	return t.run(ctx, signer, options, func() (statement.Entry, error) { return command, nil })
}

// run asks for the command that load returns, and runs it if it is allowed.
func (t *Tray) run(ctx context.Context, signer ssh.Signer, options RunOptions, load func() (statement.Entry, error)) (Result, error) {
	as, err := t.store.Asker(ctx, signer)
	if err != nil {
		return Result{}, err
	}
	a, err := t.WithContext(ctx).newAttempt(as, options)
	if err != nil {
		return Result{}, err
	}
	a.signer = signer
	defer a.letGo()
	// Await builds the request again after a wait, since files may have changed in
	// that time. So a stale approval is found out before it is spent.
	build := func() (kernel.Request, error) {
		entry, err := load()
		if err == nil {
			err = a.prepare(entry)
		}
		return a.request, err
	}
	decision, err := a.ask(signer, build)
	if err != nil {
		return Result{}, err
	}
	return a.runIfAllowed(decision)
}

// RunSigned submits a request to run that was signed elsewhere, and runs the
// command if it is allowed and is still exactly what was signed.
func (t *Tray) RunSigned(ctx context.Context, envelope statement.Envelope, options RunOptions) (Result, error) {
	s, err := statement.Parse([]byte(envelope.Statement))
	if err != nil {
		return Result{}, err
	}
	request := s.Body.Request
	if request == nil || request.Command == nil {
		return Result{}, fault.New(statement.ErrMalformed, "", "the statement is not a request to run a command")
	}
	if request.Command.Brokered {
		t = t.Brokered()
	}
	a, err := t.WithContext(ctx).newAttempt(s.SignedBy, options)
	if err != nil {
		return Result{}, err
	}
	defer a.letGo()
	a.request = *request
	if err := cmp.Or(a.checkUnchanged(), a.checkStartable(a.workspace, request.Command, request.Command.Bound != nil), a.checkConfinable()); err != nil {
		return Result{}, err
	}
	if a.needsHold(a.bound != nil) {
		if err := a.hold(true); err != nil {
			return Result{}, err
		}
	}
	if err := checkParts(request, &a.request); err != nil {
		return Result{}, err
	}
	if a.bound != nil {
		// Storing is in the signer's name, so the signature must be theirs first.
		if err := a.checkSigner(envelope); err != nil {
			return Result{}, err
		}
		if err := a.copyForTicket(a.bound.Read); err != nil {
			return Result{}, err
		}
		if err := a.supply(); err != nil {
			return Result{}, err
		}
	}
	decision, err := a.submitter().Submit(ctx, envelope)
	if err != nil {
		return Result{}, err
	}
	return a.runIfAllowed(a.explain(decision))
}

func (a *attempt) checkSigner(envelope statement.Envelope) error {
	signed, err := validation.Open(envelope)
	if err != nil {
		return err
	}
	account, err := a.store.Authenticate(a.ctx, signed.Key())
	if err == nil && account.ID != a.as {
		return fault.New(kernel.ErrInvalid, "sign it with a key of "+string(a.as), "signed_by names %s, but the key belongs to %s", a.as, account.ID)
	}
	return err
}
