package present

import (
	"context"
	"errors"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// A Review is a ticket and what an approver should know beside it. Vote with
// its Ticket, and what is signed is what Fields showed.
type Review struct {
	kernel.Ticket
	// Reach and Effects are those of its command.
	Reach   statement.Reach    `json:"reach,omitempty"`
	Effects []statement.Effect `json:"effects,omitempty"`
	Contents
	// Unreadable is why an open ticket cannot be approved, if its stored files are at fault.
	Unreadable string `json:"unreadable,omitempty"`
	// Unusable is why an open ticket could not be used, whatever its votes.
	Unusable Obstacle `json:"unusable,omitzero"`
	// EarlierVotes no longer stand, or took back those that do not.
	EarlierVotes []kernel.Vote `json:"earlier_votes,omitempty"`
	// Hindsight is set for a ticket that has ended.
	Hindsight kernel.Hindsight `json:"hindsight,omitzero"`
	// History holds the tickets before it for the same command, newest first.
	History []kernel.Standing `json:"history,omitempty"`
	// Plan is set for an open governance ticket that can still apply.
	Plan *kernel.Plan `json:"plan,omitzero"`
	// ChangedFiles are the files of an open command that are no longer as it bound them.
	ChangedFiles []string `json:"changed_files,omitempty"`
	// Problem is why the plan or the files could not be worked out.
	Problem string `json:"problem,omitempty"`

	compared bool
	now      time.Time
}

// NewReview loads a ticket by its id or an ending of it.
func NewReview(ctx context.Context, k *kernel.Client, id statement.TicketID) (Review, error) {
	ticket, err := k.Ticket(ctx, id)
	if err != nil {
		return Review{}, err
	}
	r := Review{Ticket: ticket, now: k.Now()}
	base, err := BaseOf(ctx, k, ticket.Ticket)
	if err != nil {
		return r, err
	}
	r.Contents = Read(ticket.ID, ticket.Subject, base, StoredFiles(ctx, k))
	r.History, err = history(ctx, k, ticket.Previous)
	if err != nil {
		return r, err
	}
	r.EarlierVotes, err = earlierVotes(ctx, k, ticket)
	if err != nil {
		return r, err
	}
	command := commandOf(ticket.Subject)
	if command != nil {
		r.Reach, r.Effects = command.Reach, command.Effects
	}
	if !ticket.Status.Open() {
		return r, r.addHindsight(ctx, k)
	}
	r.Unreadable, err = unreadable(ctx, k, ticket.Subject)
	switch {
	case err != nil:
		return r, err
	case ticket.Subject.Proposal != nil && ticket.Today.Verdict != statement.Deny:
		err = r.addPlan(ctx, k)
	case command != nil && command.Entry.Run != statement.RunSnapshot: // which never goes stale
		r.compareWithWorkspace(ctx, k, command)
	}
	r.Unusable = obstacleOf(ticket.Ticket, denial(ticket.Today), r.ChangedFiles)
	return r, err
}

func (r *Review) addHindsight(ctx context.Context, k *kernel.Client) (err error) {
	r.Hindsight, err = k.Hindsight(ctx, r.ID)
	if errors.Is(err, kernel.ErrRefused) { // an agent reads its own ticket, and no policy
		return nil
	}
	return err
}

func denial(today kernel.Decision) string {
	if today.Verdict != statement.Deny {
		return ""
	}
	return today.Reason
}

func commandOf(subject statement.Subject) *statement.Command {
	if subject.Request == nil {
		return nil
	}
	return subject.Request.Command
}

// StoredFiles returns a store's files as a source.
func StoredFiles(ctx context.Context, k *kernel.Client) filetree.Source {
	return func(digest statement.Digest) ([]byte, error) { return k.StoredFile(ctx, digest) }
}

// BaseOf returns what the store shows a ticket's changes against.
func BaseOf(ctx context.Context, k *kernel.Client, ticket graph.Ticket) (Base, error) {
	if ticket.Since == "" {
		return Base{Digest: ticket.SinceDigest}, nil
	}
	since, err := k.Ticket(ctx, ticket.Since)
	return Base{Digest: ticket.SinceDigest, Earlier: &since.Subject, Ticket: since.ID, Replaced: ticket.Replaces == since.ID}, err
}

func unreadable(ctx context.Context, k *kernel.Client, subject statement.Subject) (why string, err error) {
	missing, err := k.MissingFiles(ctx, subject)
	switch {
	case errors.Is(err, kernel.ErrMalformed):
		return text.Escape(err.Error()), nil
	case len(missing) > 0:
		return "the store lacks " + text.Count(len(missing), "file") + " that its approvers must read", err
	}
	return "", err
}

// CheckApproval refuses a ticket that must not be offered for approval, on some terms or
// for nil, once.
func (r Review) CheckApproval(terms *statement.Lasting) error {
	switch {
	case r.Unreadable != "":
		return fault.New(kernel.ErrRefused, string(r.Requester)+" can store its files by asking again; or reject it",
			"the ticket %s cannot be approved: %s", r.ID.Short(), r.Unreadable)
	case r.Today.Verdict == statement.Deny:
		return r.Unusable.refusal(r.ID, r.Requester)
	}
	return checkUnchanged(r.ID, r.Requester, terms, r.ChangedFiles)
}

func (r *Review) addPlan(ctx context.Context, k *kernel.Client) error {
	plan, err := NewPlan(ctx, k, r.Subject.Proposal.Changes, r.Base)
	if fault.IsAny(err, kernel.ErrRefused, kernel.ErrNotFound, kernel.ErrMalformed) {
		r.Problem = "it can no longer apply: " + err.Error()
		return nil
	}
	r.Plan = &plan
	return err
}

// compareWithWorkspace only names files. No text that is shown comes from the workspace.
func (r *Review) compareWithWorkspace(ctx context.Context, k *kernel.Client, command *statement.Command) {
	changed, err := changedFiles(ctx, k, r.Subject)
	switch {
	case errors.Is(err, tray.ErrElsewhere): // as is usual in a team; the ticket shows its host and folder
	case errors.Is(err, context.DeadlineExceeded):
		r.Problem = "it binds too much to compare now; it still runs only if all of that matches"
	case err != nil:
		r.Problem = "its files cannot be compared with those here: " + err.Error()
	default:
		r.ChangedFiles, r.compared = changed, len(command.AllPins()) > 0 || command.Bound != nil && command.Bound.Whole
	}
}

// NewPlan is Kernel.Plan with the workspace's tray entries watched. Base is that
// of the ticket that holds the changes, or zero.
func NewPlan(ctx context.Context, k *kernel.Client, changes []statement.Change, base uint64) (kernel.Plan, error) {
	limited, cancel := context.WithTimeout(ctx, hashingTime)
	defer cancel()
	options, t := kernel.PlanOptions{Base: base}, tray.Open(k).WithContext(limited)
	if kernel.AffectsTrust(changes) {
		options.Entries = pinnedEntries(t)
	}
	unfinished := limited.Err() != nil
	plan, err := k.Plan(ctx, changes, options)
	if unfinished {
		plan.Consequences = append(plan.Consequences, "some tray entries pin too much to check now; `kgov tray verify` says afterwards which are trusted")
	}
	return plan, err
}

// pinnedEntries leaves out what cannot be read or pinned: that cannot run, and
// has no trust to lose.
func pinnedEntries(t *tray.Tray) (entries []statement.Entry) {
	manifest, err := t.Load()
	if err != nil {
		return nil
	}
	for _, entry := range manifest.Entries {
		if pinned, err := t.Pin(entry.Entry); err == nil {
			entries = append(entries, pinned)
		}
	}
	return entries
}
