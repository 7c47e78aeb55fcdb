package present

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	command := commandOf(ticket.Subject)
	if command != nil {
		r.Reach, r.Effects = command.Reach, command.Effects
	}
	if !ticket.Status.Open() {
		return r, nil
	}
	r.Unreadable, err = unreadable(ctx, k, ticket.Subject)
	switch {
	case err != nil:
		return r, err
	case ticket.Subject.Proposal != nil:
		err = r.addPlan(ctx, k)
	case command != nil && command.Entry.Run != statement.RunSnapshot: // which never goes stale
		r.compareWithWorkspace(ctx, k, command)
	}
	return r, err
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

// CheckReadable refuses a ticket that must not be offered for approval.
func (r Review) CheckReadable() error {
	if r.Unreadable == "" {
		return nil
	}
	return fault.New(kernel.ErrRefused, string(r.Requester)+" can store its files by asking again; or reject it",
		"the ticket %s cannot be approved: %s", r.ID.Short(), r.Unreadable)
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

// compareWithWorkspace makes only a note. Nothing that is shown comes from the workspace.
func (r *Review) compareWithWorkspace(ctx context.Context, k *kernel.Client, command *statement.Command) {
	limited, cancel := context.WithTimeout(ctx, hashingTime)
	defer cancel()
	changed, err := tray.Open(k).WithContext(limited).ChangedFiles(command)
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

// hashingTime bounds the hashing that is done only to inform a person. Whoever
// writes the workspace must not be able to hold up their own suspension.
const hashingTime = 3 * time.Second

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

// Fields describes the ticket: who asks, for what, and where it stands.
func (r Review) Fields() (f Fields) {
	f.Add("Ticket", Plain, string(r.ID))
	f.Add("Asked by", Strong, fmt.Sprintf("%s at %s", r.Requester, Time(r.OpenedAt)))
	switch request, proposal := r.Subject.Request, r.Subject.Proposal; {
	case request != nil:
		f = append(f, asked(request, r.ChangedFiles)...)
		f.Add("Replaces", Strong, r.replaces())
		f = slices.Concat(f, r.bound, theirWord(request), r.attached)
	case r.Plan != nil:
		f = slices.Concat(f, Plan(*r.Plan, proposal.Changes), r.bound)
		f = append(f, grounds(proposal)...)
	default:
		f = append(f, proposed(proposal, r.Contents)...)
	}
	f.AddLines("Before", r.before())
	f.Add("Not shown", Warning, r.Gaps())
	if r.Unreadable != "" {
		f.Add("Unreadable", Warning, "it CANNOT BE APPROVED: "+r.Unreadable)
	}
	f.Add("Problem", Warning, text.Escape(r.Problem))
	if len(r.ChangedFiles) > 0 {
		names := make([]string, len(r.ChangedFiles))
		for i, name := range r.ChangedFiles {
			names[i] = text.Word(name)
		}
		f.Add("Files now", Warning, "changed: "+some(names), "this ticket cannot be used unless they change back")
	} else if r.compared {
		f.Add("Files now", Plain, "all still match")
	}
	if r.Today.Verdict == statement.Deny {
		f.Add("Now denied", Warning, text.Escape(r.Today.Reason))
	} else {
		f.Add("Why it waits", Plain, text.Escape(r.Today.Reason))
	}
	f.Add("Policies", Plain, text.Join(r.Policies))
	f.AddLines("Votes", Votes(r.Votes))
	f.Add("Approvals", Plain, r.Approvals.String())
	f.Add("Lasting", Warning, r.lasting()...)
	f.Add("Can still vote", Plain, text.Join(r.Awaiting))
	f.Add("Status", Strong, Status(r.Ticket.Ticket, r.now))
	return f
}

func (r Review) replaces() string {
	switch r.Replaces {
	case "":
		return ""
	case r.Since:
		return r.Replaces.Short() + ", which was approved and went stale; only the difference is shown"
	}
	return r.Replaces.Short() + ", which went stale before it was approved"
}

// proposed describes a change set with no store to compare to.
func proposed(p *statement.Proposal, contents Contents) Fields {
	return slices.Concat(Changes(p.Changes), contents.bound, grounds(p))
}

// grounds says why a change set was proposed.
func grounds(p *statement.Proposal) (f Fields) {
	f.Add("Their reason", Plain, text.Line(p.Reason))
	if p.Invitation != nil {
		f.Add("Invitation", Warning, "whoever opened the link made this key; check its fingerprint with the person who was invited")
	}
	return f
}

// Votes says who voted how, and with which key.
func Votes(votes []kernel.Vote) (lines []Line) {
	for _, vote := range votes {
		line := Line{fmt.Sprintf("%s approved%s", vote.Account, briefTerms(vote.Lasting)), Added}
		if vote.Stance == statement.Reject {
			line = Line{fmt.Sprintf("%s rejected", vote.Account), Removed}
		}
		line.Text += fmt.Sprintf(" at %s (record %d, key %s)", Time(vote.At), vote.Record, vote.Key)
		if vote.Lapsed {
			line = Line{line.Text + ", which no longer counts", Warning}
		}
		if vote.Comment != "" {
			line.Text += ": " + text.Quote(vote.Comment)
		}
		lines = append(lines, line)
	}
	return lines
}

var endings = map[statement.Cause]string{
	statement.CauseChangeFailed: "the change no longer applied",
	statement.CauseUnneeded:     "the request no longer needed approval",
	statement.CauseRestore:      "the store was restored",
	statement.CauseClockReset:   "the log's time was reset",
	statement.CauseStale:        "it was dismissed as stale, since what it bound has changed",
	statement.CauseEachTime:     "its request has come to need a vote each time",
	statement.CauseUpgrade:      "the rules were raised, and it bound too little for them",
	statement.CauseOwnKey:       "the key's holder revoked it",
}

// Status says where a ticket stands, with the time left or how it ended.
func Status(t graph.Ticket, now time.Time) string {
	status, uses := string(t.Status), Uses(t, now)
	if uses != "" && t.Status != statement.Approved {
		status += " after " + uses
	}
	switch {
	case t.Status == statement.Approved && uses != "":
		return status + ", " + uses
	case t.Status == statement.Pending:
		return status + ", " + Span(t.Deadline().Sub(now)) + " left to vote"
	case t.Status == statement.Approved:
		return status + ", " + Span(t.Deadline().Sub(now)) + " left to use it"
	case endings[t.Cause] != "":
		return status + ": " + endings[t.Cause]
	case t.Status != statement.Used:
		return status
	case t.Governance():
		return status + ": applied"
	case t.Finish == nil:
		return status + ": outcome unknown"
	}
	return status + ": " + finish(t.Finish)
}

func finish(f *statement.Finish) string {
	ending := fmt.Sprintf("exit %d", f.ExitCode)
	if f.ExitCode == statement.NoExitCode {
		ending = "ended with no exit code"
	}
	if f.Error != "" {
		return ending + ", " + text.Quote(f.Error)
	}
	return ending
}
