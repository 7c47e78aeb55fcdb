package tray

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/command/confine"
	"github.com/zqk-governance/kgov/internal/command/reach"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/sandbox"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An attempt is one command on its way from an entry to a request, and to its run.
type attempt struct {
	*Tray
	as statement.AccountID
	// signer, which may be nil, asks for the hosts that a confined command connects to.
	signer   ssh.Signer
	options  RunOptions
	settings graph.Settings
	binder   bind.Binder

	request  kernel.Request
	resolved *bind.Resolved
	// These are set only for a command that needs a ticket. The streams are read once.
	bound   *bind.Bound
	streams *bind.Streams
	// copy is made before a snapshot's ticket is opened or spent, so that neither is wasted.
	copy *copied
	// confined is set if the command is to run in the sandbox.
	confined bool
	// held is set while the workspace's sandboxes are held read-only.
	held *sandbox.Held
	// written tells the private files that have been written under that hold.
	written func(path string) bool
	// endTurn is set while other brokered commands are kept from the workspace.
	endTurn func()
	// hosting is set if this process is the runner.
	hosting *hosting
	// signals are set once those for a run on the runner are caught, and keptSignal if one came during its request.
	signals    <-chan os.Signal
	keptSignal os.Signal
}

func (t *Tray) newAttempt(as statement.AccountID, options RunOptions) (*attempt, error) {
	if err := t.checkRoot(); err != nil {
		return nil, err
	}
	overview, err := t.store.Overview(t.ctx)
	if err != nil {
		return nil, err
	}
	a := &attempt{Tray: t, as: as, options: options, settings: overview.Settings, binder: t.binder()}
	a.binder.Guarded = bind.Guarded(t.workspace, t.keys...)
	return a, a.notePrivate()
}

// notePrivate tells the binder what to keep back. A sandbox's covers grow while it runs.
func (a *attempt) notePrivate() error {
	private := filetree.Patterns(a.settings.Private)
	if a.takesTurns { // its caller is in a sandbox, and can read what is stored for it
		covered, err := sandbox.AlsoPrivate(confine.Root(a.workspace))
		if err != nil {
			return err
		}
		private = slices.Concat(private, covered)
	}
	a.binder = a.binder.WithSettings(filetree.Patterns(a.settings.Volatile), private)
	return nil
}

// describe makes the request for an entry, as far as a command that needs no ticket has one.
func (a *attempt) describe(entry statement.Entry) error {
	var carried map[string]string
	if entry.Name == "" && !a.brokered {
		entry = bind.AsTyped(a.workspace, entry)
		carried = bind.Carried(entry, a.settings.CarryEnv)
	}
	a.confined = entry.Run == statement.RunSandbox && a.CanConfine() == nil
	o := a.options
	a.request = kernel.Request{Action: statement.ActionRun, Resource: entry.Name, Reason: o.Reason, For: o.For, Params: o.Params, NotSecret: o.NotSecret}
	return a.resolve(entry, o.Args, carried)
}

// resolve puts a command, as it is here and now, in the request.
func (a *attempt) resolve(entry statement.Entry, args []string, carried map[string]string) error {
	if err := a.checkCarried(entry, carried); err != nil {
		return err
	}
	defer a.hashing()()
	resolved, err := a.command(entry, args, carried)
	if err != nil {
		return unpinned(err)
	}
	return a.take(resolved)
}

// take puts a resolved command in the request.
func (a *attempt) take(resolved *bind.Resolved) error {
	a.resolved, a.bound = resolved, nil
	a.request.Command = a.resolved.Command
	a.request.Command.Brokered, a.request.Command.Confined = a.brokered || resolved.Command.Entry.Runner, a.confined
	a.setParts(a.resolved.Analysis.Parts)
	return a.request.Check()
}

func (a *attempt) setParts(parts reach.Parts) {
	a.request.Parts, a.request.OnlyParts, a.request.PartsCut = parts.List, parts.Only, parts.Cut
}

