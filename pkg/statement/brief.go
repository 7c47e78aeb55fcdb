package statement

import "github.com/zqk-governance/kgov/internal/text"

// A Brief is the start of a subject: enough for one row of a list, and never
// enough to vote on.
type Brief struct {
	// Words start a command line, or are an action and its resource.
	Words []string `json:"words,omitempty"`
	// Change is one of a proposal's changes, without its long fields.
	Change *BriefChange `json:"change,omitzero"`
	// More counts the words or changes left out.
	More int `json:"more,omitzero"`
	// Reason is the start of the requester's own words. Only a ticket's brief has it.
	Reason string `json:"reason,omitempty"`
}

// A BriefChange is a Change that may lack what would make it valid.
type BriefChange Change

const (
	briefWords     = 12
	briefWordRunes = 80
	// BriefReasonRunes is the most that a Brief keeps of a reason.
	BriefReasonRunes = 200
)

// Brief shortens the subject, with no store to say which accounts there are.
func (s Subject) Brief() Brief { return s.BriefOf(s.Gravest(func(AccountID) bool { return false })) }

// BriefOf shortens the subject. A proposal goes by the change at this index.
func (s Subject) BriefOf(index int) Brief {
	if s.Proposal != nil {
		change := BriefChange(s.Proposal.Changes[index])
		change.Key, change.Cedar = "", ""
		if change.Entry != nil {
			change.Entry = &Entry{Name: change.Entry.Name}
		}
		return Brief{Change: &change, More: len(s.Proposal.Changes) - 1}
	}
	words := []string{s.Request.Action, s.Request.Resource}
	if s.Request.Command != nil {
		words = s.Request.Command.Words()
	}
	var b Brief
	for _, word := range words[:min(len(words), briefWords)] {
		b.Words = append(b.Words, text.Clip(word, briefWordRunes))
	}
	b.More = len(words) - len(b.Words)
	return b
}

// String returns one line that is safe to print.
func (b Brief) String() string {
	line, more := text.Glance(b.Words), "more argument"
	if b.Change != nil {
		line, more = Change(*b.Change).Summary(), "more change"
	}
	if b.More > 0 {
		line += " and " + text.Count(b.More, more)
	}
	return line
}
