package present

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// A Story is a record with what other records tell of it. For either end of a run, that
// is the whole run: who asked and why, who approved, and how it turned out.
type Story struct {
	kernel.LogEntry
	// Start is set on a finish.
	Start *kernel.LogEntry `json:"start,omitzero"`
	// Votes are its ticket's; for a run, those from before it started. ChangedVotes are
	// approvals that stood then, and were taken back or replaced later.
	Votes        []kernel.Vote `json:"votes,omitempty"`
	ChangedVotes []kernel.Vote `json:"changed_votes,omitempty"`
	// ApprovedReason is the one that a run's approvers read. The start may give another.
	ApprovedReason string `json:"approved_reason,omitempty"`

	ticket  kernel.Ticket
	intents []kernel.Intent
	now     time.Time
}

// NewStory loads the record at a position.
func NewStory(ctx context.Context, k *kernel.Client, position uint64) (s Story, err error) {
	s.now = k.Now()
	s.LogEntry, err = k.Record(ctx, position)
	switch {
	case err != nil:
	case s.Kind == statement.KindFinish:
		s.Start = new(kernel.LogEntry)
		*s.Start, err = k.Record(ctx, s.Observation.Finish.Start)
	case s.Kind == statement.KindIngest:
		var batch kernel.Page[kernel.Intent]
		batch, err = k.ListIntents(ctx, position+1, 1)
		s.intents = batch.Items
	}
	if err != nil || s.Ticket == "" {
		return s, err
	}
	s.ticket, err = k.Ticket(ctx, s.Ticket)
	s.Votes = s.ticket.Votes
	run := s.run()
	if err != nil || run == nil {
		return s, err
	}
	s.ApprovedReason = s.ticket.Subject.Reason()
	s.Votes = slices.DeleteFunc(s.Votes, func(vote kernel.Vote) bool { return vote.Record > run.Seq })
	if s.ticket.Lasting != nil { // any other takes no vote once it is used
		err = s.addChangedVotes(ctx, k, run.Seq)
	}
	return s, err
}

// run returns the start of the run that the record begins or ends, or nil.
func (s Story) run() *kernel.LogEntry {
	if s.Verdict == statement.Allow {
		return &s.LogEntry
	}
	return s.Start
}

func (s *Story) addChangedVotes(ctx context.Context, k *kernel.Client, start uint64) error {
	told := map[statement.AccountID]bool{}
	for _, vote := range s.Votes {
		told[vote.Account] = true
	}
	for entry, err := range k.Log(ctx, kernel.LogFilter{Ticket: s.Ticket, Kind: statement.KindVote, Before: start}) {
		if err != nil {
			return err
		}
		if cast := entry.Statement.Body.Vote; !told[entry.Account] && cast.Stance == statement.Approve {
			vote := kernel.Vote{Account: entry.Account, Stance: cast.Stance}
			vote.Record, vote.At, vote.Comment, vote.Lasting = entry.Seq, entry.Time, cast.Comment, cast.Lasting
			s.ChangedVotes = append(s.ChangedVotes, vote)
		}
		told[entry.Account] = true
	}
	return nil
}

// Fields tells the story first, then the rest of the record, and last what only proves it.
func (s Story) Fields() Fields {
	f := Record(s.LogEntry)
	if s.Start != nil {
		f = append(f, Request(s.Start.Request(), nil)...)
		f.Add("Policies", Plain, text.Join(s.Start.Policies))
	}
	if run := s.run(); run != nil {
		f = append(f, s.runFields(*run)...)
	} else if verdict := s.Decided(); verdict != "" {
		f.Add("Result", Result(s.LogEntry).Tone, verdictWords(verdict, s.Cause))
	}
	f = append(f, intentFields(s.intents)...)
	if s.Ticket != "" {
		f.AddLines("Ticket's votes", s.voteLines())
		f.Add("Ticket now", Plain, s.ticketNow())
	}
	slices.SortStableFunc(f, func(a, b Field) int { return cmp.Compare(placeInStory(a.Label), placeInStory(b.Label)) })
	return f
}