// checkCarried is for a request that was made elsewhere. It could carry any variable,
// and meet no safeguard.
func (a *attempt) checkCarried(entry statement.Entry, carried map[string]string) error {
	for name := range carried {
		if !slices.Contains(a.settings.CarryEnv, name) || entry.Name != "" {
			return fault.New(kernel.ErrRefused, "ask again", "the command carries %s, which the setting carry_env does not allow it", name)
		}
	}
	return nil
}

// prepare makes the whole request for a run. Only if that needs a ticket does it read
// the input, walk the tree, and store what the approvers will read.
func (a *attempt) prepare(entry statement.Entry) error {
	first := a.resolved == nil
	if !first { // there has been a wait, for votes or for a turn
		if err := a.notePrivate(); err != nil {
			return err
		}
	}
	if err := cmp.Or(a.checkAttachments(), a.describe(entry)); err != nil {
		return err
	}
	decision, err := a.decide()
	if err != nil || decision.Verdict == statement.Deny {
		return err // a denial goes ahead, to be logged
	}
	if entry.Runner {
		return a.prepareForRunner()
	}
	// No ticket is opened or spent on a program that cannot start.
	if err := a.checkStartable(a.workspace, a.request.Command, decision.Verdict == statement.NeedsApproval); err != nil {
		return err
	}
	if first && a.options.Notice != nil && !a.brokered {
		for _, note := range slices.Concat(bind.Missing(a.request.Command), bind.Differences(a.workspace, a.request.Command, a.settings.CarryEnv)) {
			a.options.Notice(note)
		}
	}
	needsTicket := decision.Verdict == statement.NeedsApproval
	if needsTicket {
		// This comes before the hold: what feeds the command may be slow, and may write files.
		if err := cmp.Or(a.readStreams(), a.checkConfinable()); err != nil {
			return err
		}
	}
	if a.needsHold(needsTicket) {
		if err := a.hold(decision.Allowed() || decision.Status == statement.Approved); err != nil {
			return err
		}
		return a.prepare(entry) // what was read before the hold may have changed
	}
	if !needsTicket {
		return nil
	}
	if err := a.bindForTicket(); err != nil {
		return err
	}
	if err := a.preferOpenTicket(); err != nil {
		return err
	}
	a.addNotes()
	if err := a.copyForTicket(a.bound.Read); err != nil {
		return err
	}
	return cmp.Or(a.streams.Late(), a.supply())
}

func (a *attempt) readStreams() error {
	if a.streams != nil {
		return nil
	}
	a.streams = &bind.Streams{Private: a.options.Input == InputPrivate || a.resolved.Analysis.SecretInput || a.binder.IsPrivateFile(a.options.Stdin)}
	if err := a.streams.ReadStdin(a.ctx, a.options.Stdin, a.streams.Private || a.options.Input == InputAwaited || a.resolved.Analysis.AwaitsInput); err != nil {
		return err
	}
	if a.streams.Silent {
		a.notice("standard input sent nothing for a second, so the command gets none; --stdin waits for it")
	}
	if a.brokered {
		return nil
	}
	command := a.request.Command
	return a.streams.ReadDescriptors(a.ctx, a.binder, slices.AppendSeq(command.Argv(), maps.Values(command.Entry.Env)))
}

func (a *attempt) bindForTicket() (err error) {
	defer a.hashing()()
	if a.bound, err = a.binder.ForTicket(a.ctx, a.resolved, a.streams); err != nil {
		return unpinned(err)
	}
	a.request.Command.Bound = &a.bound.Binding
	return nil
}

// hashing tells the caller that files are being read, until its result is called.
func (a *attempt) hashing() (done func()) {
	if a.options.Hashing == nil {
		return func() {}
	}
	a.binder.Progress, done = a.options.Hashing()
	return done
}

