package present

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// Statement describes all that signing a statement would say. It needs no store.
func Statement(s *statement.Statement) Fields { return statementWith(s, Contents{}) }

func statementWith(s *statement.Statement, contents Contents) (f Fields) {
	f.Add("Signed by", Plain, string(s.SignedBy))
	f.Add("Store", Plain, string(s.Store))
	f.Add("Valid", Plain, Time(s.IssuedAt)+" to "+Time(s.ExpiresAt))
	f.Add("After", Plain, text.Count(s.Head.Size, "record")+", root "+string(s.Head.Root))
	switch b := s.Body; {
	case b.Request != nil:
		f = append(f, Request(b.Request, nil)...)
	case b.Change != nil:
		f = append(f, proposed(b.Change, contents)...)
	case b.Vote != nil:
		f.Add("Asked by", Strong, string(b.Vote.Subject.Account))
		if request := b.Vote.Subject.Request; request != nil {
			f = slices.Concat(f, asked(request, nil), contents.bound, theirWord(request), contents.attached)
		} else {
			f = append(f, proposed(b.Vote.Subject.Proposal, contents)...)
		}
		f.AddProse("Comment", b.Vote.Comment)
		f.Add("Vote", Strong, string(b.Vote.Stance)+" "+string(b.Vote.Ticket))
		if b.Vote.Lasting != nil {
			f.Add("Lasting", Warning, Terms(b.Vote.Subject, *b.Vote.Lasting)...)
		}
	case b.Withdraw != nil:
		f.Add("Withdraw", Strong, string(b.Withdraw.Ticket))
	case b.Ingest != nil:
		f = append(f, ingest(b.Ingest)...)
	case b.ResetClock != nil:
		f.Add("Reset", Warning, "the log's time, from "+Time(b.ResetClock.From)+" back to the store's clock; that ends every open ticket")
	case b.Invitation != nil:
		f.Add("Invite", Warning, "whoever holds this can propose a passkey for "+string(b.Invitation.Account)+", at "+text.Line(string(b.Invitation.Origin)))
	case b.Login != nil:
		f.Add("Log in", Warning, "whoever holds this can read the inbox at "+text.Line(string(b.Login.Origin)))
	case b.Negotiate != nil:
		f.Add("Session", Plain, b.Negotiate.Session)
		f.Add("Offer", Plain, text.Lines(b.Negotiate.Offer)...)
	}
	return f
}

func ingest(in *statement.Ingest) (f Fields) {
	if in.Session != "" {
		f.Add("Session", Plain, fmt.Sprintf("%s, number %d", in.Session, in.Seq))
	}
	frames := make([]string, len(in.Frames))
	for i, frame := range in.Frames {
		frames[i] = vqx.FormatHex(frame)
		if in.Codec == "json" {
			frames[i] = text.Line(string(frame))
		}
	}
	f.Add("Codec", Plain, in.Codec+", "+in.Mode)
	f.Add("Frames", Plain, frames...)
	if in.About != nil {
		f = append(f, Request(in.About, nil)...)
	}
	return f
}

// Record describes all of one log entry.
func Record(e kernel.LogEntry) (f Fields) {
	f.Add("Record", Plain, fmt.Sprintf("%d, %s, at %s", e.Seq, e.Kind, Time(e.Time)))
	if e.Statement != nil {
		f = append(f, Statement(e.Statement)...)
	} else {
		f.Add("Signed by", Warning, "nobody: this is the store's own word")
		switch o := e.Observation; {
		case o.Guest != nil:
			f = append(f, Request(o.Guest, nil)...)
		case o.Genesis != nil:
			f = append(f, Changes(o.Genesis.Changes)...)
		case o.Signed != nil:
			f = append(f, Entry(*o.Signed)...)
			f.Add("Entry digest", Plain, string(o.Signed.Digest()))
		case o.Upgrade != nil:
			f.Add("Says", Plain, Summary(e))
			f = append(f, Upgrade(*o.Upgrade)...)
		default:
			f.Add("Says", Plain, Summary(e))
		}
	}
	if request := e.Request(); request != nil && request.Command != nil && request.Resource != "" {
		f.Add("Entry digest", Plain, string(request.Command.Entry.Digest()))
	}
	f.Add("Policies", Plain, text.Join(e.Policies))
	f.Add("Outcome", Strong, Outcome(e))
	return f
}