func placeInStory(label string) int {
	first := []string{
		"Record", "Result", "Signed by", "Says", "Reply", "Intent", "Vote", "Comment", "Command", "Length", "Extra arguments", "Entry", "Action", "Resource",
		"Their reason", "On behalf of", "Asked", "Approved command", "Approved reason", "Ticket's votes", "Approvals", "Started", "Ended", "Policies", "Ticket now",
	}
	if place := slices.Index(first, label); place >= 0 {
		return place - len(first)
	}
	return 1 + slices.Index([]string{"Outcome", "Codec", "Frames", "Store", "Valid", "After"}, label)
}

func (s Story) runFields(run kernel.LogEntry) (f Fields) {
	switch end := run.End; {
	case end == nil:
		f.Add("Result", Warning, "allowed, and its outcome is unknown: it still runs, or its end was never logged")
	case end.Failed():
		f.Add("Result", Removed, "FAILED: "+finish(&end.Finish))
	default:
		f.Add("Result", Result(run).Tone, Result(run).Text+": "+finish(&end.Finish))
	}
	f.Add("Started", Plain, fmt.Sprintf("by %s at %s (record %d), since %s", run.Account, Time(run.Time), run.Seq, because(statement.Allow, run.Cause)))
	if end := run.End; end != nil {
		f.Add("Ended", Plain, fmt.Sprintf("at %s (record %d), after %s", Time(end.Time), end.Record, Span(end.Time.Sub(run.Time))))
	}
	if s.Ticket == "" {
		return f
	}
	f.Add("Asked", Plain, fmt.Sprintf("in ticket %s at %s (record %d)", s.Ticket.Short(), Time(s.ticket.OpenedAt), s.ticket.Record))
	if approved := commandOf(s.ticket.Subject); approved != nil && !slices.Equal(approved.Words(), run.Request().Command.Words()) {
		f.Add("Approved command", Warning, text.Words(approved.Words()), "(the approval allows further arguments)")
	}
	f.AddProse("Approved reason", cmp.Or(s.ApprovedReason, "(none was given)"))
	f.Add("Approvals", Plain, run.Approvals.String())
	return f
}

func (s Story) voteLines() []Line {
	lines := Votes(s.Votes)
	for _, vote := range s.ChangedVotes {
		line := fmt.Sprintf("%s approved%s at %s (record %d), and changed that vote after this run", vote.Account, briefTerms(vote.Lasting), Time(vote.At), vote.Record)
		lines = append(append(lines, Line{Text: line, Tone: Added}), quotation(vote.Comment)...)
	}
	return lines
}

func (s Story) ticketNow() string {
	if s.run() != nil && s.ticket.Lasting == nil {
		return "" // it ended with this run
	}
	status := Status(s.ticket.Ticket, s.now)
	if closed := s.ticket.ClosedRecord; closed != 0 && closed != s.Seq {
		status += fmt.Sprintf(" (record %d)", closed)
	}
	return status
}

// intentFields has a line for each frame, with its place if there are several.
func intentFields(intents []kernel.Intent) (f Fields) {
	var said, replies, ids []string
	for i, intent := range intents {
		place := ""
		if len(intents) > 1 {
			place = fmt.Sprintf("%d. ", i+1)
		}
		said = append(said, place+Said(intent.Said))
		replies, ids = append(replies, place+Said(intent.Reply.Tokens)), append(ids, place+string(intent.ID))
	}
	f.Add("Says", Strong, said...)
	f.Add("Reply", Plain, replies...)
	f.Add("Intent", Plain, ids...)
	return f
}

// Said gives a frame's words.
func Said(tokens []vqx.Token) string {
	return cmp.Or(strings.Join(vqx.Names(tokens), " "), "(an empty frame)")
}