// preferOpenTicket lets a ticket that was asked for with no input be used from a
// terminal, and the other way round. Either way the command then gets no input, which
// is no more than was approved.
func (a *attempt) preferOpenTicket() error {
	if len(a.streams.Stdin) > 0 {
		return nil
	}
	if own, err := a.store.Check(a.ctx, a.as, a.request); err != nil || own.Status == statement.Approved {
		return err
	}
	terminal := statement.Input{Name: statement.StandardInput, Kind: statement.InputTerminal}
	asBound := a.bound.Inputs
	if a.streams.Terminal {
		a.bound.Inputs = asBound[1:]
	} else {
		a.bound.Inputs = append([]statement.Input{terminal}, asBound...)
	}
	other, err := a.store.Check(a.ctx, a.as, a.request)
	if other.Ticket == "" {
		a.bound.Inputs = asBound
	}
	return err
}

func (a *attempt) checkAttachments() error {
	for _, name := range slices.Sorted(maps.Keys(a.options.Attachments)) {
		if a.binder.IsPrivatePath(name) || filetree.IsKey(a.options.Attachments[name]) || name == statement.StandardInput && a.binder.IsPrivateFile(a.options.Stdin) {
			return fault.New(kernel.ErrMalformed, "attach a copy without its secrets", "%s is private, and an attachment is stored and shown", text.Word(name))
		}
	}
	return nil
}

func (a *attempt) addNotes() {
	notes := statement.Notes{Attributes: a.bound.Attributes}
	notes.Branch, notes.Commit = reach.Head(a.workspace.Root)
	for _, name := range slices.Sorted(maps.Keys(a.options.Attachments)) {
		notes.Attachments = append(notes.Attachments, statement.Attachment{Name: name, SHA256: statement.DigestOf(a.options.Attachments[name])})
	}
	if notes.Branch != "" || notes.Commit != "" || len(notes.Attachments) > 0 || notes.Attributes != "" {
		a.request.Notes = &notes
	}
}

// supply stores what the approvers will read, before there is a ticket for them to open.
func (a *attempt) supply() error {
	return a.store.Supply(a.ctx, statement.Subject{Account: a.as, Request: &a.request}, func(digest statement.Digest) ([]byte, error) {
		for _, content := range a.options.Attachments {
			if statement.DigestOf(content) == digest {
				return content, nil
			}
		}
		return a.bound.Read(digest)
	})
}

// checkUnchanged works the attempt's request out again, and refuses any difference.
func (a *attempt) checkUnchanged() error {
	asked := a.request
	if asked.Command.Reach == "" {
		return fault.New(kernel.ErrRefused, "prepare and sign it again", "the command was not started: its request is of the first release, which bound too little")
	}
	a.confined = asked.Command.Confined
	err := a.resolve(asked.Command.Entry, asked.Command.Args, asked.Command.Carried)
	if err == nil && asked.Command.Bound != nil {
		err = a.bindForTicket()
	}
	if err != nil {
		return fault.Wrap(err, "the command was not started")
	}
	if a.bound != nil {
		// What stands in for a terminal was settled when the ticket was chosen.
		isTerminal := func(in statement.Input) bool { return in.Kind == statement.InputTerminal }
		a.bound.Inputs = slices.DeleteFunc(a.bound.Inputs, isTerminal)
		if was := asked.Command.Bound.Inputs; len(was) > 0 && isTerminal(was[0]) {
			a.bound.Inputs = slices.Insert(a.bound.Inputs, 0, was[0])
		}
	}
	same := (statement.Subject{Request: &a.request}).Match() == (statement.Subject{Request: &asked}).Match()
	if same {
		return nil
	}
	what := cmp.Or(a.differences(asked.Command).String(), "its folder or program")
	return fault.New(kernel.ErrRefused, "ask again", "the command was not started: %s changed after it was asked for", what)
}

// checkParts refuses a request from elsewhere that hides a command from policy. No
// ticket binds the parts, so checkUnchanged does not compare them.
func checkParts(asked, found *kernel.Request) error {
	if asked.OnlyParts != found.OnlyParts || asked.PartsCut != found.PartsCut || !reflect.DeepEqual(asked.Parts, found.Parts) {
		return fault.New(kernel.ErrRefused, "ask again", "the command was not started: it does not hold the commands that its request lists")
	}
	return nil
}
