package kernel

import (
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// An Action is something that was allowed to start, or a change that was applied, with all
// that the log says of it.
type Action struct {
	Record uint64     `json:"record"`
	Time   time.Time  `json:"time"`
	Kind   ActionKind `json:"kind"`
	// Entry is the tray entry that was run or signed, and SignedBy whose signature let it run unasked.
	Entry    string              `json:"entry,omitempty"`
	SignedBy statement.AccountID `json:"signed_by,omitempty"`
	Description
	// Approved is what the approvers read, if that differs. It can, since a ticket does not bind
	// the reason or the commit, and a lasting approval may free the arguments.
	Approved *Description      `json:"approved,omitzero"`
	Params   map[string]string `json:"params,omitempty"`
	// Tree is the digest of the files that its ticket bound. Unlike Commit, it is not just the requester's word.
	Tree  statement.Digest `json:"tree,omitempty"`
	Place Place            `json:"place,omitempty"`

	Requester     statement.AccountID   `json:"requester"`
	RequesterKind statement.AccountKind `json:"requester_kind,omitempty"`
	For           statement.AccountID   `json:"for,omitempty"`

	Cause     statement.Cause      `json:"cause"`
	Policies  []statement.PolicyID `json:"policies"`
	Ticket    statement.TicketID   `json:"ticket,omitempty"`
	Approvals statement.Tallies    `json:"approvals"`
	Approvers []Approver           `json:"approvers"`
	Lasting   *LastingUse          `json:"lasting,omitzero"`
	// Separated is set only if Duties is DutiesSeparated.
	Separated bool   `json:"separated"`
	Duties    Duties `json:"duties"`

	Outcome Ending    `json:"outcome"`
	Finish  *Finished `json:"finish,omitzero"`
}

// An Approver is someone whose vote counted at the moment of an action.
type Approver = graph.Approver

// An ActionKind says what sort of thing an action is.
type ActionKind string

// The kinds of action.
const (
	RunAction     ActionKind = "run"     // a command
	RequestAction ActionKind = "request" // anything else that was asked for, and that its requester then did
	ChangeAction  ActionKind = "change"  // of who and what is trusted, or of the log's time
)

// A Description is what was asked for and why, in the requester's words.
type Description struct {
	// What is a command line, an action and its resource, or a list of changes. It is safe to print.
	What   string `json:"what"`
	Reason string `json:"reason"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit"`
}

// A Place says where a command ran.
type Place string

// The places.
const (
	InPlace    Place = "in_place"
	InSnapshot Place = "snapshot"
	InSandbox  Place = "sandbox"
	OnRunner   Place = "runner"
	InOwnShell Place = "own_shell" // a hook asked, and the agent's client ran it
)

// A LastingUse is one use of an approval that covers more than one.
type LastingUse struct {
	// Use counts from 1.
	Use        int       `json:"use"`
	Until      time.Time `json:"until"`
	AnyArgs    bool      `json:"any_args,omitzero"`
	AnyContent bool      `json:"any_content,omitzero"`
}

// Duties says whether someone other than an action's author approved it.
type Duties string

// The answers.
const (
	DutiesSeparated Duties = "separated"
	// DutiesAuthorUnnamed means that an agent named no person, so an approver may be who set it to work.
	DutiesAuthorUnnamed Duties = "author_unnamed"
	DutiesSelfApproved  Duties = "self_approved" // the only approver proposed it, under a quorum of one
	DutiesLoneAdmin     Duties = "lone_admin"    // one admin suspended agents, which never waits for a quorum
	DutiesOwnKey        Duties = "own_key"       // the holder revoked their own key
	DutiesLoneSigner    Duties = "lone_signer"   // one signer made an entry trusted
	DutiesNoApproval    Duties = "no_approval"   // it was allowed with no vote
)

// An Ending is how an action turned out.
type Ending string

// The endings.
const (
	Applied   Ending = "applied"
	Succeeded Ending = "succeeded"
	Failed    Ending = "failed"
	Ended     Ending = "ended"   // a finish with neither an exit code nor an error
	Unknown   Ending = "unknown" // it is still running, was cut off, or was never reported
)

// Finished is the record of how a start turned out.
type Finished struct {
	Record uint64    `json:"record"`
	Time   time.Time `json:"time"`
	// ExitCode is nil if whoever reported it was given none.
	ExitCode *int   `json:"exit_code,omitzero"`
	Error    string `json:"error,omitempty"`
}

// A conclusion is what a finish adds to its action.
type conclusion struct {
	Outcome Ending
	Finish  Finished
}

func conclusionOf(record *statement.Record) conclusion {
	finish := record.Observation.Finish
	c := conclusion{Succeeded, Finished{Record: record.Seq, Time: record.Time, Error: finish.Error}}
	if finish.ExitCode != statement.NoExitCode {
		c.Finish.ExitCode = &finish.ExitCode
	}
	switch {
	case finish.Lost():
		c.Outcome = Unknown
	case finish.Failed():
		c.Outcome = Failed
	case c.Finish.ExitCode == nil:
		c.Outcome = Ended
	}
	return c
}

// judgeDuties goes by the names in the action and the kind of its For, and takes nothing on the rules' word.
func (a *Action) judgeDuties(author statement.AccountKind) {
	byAnother := slices.ContainsFunc(a.Approvers, func(p Approver) bool { return p.Account != a.Requester && p.Account != a.For })
	switch {
	case byAnother && a.RequesterKind == statement.Agent && author != statement.Human:
		a.Duties = DutiesAuthorUnnamed
	case byAnother:
		a.Duties, a.Separated = DutiesSeparated, true
	case a.Cause == statement.CauseOwnKey:
		a.Duties = DutiesOwnKey
	case a.Cause == statement.CauseLoneAdmin:
		a.Duties = DutiesLoneAdmin
	case len(a.Approvers) > 0:
		a.Duties = DutiesSelfApproved
	case a.Kind == ChangeAction:
		a.Duties = DutiesLoneSigner
	default:
		a.Duties = DutiesNoApproval
	}
}

func descriptionOf(subject statement.Subject) Description {
	d := Description{Reason: subject.Reason()}
	request := subject.Request
	switch {
	case request == nil:
		d.What = describeChanges(subject.Proposal.Changes)
		return d
	case request.Command != nil:
		d.What = text.Words(request.Command.Words())
	default:
		words := []string{request.Action, request.Resource}
		for _, part := range request.Parts {
			if part.Resource != request.Resource {
				words = append(words, part.Resource)
			}
		}
		d.What = text.Words(words)
	}
	if request.Notes != nil {
		d.Branch, d.Commit = request.Notes.Branch, request.Notes.Commit
	}
	return d
}

func describeChanges(changes []statement.Change) string {
	summaries := make([]string, len(changes))
	for i, change := range changes {
		summaries[i] = change.Summary()
	}
	return strings.Join(summaries, "; ")
}

func placeOf(command *statement.Command) Place {
	switch {
	case command.Entry.Runner:
		return OnRunner
	case command.OwnShell:
		return InOwnShell
	case command.Entry.Run == statement.RunSnapshot:
		return InSnapshot
	case command.Confined:
		return InSandbox
	}
	return InPlace
}
