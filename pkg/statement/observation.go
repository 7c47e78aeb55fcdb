package statement

import "github.com/zqk-governance/kgov/internal/remedy"

// The kinds of observation.
const (
	KindGenesis Kind = "genesis"
	KindGuest   Kind = "guest"
	KindFinish  Kind = "finish"
	KindExpire  Kind = "expire"
	KindRestore Kind = "restore"
	KindUpgrade Kind = "upgrade"
	KindSigned  Kind = "signed"
)

// Kinds lists every kind of record.
func Kinds() []Kind {
	return []Kind{
		KindRequest, KindChange, KindVote, KindWithdraw, KindIngest, KindNegotiate, KindResetClock,
		KindGenesis, KindGuest, KindFinish, KindExpire, KindRestore, KindUpgrade, KindSigned,
	}
}

// An Observation is an unsigned record: the store's own word. Exactly one
// field is set.
type Observation struct {
	Genesis *Genesis `json:"genesis,omitzero"`
	// Guest is the request of a caller with no key.
	Guest   *Request   `json:"guest,omitzero"`
	Finish  *Finish    `json:"finish,omitzero"`
	Expire  []TicketID `json:"expire,omitempty"`
	Restore *Restore   `json:"restore,omitzero"`
	Upgrade *Upgrade   `json:"upgrade,omitzero"`
	// Signed is an entry that has just been signed. Its own signature vouches for it.
	Signed *Entry `json:"signed,omitzero"`
}

// A Genesis is a store's first record. Nobody exists yet to sign it; its hash
// is the store's id, which every later signature names.
type Genesis struct {
	Project string   `json:"project"`
	Changes []Change `json:"changes"`
	// Tree is the workspace as it was then. A command's first ticket shows what has changed since.
	Tree Digest `json:"tree,omitempty"`
}

// A Finish says how something that was allowed turned out.
type Finish struct {
	// Start is the position of the record that allowed it.
	Start uint64 `json:"start"`
	// StartID, if a caller gives it, must be that record's ID. It is not logged.
	StartID string `json:"start_id,omitempty"`
	// By is the account that reports it, which must be the one that was allowed.
	// Rules 1 did not ask.
	By       AccountID `json:"by,omitempty"`
	ExitCode int       `json:"exit_code"`
	Error    string    `json:"error,omitempty"`
	// Runner is set by the store, if its runner reports this and not the requester.
	Runner bool `json:"runner,omitzero"`
}

// Failed reports whether the run is known to have ended badly.
func (f Finish) Failed() bool {
	return !f.Lost() && (f.Error != "" || f.ExitCode != 0 && f.ExitCode != NoExitCode)
}

// Lost reports whether the runner only closed a run whose end it never saw. That may have succeeded.
func (f Finish) Lost() bool { return f.Runner && f.ExitCode == NoExitCode }

// NoExitCode is a Finish's ExitCode when whoever reports it was given none.
const NoExitCode = -1

// A Restore marks the point where a store was rebuilt. Records may have been
// lost there, so it ends every open ticket and every statement made earlier.
type Restore struct {
	// From is the kind of file that the store was rebuilt from.
	From string `json:"from"`
}

// An Upgrade raises the rules to the version that its record names.
type Upgrade struct {
	// From is the version that the record before it follows.
	From int `json:"from"`
	// Tickets are the open ones that the new rules cannot honour, and that it ends.
	Tickets []TicketID `json:"tickets,omitempty"`
}

func (u *Upgrade) check() (err error) {
	for _, id := range u.Tickets {
		err = firstError(err, id.Check())
	}
	return err
}

// Check returns the observation's kind, or the first thing wrong with its shape.
func (o *Observation) Check() (Kind, error) {
	switch {
	case countTrue(o.Genesis != nil, o.Guest != nil, o.Finish != nil, len(o.Expire) > 0, o.Restore != nil, o.Upgrade != nil, o.Signed != nil) != 1:
		return "", malformed("", "an observation says exactly one thing")
	case o.Genesis != nil:
		if o.Genesis.Project == "" {
			return "", remedy.To(remedy.NameProject).Errorf(ErrMalformed, "the project has no name")
		}
		founding := Proposal{Changes: o.Genesis.Changes}
		if err := o.Genesis.Tree.Check(); err != nil && o.Genesis.Tree != "" {
			return "", err
		}
		return KindGenesis, firstError(checkText("the project's name", o.Genesis.Project, MaxIDBytes), founding.Check())
	case o.Guest != nil:
		if err := o.Guest.Check(); err != nil {
			return "", err
		}
		return KindGuest, checkSize(o.Guest.Size(), MaxRequestBytes)
	case o.Finish != nil:
		return KindFinish, checkText("the error", o.Finish.Error, MaxNameBytes)
	case o.Signed != nil:
		if err := firstError(CheckEntryName(o.Signed.Name), o.Signed.Check()); err != nil {
			return "", err
		}
		return KindSigned, checkSize(o.Signed.Size(), MaxRequestBytes)
	case o.Upgrade != nil:
		return KindUpgrade, o.Upgrade.check()
	case o.Restore != nil:
		return KindRestore, checkName("a source", o.Restore.From)
	}
	for _, id := range o.Expire {
		if err := id.Check(); err != nil {
			return "", err
		}
	}
	return KindExpire, nil
}

// Size returns the length of a checked request as canonical JSON.
func (r *Request) Size() int { return len(canonical(r)) }

// Size returns the length of a checked entry as canonical JSON.
func (e Entry) Size() int { return len(canonical(e)) }
