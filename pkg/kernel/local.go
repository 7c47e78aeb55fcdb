package kernel

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// local is the Service of a file. Each of its calls says whose affairs it touches,
// and this file refuses a caller who has no business with them.
type local struct {
	*file
	// A service that is not limited is used by someone who has the file anyway.
	limited bool
	caller  statement.AccountID
	// served is set if the caller has logged in to a server.
	served bool
	// runner is set if the server's runner acts for the caller.
	runner bool
}

// everyone owns what concerns the store as a whole.
const everyone statement.AccountID = ""

// read is a view of what concerns an account. For what any account may know, the
// owner is the caller.
func (l local) read(ctx context.Context, owner statement.AccountID, fn func(view) error) error {
	return l.view(ctx, func(v view) error {
		if err := l.checkRead(v, owner); err != nil {
			return err
		}
		return fn(v)
	})
}

func (l local) checkRead(v view, owner statement.AccountID) error {
	if !l.mayRead(v, owner) {
		return fault.New(ErrRefused, "an active person's key reads everything: give one with --key", "%s may read only its own affairs, and only while it is active", l.caller)
	}
	return nil
}

func (l local) mayRead(v view, owner statement.AccountID) bool {
	if !l.limited {
		return true
	}
	caller, _ := v.Graph.Account(l.caller)
	return governor.MayRead(caller, owner)
}

// speakFor refuses to write in the name of anyone but the caller.
func (l local) speakFor(account statement.AccountID) error {
	if l.limited && account != l.caller {
		return fault.New(ErrRefused, "", "%s cannot act for %s", l.caller, cmp.Or(account, "an unnamed account"))
	}
	return nil
}

// checkRoute keeps a ticket from being spent where the runner would not hear of it.
func (l local) checkRoute(request *Request) error {
	if request.ForRunner() && !l.runner {
		return fault.New(ErrRefused, "ask with `kgov tray run` and a key, in a folder that is linked to the server", "only the server's runner runs the entry %s", request.Resource)
	}
	return nil
}

func (l local) Submit(ctx context.Context, envelope statement.Envelope) (Decision, error) {
	signed, err := signature.Open(envelope)
	if err != nil {
		return Decision{}, err
	}
	if signer := signed.Statement().SignedBy; l.speakFor(signer) != nil {
		if err := l.view(ctx, func(v view) error { return l.carryFor(v, signer) }); err != nil {
			return Decision{}, err
		}
	}
	if err := l.checkRoute(signed.Statement().Body.Request); err != nil {
		return Decision{}, err
	}
	if signed.Statement().Shown != nil {
		return Decision{}, fault.New(ErrRefused, "sign it with `kgov sign`; or, for ssh-keygen, prepare it with --no-files",
			"the signed statement holds the text of the ticket's files, which the log would keep for ever")
	}
	if err := l.screenBody(ctx, signed.Statement().Body); err != nil {
		return Decision{}, err
	}
	envelope.Signature = signed.Signature()
	decision, err := l.write(ctx, statement.Record{Envelope: envelope}, signed)
	if duplicate, ok := errors.AsType[*governor.Duplicate](err); ok {
		decision.Record = duplicate.Record
	}
	return decision, err
}

func (l local) SubmitAsGuest(ctx context.Context, request Request) (Decision, error) {
	if l.served {
		return Decision{}, fault.New(ErrRefused, "name a key with --key FILE or KGOV_KEY", "a server has no guest, so a request needs a key")
	}
	if err := cmp.Or(l.speakFor(statement.Guest), l.checkRoute(&request)); err != nil {
		return Decision{}, err
	}
	if err := request.Check(); err != nil {
		return Decision{}, err
	}
	if err := l.screen(ctx, &request); err != nil {
		return Decision{}, err
	}
	return l.observe(ctx, statement.Observation{Guest: &request})
}

func (l local) SubmitFinish(ctx context.Context, finish statement.Finish) error {
	if err := l.speakFor(finish.By); err != nil {
		return err
	}
	finish.Runner = l.runner
	finish.Error = credential.Withhold(finish.Error)
	return l.finish(ctx, finish)
}

func (l local) SubmitSigned(ctx context.Context, entry statement.Entry) error {
	if err := l.speakFor(entry.SignedBy); err != nil {
		return err
	}
	_, err := l.observe(ctx, statement.Observation{Signed: &entry})
	return err
}

func (l local) Check(ctx context.Context, as statement.AccountID, request Request) (decision Decision, err error) {
	if err := fault.Combine(as.Check(), request.Check()); err != nil {
		return Decision{}, err
	}
	err = l.read(ctx, as, func(v view) error {
		if err := l.checkCurrent(v.tx); err != nil {
			return err
		}
		decision = decisionOf(l.governor.Check(v.State, as, &request))
		return nil
	})
	return decision, err
}

// take returns the first limit items.
func take[T any](items iter.Seq[T], limit int) (taken []T) {
	for item := range items {
		if len(taken) >= limit {
			break
		}
		taken = append(taken, item)
	}
	return taken
}

// byEnding resolves an id, which people shorten and may type in either case.
func byEnding[ID ~string](id ID, prefix, noun string, lookUp func(ending string, limit int) []ID) (ID, error) {
	const shown = 5
	ending := strings.TrimPrefix(strings.ToLower(string(id)), strings.ToLower(prefix))
	var ids []ID
	if ending != "" {
		ids = lookUp(ending, shown)
	}
	switch len(ids) {
	case 0:
		return "", fault.New(ErrNotFound, "`kgov "+noun+" list` shows them; any ending of an id will do", "there is no %s %q", noun, string(id))
	case 1:
		return ids[0], nil
	}
	return "", fault.New(ErrMalformed, "give more of the ending", "more than one %s ends in %q: %v", noun, ending, ids)
}