// Upgrade says which tickets the raising of the rules ended.
func Upgrade(u statement.Upgrade) (f Fields) {
	if len(u.Tickets) > 0 {
		f.Add("Tickets ended", Warning, text.Join(u.Tickets), "they did not bind all that their commands can reach; ask again")
	}
	return f
}

// Lapsed names the entries that a migration finds to be trusted no longer.
func Lapsed(entries []statement.Entry) (f Fields) {
	if len(entries) == 0 {
		return nil
	}
	var names, private []string
	for _, entry := range entries {
		names = append(names, entry.Name)
		if slices.ContainsFunc(entry.Pins, func(pin statement.Pin) bool { return pin.Keyed }) {
			private = append(private, entry.Name)
		}
	}
	lines := []string{text.Join(names), "their pins are not those that were signed or adopted; read each, and sign or adopt it again"}
	if len(private) > 0 {
		lines = append(lines, text.Join(private)+": a private file's pin is now keyed; the log may have the old one, so change a secret that could be guessed")
	}
	f.Add("Entries not trusted", Warning, lines...)
	return f
}

// Summary says in one short line what a log entry is about.
func Summary(e kernel.LogEntry) string {
	if request := e.Request(); request != nil {
		return statement.Subject{Request: request}.Brief().String()
	}
	if e.Statement == nil {
		switch o := e.Observation; {
		case o.Genesis != nil:
			return "created the store of " + text.Word(o.Genesis.Project)
		case e.Ran != nil:
			return "end of " + e.Ran.String()
		case o.Restore != nil:
			return "restored from " + o.Restore.From
		case o.Upgrade != nil:
			return fmt.Sprintf("raised the rules from version %d", o.Upgrade.From)
		case o.Signed != nil:
			return "signed the entry " + o.Signed.Name
		case len(o.Expire) > 0:
			return "expired " + text.Join(o.Expire)
		}
		return string(e.Kind)
	}
	switch b := e.Statement.Body; {
	case b.Change != nil:
		return statement.Subject{Proposal: b.Change}.Brief().String()
	case b.Vote != nil:
		return string(b.Vote.Stance) + briefTerms(b.Vote.Lasting) + ": " + b.Vote.Subject.Brief().String()
	case b.Withdraw != nil:
		return "withdrew " + b.Withdraw.Ticket.Short()
	case b.Ingest != nil:
		return framesSummary(b.Ingest, e.Intents)
	case b.Negotiate != nil:
		return "session " + b.Negotiate.Session
	case b.ResetClock != nil:
		return "reset the log's time from " + Time(b.ResetClock.From)
	}
	return string(e.Kind)
}

// framesSummary gives the words of the frame that asked for something, or else of the first.
func framesSummary(in *statement.Ingest, intents []kernel.BriefIntent) string {
	if len(intents) == 0 { // a statement that is not logged yet
		return text.Count(len(in.Frames), in.Codec+" frame")
	}
	intent := leadingIntent(intents)
	line := Said(intent.Said)
	if intent.More > 0 {
		line += " …"
	}
	if in.About != nil {
		line += ", about " + text.Word(in.About.Resource)
	}
	if len(intents) > 1 {
		line += ", and " + text.Count(len(intents)-1, "more frame")
	}
	return line
}

func leadingIntent(intents []kernel.BriefIntent) kernel.BriefIntent {
	return intents[max(0, slices.IndexFunc(intents, func(intent kernel.BriefIntent) bool { return intent.Verdict != "" }))]
}

// Outcome says in a few words what the rules made of a log entry.
func Outcome(e kernel.LogEntry) string {
	var parts []string
	if verdict := e.Decided(); verdict != "" {
		parts = append(parts, fmt.Sprintf("%s (%s)", verdict, e.Cause))
	}
	if e.Kind == statement.KindFinish {
		parts = append(parts, fmt.Sprintf("record %d ended: %s", e.Observation.Finish.Start, finish(e.Observation.Finish)))
	}
	if len(e.Intents) > 0 {
		parts = append(parts, "reply "+Said(leadingIntent(e.Intents).Reply))
	}
	if e.Ticket != "" {
		parts = append(parts, strings.TrimSpace("ticket "+e.Ticket.Short()+" "+string(e.Status)))
	}
	switch {
	case e.Unfinished:
		parts = append(parts, "outcome unknown")
	case e.Failed():
		parts = append(parts, "FAILED: "+text.Clip(finish(&e.End.Finish), 80))
	case e.End != nil:
		parts = append(parts, finish(&e.End.Finish))
	}
	return strings.Join(parts, ", ")
}
