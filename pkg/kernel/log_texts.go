package kernel

import (
	"maps"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/vqx"
)

// Subject returns the request or the change set that the entry asks for, votes on or
// founds the store with. It is empty for any other.
func (e LogEntry) Subject() (subject statement.Subject) {
	switch o, s := e.Observation, e.Statement; {
	case o != nil && o.Genesis != nil:
		subject.Proposal = &statement.Proposal{Changes: o.Genesis.Changes}
	case o != nil && o.Guest != nil:
		subject = statement.Subject{Account: statement.Guest, Request: o.Guest}
	case s != nil && s.Body.Vote != nil:
		subject = s.Body.Vote.Subject
	case s != nil:
		subject, _ = s.Subject()
	}
	return subject
}

// Entries names the tray entries that the entry is about.
func (e LogEntry) Entries() (names []string) {
	switch subject := e.Subject(); {
	case e.Kind == statement.KindSigned:
		names = append(names, e.Observation.Signed.Name)
	case subject.Request != nil && subject.Request.Command != nil:
		names = append(names, subject.Request.Command.Entry.Name)
	case subject.Proposal != nil:
		for _, change := range subject.Proposal.Changes {
			switch change.Op {
			case statement.AdoptEntry:
				names = append(names, change.Entry.Name)
			case statement.RevokeEntry:
				names = append(names, change.Name)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Texts returns what a search looks through: all that a person might remember of the
// entry, and apart from that its random ids.
func (e LogEntry) Texts() (texts, ids []string) {
	// Only a record's own strings may go in, or the sieve would rule out what matches. Batches and upgrades go round it.
	var r recollection
	if subject := e.Subject(); subject.Request != nil {
		r.request(subject.Request)
		r.add(string(subject.Account))
	} else if subject.Proposal != nil {
		r.proposal(subject.Proposal)
	}
	if e.Statement != nil {
		r.statement(e.Statement)
	} else {
		r.observation(e.Observation)
	}
	for _, intent := range e.Intents {
		r.add(strings.Join(vqx.Names(intent.Said), " "), strings.Join(vqx.Names(intent.Reply), " "), string(intent.Verdict))
		r.ids = append(r.ids, string(intent.ID))
	}
	for _, policy := range e.Policies {
		r.add(string(policy))
	}
	r.add(string(e.Kind), string(e.Verdict), string(e.Cause), string(e.Status))
	if e.Kind != statement.KindFinish { // whose ticket is its start's
		r.ids = append(r.ids, string(e.Ticket))
	}
	return r.texts, r.ids
}

type recollection struct{ texts, ids []string }

func (r *recollection) add(texts ...string) {
	for _, text := range texts {
		if text != "" && text != string(statement.Guest) { // which no record spells out
			r.texts = append(r.texts, text)
		}
	}
}

func (r *recollection) assignments(values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		r.add(name + "=" + values[name])
	}
}

func (r *recollection) pins(pins []statement.Pin) {
	for _, pin := range pins {
		r.add(pin.Path)
	}
}

func (r *recollection) request(request *statement.Request) {
	if c := request.Command; c != nil {
		r.add(strings.Join(c.Words(), " "), c.Dir, c.Worktree)
		r.entry(c.Entry)
		r.pins(c.Pins)
		r.assignments(c.Carried)
		if c.Bound != nil {
			r.add(c.Bound.Host)
		}
	}
	r.add(request.Action+" "+request.Resource, request.Reason, string(request.For))
	r.assignments(request.Params)
	for _, part := range request.Parts {
		r.add(strings.Join(part.Words, " "), part.Resource)
	}
	for _, effect := range request.AllEffects() {
		r.add(string(effect))
	}
	if notes := request.Notes; notes != nil {
		r.add(notes.Branch)
		r.ids = append(r.ids, notes.Commit)
		for _, attachment := range notes.Attachments {
			r.add(attachment.Name)
		}
	}
}

func (r *recollection) entry(e statement.Entry) {
	r.add(e.Name, strings.TrimSpace(e.Program+" "+strings.Join(e.Argv, " ")), e.Dir)
	r.add(slices.Concat(e.Files, e.Inputs, e.Outputs, e.Passed())...)
	r.assignments(e.Env)
	r.pins(e.Pins)
}

func (r *recollection) proposal(p *statement.Proposal) {
	r.add(p.Reason)
	for _, c := range p.Changes {
		r.add(string(c.Op), string(c.Account), string(c.Kind), c.Name, c.Role, string(c.Policy), c.Cedar, c.Value, keyComment(c.Key))
		r.ids = append(r.ids, c.Key, string(c.Fingerprint), string(c.Digest))
		if c.Entry != nil {
			r.entry(*c.Entry)
		}
	}
}

// keyComment returns what follows the type and the base64 in an authorized_keys line.
func keyComment(line string) string {
	_, rest, _ := strings.Cut(line, " ")
	_, comment, _ := strings.Cut(rest, " ")
	return comment
}

func (r *recollection) statement(s *statement.Statement) {
	r.add(string(s.SignedBy))
	switch b := s.Body; {
	case b.Vote != nil:
		r.add(b.Vote.Comment, string(b.Vote.Stance))
	case b.Ingest != nil:
		r.add(b.Ingest.Session, b.Ingest.Codec)
	case b.Negotiate != nil:
		r.add(b.Negotiate.Session)
	}
}

func (r *recollection) observation(o *statement.Observation) {
	ended := o.Expire
	switch {
	case o.Genesis != nil:
		r.add(o.Genesis.Project)
	case o.Finish != nil:
		r.add(o.Finish.Error, string(o.Finish.By))
	case o.Signed != nil:
		r.entry(*o.Signed)
		r.add(string(o.Signed.SignedBy))
	case o.Restore != nil:
		r.add(o.Restore.From)
	case o.Upgrade != nil:
		ended = o.Upgrade.Tickets
		if len(ended) > 0 {
			r.add(string(statement.Expired))
		}
	}
	for _, id := range ended {
		r.ids = append(r.ids, string(id))
	}
}
